package test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/sim/contract"
)

// The same test runs against the simulation, in internal/sim.
func TestRealHostKeepsTheContract(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	machine := s.boot(t, vm(1))[0]
	contract.Host(t, contract.Subject{
		Address: machine.IP(),
		Bundle:  openBundle(t, bundlePath),
		Connect: func() hosts.Host {
			host, err := hosts.NewDialer().Connect(s.ctx, s.endpoint(t, machine, "root"))
			require.NoError(t, err)
			t.Cleanup(func() { _ = host.Close() })
			return host
		},
	})
}
