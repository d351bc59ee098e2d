package scale

import (
	"context"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/kinds/etcd"
	"airlift.example/airlift/internal/sim"
	"airlift.example/airlift/internal/sim/simetcd"
)

// callDelay is about what a real host takes to answer an inspection.
const callDelay = 25 * time.Millisecond

// cluster is three hosts in a world and a subnet of their own.
type cluster struct {
	*sim.World
	etcd     *simetcd.Program
	machines []*sim.Machine
	// examined is when a pass has last asked a member, and longestGap the longest time between two such.
	examined, longestGap atomic.Int64
}

// fleet is a hosts.ConnectFunc and an etcd.Dialer for all clusters.
type fleet struct {
	clusters  []*cluster
	byAddress map[string]*cluster
}

func newFleet(size int) *fleet {
	f := &fleet{byAddress: map[string]*cluster{}}
	for n := range size {
		c := &cluster{World: sim.NewWorld(uint64(n))}
		c.Delay = callDelay
		c.etcd = simetcd.Install(c.World)
		for i := range 3 {
			address := fmt.Sprintf("10.20.%d.%d", n/32, n%32*8+2+i)
			c.machines = append(c.machines, c.AddMachine(fmt.Sprintf("vm-%d-%d", n, i), address))
			f.byAddress[address] = c
		}
		f.clusters = append(f.clusters, c)
	}
	return f
}

func (f *fleet) at(address string) *cluster {
	host, _, _ := net.SplitHostPort(address)
	return f.byAddress[host]
}

func (f *fleet) connect(ctx context.Context, target agent.Endpoint, _ ...agent.Endpoint) (hosts.Host, error) {
	return f.at(target.Address).Connect(ctx, target)
}

func (f *fleet) Health(ctx context.Context, e etcd.Endpoint) error {
	return f.at(e.Address).etcd.Health(ctx, e)
}

func (f *fleet) Examine(ctx context.Context, e etcd.Endpoint) (etcd.Versions, error) {
	c := f.at(e.Address)
	now := time.Now().UnixNano()
	if gap := now - c.examined.Swap(now); gap > c.longestGap.Load() {
		c.longestGap.Store(gap)
	}
	return c.etcd.Examine(ctx, e)
}

func (f *fleet) Metrics(ctx context.Context, e etcd.Endpoint) (etcd.Metrics, error) {
	return f.at(e.Address).etcd.Metrics(ctx, e)
}

func (f *fleet) Watch(ctx context.Context, e etcd.Endpoint, period time.Duration) error {
	return f.at(e.Address).etcd.Watch(ctx, e, period)
}

func (f *fleet) RequiresCertificate(ctx context.Context, e etcd.Endpoint) (bool, error) {
	return f.at(e.Address).etcd.RequiresCertificate(ctx, e)
}

func (f *fleet) Dial(ctx context.Context, e etcd.Endpoint, password string) (etcd.Client, error) {
	return f.at(e.Address).etcd.Dial(ctx, e, password)
}
