package test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/lab"
)

const (
	defaultFaults = 200
	// faultsPerHistory bounds the memory of the check for linearizability, which grows with the square of a history.
	faultsPerHistory = 25
	// Every so many faults, one strikes while an operation is under way.
	faultsPerOperation = 10
	soakResync         = "--resync=3s"
)

// soak is the cluster kv on three or five of five hosts.
type soak struct {
	*site
	random  *rand.Rand
	hosts   []*lab.Host
	clients *traffic

	// ids and quotaGiB are the spec as last submitted.
	ids      string
	quotaGiB int
}

// TestSoak strikes a cluster with FAULTS random faults, one at a time, while clients write to it.
// SEED repeats the choices of an earlier run, though not its timing.
func TestSoak(t *testing.T) {
	requireLong(t)
	t.Parallel()
	faults := numberFromEnv(t, "FAULTS", defaultFaults)
	seed := numberFromEnv(t, "SEED", uint64(rand.Uint32()))
	// Not in the test's log, which is lost if the run is killed.
	fmt.Printf("TestSoak: FAULTS=%d SEED=%d\n", faults, seed)

	s := &soak{site: newSite(t), random: rand.New(rand.NewPCG(seed, 0)), ids: "abc", quotaGiB: 2}
	s.hosts = s.boot(t, vm(1), vm(2), vm(3), vm(4), vm(5))
	bare := s.footprint(t, s.hosts[0])
	s.serve(t, soakResync)
	s.register(t, s.hosts...)
	require.NoError(t, s.tryApply(s.manifest()))

	var histories []*traffic
	for n := range faults {
		if n%faultsPerHistory == 0 {
			s.clients = s.startTraffic(t, s.hosts)
			histories = append(histories, s.clients)
		}
		s.round(t, n+1)
		if (n+1)%faultsPerHistory == 0 || n+1 == faults {
			s.clients.verify(t)
		}
		require.False(t, t.Failed(), "at fault %d; repeat the run with SEED=%d", n+1, seed)
	}

	for _, history := range histories {
		history.assertNoWriteIsLost(t, s.clients.Client)
	}
	s.requireServing(t, len(s.ids))
	s.assertBootstrappedOnce(t)
	s.airlift(t, "delete", "etcd", "kv", "--yes", "--wait")
	s.assertFootprint(t, s.hosts[0], bare)
}

func numberFromEnv(t *testing.T, name string, otherwise uint64) uint64 {
	text := os.Getenv(name)
	if text == "" {
		return otherwise
	}
	number, err := strconv.ParseUint(text, 10, 64)
	require.NoError(t, err, "%s must be a whole number", name)
	return number
}

func (s *soak) manifest() string { return kv(s.ids, fmt.Sprint("quotaGiB: ", s.quotaGiB)) }

// round strikes once, and returns when the cluster is whole again.
func (s *soak) round(t *testing.T, n uint64) {
	began := time.Now()
	chosen := s.chooseFault()
	// The victim is never an instance that an operation takes away.
	order := s.random.Perm(3)
	victim := s.hostOf(t, s.ids[order[0]:order[0]+1])
	bystander := s.ids[order[1] : order[1]+1]

	if n%faultsPerOperation != 0 {
		t.Logf("fault %d: %s (%s)", n, chosen.name, victim.Name)
		heal := chosen.strike(t, victim)
		s.clients.awaitWrites(t)
		heal()
	} else {
		operation, isDone := s.beginOperation(t, bystander)
		t.Logf("fault %d: %s (%s), during %s", n, chosen.name, victim.Name, operation)
		s.letTimePass(4 * time.Second)
		heal := chosen.strike(t, victim)
		// With one more member down for the operation, writes may have to wait for the fault's end.
		s.letTimePass(2 * time.Second)
		heal()
		eventually(t, isDone)
	}
	eventually(t, s.assertWhole)
	t.Logf("whole after %s", time.Since(began).Round(100*time.Millisecond))
}

// letTimePass picks the moment or the length of a fault. Nothing depends on what happens meanwhile.
func (s *soak) letTimePass(limit time.Duration) {
	time.Sleep(time.Duration(s.random.Int64N(int64(limit))))
}

