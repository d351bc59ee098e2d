package test

import (
	"net"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"airlift.example/airlift/agent"
)

func ownProcessorTime(t testing.TB) time.Duration {
	var usage syscall.Rusage
	require.NoError(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func liveMemory() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc + stats.StackInuse)
}

// BenchmarkConnections measures the daemon's side of real SSH connections, each with a tunnel as a watch has.
func BenchmarkConnections(b *testing.B) {
	const count = 200
	s := newSite(b)
	host := s.boot(b, vm(1))[0]
	s.serveEcho(b, host.Network())
	endpoint := s.endpoint(b, host, "root")
	measure(b, "200", func(b *testing.B, all samples) {
		perConnection := func(since time.Duration) float64 { return (ownProcessorTime(b) - since).Seconds() * 1000 / count }
		memory := liveMemory()
		began := ownProcessorTime(b)
		var connections []*agent.Host
		for range count {
			connection, err := agent.Connect(s.ctx, endpoint)
			require.NoError(b, err)
			connections = append(connections, connection)
		}
		all.add("ms/login", perConnection(began))
		var tunnels []net.Conn
		for _, connection := range connections {
			_, err := connection.Query(s.ctx, "head -c 200000 /dev/zero")
			require.NoError(b, err)
			tunnel, err := connection.Dial(s.ctx, net.JoinHostPort(host.IP(), echoPort))
			require.NoError(b, err)
			tunnels = append(tunnels, tunnel)
		}
		all.add("kB", (liveMemory()-memory)/count/1000)
		began = ownProcessorTime(b)
		time.Sleep(15 * time.Second)
		all.add("ms/idle-30s", 2*perConnection(began))
		for i, connection := range connections {
			require.NoError(b, tunnels[i].Close())
			require.NoError(b, connection.Close())
		}
	})
}
