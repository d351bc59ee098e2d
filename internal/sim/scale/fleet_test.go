package scale

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/daemon"
	"airlift.example/airlift/internal/kinds"
	"airlift.example/airlift/internal/kinds/etcd"
	"airlift.example/airlift/internal/lab/postgres"
	"airlift.example/airlift/internal/registry"
	"airlift.example/airlift/internal/sim"
	"airlift.example/airlift/internal/store"
)

const (
	fleetWorkers = 256
	// One host hangs in every so many clusters, which makes 2% of the hosts.
	hangingEvery = 16
	repairs      = 5
)

// site is the fleet with what its daemons share.
type site struct {
	*fleet
	config  daemon.Config
	commits atomic.Int64
}

// BenchmarkSimulatedFleet runs once, whatever -benchtime says. HOSTS=N replaces the 10,000.
func BenchmarkSimulatedFleet(b *testing.B) {
	size, err := strconv.Atoi(cmp.Or(os.Getenv("HOSTS"), "10000"))
	require.NoError(b, err)
	s := newSite(b, (size+2)/3)
	s.create(b)
	onDisk := filepath.Join(b.TempDir(), "state")
	require.NoError(b, os.CopyFS(onDisk, os.DirFS(s.config.StateDir)))
	s.config.StateDir = onDisk
	runOnce(b, "sqlite", func(b *testing.B) figures { return s.measure(b, start(b, s.config)) })

	s.config.KeyFile = filepath.Join(onDisk, "secret.key")
	s.config.SnapshotDir = filepath.Join(onDisk, "snapshots")
	s.config.DatabaseURL = postgres.For(b).Database(b, "fleet")
	_, err = store.Move(b.Context(), onDisk, s.config.DatabaseURL)
	require.NoError(b, err)
	for _, count := range []int{1, 2, 4} {
		runOnce(b, fmt.Sprint("postgres-", count), func(b *testing.B) figures {
			var daemons []running
			for range count {
				s.config.StateDir = b.TempDir()
				daemons = append(daemons, start(b, s.config))
			}
			return s.measure(b, daemons...)
		})
	}
}

// figures are by unit.
type figures map[string]float64

func runOnce(b *testing.B, name string, measure func(*testing.B) figures) {
	var found figures
	b.Run(name, func(b *testing.B) {
		if found == nil {
			found = measure(b)
		}
		b.ReportMetric(0, "ns/op")
		for unit, value := range found {
			b.ReportMetric(value, unit)
		}
	})
}

func newSite(b *testing.B, clusters int) *site {
	s := &site{fleet: newFleet(clusters), config: sim.DefaultConfig(b)}
	s.config.Workers = fleetWorkers
	s.config.Connect = s.connect
	s.config.Kinds = kinds.All()
	at := slices.IndexFunc(s.config.Kinds, func(d registry.Descriptor) bool { return d.Name == etcd.Kind })
	s.config.Kinds[at] = etcd.ClustersThrough(s.fleet)
	s.config.InterceptCommit = func(_ context.Context, commit func() error) error {
		s.commits.Add(1)
		return commit()
	}
	return s
}

func (s *site) create(b *testing.B) {
	began := time.Now()
	config := s.config
	config.Resync = 1000 * time.Hour
	d := start(b, config)
	defer d.stop()
	d.applyVpcAndKey(b)
	places := subnets(len(s.clusters))
	var clusters []object
	for n, c := range s.clusters {
		subnet := fmt.Sprint("net-", n)
		var instances []object
		for i, m := range c.machines {
			spec := object{"vpcSubnetId": subnet, "privateIpv4": m.Address, "ssh": object{"privateKeyId": "ops"}}
			places = append(places, described("Machine", m.Name, spec))
			instances = append(instances, object{"id": fmt.Sprint("m", i), "vpcSubnetId": subnet})
		}
		clusters = append(clusters, described(etcd.Kind, fmt.Sprint("kv-", n), object{"instances": instances}))
	}
	for _, resources := range [][]object{places, clusters} {
		for batch := range slices.Chunk(resources, 4000) {
			d.apply(b, batch...)
		}
		d.awaitReconciled(b)
	}
	b.Logf("%d clusters were created in %s", len(s.clusters), time.Since(began).Round(time.Second))
}

