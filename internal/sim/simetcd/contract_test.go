package simetcd_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/sim"
	"airlift.example/airlift/internal/sim/contract"
)

func TestSimulatedEtcdKeepsTheContract(t *testing.T) {
	sim.Run(t, func(base *sim.Site) {
		s := newSite(base)
		s.Do(func() {
			s.AddMachine("vm-1", "10.20.1.11")
			s.etcd.ExpectRestore(0)
			s.etcd.MayStop = true
		})
		connect := func() hosts.Host {
			endpoint := agent.Endpoint{Address: "10.20.1.11:22", Pin: func(ssh.PublicKey) error { return nil }}
			host, err := s.Connect(s.Context(), endpoint)
			require.NoError(s, err)
			return host
		}
		contract.Etcd(s.T, contract.Subject{Address: "10.20.1.11", Bundle: s.Config.Bundle, Connect: connect}, s.etcd)
	})
}
