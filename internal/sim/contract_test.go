package sim_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/sim"
	"airlift.example/airlift/internal/sim/contract"
)

// oneFile models the playbook and the scripts of package contract, on one host.
type oneFile struct{ text string }

func (*oneFile) Name() string              { return "contract" }
func (f *oneFile) Release(*sim.Machine)    { f.text = "" }
func (f *oneFile) Wipe(*sim.Machine)       { f.text = "" }
func (*oneFile) MayWipe(*sim.Machine) bool { return true }
func (*oneFile) Check() error              { return nil }

func (f *oneFile) Converge(_ *sim.Machine, run agent.Run) error {
	if run.Vars["contract_text"] == "fail" {
		return &agent.TaskError{Task: "Fail on request"}
	}
	f.text = run.Vars["contract_text"].(string)
	return nil
}

func (f *oneFile) Run(m *sim.Machine, script hosts.Script) (string, error) {
	if script.Name == "contract/read" {
		return f.text, nil
	}
	f.text = script.Vars["text"]
	m.Drift = []string{"file /etc/airlift-contract was changed"}
	return "", nil
}

func TestSimulatedHostKeepsTheContract(t *testing.T) {
	sim.Run(t, func(s *sim.Site) {
		s.Install(&oneFile{})
		s.Do(func() { s.AddMachine("vm-1", "10.20.1.11") })
		contract.Host(s.T, contract.Subject{Address: "10.20.1.11", Bundle: s.Config.Bundle, Connect: func() hosts.Host {
			endpoint := agent.Endpoint{Address: "10.20.1.11:22", Pin: func(ssh.PublicKey) error { return nil }}
			host, err := s.Connect(s.Context(), endpoint)
			require.NoError(s, err)
			return host
		}})
	})
}
