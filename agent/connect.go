package agent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
)

const (
	connectTimeout    = 10 * time.Second
	keepaliveInterval = 5 * time.Second
	silenceLimit      = 20 * time.Second
	// maxSessions stays under sshd's default MaxSessions of 10.
	maxSessions = 8
)

// ErrNoHandshake is the cause when a host accepts a connection and then says nothing.
var ErrNoHandshake = errors.New("accepts connections but did not finish the SSH handshake")

// Endpoint is an sshd, and the way to log in to it.
type Endpoint struct {
	// Address is HOST:PORT.
	Address string
	User    string
	Signer  ssh.Signer
	// HostKey is the key that the host must show. If it is nil, Pin must be set.
	HostKey ssh.PublicKey
	// Pin is given the key of a host that has no HostKey yet, before logging
	// in. It stores the key, or refuses it by returning an error.
	Pin func(ssh.PublicKey) error
}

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
}

// Connect logs in to target, through the jump hosts in their order. The context
// bounds only the connecting. A link that stays silent for 20 seconds is closed.
func Connect(ctx context.Context, target Endpoint, jumps ...Endpoint) (*Host, error) {
	h := &Host{user: target.User, sessions: make(chan struct{}, maxSessions), done: make(chan struct{})}
	for _, jump := range jumps {
		if err := h.hop(ctx, jump); err != nil {
			return nil, fmt.Errorf("jump host %s: %w", jump.Address, err)
		}
	}
	if err := h.hop(ctx, target); err != nil {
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
func (h *Host) hop(ctx context.Context, next Endpoint) (err error) {
	defer func() {
		if err != nil && h.link != nil {
			_ = h.link.Close()
		}
	}()
	config, err := next.config()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn, err := h.dialHop(ctx, next.Address)
	if err != nil {
		return fmt.Errorf("cannot reach sshd: %w", err)
	}

	cut := func() { _ = h.link.Close() }
	stop := context.AfterFunc(ctx, cut)
	secured, channels, requests, err := ssh.NewClientConn(watch(conn, cut), next.Address, config)
	interrupted := !stop()
	switch {
	case interrupted && errors.Is(ctx.Err(), context.Canceled):
		return fmt.Errorf("%s did not finish the SSH handshake: %w", next.Address, ctx.Err())
	case interrupted:
		cause := fmt.Errorf("%s %w in time", next.Address, ErrNoHandshake)
		return withRemedy(cause, "check that sshd has that port, and look at the host's console")
	case err != nil:
		return next.explain(err)
	}
	h.client = ssh.NewClient(secured, channels, requests)
	return nil
}

// dialHop reaches the first sshd directly, and each later one through the one before it.
func (h *Host) dialHop(ctx context.Context, address string) (net.Conn, error) {
	if h.client != nil {
		return h.client.DialContext(ctx, "tcp", address)
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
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

func (e Endpoint) config() (*ssh.ClientConfig, error) {
	if e.Signer == nil || (e.HostKey == nil && e.Pin == nil) {
		return nil, errors.New("an Endpoint needs a Signer, and a HostKey or a Pin")
	}
	known := e.HostKey
	return &ssh.ClientConfig{
		User:              e.User,
		Auth:              []ssh.AuthMethod{ssh.PublicKeys(e.Signer)},
		HostKeyAlgorithms: hostKeyAlgorithms(known),
		// This is called again at each re-keying, when the pinned key must hold.
		HostKeyCallback: func(_ string, _ net.Addr, shown ssh.PublicKey) error {
			if known == nil {
				known = shown
				return e.Pin(shown)
			}
			if !bytes.Equal(known.Marshal(), shown.Marshal()) {
				cause := needsOperator("the host key has changed: expected %s, got %s",
					ssh.FingerprintSHA256(known), ssh.FingerprintSHA256(shown))
				return withRemedy(cause, "if the host was rebuilt, set its hostKey to the new key")
			}
			return nil
		},
	}, nil
}

// hostKeyAlgorithms asks first for the type of key that is known, or a host with
// several keys would seem to have changed.
func hostKeyAlgorithms(known ssh.PublicKey) []string {
	rsa := []string{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256}
	all := []string{ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521}
	all = append(all, rsa...)
	switch {
	case known == nil:
		return all
	case known.Type() == ssh.KeyAlgoRSA:
		return append(rsa, all...)
	}
	return append([]string{known.Type()}, all...)
}

func (e Endpoint) explain(err error) error {
	// A changed host key is reported without the prefix that x/crypto/ssh adds.
	if changedKey, ok := errors.AsType[remedyError](err); ok {
		return changedKey
	}
	// x/crypto/ssh has no error value for this.
	if strings.Contains(err.Error(), "unable to authenticate") {
		fingerprint := ssh.FingerprintSHA256(e.Signer.PublicKey())
		cause := needsOperator("sshd refuses the key %s for user %q", fingerprint, e.User)
		return withRemedy(cause, "add its public key to that user's authorized_keys")
	}
	return err
}

// watchedConn calls cut when nothing arrives for too long. Any traffic counts,
// so an upload that delays the keepalives on a slow link does not end it.
type watchedConn struct {
	net.Conn
	silence *time.Timer
}

func watch(conn net.Conn, cut func()) net.Conn {
	return watchedConn{conn, time.AfterFunc(silenceLimit, cut)}
}

func (c watchedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if err == nil {
		c.silence.Reset(silenceLimit)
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
