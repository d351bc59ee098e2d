package sim

import (
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"airlift.example/airlift/internal/daemon"
)

const (
	// Resync is the daemon's default.
	Resync = 30 * time.Second
	// traceShown is how much of the trace a failure prints, unless the test is verbose.
	traceShown   = 120
	defaultSeeds = 2
)

// Site is a world with a daemon, during one history. It has the Vpc site, the subnet app and the key ops.
type Site struct {
	*testing.T
	*World
	// Fault is the kind that strikes within UnderFaults.
	Fault Fault
	// Cloud is nil unless the daemon has a hosting command.
	Cloud *Cloud
	// Config is that of each daemon. A test may change it until it calls Start.
	Config daemon.Config

	seed    uint64
	secrets []string
	supervisor
}

// Run runs one history without faults.
func Run(t *testing.T, history func(*Site)) {
	runHistory(t, NoFault, 0, history, Coverage{})
}

// Coverage holds the names of the steps that each fault has struck, or that have no point at which it could.
// For NoFault it holds all that were taken.
type Coverage map[Fault]map[string]bool

// Histories runs a history for each kind of fault and each seed. SIM_SEEDS=N runs N seeds in place of two.
// With seed 0 each fault begins at a step's first point, and a sweep leaves out none.
//
// A seed fixes where the faults strike, but not how goroutines are scheduled, so a failure also prints its trace.
func (c Coverage) Histories(t *testing.T, history func(*Site)) {
	for _, fault := range Faults() {
		for seed := range seeds(t) {
			if fault == NoFault && seed > 0 {
				break
			}
			t.Run(fmt.Sprintf("%s/seed=%d", fault, seed), func(t *testing.T) { runHistory(t, fault, seed, history, c) })
		}
	}
}

// HistoriesEach is how many one call of Histories runs, unless -run picks some.
func HistoriesEach(t *testing.T) int { return 1 + (len(Faults())-1)*int(seeds(t)) }

func seeds(t *testing.T) uint64 {
	text := os.Getenv("SIM_SEEDS")
	if text == "" {
		return defaultSeeds
	}
	count, err := strconv.ParseUint(text, 10, 32)
	require.NoError(t, err, "SIM_SEEDS")
	return count
}

func (c Coverage) add(fault Fault, steps map[string]bool) {
	if c[fault] == nil {
		c[fault] = map[string]bool{}
	}
	maps.Copy(c[fault], steps)
}

// Missing returns those of the steps that the fault has not struck.
func (c Coverage) Missing(fault Fault, steps []string) []string {
	return slices.DeleteFunc(slices.Clone(steps), func(name string) bool { return c[fault][name] })
}

func runHistory(t *testing.T, fault Fault, seed uint64, history func(*Site), coverage Coverage) {
	synctest.Test(t, func(t *testing.T) {
		s := &Site{T: t, World: NewWorld(seed), Fault: fault, seed: seed, Config: DefaultConfig(t)}
		s.secrets = []string{"PRIVATE KEY"}
		defer s.finish(coverage)
		history(s)
	})
}

func (s *Site) finish(coverage Coverage) {
	s.stopDaemon()
	// The bubble must not end while a listener still waits for its deadline.
	time.Sleep(time.Minute)
	s.Do(func() {
		assert.Empty(s, s.violations, "promises were broken")
		coverage.add(s.Fault, s.injector.struck)
		coverage.add(NoFault, s.injector.begun)
		if !s.Failed() {
			return
		}
		trace := s.trace
		if !testing.Verbose() {
			trace = trace[max(0, len(trace)-traceShown):]
		}
		s.T.Logf("fault %s, seed %d; the end of the trace (all of it with -v):\n%s",
			s.Fault, s.seed, strings.Join(trace, "\n"))
	})
}

// Start starts the daemon, and registers that many machines, from vm-1 at 10.20.1.11 on.
func (s *Site) Start(machines int) {
	s.startDaemon()
	_, key, err := ed25519.GenerateKey(nil)
	require.NoError(s, err)
	block, err := ssh.MarshalPrivateKey(key, "")
	require.NoError(s, err)
	s.Apply(`
- {kind: Vpc, metadata: {name: site}, spec: {ipv4Cidr: 10.20.0.0/16}}
- {kind: VpcSubnet, metadata: {name: app}, spec: {vpcId: site, ipv4Cidr: 10.20.1.0/24}}
- {kind: SshPrivateKey, metadata: {name: ops}, spec: {privateKey: %q}}`, pem.EncodeToMemory(block))
	for n := 1; n <= machines; n++ {
		s.Register(n, "")
	}
}

// StartWithCloud starts a daemon that gets its VMs from a hosting command.
func (s *Site) StartWithCloud() {
	s.Cloud = newCloud(s.World)
	s.Start(0)
}

// Register adds the machine vm-N to the world, unless it is there, and to the pool. More holds further fields of its
// spec, each after a comma.
func (s *Site) Register(n int, more string) {
	name := fmt.Sprint("vm-", n)
	address := fmt.Sprint("10.20.1.", 10+n)
	s.Do(func() {
		if s.Machine(name) == nil {
			s.AddMachine(name, address)
		}
	})
	s.Apply(`
- kind: Machine
  metadata: {name: %s}
  spec: {vpcSubnetId: app, privateIpv4: %s, ssh: {privateKeyId: ops}%s}`, name, address, more)
	s.AwaitReconciled(Ref{"machine", name})
}

// On changes or looks at one machine.
func (s *Site) On(name string, work func(*Machine)) { s.Do(func() { work(s.Machine(name)) }) }

// KeepSecret fails the history if the text ever appears in the daemon's log, as a private key does anyway.
func (s *Site) KeepSecret(text string) { s.Do(func() { s.secrets = append(s.secrets, text) }) }

// UnderFaults has the site's fault strike every step that begins during work. It returns once the faults have
// ended, and each resource has had a pass since. So a status that says Reconciled afterwards must be true.
func (s *Site) UnderFaults(work func()) {
	s.Helper()
	s.Do(func() { s.inject(s.Fault, s.seed == 0) })
	work()
	s.Do(func() { s.inject(NoFault, false) })
	if s.Fault != NoFault {
		time.Sleep(hangTime + silenceLimit + Resync)
	}
	s.requirePromises()
}

// RequireIdle holds the daemon to its promise that a pass over what is converged changes nothing on any host.
func (s *Site) RequireIdle() {
	s.Helper()
	var before, after int
	s.Do(func() { before = s.changes })
	time.Sleep(2 * Resync)
	s.Do(func() { after = s.changes })
	require.Equal(s, before, after, "hosts were changed although nothing was asked")
}

// CommitsDuring counts the writes to the store for so long.
func (s *Site) CommitsDuring(duration time.Duration) (count int) {
	s.Do(func() { count = -s.commits })
	time.Sleep(duration)
	s.Do(func() { count += s.commits })
	return count
}

// RequireBare waits until no machine has an owner mark, as after the delete of all services.
func (s *Site) RequireBare() {
	s.Helper()
	s.Await("all hosts to be released", func() (bare bool) {
		s.Do(func() { bare = !slices.ContainsFunc(s.machines, (*Machine).Marked) })
		return bare
	})
}

func (s *Site) requirePromises() {
	s.Helper()
	var broken bool
	s.Do(func() { broken = len(s.violations) > 0 })
	if broken {
		s.FailNow() // finish tells which
	}
}
