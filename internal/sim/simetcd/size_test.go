package simetcd_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/kinds/etcd"
	"airlift.example/airlift/internal/kinds/etcd/plan"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/sim"
	"airlift.example/airlift/internal/sim/simetcd"
	"airlift.example/airlift/internal/snapshot"
)

// enlarge makes the database large, and each transfer of it take five minutes.
func (s site) enlarge() {
	s.Do(func() {
		s.etcd.Size = 600 << 20
		s.etcd.CatchUpTime = 5 * time.Minute
		for _, m := range s.Machines() {
			m.TransferTime = 5 * time.Minute
		}
	})
}

// requireRepairDuring stops a member during a transfer.
func (s site) requireRepairDuring(step plan.Action, id string) {
	s.Helper()
	s.Await("the transfer", func() bool { return s.status().Transfer != nil && s.status().Transfer.Bytes > 0 })
	s.onHostOf(id, s.etcd.Stop)
	stopped := time.Now()
	s.awaitWhole()
	assert.Less(s, time.Since(stopped), 2*sim.Resync)
	require.NotNil(s, s.status().Transfer)
	assert.Equal(s, string(step), s.status().Transfer.Step)
}

func (s site) requireNoFailure() {
	s.Helper()
	for _, e := range s.Events(kv()) {
		assert.NotEqual(s, resource.EventFailed, e.Type, e.Message)
	}
}

func TestLongTransfersRunBesideRepair(t *testing.T) {
	run(t, 3, "abc", func(s site) {
		s.enlarge()
		least := s.summary().Writes
		s.Call(http.MethodPost, s.Path(kv())+"/snapshot", nil, nil)
		s.requireRepairDuring(plan.Snapshot, "c")
		id := s.Operate(kv(), etcd.VerbSnapshot, nil) // the same request
		assert.Equal(s, []string{id}, s.snapshots(snapshot.Manual))
		assert.Equal(s, 1, s.taken(plan.Snapshot))

		request := etcd.RestoreRequest{Snapshot: id, Confirm: true}
		s.Call(http.MethodPost, s.Path(kv())+"/restore", request, nil)
		s.requireRepairDuring(plan.UploadSnapshot, "b")
		s.Do(func() { s.etcd.CatchUpTime = time.Minute })
		s.restore(request, least, least+60)
		s.requireServing(3)
		s.requireNoFailure()
	})
}

func TestLearnerThatCatchesUpIsProgress(t *testing.T) {
	run(t, 3, "a", func(s site) {
		s.enlarge()
		s.apply("abc", "")
		s.Await("an estimate", func() bool { return strings.Contains(s.Get(kv()).Status.Message, "about 3 min left") })
		assert.Regexp(s, `^waiting for vm-2 \(.*\) to catch up: [\d.]+ MB of 629.1 MB`, s.Get(kv()).Status.Message)
		s.AwaitReconciled(kv())
		assert.Equal(s, resource.Reconciled, s.Get(kv()).Status.LastChangeRequest.State)
		s.requireNoFailure()
	})
}

func TestSilentTransferEndsAndIsTriedElsewhere(t *testing.T) {
	run(t, 3, "abc", func(s site) {
		s.Do(func() { s.etcd.Size = 600 << 20 })
		s.On("vm-2", func(m *sim.Machine) { m.TransferTime = 10 * time.Hour })
		s.Operate(kv(), etcd.VerbSnapshot, nil)
		var failures []string
		for _, e := range s.Events(kv()) {
			if e.Type == resource.EventFailed {
				failures = append(failures, e.Message)
			}
		}
		const failure = "saving a snapshot from vm-2 (10.20.1.12) failed: nothing has moved for 1m30s"
		assert.Equal(s, []string{failure}, failures)
	})
}

func TestFailingBackupBacksOffAndHoldsUpNothing(t *testing.T) {
	run(t, 1, "a", func(s site) {
		s.Do(func() { s.etcd.Size = 600 << 20 })
		s.On("vm-1", func(m *sim.Machine) { m.TransferTime = 10 * time.Hour })
		s.apply("a", ", backup: {interval: 1m}")
		time.Sleep(time.Hour)
		assert.InDelta(s, 11, s.taken(plan.ScheduledSnapshot), 2)
		s.AwaitCondition(kv(), plan.BackupOverdue)
		s.On("vm-1", func(m *sim.Machine) { m.TransferTime = 0 })
		s.Operate(kv(), etcd.VerbSnapshot, nil)
	})
}

func TestSlowDefragmentationIsProgress(t *testing.T) {
	run(t, 3, "abc", func(s site) {
		time.Sleep(10 * time.Minute)
		s.Do(func() {
			s.etcd.DefragmentTime = 4 * time.Minute
			s.etcd.Fragment()
		})
		s.awaitTruth("all to be defragmented", func(now simetcd.Summary) bool { return !now.Fragmented && now.Serving == 3 })
		s.AwaitReconciled(kv())
		assert.Zero(s, s.taken(plan.RestartHung))
		s.requireNoFailure()
	})
}

func TestWorkThatLacksRoomIsNotBegun(t *testing.T) {
	run(t, 3, "abc", func(s site) {
		id := s.Operate(kv(), etcd.VerbSnapshot, nil)
		s.onHostOf("c", func(m *sim.Machine) { s.etcd.SetFree(m, 100<<20) })
		_, failure := s.TryOperation(kv(), api.VerbRestore, etcd.RestoreRequest{Snapshot: id, Confirm: true})
		assert.Contains(s, failure, "vm-3 (10.20.1.13): the restore needs")

		s.Do(s.etcd.Fill)
		s.Await("the cause", func() bool { return strings.Contains(s.Get(kv()).Status.Message, "defragmenting needs") })
		assert.Equal(s, 2, s.taken(plan.Defragment))
	})
}

func TestDataThatRestoresSetAsideHasABound(t *testing.T) {
	run(t, 1, "a", func(s site) {
		id := s.Operate(kv(), etcd.VerbSnapshot, nil)
		var all []etcd.SetAside
		for range 4 {
			s.restore(etcd.RestoreRequest{Snapshot: id}, 0, s.summary().Writes)
			aside := s.status().Instances[0].SetAside
			all = append(all, aside[len(aside)-1])
		}
		assert.Equal(s, all[1:], s.status().Instances[0].SetAside)
	})
}
