package simvpn_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/kinds/openvpn"
	"airlift.example/airlift/internal/sim"
	"airlift.example/airlift/internal/sim/simvpn"
)

func TestFaultsAtEveryStep(t *testing.T) {
	coverage := sim.Coverage{}
	ran := 0
	for name, history := range map[string]func(*sim.Site){"pool": lifeInThePool, "cloud": lifeInACloud} {
		t.Run(name, func(t *testing.T) {
			coverage.Histories(t, func(s *sim.Site) {
				ran++
				history(s)
			})
		})
	}
	if ran < 2*sim.HistoriesEach(t) {
		return // -run has picked some
	}
	for _, fault := range sim.Faults() {
		assert.Empty(t, coverage.Missing(fault, openvpn.StepNames()), "steps that %q has not struck", fault)
	}
}

func lifeInThePool(base *sim.Site) {
	s := inPool(base, 3)
	s.change(func() { s.create("ann", "bob", "eve") })
	ann, bob := s.profile("ann"), s.profile("bob")
	require.NoError(s, s.connect(ann))
	require.NoError(s, s.connect(bob))

	s.change(func() {
		s.applyUser("bob", ", disabled: true")
		s.AwaitReconciled(user("bob"))
		require.Error(s, s.connect(bob), "the request has succeeded")
	})
	require.ErrorIs(s, s.connect(bob), simvpn.ErrNotAdmitted)
	s.change(func() {
		s.applyUser("bob", ", disabled: false")
		s.AwaitReconciled(user("bob"))
	})
	require.NoError(s, s.connect(bob))
	s.change(func() {
		// A wipe during the first revocation makes its later steps needless, so it takes two to strike them all.
		s.Delete(user("eve"))
		s.AwaitReconciled(gate())
		s.Delete(user("bob"))
		require.Error(s, s.connect(bob), "the request has succeeded")
	})
	require.ErrorIs(s, s.connect(bob), simvpn.ErrRevoked)

	lost := ann
	s.change(func() {
		s.rekey("ann")
		require.Error(s, s.connect(lost), "the request has succeeded")
	})
	ann = s.profile("ann")
	require.ErrorIs(s, s.connect(lost), simvpn.ErrRevoked)
	require.NoError(s, s.connect(ann))

	s.change(s.upgradePackages)
	s.change(func() { s.applyServer(", dnsServers: [10.20.1.1]") })
	s.change(func() { s.applyServer(", protocol: tcp, port: 443, addons: [{name: node_exporter, version: 1.12.1}]") })
	assert.Equal(s, []string{"node_exporter@1.12.1"}, s.status().Addons)

	first := s.status().Machine
	s.change(s.replace)
	assert.NotEqual(s, first, s.status().Machine)
	require.NoError(s, s.connect(ann), "the profile still works")
	require.ErrorIs(s, s.connect(bob), simvpn.ErrRevoked)
	s.RequireIdle()
	s.deleteAll("ann")
}

func lifeInACloud(base *sim.Site) {
	s := inCloud(base)
	s.change(func() { s.create("ann") })
	ann := s.profile("ann")
	require.NoError(s, s.connect(ann))

	s.change(s.replace)
	require.NoError(s, s.connect(ann))

	lost := s.status().PrivateIPv4
	s.change(func() {
		s.Do(func() { s.MachineAt(lost).Destroy() })
		s.Await("another VM", func() bool { return s.status().PrivateIPv4 != lost })
	})
	require.NoError(s, s.connect(ann))
	s.RequireIdle()

	s.deleteAll("ann")
	s.Delete(sim.Ref{Segment: "floating-ip", Name: "gate"})
	s.Await("the cloud to have nothing left", func() (empty bool) {
		s.Do(func() { empty = len(s.Cloud.VMs)+len(s.Cloud.Addresses) == 0 })
		return empty
	})
}
