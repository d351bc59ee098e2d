package sim

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"sync"
	"time"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/hosts"
)

// These are the agent's own.
const (
	connectTimeout = 10 * time.Second
	silenceLimit   = 20 * time.Second
)

// roundTrip is what each call takes. It also lets the fake clock order what happens at once.
const roundTrip = 5 * time.Millisecond

var errConnectionLost = errors.New("the connection was lost")

// Conn is a simulated hosts.Host.
type Conn struct {
	machine *Machine
	world   *World
	// process is the daemon that has the connection, if any.
	process *process
	session string
	done    chan struct{}
	end     func()
}

// Connect is a hosts.ConnectFunc. It ignores jump hosts.
func (w *World) Connect(ctx context.Context, target agent.Endpoint, _ ...agent.Endpoint) (hosts.Host, error) {
	return w.connect(ctx, nil, target)
}

func (w *World) connect(ctx context.Context, from *process, target agent.Endpoint) (hosts.Host, error) {
	address, _, err := net.SplitHostPort(target.Address)
	if err != nil {
		return nil, err
	}
	var conn *Conn
	w.Do(func() {
		m := w.MachineAt(address)
		if m == nil || !m.Reachable() {
			return
		}
		m.sessions++
		conn = &Conn{machine: m, world: w, process: from, session: strconv.Itoa(m.sessions), done: make(chan struct{})}
		conn.end = sync.OnceFunc(func() { close(conn.done) })
		m.connections = append(m.connections, conn)
	})
	if conn == nil {
		if err := sleep(ctx, connectTimeout); err != nil {
			return nil, err
		}
		return nil, fmt.Errorf("no answer at %s", target.Address)
	}
	if err := checkHostKey(target, conn.machine); err != nil {
		conn.end()
		return nil, err
	}
	return conn, nil
}

func checkHostKey(target agent.Endpoint, m *Machine) error {
	if target.HostKey == nil {
		return target.Pin(m.hostKey)
	}
	if !bytes.Equal(target.HostKey.Marshal(), m.hostKey.Marshal()) {
		return operatorError{errors.New("the host key has changed")}
	}
	return nil
}

// Machine is the host at the other end.
func (c *Conn) Machine() *Machine { return c.machine }

// Look is a call over the connection that changes nothing. The effect runs under the world's lock.
// A model of a service uses Look and Change for the calls of its client too, so that faults strike those as well.
func (c *Conn) Look(ctx context.Context, effect func() error) error {
	return c.call(ctx, effect)
}

// Change is Look for a call that may change something. It goes in the trace, and the promises are checked after it.
func (c *Conn) Change(ctx context.Context, what string, effect func() error) error {
	return c.call(ctx, func() error { return c.world.change(c.machine.Name+": "+what, effect) })
}

func (w *World) change(what string, effect func() error) error {
	w.changes++
	w.checkFailedWrites(what)
	err := effect()
	if err != nil {
		w.Logf("%s: %s", what, err)
	} else {
		w.Logf("%s", what)
	}
	w.check()
	return err
}

// call lets a fault strike either the request or the reply, so that the caller cannot tell whether it had its effect.
func (c *Conn) call(ctx context.Context, effect func() error) error {
	if err := c.travel(ctx); err != nil {
		return err
	}
	err := errConnectionLost
	c.world.Do(func() {
		if !hosts.IsClosed(c) && c.process.alive() {
			err = effect()
		}
	})
	if lost := c.travel(ctx); lost != nil {
		return lost
	}
	return err
}

// travel takes one message across the link.
func (c *Conn) travel(ctx context.Context) error {
	var hangs bool
	var outage time.Duration
	c.world.Do(func() {
		hangs = c.world.atMessage(ctx, c.process, c.machine)
		outage = time.Until(c.machine.cutUntil)
	})
	if hangs {
		return hang(ctx)
	}
	if err := sleep(ctx, (roundTrip+c.world.Delay)/2+max(0, min(outage, silenceLimit))); err != nil {
		return err
	}
	if outage > silenceLimit {
		c.end()
	}
	if hosts.IsClosed(c) {
		return errConnectionLost
	}
	return nil
}

// Dial implements hosts.Host.
func (c *Conn) Dial(ctx context.Context, address string) (net.Conn, error) {
	host, portText, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	port, err := strconv.Atoi(portText)
	if err != nil {
		return nil, err
	}
	var listener func(net.Conn)
	err = c.Look(ctx, func() error {
		if target := c.world.MachineAt(host); target != nil && target.Reachable() {
			listener = target.Listeners[port]
		}
		if listener == nil {
			return errors.New("connection refused")
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	near, far := net.Pipe()
	go listener(far)
	return near, nil
}

// TryDirectly implements hosts.Host.
func (c *Conn) TryDirectly(_ context.Context, port hosts.Port, _ []netip.Prefix) (reach hosts.Reach) {
	c.world.Do(func() {
		switch {
		case c.machine.BehindJump:
		case c.machine.lets(int(port.Address.Port())):
			reach = hosts.Open
		default:
			reach = hosts.Closed
		}
	})
	return reach
}

// Relays implements hosts.Host.
func (*Conn) Relays() bool { return false }

// Glance is Look for what goes on between passes, and so is no point at which a fault can strike.
func (c *Conn) Glance(effect func() error) (err error) {
	c.world.Do(func() {
		switch {
		case hosts.IsClosed(c):
			err = errConnectionLost
		case !c.machine.Reachable():
			err = context.DeadlineExceeded
		default:
			err = effect()
		}
	})
	return err
}

// Sent implements hosts.Host.
func (*Conn) Sent() int64 { return 0 }

// Done implements hosts.Host.
func (c *Conn) Done() <-chan struct{} { return c.done }

// Close implements hosts.Host.
func (c *Conn) Close() error {
	c.end()
	return nil
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
	return ctx.Err()
}
