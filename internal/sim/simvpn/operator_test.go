package simvpn_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/sim"
)

func TestServerFollowsItsHostToANewAddress(t *testing.T) {
	run(t, 1, func(s site) {
		s.create("ann")
		profile := s.profile("ann")
		s.On("vm-1", func(m *sim.Machine) { m.Address = "10.20.1.31" })
		s.Apply(`- kind: Machine
  metadata: {name: vm-1}
  spec: {vpcSubnetId: app, privateIpv4: 10.20.1.31, ssh: {privateKeyId: ops}}`)
		s.Await("the new address", func() bool {
			return s.status().PrivateIPv4 == "10.20.1.31" && s.Get(gate()).Reconciled()
		})
		require.NoError(s, s.connect(profile))
		s.RequireIdle()
	})
}

func TestServerRefusesADrainOfItsOnlyHost(t *testing.T) {
	run(t, 1, func(s site) {
		s.create("ann")
		host := sim.Ref{Segment: "machine", Name: "vm-1"}
		_, refusal := s.TryOperation(host, api.VerbDrain, nil)
		assert.Contains(s, refusal, `OpenVpn "gate" cannot do without it`)
		assert.False(s, s.Get(host).Status.Drained)
		require.NoError(s, s.connect(s.profile("ann")))
	})
}
