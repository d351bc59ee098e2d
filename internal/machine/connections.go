// Package machine connects to Machines, and keeps their status current.
package machine

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/crypto/ssh"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// Connections keeps one SSH connection to each Machine, for all who work on it.
// They are keyed by id and never by address, since VPCs may overlap.
type Connections struct {
	ctx   context.Context
	store *store.Store

	mu   sync.Mutex
	byID map[string]*connection
}

type connection struct {
	// settings is a digest of the route and its keys; a change calls for a new connection.
	settings [sha256.Size]byte
	ready    chan struct{}
	host     *agent.Host
	err      error
	close    context.CancelFunc
}

// NewConnections returns an empty set, whose connections all end with ctx.
func NewConnections(ctx context.Context, s *store.Store) *Connections {
	return &Connections{ctx: ctx, store: s, byID: map[string]*connection{}}
}

// Label names a Machine in messages.
func Label(machine *resource.Resource) string {
	return fmt.Sprintf("%s (%s)", machine.Metadata.Name, machine.Spec.(*resource.Machine).PrivateIPv4)
}

// Get returns the Machine's connection, which callers must not close.
func (c *Connections) Get(ctx context.Context, machineID string) (*agent.Host, error) {
	r, err := store.Fetch(ctx, c.store, func(tx *store.Tx) (route, error) { return c.loadRoute(tx, machineID) })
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

// LogInAnew proves that the Machine takes a new connection, which the one that is open cannot show.
func (c *Connections) LogInAnew(ctx context.Context, machineID string) error {
	r, err := store.Fetch(ctx, c.store, func(tx *store.Tx) (route, error) { return c.loadRoute(tx, machineID) })
	if err != nil {
		return err
	}
	host, err := r.connect(ctx)
	if err != nil {
		return err
	}
	return host.Close()
}

// Drop closes the Machine's connection.
func (c *Connections) Drop(machineID string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if conn := c.byID[resource.Key(machineID)]; conn != nil {
		conn.close()
		delete(c.byID, resource.Key(machineID))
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
		if conn.host, conn.err = r.connect(ctx); conn.err == nil {
			context.AfterFunc(ctx, func() { _ = conn.host.Close() })
		}
	}()
	return conn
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

// route is the jump hosts and then the Machine.
type route struct {
	hops   []agent.Endpoint
	digest [sha256.Size]byte
}

func (r route) connect(ctx context.Context) (*agent.Host, error) {
	last := len(r.hops) - 1
	return agent.Connect(ctx, r.hops[last], r.hops[:last]...)
}

func (c *Connections) loadRoute(tx *store.Tx, machineID string) (route, error) {
	machine, err := tx.Get(machineID)
	if err != nil {
		return route{}, err
	}
	var r route
	var settings []byte
	hops := machine.Spec.(*resource.Machine).Route()
	for i, hop := range hops {
		pinName := hop.Address
		if i == len(hops)-1 {
			pinName = ownPin
		}
		endpoint, err := c.endpoint(tx, machineID, pinName, hop)
		if err != nil {
			return route{}, err
		}
		r.hops = append(r.hops, endpoint)
		settings = fmt.Appendf(settings, "%q %x\n", hop, endpoint.Signer.PublicKey().Marshal())
	}
	r.digest = sha256.Sum256(settings)
	return r, nil
}

// ownPin names the pin of the Machine itself, which holds whatever its address becomes.
const ownPin = ""

func (c *Connections) endpoint(tx *store.Tx, machineID, pinName string, hop resource.Hop) (agent.Endpoint, error) {
	e := agent.Endpoint{Address: hop.Address, User: hop.User}
	key, err := tx.Get(hop.PrivateKeyID)
	if err != nil {
		return e, err
	}
	if e.Signer, err = key.Spec.(*resource.SSHPrivateKey).Signer(); err != nil {
		return e, err
	}
	known, err := hostKey(tx, machineID, pinName, hop)
	if errors.Is(err, store.ErrNotFound) {
		e.Pin = func(shown ssh.PublicKey) error {
			return c.store.Write(c.ctx, func(tx *store.Tx) error {
				return tx.PinHostKey(machineID, pinName, resource.FormatPublicKey(shown))
			})
		}
		return e, nil
	}
	if err == nil {
		e.HostKey, err = resource.ParseHostKey(known)
	}
	return e, err
}

func hostKey(tx *store.Tx, machineID, pinName string, hop resource.Hop) (string, error) {
	if hop.HostKey != "" {
		return hop.HostKey, nil
	}
	return tx.PinnedHostKey(machineID, pinName)
}
