// Package machine connects to Machines, and keeps their status current.
package machine

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"sync"
	"time"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

const dropSignal = "drop "

// Connections keeps one SSH connection to each Machine, for all who work on it.
// They are keyed by id and never by address, since VPCs may overlap.
type Connections struct {
	// AgentSocket, if set, is that of an ssh-agent.
	AgentSocket string

	ctx     context.Context
	store   *store.Store
	signers signers

	mu   sync.Mutex
	byID map[string]*connection
	// open holds the connections that count towards Sent themselves, and sent is what the others have.
	open map[*agent.Host]bool
	sent int64
}

type connection struct {
	// settings is a digest of the route and its keys; a change calls for a new connection.
	settings [sha256.Size]byte
	ready    chan struct{}
	host     *agent.Host
	err      error
	close    context.CancelFunc
	// preflown is when dueForPreflight last said yes.
	preflown time.Time
}

// NewConnections returns an empty set, whose connections all end with ctx.
func NewConnections(ctx context.Context, s *store.Store) *Connections {
	return &Connections{ctx: ctx, store: s, byID: map[string]*connection{}, open: map[*agent.Host]bool{}}
}

// Label names a Machine in messages.
func Label(machine *resource.Resource) string {
	return fmt.Sprintf("%s (%s)", machine.Metadata.Name, machine.Spec.(*resource.Machine).PrivateIPv4)
}

// Get returns the Machine's connection, which callers must not close.
func (c *Connections) Get(ctx context.Context, machineID string) (*agent.Host, error) {
	r, err := c.loadRoute(ctx, machineID)
	if err != nil {
		return nil, err
	}
	conn := c.ensure(resource.Key(machineID), r)
	select {
	case <-conn.ready:
		return conn.host, conn.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Fresh makes a connection of the caller's own. That proves a login, which one that is open cannot.
func (c *Connections) Fresh(ctx context.Context, machineID string) (*agent.Host, error) {
	r, err := c.loadRoute(ctx, machineID)
	if err != nil {
		return nil, err
	}
	return c.connect(ctx, r)
}

// dueForPreflight says yes once for a new connection, as after a boot, and then every ten minutes.
func (c *Connections) dueForPreflight(machineID string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	conn := c.byID[machineID]
	due := conn == nil || time.Since(conn.preflown) > 10*time.Minute
	if due && conn != nil {
		conn.preflown = time.Now()
	}
	return due
}

// Drop closes the Machine's connection, in every daemon.
func (c *Connections) Drop(machineID string) {
	c.Heard(dropSignal + resource.Key(machineID))
	c.store.Announce(dropSignal + resource.Key(machineID))
}

// Heard acts on what a daemon has announced. It ignores what it does not know.
func (c *Connections) Heard(signal string) {
	id, drop := strings.CutPrefix(signal, dropSignal)
	c.mu.Lock()
	defer c.mu.Unlock()
	if conn := c.byID[id]; drop && conn != nil {
		conn.close()
		delete(c.byID, id)
	}
}

func (c *Connections) ensure(id string, r route) *connection {
	c.mu.Lock()
	defer c.mu.Unlock()
	if conn := c.byID[id]; conn != nil {
		if conn.settings == r.digest && !conn.ended() {
			return conn
		}
		conn.close()
	}
	ctx, cancel := context.WithCancel(c.ctx)
	conn := &connection{settings: r.digest, ready: make(chan struct{}), close: cancel}
	c.byID[id] = conn
	go func() {
		defer close(conn.ready)
		if conn.host, conn.err = c.connect(ctx, r); conn.err == nil {
			c.keep(ctx, conn.host)
		}
	}()
	return conn
}

func (c *Connections) keep(ctx context.Context, host *agent.Host) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open[host] = true
	context.AfterFunc(ctx, func() {
		_ = host.Close()
		c.mu.Lock()
		defer c.mu.Unlock()
		c.sent += host.Sent()
		delete(c.open, host)
	})
}

// Sent counts the bytes that have gone to all Machines.
func (c *Connections) Sent() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	total := c.sent
	for host := range c.open {
		total += host.Sent()
	}
	return total
}

func (c *connection) ended() bool {
	return isClosed(c.ready) && (c.err != nil || isClosed(c.host.Done()))
}

func isClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}