// measure has one period at rest, and then one with hosts that hang, in which it also repairs members.
func (s *site) measure(b *testing.B, daemons ...running) figures {
	s.awaitRest(b)
	rest := s.during(b, daemons, func() { time.Sleep(sim.Resync) })

	s.hang(1000 * time.Hour)
	time.Sleep(sim.Resync)
	for _, c := range s.clusters {
		c.longestGap.Store(0)
	}
	var repairTimes []float64
	used := s.during(b, daemons, func() {
		for n := range repairs {
			repairTimes = append(repairTimes, s.repair(b, s.clusters[1+n]).Seconds())
		}
	})
	var longestGap int64
	for n, c := range s.clusters {
		if n%hangingEvery != 0 {
			longestGap = max(longestGap, c.longestGap.Load(), time.Now().UnixNano()-c.examined.Load())
		}
	}
	s.hang(0)
	for _, d := range daemons {
		d.stop()
	}
	return figures{
		"writes/idle-pass": rest.commits / rest.passes,
		"passes/s":         used.passes / used.seconds,
		"cores":            used.processorSeconds / used.seconds,
		"MB":               used.megabytes,
		"s/repair":         median(repairTimes),
		"s/longest-gap":    time.Duration(longestGap).Seconds(),
	}
}

// awaitRest waits until the daemons have taken over every host, and have stored the time of a pass where that was due.
func (s *site) awaitRest(b *testing.B) {
	began := time.Now().UnixNano()
	require.Eventually(b, func() bool {
		return !slices.ContainsFunc(s.clusters, func(c *cluster) bool { return c.examined.Load() < began })
	}, patience, time.Second)
	var commits int64
	require.Eventually(b, func() bool {
		before := commits
		commits = s.commits.Load()
		return commits-before < int64(1+len(s.clusters)/100)
	}, patience, 5*time.Second)
	b.Logf("at rest %s after the start", time.Duration(time.Now().UnixNano()-began).Round(time.Second))
}

func (s *site) hang(duration time.Duration) {
	for n := 0; n < len(s.clusters); n += hangingEvery {
		c := s.clusters[n]
		c.Do(func() { c.machines[0].Cut(duration) })
	}
}

// repair stops a member, and returns how long it took until all served again.
func (*site) repair(b *testing.B, c *cluster) time.Duration {
	began := time.Now()
	c.Do(func() { c.etcd.Stop(c.machines[1]) })
	require.Eventually(b, func() (served bool) {
		c.Do(func() { served = c.etcd.Summary().Serving == len(c.machines) })
		return served
	}, patience, 20*time.Millisecond)
	return time.Since(began)
}

type usage struct{ seconds, processorSeconds, passes, commits, megabytes float64 }

// during measures for as long as work takes, and for at least one period.
func (s *site) during(b *testing.B, daemons []running, work func()) usage {
	passes := func() (count float64) {
		for _, d := range daemons {
			count += d.passes(b)
		}
		return count
	}
	firstPass := passes()
	debug.FreeOSMemory()
	// This resets the peak of the resident memory.
	require.NoError(b, os.WriteFile("/proc/self/clear_refs", []byte("5"), 0o600))
	began := time.Now()
	firstCommit := s.commits.Load()
	firstTime := processorTime(b)
	work()
	time.Sleep(time.Until(began.Add(sim.Resync)))
	used := usage{
		seconds:          time.Since(began).Seconds(),
		processorSeconds: (processorTime(b) - firstTime).Seconds(),
		commits:          float64(s.commits.Load() - firstCommit),
		megabytes:        peakMegabytes(b),
	}
	used.passes = passes() - firstPass
	return used
}

func peakMegabytes(b *testing.B) float64 {
	status, err := os.ReadFile("/proc/self/status")
	require.NoError(b, err)
	kilobytes, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s+(\d+)`).FindSubmatch(status)[1]), 64)
	require.NoError(b, err)
	return kilobytes * 1024 / 1e6
}
