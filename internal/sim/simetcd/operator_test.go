package simetcd_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/kinds/etcd"
	"airlift.example/airlift/internal/kinds/etcd/plan"
	"airlift.example/airlift/internal/sim"
	"airlift.example/airlift/internal/sim/simetcd"
)

func machine(name string) sim.Ref { return sim.Ref{Segment: "machine", Name: name} }

func operatorsRequests(base *sim.Site) {
	s := inPool(base, 3)
	s.apply("abc", "")
	s.AwaitReconciled(kv())

	s.change(3, func() {
		s.Operate(machine("vm-1"), api.VerbDrain, nil)
		s.Operate(machine("vm-1"), api.VerbUndrain, nil)
	})
	// A wipe during the drain can leave no disk to spare for the undrain, or nothing to undrain.
	s.Operate(machine("vm-1"), api.VerbDrain, nil)
	s.change(3, func() { s.Operate(machine("vm-1"), api.VerbUndrain, nil) })
	before := s.summary()
	after := s.change(3, func() { s.Operate(kv(), etcd.VerbRestart, etcd.RestartRequest{Instance: "b", Reboot: true}) })
	assert.NotSubset(s, before.Runs, after.Runs)

	s.change(3, func() {
		s.readdress("vm-3", "10.20.1.33", false)
		s.Await("the new address", func() bool { return s.status().Instances[2].PrivateIPv4 == "10.20.1.33" })
		s.awaitWhole()
	})

	s.change(3, func() {
		s.On("vm-2", func(m *sim.Machine) { m.Uploads["/data/snapshot-of-a-failed-restore.db"] = []byte("x") })
		s.Await("the upload to be removed", func() (gone bool) {
			s.On("vm-2", func(m *sim.Machine) { gone = len(m.Uploads) == 0 })
			return gone
		})
	})
	assert.Equal(s, before.ClusterID, s.summary().ClusterID)
}

// readdress gives a host another address, beside its old one or in its place, and then edits its Machine.
func (s site) readdress(name, address string, keepOld bool) {
	s.On(name, func(m *sim.Machine) {
		if keepOld {
			m.SecondAddress = m.Address
		}
		m.Address = address
	})
	s.Apply("- {kind: Machine, metadata: {name: %s}, spec: {vpcSubnetId: app, privateIpv4: %s, ssh: {privateKeyId: ops}}}",
		name, address)
}

func TestMembersFollowTheirAddressesOneAtATime(t *testing.T) {
	for _, ids := range []string{"a", "abc"} {
		run(t, len(ids), ids, func(s site) {
			first := s.summary()
			for n := 1; n <= len(ids); n++ {
				s.readdress(fmt.Sprint("vm-", n), fmt.Sprint("10.20.1.3", n), true)
			}
			s.Await("all to have moved", func() bool {
				return s.Get(kv()).Reconciled() && s.taken(plan.UpdatePeerURL) == len(ids)
			})
			for n := 1; n <= len(ids); n++ {
				s.On(fmt.Sprint("vm-", n), func(m *sim.Machine) { m.SecondAddress = "" })
			}
			s.RequireIdle()
			assert.Equal(s, first.ClusterID, s.requireServing(len(ids)).ClusterID)
			assert.Zero(s, s.taken(plan.AddLearner), "each has kept its data")
		})
	}
}

func TestAllAddressesAtOnceIsExplainedAndCanBeRestored(t *testing.T) {
	run(t, 3, "abc", func(s site) {
		for n := 1; n <= 3; n++ {
			s.readdress(fmt.Sprint("vm-", n), fmt.Sprint("10.20.1.3", n), false)
		}
		writes := s.summary().Writes
		s.Await("the advice", func() bool {
			found, _ := s.Get(kv()).Condition(plan.NoQuorum)
			return s.taken(plan.Readdress) == 3 && strings.Contains(found.Message, "one at a time")
		})
		s.restore(etcd.RestoreRequest{FromMember: "a"}, writes-5, writes)
		s.AwaitReconciled(kv())
		s.requireServing(3)
	})
}

func TestDrain(t *testing.T) {
	run(t, 4, "abc", func(s site) {
		require.Equal(s, "leader", s.status().Instances[0].Role)
		s.Operate(machine("vm-1"), api.VerbDrain, nil)
		assert.Equal(s, []string{"transferLeadership", "drain"}, s.lastSteps(2))
		assert.True(s, s.Get(machine("vm-1")).Status.Drained)
		s.AwaitReconciled(kv())
		assert.Equal(s, condition.Warning, s.AwaitCondition(kv(), condition.Drained).Severity)

		_, refusal := s.TryOperation(machine("vm-2"), api.VerbDrain, nil)
		assert.Contains(s, refusal, "no quorum without instance a")
		assert.False(s, s.Get(machine("vm-2")).Status.Drained)

		s.On("vm-1", s.etcd.Reboot)
		s.RequireIdle()
		s.onHostOf("b", s.etcd.Stop)
		s.awaitTruth("the others to be cared for", func(now simetcd.Summary) bool { return now.Serving == 2 })
		s.On("vm-1", func(m *sim.Machine) { assert.False(s, s.etcd.Runs(m), "not even after a boot") })

		s.Operate(machine("vm-4"), api.VerbDrain, nil)
		_, reply := s.Request(http.MethodPost, s.Path(kv())+"/replace", etcd.ReplaceRequest{Instance: "b"})
		assert.Contains(s, string(reply), "vm-4 is drained")

		s.Operate(machine("vm-1"), api.VerbUndrain, nil)
		s.requireServing(3)
		assert.Equal(s, 1, s.taken(plan.Prepare), "the disabled unit was no drift")
	})
}

