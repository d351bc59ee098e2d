// Package sim runs the real daemon, with its store, loop and controllers, against hosts that live in memory, on the
// fake clock of testing/synctest. It is for tests, and is not linked into airlift.
//
// A World holds the machines. What a service's playbook and scripts do to one is modelled by a Program. A Site is a
// world with a daemon, which a test drives through the API as a client would. Histories runs such a test once for
// each kind of Fault, which then strikes at every step. Package contract keeps the machines true to real hosts.
package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/hosts"
)

// Program models one service on all machines. The world calls it under its lock, so it must not wait.
type Program interface {
	// Name is the service's playbook without ".yml", and the owner of its scripts.
	Name() string
	// Converge does what the playbook would.
	Converge(*Machine, agent.Run) error
	// Run does what a script would, and returns its output.
	Run(*Machine, hosts.Script) (string, error)
	// Release removes the service, at Airlift's request. Wipe loses it to a fault, together with the whole disk.
	Release(*Machine)
	Wipe(*Machine)
	// MayWipe says that the service can be expected to survive the loss of this disk now.
	MayWipe(*Machine) bool
	// Check returns any promise that is broken. It is called after each change to a machine.
	Check() error
}

// World is all that is outside of the daemon.
type World struct {
	// Delay is added to each call over a connection. Set it before the first.
	Delay time.Duration

	// mu guards the world, its machines and its programs.
	mu       sync.Mutex
	random   *rand.Rand
	began    time.Time
	programs []Program
	machines []*Machine
	injector injector
	// changes counts the calls that may have changed a machine.
	changes int
	// commits counts the daemon's writes to its store.
	commits int
	// trace is what has happened, for the report of a failure.
	trace      []string
	violations []string
}

// NewWorld returns one without machines. Call it inside a synctest bubble.
func NewWorld(seed uint64) *World {
	w := &World{random: rand.New(rand.NewPCG(seed, seed)), began: time.Now()}
	w.injector = injector{begun: map[string]bool{}, struck: map[string]bool{}, passes: map[<-chan struct{}]bool{}}
	w.inject(NoFault, false)
	return w
}

// Install adds a program.
func (w *World) Install(p Program) { w.Do(func() { w.programs = append(w.programs, p) }) }

// Do runs a test's own look at, or change of, the machines and the programs.
func (w *World) Do(work func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	work()
}

// Machines returns all that exist. Like the rest of this file, it is for use under the lock.
func (w *World) Machines() []*Machine { return slices.Clone(w.machines) }

// MachineAt returns the one with the private address, or nil.
func (w *World) MachineAt(address string) *Machine {
	return w.find(func(m *Machine) bool { return m.Has(address) })
}

// Machine returns the one with the name, or nil.
func (w *World) Machine(name string) *Machine {
	return w.find(func(m *Machine) bool { return m.Name == name })
}

func (w *World) find(test func(*Machine) bool) *Machine {
	if at := slices.IndexFunc(w.machines, test); at >= 0 {
		return w.machines[at]
	}
	return nil
}

// Random is seeded.
func (w *World) Random() *rand.Rand { return w.random }

// Logf adds a line to the trace.
func (w *World) Logf(format string, args ...any) {
	w.trace = append(w.trace, fmt.Sprintf("%9.3fs  ", time.Since(w.began).Seconds())+fmt.Sprintf(format, args...))
}

// Violate fails the history, since a promise is broken.
func (w *World) Violate(format string, args ...any) {
	violation := fmt.Sprintf(format, args...)
	if !slices.Contains(w.violations, violation) {
		w.Logf("VIOLATION: %s", violation)
		w.violations = append(w.violations, violation)
	}
}

func (w *World) check() {
	for _, p := range w.programs {
		if err := p.Check(); err != nil {
			w.Violate("%s", err)
		}
	}
}

func (w *World) program(name string) (Program, error) {
	for _, p := range w.programs {
		if p.Name() == name {
			return p, nil
		}
	}
	return nil, fmt.Errorf("the simulation has no program %q", name)
}
