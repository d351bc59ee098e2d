package simetcd_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/kinds/etcd"
	"airlift.example/airlift/internal/kinds/etcd/plan"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/sim"
	"airlift.example/airlift/internal/sim/simetcd"
)

func TestPlanForetellsTheStepsOfACreate(t *testing.T) {
	sim.Run(t, func(base *sim.Site) {
		s := inPool(base, 3)
		foretold := s.Plan("%s", manifest("abc", ""))
		assert.Len(s, foretold.Claims, 3)
		s.RequireBare()

		s.apply("abc", "")
		s.AwaitReconciled(kv())
		var names, texts []string
		for _, e := range s.Events(kv()) {
			if e.Type == resource.EventStep && e.Host == "" {
				names = append(names, e.Step)
				texts = append(texts, e.Message)
			}
		}
		assert.Equal(s, []string{"claim", "prepare", "bootstrap", "enableAuth", "openClientPort"}, names)
		assert.Equal(s, foretold.Steps, texts[1:], "the plan lists the claim apart")
		assert.Empty(s, s.Plan("%s", manifest("abc", "")).Steps)
		assert.Contains(s, s.Plan("%s", manifest("abcde", "")).Obstacle, "2 needed, 0 free")
	})
}

func TestChangesThatAreRefused(t *testing.T) {
	run(t, 3, "abc", func(s site) {
		for refusal, text := range map[string]string{
			"apply 3 to 5, then 5 to 7":     manifest("abcdefg", ""),
			"cannot both add (d) and":       manifest("abd", ""),
			"spec.clientAuth: cannot":       manifest("abc", ", clientAuth: certificate"),
			"spec.dataDir: cannot":          manifest("abc", ", dataDir: /srv/etcd"),
			"spec.createPublicIpv4: cannot": manifest("abc", ", createPublicIpv4: true"),
			"it offers 3.6.17, 3.7.4":       manifest("abc", ", etcdVersion: 3.8.0"),
		} {
			_, reply := s.Request(http.MethodPost, "/apply", s.Manifest(text))
			assert.Contains(s, string(reply), refusal)
		}
		for _, c := range []struct {
			verb    string
			body    any
			refusal string
		}{
			{"replace", etcd.ReplaceRequest{Instance: "x"}, "has no instance"},
			{"replace", etcd.ReplaceRequest{Instance: "a"}, "has nowhere to go"},
			{"restore", etcd.RestoreRequest{FromMember: "a"}, "confirm: must be true"},
			{"restore", etcd.RestoreRequest{Confirm: true}, "give either"},
			{"rotate-ca", etcd.RotateCARequest{Finish: true}, "no rotation to finish"},
			{"client-cert", nil, "takes a password"},
		} {
			_, reply := s.Request(http.MethodPost, s.Path(kv())+"/"+c.verb, c.body)
			assert.Contains(s, string(reply), c.refusal)
		}
		s.RequireIdle()
	})
}

func TestLoneMemberIsNeverStartedEmpty(t *testing.T) {
	run(t, 1, "a", func(s site) {
		s.On("vm-1", (*sim.Machine).Wipe)
		assert.Equal(s, "vm-1", s.AwaitCondition(kv(), plan.DataLost).Host)
		s.RequireIdle()
	})
}

func TestUnreachableMemberStays(t *testing.T) {
	run(t, 4, "abc", func(s site) {
		s.On("vm-2", func(m *sim.Machine) { m.Cut(forGood) })
		assert.Equal(s, "vm-2", s.AwaitCondition(kv(), condition.Unreachable).Host)
		s.RequireIdle()
		s.Operate(kv(), "replace", etcd.ReplaceRequest{Instance: "b"})
		s.requireServing(3)
	})
}

