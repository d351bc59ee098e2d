package hosts

import (
	"context"
	"crypto/sha256"
	"strings"
	"sync"
	"time"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

const (
	dropSignal = "drop "
	// preflightPeriod is how often a claimed Machine whose connection stays open is checked in full.
	preflightPeriod = 10 * time.Minute
)

// Route is the way to one Machine.
type Route struct {
	// Digest covers its addresses and keys. A change calls for a new connection.
	Digest  [sha256.Size]byte
	Connect func(context.Context) (Host, error)
}

// Router finds the route to a Machine. Package login has the one that reads it from the store.
type Router func(ctx context.Context, machineID string) (Route, error)

// Connections keeps one connection to each Machine, for all who work on it.
// They are keyed by id and never by address, since VPCs may overlap.
type Connections struct {
	ctx    context.Context
	store  *store.Store
	router Router

	mu   sync.Mutex
	byID map[string]*connection
	// open holds the connections that count towards Sent themselves, and sent is what the closed ones have sent.
	open map[Host]bool
	sent int64
}

type connection struct {
	digest [sha256.Size]byte
	// revision is the Machine's, from before that digest was last read.
	revision string
	// ready is closed once host or err is set.
	ready         chan struct{}
	host          Host
	err           error
	close         context.CancelFunc
	lastPreflight time.Time
	// reached holds the last checks of its ports from outside.
	reached map[string]remembered
}

// NewConnections returns an empty set, whose connections all end with ctx.
func NewConnections(ctx context.Context, s *store.Store, router Router) *Connections {
	return &Connections{ctx: ctx, store: s, router: router, byID: map[string]*connection{}, open: map[Host]bool{}}
}

// Get returns the Machine's connection, which callers must not close.
func (c *Connections) Get(ctx context.Context, machineID string) (Host, error) {
	revision, err := store.Fetch(ctx, c.store, func(tx *store.Tx) (string, error) { return tx.Revision(machineID) })
	if err != nil {
		return nil, err
	}
	conn := c.unchanged(resource.Key(machineID), revision)
	if conn == nil {
		route, err := c.router(ctx, machineID)
		if err != nil {
			return nil, err
		}
		conn = c.ensure(resource.Key(machineID), revision, route)
	}
	select {
	case <-conn.ready:
		return conn.host, Classify(condition.Unreachable, conn.err)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Fresh makes a connection of the caller's own. That proves a login, which one that is open cannot.
func (c *Connections) Fresh(ctx context.Context, machineID string) (Host, error) {
	route, err := c.router(ctx, machineID)
	if err != nil {
		return nil, err
	}
	host, err := route.Connect(impatient(ctx))
	return host, Classify(condition.Unreachable, err)
}

// PreflightDue says yes once for a new connection, as after a boot, and then once in each preflightPeriod.
func (c *Connections) PreflightDue(machineID string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	conn := c.byID[machineID]
	if conn == nil {
		return true
	}
	if time.Since(conn.lastPreflight) <= preflightPeriod {
		return false
	}
	conn.lastPreflight = time.Now()
	return true
}

// ExpirePreflight makes PreflightDue say yes the next time, and RememberReach forget.
func (c *Connections) ExpirePreflight(machineID string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if conn := c.byID[machineID]; conn != nil {
		conn.lastPreflight = time.Time{}
		clear(conn.reached)
	}
}

// Drop closes the Machine's connection, in every daemon.
func (c *Connections) Drop(machineID string) {
	signal := dropSignal + resource.Key(machineID)
	c.Heard(signal)
	c.store.Announce(signal)
}

// Heard acts on what a daemon has announced. It ignores what it does not know.
func (c *Connections) Heard(signal string) {
	id, isDrop := strings.CutPrefix(signal, dropSignal)
	if !isDrop {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if conn := c.byID[id]; conn != nil {
		conn.close()
		delete(c.byID, id)
	}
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

// unchanged returns the Machine's connection if its route need not be read again, or nil.
func (c *Connections) unchanged(id, revision string) *connection {
	c.mu.Lock()
	defer c.mu.Unlock()
	if conn := c.byID[id]; conn != nil && conn.revision == revision && !conn.ended() {
		return conn
	}
	return nil
}

func (c *Connections) ensure(id, revision string, route Route) *connection {
	c.mu.Lock()
	defer c.mu.Unlock()
	if conn := c.byID[id]; conn != nil {
		if conn.digest == route.Digest && !conn.ended() {
			conn.revision = revision
			return conn
		}
		conn.close()
	}
	ctx, cancel := context.WithCancel(c.ctx)
	conn := &connection{digest: route.Digest, revision: revision, ready: make(chan struct{}), close: cancel}
	conn.reached = map[string]remembered{}
	c.byID[id] = conn
	go func() {
		defer close(conn.ready)
		conn.host, conn.err = route.Connect(ctx)
		if conn.err == nil {
			c.keepUntilDone(ctx, conn.host)
		}
	}()
	return conn
}

func (c *Connections) keepUntilDone(ctx context.Context, host Host) {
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

func (c *connection) ended() bool {
	return isClosed(c.ready) && (c.err != nil || IsClosed(c.host))
}

func isClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}