// beginOperation does not wait for the operation's end, unless it is a snapshot.
func (s *soak) beginOperation(t *testing.T, instance string) (name string, isDone func(*assert.CollectT)) {
	switch choice := s.random.IntN(4); {
	case len(s.ids) == 5:
		s.ids = "abc"
		name = "a shrink to three"
	case choice == 0:
		s.ids = "abcde"
		name = "a grow to five"
	case choice == 1:
		s.quotaGiB = 5 - s.quotaGiB
		name = "a rolling restart"
	case choice == 2:
		former := s.hostOf(t, instance)
		s.airlift(t, "etcd", "replace", "kv", instance)
		return "the replacement of " + instance, func(c *assert.CollectT) {
			assert.Empty(c, s.get(c, "machine", former.Name).Status.ClaimedBy)
		}
	default:
		id := s.airlift(t, "etcd", "snapshot", "kv")
		return "the pass that took a snapshot", func(c *assert.CollectT) {
			assert.Contains(c, s.airlift(c, "etcd", "snapshots", "list", "kv"), id)
		}
	}
	s.submit(t, s.manifest())
	return name, func(c *assert.CollectT) {
		cluster := s.get(c, "etcd", "kv")
		assert.Equal(c, cluster.Metadata.Generation, cluster.Status.ObservedGeneration)
	}
}

// assertWhole asks the members as well as the daemon, whose status may be from before the fault.
func (s *soak) assertWhole(c *assert.CollectT) {
	status := s.get(c, "etcd", "kv").Status
	require.Equal(c, reconciled, status.State, status.Message)
	require.Len(c, status.Instances, len(s.ids))
	for _, instance := range status.Instances {
		require.True(c, s.acceptsAt(s.Dial, instance.PrivateIPv4+":2379"), instance.Machine)
		health, err := s.fetch("https://"+instance.PrivateIPv4+":2379/health", status.CACert, "")
		require.NoError(c, err)
		require.Contains(c, health, `"health":"true"`)
	}
	machines := s.ask(c, apiPrefix+"/machine/get-by-labels")
	require.Equal(c, len(s.ids), strings.Count(machines, `"claimedBy"`), "claimed Machines")
}

// fault breaks one thing. What heal does not undo is for the host or the daemon to repair.
type fault struct {
	name string
	// weight is its share of all faults. Those that take long to repair are rare.
	weight int
	strike func(t *testing.T, victim *lab.Host) (heal func())
}

func (s *soak) chooseFault() fault {
	var urn []fault
	for _, f := range s.faults() {
		for range f.weight {
			urn = append(urn, f)
		}
	}
	return urn[s.random.IntN(len(urn))]
}

func (s *soak) faults() []fault {
	// An operation may have stopped the unit at this moment.
	signal := func(name string) string {
		return "systemctl kill --signal=" + name + " " + etcdUnit + " || ! systemctl is-active " + etcdUnit
	}
	// A start by the daemon cancels a stop.
	const stop = "systemctl stop " + etcdUnit + " || systemctl stop " + etcdUnit
	const killSessions = `for pid in $(ss -Htnp state established sport = :22 | grep -o 'pid=[0-9]*' | cut -d= -f2); do
		kill -KILL $pid || true; done`
	script := func(damage, repair string) func(*testing.T, *lab.Host) func() {
		return func(t *testing.T, victim *lab.Host) func() {
			s.sh(t, victim, damage)
			return func() { s.sh(t, victim, repair) }
		}
	}
	return []fault{
		{"etcd is killed", 8, script(signal("KILL"), "")},
		{"etcd is frozen", 8, script(signal("STOP"), signal("CONT"))},
		{"etcd is stopped", 4, script(stop, "")},
		{"the firewall is flushed", 3, func(t *testing.T, victim *lab.Host) func() {
			s.sh(t, victim, hostNft+" flush ruleset")
			return func() {
				eventually(t, func(c *assert.CollectT) { s.sh(c, victim, hostNft+" list table inet airlift_etcd") })
			}
		}},
		{"SSH sessions are killed", 3, script(killSessions, "")},
		{"the link is cut", 8, func(t *testing.T, victim *lab.Host) func() {
			require.NoError(t, victim.Cut(s.ctx))
			return func() { require.NoError(t, victim.Reconnect(s.ctx)) }
		}},
		{"the power is cut", 4, func(t *testing.T, victim *lab.Host) func() {
			require.NoError(t, victim.Stop(s.ctx))
			return func() { require.NoError(t, victim.Start(s.ctx)) }
		}},
		{"the daemon is killed", 8, func(t *testing.T, _ *lab.Host) func() {
			s.kill(t)
			return func() { s.serve(t, soakResync) }
		}},
		{"the member's data is deleted", 1, script(stop+"; rm -r "+etcdData+"/member", "")},
		{"the disk is wiped", 1, func(t *testing.T, victim *lab.Host) func() {
			require.NoError(t, victim.Wipe(s.ctx, false))
			return func() {}
		}},
	}
}