func TestDrainGoesByAFreshObservation(t *testing.T) {
	run(t, 3, "abc", func(s site) {
		s.On("vm-3", func(m *sim.Machine) { m.Cut(5 * time.Minute) })
		require.True(s, s.Get(kv()).Reconciled())
		_, refusal := s.TryOperation(machine("vm-2"), api.VerbDrain, nil)
		assert.Contains(s, refusal, "no quorum without instance c")
		s.Operate(machine("vm-3"), api.VerbDrain, nil)

		s.Operate(kv(), "pause", nil)
		s.Call(http.MethodPost, s.Path(machine("vm-3"))+"/undrain", nil, nil)
		_, refusal = s.TryOperation(machine("vm-3"), api.VerbDrain, nil)
		assert.Contains(s, refusal, "is paused")
	})
	run(t, 1, "a", func(s site) {
		_, refusal := s.TryOperation(machine("vm-1"), api.VerbDrain, nil)
		assert.Contains(s, refusal, "airlift pause")
	})
}

func TestRestartRollsThroughAllOnce(t *testing.T) {
	run(t, 3, "abc", func(s site) {
		before := s.summary()
		s.Operate(kv(), etcd.VerbRestart, nil)
		after := s.requireServing(3)
		assert.False(s, slices.ContainsFunc(after.Runs, func(id uint64) bool { return slices.Contains(before.Runs, id) }))
		assert.Equal(s, []string{"restart", "restart", "transferLeadership", "restart"}, s.lastSteps(4))

		// The daemon dies with each reboot, and none is repeated.
		s.Do(func() {
			s.etcd.BeforeScript = func(name string) {
				if name == "reboot" {
					go s.KillDaemon()
				}
			}
		})
		s.Operate(kv(), etcd.VerbRestart, etcd.RestartRequest{Reboot: true})
		assert.Equal(s, 3, s.requireServing(3).Boots)
	})
}

func TestTuningRolls(t *testing.T) {
	run(t, 3, "abc", func(s site) {
		s.apply("abc", ", tuning: {heartbeatInterval: 250ms, electionTimeout: 2.5s, disableDefragmentation: true}")
		s.AwaitReconciled(kv())
		assert.Equal(s, []string{"250/2500", "250/2500", "250/2500"}, s.requireServing(3).Tunings)
		s.Do(s.etcd.Fragment)
		s.RequireIdle()
		assert.True(s, s.summary().Fragmented)
	})
}

func TestNewContentWaitsForARefresh(t *testing.T) {
	run(t, 3, "abc", func(s site) {
		s.Config.Playbooks = fstest.MapFS{"etcd.yml": {Data: []byte("newer")}}
		s.KillDaemon()
		assert.Contains(s, s.AwaitCondition(kv(), condition.OutdatedContent).Remedy, "airlift refresh Etcd kv")
		s.RequireIdle()
		s.Operate(kv(), api.VerbRefresh, nil)
		assert.Empty(s, s.status().Warnings)
		assert.Equal(s, 2, s.taken(plan.Prepare))
	})
}

func TestSpread(t *testing.T) {
	sim.Run(t, func(base *sim.Site) {
		s := inPool(base, 5)
		for i, rack := range "aabcb" {
			const text = "- {kind: Machine, metadata: {name: vm-%d, labels: {rack: %c}}, " +
				"spec: {vpcSubnetId: app, privateIpv4: 10.20.1.1%[1]d, ssh: {privateKeyId: ops}}}"
			s.Apply(text, i+1, rack)
			s.AwaitReconciled(machine(fmt.Sprint("vm-", i+1)))
		}
		s.apply("abc", ", spreadBy: rack")
		s.AwaitReconciled(kv())
		assert.Equal(s, []string{"vm-1", "vm-3", "vm-4"}, s.machines())
		s.replace("b")
		assert.Equal(s, []string{"vm-1", "vm-5", "vm-4"}, s.machines())
		assert.Empty(s, s.status().Warnings)

		chosen := s.Get(machine("vm-2")).Metadata.ID
		s.Operate(kv(), api.VerbReplace, etcd.ReplaceRequest{Instance: "c", MachineID: chosen})
		assert.Contains(s, s.AwaitCondition(kv(), plan.PoorSpread).Message, "a, c are all on Machines with rack=a")
	})
}