func TestUnknownMemberFreezesTheMembership(t *testing.T) {
	run(t, 3, "abc", func(s site) {
		time.Sleep(sim.Resync)
		var remove func() error
		var err error
		s.Do(func() { remove, err = s.etcd.AddStranger() })
		require.NoError(s, err)
		s.apply("a", "")
		s.AwaitCondition(kv(), plan.UnknownMember)
		assert.Equal(s, 4, s.summary().Members)

		s.Do(func() { assert.NoError(s, remove()) })
		s.AwaitReconciled(kv())
		s.requireServing(1)
	})
}

func TestPasswordThatWasChangedByHand(t *testing.T) {
	run(t, 1, "a", func(s site) {
		s.Do(func() { s.etcd.SetPassword("by-hand") })
		s.AwaitCondition(kv(), plan.PasswordRefused)
		s.apply("a", ", rootPassword: by-hand")
		s.AwaitReconciled(kv())
	})
}

func TestFailedUpgradeStopsAndIsRolledBack(t *testing.T) {
	run(t, 3, "abc", func(s site) {
		s.Do(func() { s.etcd.BrokenVersion = "3.7.4" })
		s.apply("abc", ", etcdVersion: 3.7.4")
		s.AwaitCondition(kv(), plan.ChangeWaiting)
		assert.Equal(s, 2, s.summary().Serving)

		s.apply("abc", ", etcdVersion: 3.6.17")
		s.AwaitReconciled(kv())
		assert.Equal(s, []string{"3.6.17"}, s.requireServing(3).Versions)
	})
}

func TestLeaderIsDefragmentedAsAFollower(t *testing.T) {
	run(t, 3, "abc", func(s site) {
		s.Do(s.etcd.Fragment)
		s.awaitTruth("all to be defragmented", func(now simetcd.Summary) bool { return !now.Fragmented })
	})
}

func TestRestoreOutlivesAFailureOfTheWriteThatGivesUpTheOldCluster(t *testing.T) {
	run(t, 3, "abc", func(s site) {
		least := s.summary().Writes
		id := s.Operate(kv(), etcd.VerbSnapshot, nil)
		most := s.summary().Writes
		stagings := 0
		s.Do(func() {
			s.etcd.BeforeScript = func(name string) {
				if name != "stop_stage" {
					return
				}
				stagings++
				if stagings == 1 {
					s.FailNextWrite()
				}
			}
		})
		s.restore(etcd.RestoreRequest{Snapshot: id}, least, most)
		s.requireServing(3)
		s.Do(func() { assert.Equal(s, 2, stagings, "the first was not recorded") })
	})
}

func TestRestoreThatCannotBeFinishedStopsNothing(t *testing.T) {
	cutOffTwo := func(s site) {
		s.etcd.CutSSH(s.Machine("vm-2"), 10*time.Minute)
		s.etcd.CutSSH(s.Machine("vm-3"), 10*time.Minute)
	}
	during := func(script string, work func(site)) func(site) {
		return func(s site) {
			s.etcd.BeforeScript = func(name string) {
				if name == script {
					s.etcd.BeforeScript = nil
					work(s)
				}
			}
		}
	}
	for name, c := range map[string]struct {
		obstacle func(site)
		failure  string
	}{
		"a quorum is beyond reach":         {cutOffTwo, "where Airlift cannot stop it"},
		"it goes out of reach in staging":  {during("stage_snapshot", cutOffTwo), "where Airlift cannot stop it"},
		"etcd does not run on the staging": {func(s site) { s.etcd.BrokenVersion = "3.6.17" }, "does not run on this data"},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, 3, "abc", func(s site) {
				id := s.Operate(kv(), etcd.VerbSnapshot, nil)
				old := s.summary()
				s.Do(func() { c.obstacle(s) })
				_, failure := s.TryOperation(kv(), "restore", etcd.RestoreRequest{Snapshot: id, Confirm: true})
				assert.Contains(s, failure, c.failure)
				s.AwaitReconciled(kv())
				assert.Equal(s, old.ClusterID, s.requireServing(3).ClusterID)
			})
		})
	}
}
