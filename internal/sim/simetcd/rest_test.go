package simetcd_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"airlift.example/airlift/internal/kinds/etcd"
	"airlift.example/airlift/internal/sim"
)

func TestIdlePassesWriteNothingAndKeepTheStatusCurrent(t *testing.T) {
	run(t, 4, "abc", func(s site) {
		time.Sleep(2 * sim.Resync)
		s.onHostOf("a", func(m *sim.Machine) { s.etcd.SetFree(m, 90<<30) })
		assert.Zero(s, s.CommitsDuring(30*time.Minute))
		first := s.status().Instances[0]
		assert.EqualValues(s, 90<<30, first.FreeBytes)
		assert.WithinDuration(s, time.Now(), first.ObservedAt, sim.Resync)

		lost := time.Now()
		s.onHostOf("a", func(m *sim.Machine) { m.Cut(forGood) })
		time.Sleep(5 * time.Minute)
		s.KillDaemon()
		first = s.status().Instances[0]
		assert.EqualValues(s, 90<<30, first.FreeBytes, "the last readings of a lost host are stored")
		assert.WithinDuration(s, lost, first.ObservedAt, sim.Resync)
	})
}

func TestLostLeaderShowsWithinFiveSeconds(t *testing.T) {
	faults := map[string]func(site, *sim.Machine){
		"stopped": func(s site, m *sim.Machine) { s.etcd.Stop(m) },
		"frozen":  func(s site, m *sim.Machine) { s.etcd.Freeze(m) },
		"cut off": func(_ site, m *sim.Machine) { m.Cut(forGood) },
	}
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			run(t, 3, "abc", func(s site) {
				s.Operate(kv(), "pause", nil) // or it would be mended within that time
				seen := s.status().Instances[0].ObservedAt
				s.Await("a resync", func() bool { return s.status().Instances[0].ObservedAt.After(seen.Add(time.Second)) })
				at := slices.IndexFunc(s.status().Instances, func(i etcd.InstanceStatus) bool { return i.Role == "leader" })
				s.onHostOf(s.status().Instances[at].ID, func(m *sim.Machine) { fault(s, m) })
				time.Sleep(5 * time.Second)
				assert.False(s, s.Get(kv()).Reconciled())
				assert.NotEqual(s, etcd.Healthy, s.status().Instances[at].Health)
				assert.NotEqual(s, "leader", s.status().Instances[at].Role)
			})
		})
	}
}
