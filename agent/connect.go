package agent

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
)

const (
	connectTimeout = 10 * time.Second
	// loginTimeout is for an sshd that has greeted. With UseDNS and no resolver it may pause for half a minute.
	loginTimeout      = 75 * time.Second
	keepaliveInterval = 5 * time.Second
	silenceLimit      = 20 * time.Second
	// maxSessions stays under sshd's default MaxSessions of 10.
	maxSessions = 8
)

// ErrNoHandshake is the cause when a host accepts a connection and then says nothing.
var ErrNoHandshake = errors.New("accepts connections but did not finish the SSH handshake")

// Host is one SSH connection to a host. It is safe for concurrent use.
type Host struct {
	user     string
	link     net.Conn
	client   *ssh.Client
	sessions chan struct{}
	done     chan struct{}
	// noForwarding is set once sshd has refused to forward a connection.
	noForwarding atomic.Bool
	session      atomic.Pointer[string]
	sent         atomic.Int64
	platform     atomic.Pointer[platform]
	compressed   atomic.Pointer[compressedScript]
	sound        atomic.Pointer[soundState]
}

// Connect logs in to target, through the jump hosts in their order. The context
// bounds only the connecting. A link that stays silent for 20 seconds is closed.
func Connect(ctx context.Context, target Endpoint, jumps ...Endpoint) (*Host, error) {
	return connect(ctx, new(net.Dialer).DialContext, target, jumps)
}

// Jump logs in to target with this host as its jump host. Any number of such connections can share this one, and
// each ends with it.
func (h *Host) Jump(ctx context.Context, target Endpoint) (*Host, error) {
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		channel, err := h.client.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		// A channel itself closes only once the jump host has agreed, which a target that takes no data can delay.
		return withDeadlines(channel), nil
	}
	return connect(ctx, dial, target, nil)
}

type dialFunc func(ctx context.Context, network, address string) (net.Conn, error)

func connect(ctx context.Context, dial dialFunc, target Endpoint, jumps []Endpoint) (*Host, error) {
	h := &Host{user: target.User, sessions: make(chan struct{}, maxSessions), done: make(chan struct{})}
	for _, jump := range jumps {
		if err := h.hop(ctx, dial, jump); err != nil {
			return nil, fmt.Errorf("jump host %s: %w", jump.Address, err)
		}
		dial = h.client.DialContext
	}
	if err := h.hop(ctx, dial, target); err != nil {
		return nil, err
	}
	go func() {
		_ = h.client.Wait()
		_ = h.link.Close()
		close(h.done)
	}()
	go h.keepAlive()
	return h, nil
}

// Close ends the connection. A playbook that is under way goes on without it.
func (h *Host) Close() error {
	err := h.link.Close()
	<-h.done
	if errors.Is(err, net.ErrClosed) {
		return nil
	}
	return err
}

// Done is closed once the connection has ended, for whatever reason.
func (h *Host) Done() <-chan struct{} { return h.done }

// Sent counts the bytes that have gone to the host, and to the jump hosts on the way.
func (h *Host) Sent() int64 { return h.sent.Load() }

// hop extends the connection to the next sshd, or closes it.
func (h *Host) hop(ctx context.Context, dial dialFunc, next Endpoint) (err error) {
	defer func() {
		if err != nil && h.link != nil {
			_ = h.link.Close()
		}
	}()
	attempt, err := newLogin(next)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	conn, err := h.dialHop(ctx, dial, next.Address)
	if err != nil {
		return fmt.Errorf("cannot reach sshd: %w", err)
	}

	cut := func() { _ = h.link.Close() }
	stop := context.AfterFunc(ctx, cut)
	watched := watch(conn, cut)
	secured, channels, requests, err := ssh.NewClientConn(watched, next.Address, attempt.config())
	interrupted := !stop()
	silent := !watched.endLogin()
	switch {
	case interrupted && errors.Is(ctx.Err(), context.Canceled):
		return fmt.Errorf("%s did not finish the SSH handshake: %w", next.Address, ctx.Err())
	case interrupted, silent:
		cause := fmt.Errorf("%s %w in time", next.Address, ErrNoHandshake)
		return withRemedy(cause, "check that sshd has that port, and look at the host's console")
	case err != nil:
		return attempt.explain(err)
	}
	h.client = ssh.NewClient(secured, channels, requests)
	return nil
}

// dialHop counts what goes over the first link, which carries all later ones.
func (h *Host) dialHop(ctx context.Context, dial dialFunc, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn, err := dial(ctx, "tcp", address)
	if err != nil || h.link != nil {
		return conn, err
	}
	h.link = conn
	return countedConn{conn, &h.sent}, nil
}

func (h *Host) keepAlive() {
	for {
		select {
		case <-h.done:
			return
		case <-time.After(keepaliveInterval):
			// Only the answer's arrival matters, and the watched connection sees that.
			_, _, _ = h.client.SendRequest("keepalive@openssh.com", true, nil)
		}
	}
}

// watchedConn calls cut when nothing arrives for too long. Any traffic counts,
// so an upload that delays the keepalives on a slow link does not end it.
type watchedConn struct {
	net.Conn
	silence  *time.Timer
	loggedIn atomic.Bool
	wasCut   atomic.Bool
}

func watch(conn net.Conn, cut func()) *watchedConn {
	c := &watchedConn{Conn: conn}
	c.silence = time.AfterFunc(connectTimeout, func() {
		c.wasCut.Store(true)
		cut()
	})
	return c
}

// endLogin reports whether the link is still up.
func (c *watchedConn) endLogin() bool {
	c.loggedIn.Store(true)
	c.silence.Reset(silenceLimit)
	return !c.wasCut.Load()
}

func (c *watchedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	switch {
	case err != nil:
	case c.loggedIn.Load():
		c.silence.Reset(silenceLimit)
	default:
		c.silence.Reset(loginTimeout)
	}
	return n, err
}

type countedConn struct {
	net.Conn
	sent *atomic.Int64
}

func (c countedConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.sent.Add(int64(n))
	return n, err
}
