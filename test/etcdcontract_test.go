package test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/kinds/etcd"
	"airlift.example/airlift/internal/sim/contract"
)

// The same test runs against the simulation, in internal/sim/simetcd.
func TestRealEtcdKeepsTheContract(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	machine := s.boot(t, vm(1))[0]
	connect := func() hosts.Host {
		host, err := hosts.NewDialer().Connect(s.ctx, s.endpoint(t, machine, "root"))
		require.NoError(t, err)
		t.Cleanup(func() { _ = host.Close() })
		return host
	}
	subject := contract.Subject{Address: machine.IP(), Bundle: openBundle(t, bundlePath), Connect: connect}
	contract.Etcd(t, subject, etcd.NetworkDialer{})
}
