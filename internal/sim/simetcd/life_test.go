package simetcd_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/kinds/etcd"
	"airlift.example/airlift/internal/kinds/etcd/plan"
	"airlift.example/airlift/internal/sim"
	"airlift.example/airlift/internal/sim/simetcd"
	"airlift.example/airlift/internal/snapshot"
)

func TestFaultsAtEveryStep(t *testing.T) {
	if os.Getenv("SIM_SEEDS") == "" {
		t.Setenv("SIM_SEEDS", "1") // a cluster has many more steps than a VPN server
	}
	histories := map[string]func(*sim.Site){
		"membership":  membership,
		"maintenance": maintenance,
		"repair":      repair,
		"operator":    operatorsRequests,
		"cloud":       certificatesInACloud,
		"snapshot":    restoreFromASnapshot,
		"survivor":    restoreFromASurvivor,
		"site":        siteCertificatesAndDrills,
	}
	coverage := sim.Coverage{}
	ran := 0
	for name, history := range histories {
		t.Run(name, func(t *testing.T) {
			coverage.Histories(t, func(s *sim.Site) {
				ran++
				history(s)
			})
		})
	}
	if ran < len(histories)*sim.HistoriesEach(t) {
		return // -run has picked some
	}
	for _, fault := range sim.Faults() {
		missing := coverage.Missing(fault, etcd.StepNames())
		if fault == sim.Wipe {
			// Without a quorum there is no disk to spare.
			missing = slices.DeleteFunc(missing, func(step string) bool { return step == string(plan.SaveSurvivor) })
		}
		assert.Empty(t, missing, "steps that %q has not struck", fault)
	}
}

func membership(base *sim.Site) {
	s := inPool(base, 5)
	// The pool knows nothing of data directories, so it offers this Machine first.
	s.Do(func() { s.etcd.Occupied = "vm-1" })
	first := s.change(1, func() { s.apply("a", "") })
	assert.NotEqual(s, "vm-1", s.status().Instances[0].Machine)
	s.change(3, func() { s.apply("abc", "") })
	s.change(3, func() { s.replace("a") })
	s.change(3, func() {
		s.onHostOf("b", s.etcd.Stop)
		s.awaitTruth("b to be back", func(now simetcd.Summary) bool { return now.Serving == 3 })
	})
	last := s.change(1, func() { s.apply("c", "") })
	assert.Equal(s, first.ClusterID, last.ClusterID)
	assert.Greater(s, last.Writes, first.Writes)
	s.RequireIdle()

	s.Do(func() { s.etcd.Deleting = true })
	s.UnderFaults(func() { s.Delete(kv()) })
	s.RequireBare()
}

func maintenance(base *sim.Site) {
	s := inPool(base, 3)
	s.KeepSecret("first-secret")
	s.KeepSecret("second-secret")
	s.change(3, func() { s.apply("abc", ", rootPassword: first-secret") })
	changed := s.change(3, func() { s.apply("abc", ", rootPassword: second-secret") })
	assert.Equal(s, "second-secret", changed.Password)

	upgraded := s.change(3, func() { s.apply("abc", ", etcdVersion: 3.7.4") })
	assert.Equal(s, []string{"3.7.4"}, upgraded.Versions)
	assert.NotEmpty(s, s.snapshots(snapshot.Upgrade))

	s.change(3, func() {
		s.Do(s.etcd.Fill)
		s.awaitTruth("the alarm to be cleared", func(now simetcd.Summary) bool { return !now.NoSpace && !now.Fragmented })
	})
	s.RequireIdle()
}

func certificatesInACloud(base *sim.Site) {
	s := newSite(base)
	s.StartWithCloud()
	const spec = ", clientAuth: certificate"
	s.apply("abc", spec)
	s.AwaitReconciled(kv())
	before := s.status()

	s.change(3, func() { s.rotateCA(false) })
	s.change(3, func() { s.rotateCA(true) })
	assert.NotContains(s, s.status().CACert, before.CACert)

	// One move is enough, except that only a cluster of three has a disk to spare.
	ids := "a"
	if s.Fault == sim.Wipe {
		ids = "abc"
	}
	s.apply(ids, spec)
	s.AwaitReconciled(kv())
	s.change(len(ids), func() { s.apply(ids, spec+", volumeSizeGiB: 20") })
	assert.NotEqual(s, before.Instances[0].PrivateIPv4, s.status().Instances[0].PrivateIPv4)
	s.Await("the other VMs to be released", func() (done bool) {
		s.Do(func() { done = len(s.Cloud.VMs) == len(ids) })
		return done
	})
}

func restoreFromASnapshot(base *sim.Site) {
	s := inPool(base, 3)
	s.apply("abc", ", rootPassword: old-secret, backup: {interval: 10m}")
	s.AwaitReconciled(kv())
	s.change(3, func() {
		s.Await("the scheduled snapshot", func() bool { return len(s.snapshots(snapshot.Scheduled)) > 0 })
	})

	var id string
	least := s.summary().Writes
	most := s.change(3, func() { id = s.Operate(kv(), etcd.VerbSnapshot, nil) }).Writes
	s.apply("abc", ", rootPassword: new-secret, backup: {disabled: true}")
	s.AwaitReconciled(kv())
	s.awaitTruth("later writes", func(now simetcd.Summary) bool { return now.Writes > most })

	restored := s.change(3, func() { s.restore(etcd.RestoreRequest{Snapshot: id}, least, most) })
	assert.Equal(s, "new-secret", restored.Password)
	s.RequireIdle()
}

func restoreFromASurvivor(base *sim.Site) {
	s := inPool(base, 8)
	s.apply("abcde", "")
	s.AwaitReconciled(kv())
	writes := s.loseQuorum()
	advice := s.AwaitCondition(kv(), plan.NoQuorum).Remedy
	named := regexp.MustCompile(`--from-member (\w)`).FindStringSubmatch(advice)
	require.NotNil(s, named, advice)

	s.change(5, func() {
		s.restore(etcd.RestoreRequest{FromMember: named[1]}, writes, writes)
		// A fault can have a spare away just when the lost instances are moved. The remedy for that is a replacement.
		for _, e := range s.Events(kv()) {
			if id, left := strings.CutPrefix(e.Message, "no other Machine is free for instance "); left && id <= "c" {
				require.Contains(s, []sim.Fault{sim.Wipe, sim.CutLink, sim.HungCall}, s.Fault)
				s.replaceOnceASpareIsFree(id)
			}
		}
	})

	// The old hosts come back with a quorum of the old cluster among them, so one at a time.
	for _, name := range []string{"vm-1", "vm-2", "vm-3"} {
		s.On(name, func(m *sim.Machine) { m.Cut(0) })
		s.Await(name+" to be wiped", func() (bare bool) {
			time.Sleep(sim.Resync)
			s.On(name, func(m *sim.Machine) { bare = !m.Marked() })
			return bare
		})
	}
	s.requireServing(5)
}
