package sim

import (
	"crypto/ed25519"
	"fmt"
	"net"
	"slices"
	"time"

	"golang.org/x/crypto/ssh"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/service/addon"
)

// Machine is one simulated host. Use it only under the world's lock.
type Machine struct {
	Name, Address string
	// SecondAddress, if set, is on the host too.
	SecondAddress string
	// Journal holds the lines that its service has logged.
	Journal []string
	// TransferTime is how long an upload takes, or the output of a QueryTo.
	TransferTime time.Duration
	// Unfit, if set, is what the preflight finds. Existing is what the search for another installation prints.
	Unfit, Existing string
	// Drift is what has changed since the last run. The next run repairs it.
	Drift []string
	// PlaybookFails makes each run fail.
	PlaybookFails bool
	// ClosedPorts are those that a firewall keeps other hosts from.
	ClosedPorts []int
	// BehindJump says that the daemon reaches nothing of it but sshd.
	BehindJump bool
	// Uploads holds what was uploaded, by path.
	Uploads map[string][]byte
	// Listeners serve the machine's TCP ports. Each is called on a goroutine of its own, outside of the lock.
	Listeners map[int]func(net.Conn)

	world   *World
	hostKey ssh.PublicKey
	// mark is the owner mark, and inputs the receipt's digest. Each is zero while the host has none.
	mark   agent.Owner
	inputs string
	// addonPorts are those that the last run has given listeners.
	addonPorts []addon.Port
	// cutUntil is when the link comes back.
	cutUntil    time.Time
	connections []*Conn
	sessions    int
}

// AddMachine adds a bare host. Like the methods of Machine, it is for use under the world's lock.
func (w *World) AddMachine(name, address string) *Machine {
	seed := make([]byte, ed25519.SeedSize)
	copy(seed, name)
	hostKey, err := ssh.NewPublicKey(ed25519.NewKeyFromSeed(seed).Public())
	if err != nil {
		panic(err) // the key's type is fixed
	}
	m := &Machine{Name: name, Address: address, world: w, hostKey: hostKey}
	m.empty()
	w.machines = append(w.machines, m)
	return m
}

// Has says that one of the host's interfaces has the address.
func (m *Machine) Has(address string) bool { return address == m.Address || address == m.SecondAddress }

// Marked says that the host has an owner mark.
func (m *Machine) Marked() bool { return m.mark != agent.Owner{} }

// Reachable says that the host's link is up.
func (m *Machine) Reachable() bool { return !time.Now().Before(m.cutUntil) }

func (m *Machine) lets(port int) bool { return m.Reachable() && !slices.Contains(m.ClosedPorts, port) }

// Cut drops all of the host's packets for a time. A time of 0 brings the link back.
func (m *Machine) Cut(duration time.Duration) {
	m.world.Logf("%s: link cut for %s", m.Name, duration)
	m.cutUntil = time.Now().Add(duration)
}

// Wipe gives the host an empty disk and boots it.
func (m *Machine) Wipe() {
	m.world.Logf("%s: wiped", m.Name)
	for _, p := range m.world.programs {
		p.Wipe(m)
	}
	m.empty()
	m.Disconnect()
}

// Destroy removes the machine for good.
func (m *Machine) Destroy() {
	m.Wipe()
	m.world.machines = slices.DeleteFunc(m.world.machines, func(other *Machine) bool { return other == m })
}

// Disconnect ends all SSH connections to the host, as a boot does.
func (m *Machine) Disconnect() {
	for _, conn := range m.connections {
		conn.end()
	}
	m.connections = nil
}

func (m *Machine) empty() {
	m.mark = agent.Owner{}
	m.inputs = ""
	m.Drift = nil
	m.Uploads = map[string][]byte{}
	m.Listeners = map[int]func(net.Conn){}
}

// admits is the judgement of the owner mark.
func (m *Machine) admits(owner agent.Owner) error {
	switch {
	case !m.Marked():
		return nil
	case m.mark.Installation != owner.Installation || m.mark.Resource != owner.Resource:
		return operatorError{fmt.Errorf("%w, resource %s", agent.ErrOtherOwner, m.mark.Resource)}
	case m.mark.Generation > owner.Generation || m.mark.Epoch > owner.Epoch:
		return operatorError{agent.ErrHostAhead}
	}
	return nil
}

// operatorError matches agent.ErrNeedsOperator, as the agent's own errors do.
type operatorError struct{ error }

func (e operatorError) Unwrap() error      { return e.error }
func (operatorError) Is(target error) bool { return target == agent.ErrNeedsOperator }
