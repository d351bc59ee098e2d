package simetcd_test

import (
	"strings"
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

func repair(base *sim.Site) {
	s := inPool(base, 4)
	s.apply("abc", ", autoReplaceAfter: 20m")
	s.AwaitReconciled(kv())
	first := s.summary()
	for _, trouble := range []func(*sim.Machine){s.etcd.Misown, s.etcd.Freeze, s.etcd.Damage} {
		s.change(3, func() {
			s.onHostOf("b", trouble)
			s.awaitWhole()
		})
	}
	s.change(3, func() {
		s.onHostOf("a", s.etcd.Corrupt)
		s.Do(s.etcd.RaiseCorruptAlarm)
		s.awaitWhole()
	})
	assert.Equal(s, []string{"vm-1", "vm-2", "vm-3"}, s.machines(), "each was healed in its place")

	s.apply("abc", ", autoReplaceAfter: 2m")
	s.AwaitReconciled(kv())
	last := s.change(3, func() {
		s.onHostOf("c", func(m *sim.Machine) { m.Cut(forGood) })
		s.awaitWhole()
	})
	assert.Equal(s, []string{"vm-1", "vm-2", "vm-4"}, s.machines())
	assert.Equal(s, first.ClusterID, last.ClusterID)
}

func (s site) awaitWhole() {
	s.awaitTruth("three sound members", func(now simetcd.Summary) bool {
		return now.Serving == 3 && now.Members == 3 && now.Corrupted == 0 && !now.CorruptAlarm
	})
}

func TestCheaperRepairsKeepTheData(t *testing.T) {
	run(t, 3, "abc", func(s site) {
		for _, trouble := range []func(*sim.Machine){s.etcd.Misown, s.etcd.Freeze, s.etcd.Deadlock} {
			s.onHostOf("a", trouble)
			s.awaitWhole()
			s.AwaitReconciled(kv())
		}
		assert.Equal(s, 1, s.taken(plan.FixOwnership))
		assert.Equal(s, 2, s.taken(plan.RestartHung))
		assert.Zero(s, s.taken(plan.Rebuild))
	})
}

func TestFullDiskIsReportedAndKeepsItsDeadline(t *testing.T) {
	run(t, 3, "abc", func(s site) {
		s.onHostOf("b", s.etcd.Damage)
		s.onHostOf("b", func(m *sim.Machine) { s.etcd.SetFree(m, 0) })
		found := s.AwaitCondition(kv(), plan.DiskFull)
		assert.Equal(s, "vm-2", found.Host)
		assert.Contains(s, found.Message, "disk full")

		// Requests keep coming, each of which has the whole failure timeout.
		for keep := 1; s.Get(kv()).Status.State != resource.UnableToReconcile; keep++ {
			require.Less(s, time.Since(found.Since), 5*time.Minute)
			s.apply("abc", ", backup: {keep: "+strings.Repeat("1", keep)+"}")
			s.Operate(kv(), etcd.VerbSnapshot, nil)
			time.Sleep(sim.Resync)
			assert.Contains(s, s.Get(kv()).Status.Message, "disk full")
		}
		assert.True(s, s.Get(kv()).Status.LastChangeRequest.Pending())
		assert.Zero(s, s.taken(plan.Rebuild))

		s.onHostOf("b", func(m *sim.Machine) { s.etcd.SetFree(m, 100<<20) })
		assert.Contains(s, s.AwaitCondition(kv(), plan.DataDamaged).Message, "the WAL is corrupt")
		assert.Contains(s, s.Get(kv()).Status.Message, "its rebuild needs")
		s.onHostOf("b", func(m *sim.Machine) { s.etcd.SetFree(m, 10<<30) })
		s.AwaitReconciled(kv())
		assert.Equal(s, "member.removed", s.status().Instances[1].SetAside[0].Name)
	})
}

func TestFullDiskIsReportedWhileEtcdTriesToStart(t *testing.T) {
	run(t, 3, "abc", func(s site) {
		s.onHostOf("b", s.etcd.ExitSlowly)
		s.onHostOf("b", func(m *sim.Machine) { s.etcd.SetFree(m, 0) })
		s.Operate(kv(), etcd.VerbSnapshot, nil)
		time.Sleep(3 * time.Second)
		assert.Contains(s, s.Get(kv()).Status.Message, "disk full")
	})
}

func TestRebuildsTakeTurnsAndNeedAQuorum(t *testing.T) {
	run(t, 5, "abcde", func(s site) {
		s.Operate(kv(), "pause", nil)
		s.onHostOf("b", s.etcd.Damage)
		s.onHostOf("c", s.etcd.Damage)
		s.onHostOf("d", func(m *sim.Machine) { m.Cut(10 * time.Minute) })
		s.Call("POST", s.Path(kv())+"/resume", nil, nil)
		s.AwaitCondition(kv(), plan.NoQuorum)
		s.RequireIdle()

		s.AwaitReconciled(kv())
		s.requireServing(5)
		steps := strings.Join(s.stepNames(), " ")
		assert.Equal(s, 2, strings.Count(steps, "rebuild remove"), steps)
		assert.Contains(s, steps, "promote openClientPort rebuild")
	})
}

func TestRebuildThatDoesNotLastBacksOff(t *testing.T) {
	run(t, 3, "abc", func(s site) {
		s.onHostOf("b", func(m *sim.Machine) { s.etcd.DamageAlways(m, true) })
		s.onHostOf("b", s.etcd.Damage)
		assert.Equal(s, "vm-2", s.AwaitCondition(kv(), plan.BackingOff).Host)
		time.Sleep(20 * time.Minute)
		assert.Equal(s, 5, s.taken(plan.Rebuild), "after pauses of 1, 2, 4 and 8 minutes")

		s.onHostOf("b", func(m *sim.Machine) { s.etcd.DamageAlways(m, false) })
		began := time.Now()
		s.Operate(kv(), etcd.VerbRebuild, etcd.RebuildRequest{Instance: "B"})
		assert.Less(s, time.Since(began), 2*time.Minute, "a request does not wait for the pause")
		s.requireServing(3)
	})
}

func TestSilentCorruptionIsFoundBeforeASnapshotAndByTheHour(t *testing.T) {
	run(t, 3, "abc", func(s site) {
		s.onHostOf("b", s.etcd.CorruptInPlace)
		s.Operate(kv(), etcd.VerbSnapshot, nil) // the model checks its source
		s.awaitWhole()
		s.AwaitReconciled(kv())

		s.onHostOf("c", s.etcd.CorruptInPlace)
		time.Sleep(time.Hour)
		s.awaitWhole()
		assert.Equal(s, 2, s.taken(plan.Rebuild))
	})
}

// The model refuses a hash of the leader's large database while all members are sound.
func TestLargeDatabaseIsComparedWithoutStallingTheLeader(t *testing.T) {
	run(t, 3, "abc", func(s site) {
		s.Do(func() { s.etcd.Size = 600 << 20 })
		time.Sleep(2 * time.Minute) // so the followers' hour ends several resyncs after the leader's
		s.Operate(kv(), etcd.VerbSnapshot, nil)
		assert.Zero(s, s.taken(plan.TransferLeadership))
		time.Sleep(63 * time.Minute)
		assert.Equal(s, 1, s.taken(plan.TransferLeadership))
		s.RequireIdle()

		for _, instance := range s.status().Instances {
			if instance.Role == "leader" {
				s.On(instance.Machine, s.etcd.CorruptInPlace)
			}
		}
		time.Sleep(time.Hour)
		s.awaitWhole()
		assert.Equal(s, 1, s.taken(plan.Rebuild))
	})
}

func TestWithoutAMajorityNothingIsChanged(t *testing.T) {
	run(t, 3, "abc", func(s site) {
		s.onHostOf("a", s.etcd.Corrupt)
		s.onHostOf("b", s.etcd.Corrupt)
		found := s.AwaitCondition(kv(), plan.DataDiffers)
		assert.Contains(s, found.Message, "no majority agrees")
		_, failure := s.TryOperation(kv(), etcd.VerbSnapshot, nil)
		assert.Contains(s, failure, "no majority agrees")
		s.RequireIdle()

		writes := s.summary().Writes
		s.restore(etcd.RestoreRequest{FromMember: "c"}, writes, writes+100)
		s.AwaitReconciled(kv())
		assert.Zero(s, s.requireServing(3).Corrupted)
	})
}

func TestHostIsReplacedOnlyIfItsPeersHaveLostItToo(t *testing.T) {
	run(t, 3, "abc", func(s site) {
		s.apply("abc", ", autoReplaceAfter: 5m")
		s.AwaitReconciled(kv())
		awaitMessage := func(text string) {
			s.Await(text, func() bool { return strings.Contains(s.Get(kv()).Status.Message, text) })
		}
		s.On("vm-3", func(m *sim.Machine) { m.Cut(8 * time.Minute) })
		awaitMessage("no Machine is free for it")
		s.AwaitReconciled(kv())

		s.Register(4, "")
		s.On("vm-2", func(m *sim.Machine) { m.Cut(4 * time.Minute) })
		s.AwaitCondition(kv(), condition.Unreachable)
		s.AwaitReconciled(kv())
		s.On("vm-2", func(m *sim.Machine) { s.etcd.CutSSH(m, 10*time.Minute) })
		awaitMessage("the other members still reach its etcd")
		s.AwaitReconciled(kv())
		assert.Zero(s, s.taken(plan.AutoReplace))
	})
}

func TestWarningsComeAheadAndGo(t *testing.T) {
	run(t, 3, "abc", func(s site) {
		instance := s.status().Instances[0]
		assert.WithinDuration(s, time.Now(), instance.ObservedAt, sim.Resync)
		assert.Equal(s, etcd.Readings{
			ObservedAt: instance.ObservedAt, DBSizeBytes: 1 << 20, Lag: instance.Lag, FreeBytes: 100 << 30,
		}, instance.Readings)
		require.NotNil(s, instance.Lag)
		assert.Empty(s, s.status().Warnings)

		s.onHostOf("a", func(m *sim.Machine) { s.etcd.SetFree(m, 1<<30) })
		s.onHostOf("b", func(m *sim.Machine) { s.etcd.SlowDown(m, true) })
		s.Do(func() { s.etcd.Size = 1700 << 20 })
		hostOf := map[condition.Reason]string{plan.LowDisk: "vm-1", plan.SlowDisk: "vm-2", plan.NearQuota: ""}
		for reason, host := range hostOf {
			found := s.AwaitCondition(kv(), reason)
			assert.Equal(s, host, found.Host)
			assert.Equal(s, condition.Warning, found.Severity)
		}
		assert.True(s, s.Get(kv()).Reconciled())
		_, refusal := s.Request("POST", "/apply", s.Manifest(manifest("abc", ", quotaGiB: 1")))
		assert.Contains(s, string(refusal), "below the database's size of 1782.6 MB")

		s.onHostOf("b", func(m *sim.Machine) { s.etcd.SlowDown(m, false) })
		s.Do(func() { s.etcd.Size = 1 << 20 })
		s.apply("abc", ", quotaGiB: 2, backup: {interval: 1m}")
		s.onHostOf("a", func(m *sim.Machine) { s.etcd.SetFree(m, 10<<30) })
		s.Await("no warning to be left", func() bool { return len(s.status().Warnings) == 0 })
		s.Operate(kv(), "pause", nil)
		s.AwaitCondition(kv(), plan.BackupOverdue)
	})
}
