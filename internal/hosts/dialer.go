package hosts

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"airlift.example/airlift/agent"
)

// jumpLinger keeps a jump host's connection over the retries of a Machine that does not answer.
const jumpLinger = time.Minute

// Dialer connects to real hosts. Those behind the same jump host, with the same user and key, share its connection.
type Dialer struct {
	gates shared[*gate]
	jumps shared[*jump]
}

// NewDialer returns one that has no connection yet.
func NewDialer() *Dialer {
	return &Dialer{
		gates: shared[*gate]{linger: 2 * longestPause, create: newGate},
		jumps: shared[*jump]{linger: jumpLinger, create: func() *jump { return new(jump) }, discard: (*jump).close},
	}
}

// path is the way so far. Its zero value is the daemon's own machine.
type path struct {
	through *agent.Host
	// addresses tells sshds apart, and logins the connections to them.
	addresses, logins string
}

// Connect is a ConnectFunc.
func (d *Dialer) Connect(ctx context.Context, target agent.Endpoint, jumps ...agent.Endpoint) (Host, error) {
	var way path
	var releases []func()
	release := func() {
		for _, done := range releases {
			done()
		}
	}
	for _, next := range jumps {
		logins := way.logins + fmt.Sprintf("%q %q %q\n", next.Address, keyOf(next), trustOf(next))
		shared, done := d.jumps.use(logins)
		releases = append(releases, done)
		through, err := shared.get(ctx, next, func(ctx context.Context, e agent.Endpoint) (*agent.Host, error) {
			return d.logIn(ctx, way, e)
		})
		if err != nil {
			release()
			return nil, fmt.Errorf("jump host %s: %w", next.Address, err)
		}
		way = path{through: through, addresses: way.addresses + next.Address + " ", logins: logins}
	}
	host, err := d.logIn(ctx, way, target)
	if err != nil {
		release()
		return nil, err
	}
	if len(jumps) == 0 {
		return sshHost{Host: host, direct: target.Address}, nil
	}
	go func() {
		<-host.Done()
		release()
	}()
	return sshHost{Host: host}, nil
}

func (d *Dialer) logIn(ctx context.Context, way path, next agent.Endpoint) (host *agent.Host, err error) {
	sshd, done := d.gates.use(way.addresses + next.Address)
	defer done()
	err = sshd.pass(ctx, keyOf(next), func() (err error) {
		if way.through == nil {
			host, err = agent.Connect(ctx, next)
		} else {
			host, err = way.through.Jump(ctx, next)
		}
		return err
	})
	return host, err
}

// keyOf identifies a login by its public side. Only those who hold the private key get a Signer for that.
func keyOf(e agent.Endpoint) string {
	key := fmt.Sprintf("%q %s", e.User, ssh.FingerprintSHA256(e.Signer.PublicKey()))
	if e.Certificate != nil {
		key += ssh.FingerprintSHA256(e.Certificate)
	}
	return key
}

func trustOf(e agent.Endpoint) string {
	switch {
	case e.HostKey != nil:
		return ssh.FingerprintSHA256(e.HostKey)
	case e.HostAuthority != nil:
		return fmt.Sprintf("CA %s %q", ssh.FingerprintSHA256(e.HostAuthority), e.HostNames)
	}
	return "first contact"
}

// jump is a jump host's connection, which is made anew once it has ended.
type jump struct {
	mu   sync.Mutex
	last *jumpAttempt
}

type jumpAttempt struct {
	// ready is closed once the rest is set.
	ready chan struct{}
	host  *agent.Host
	// shown is the host key of a first contact.
	shown ssh.PublicKey
	err   error
	// abandoned says that the failure was only that of the caller who made the attempt.
	abandoned bool
}

type logInFunc func(context.Context, agent.Endpoint) (*agent.Host, error)

// get gives all who ask during one attempt its outcome. Each Machine pins the jump host's key for itself.
func (j *jump) get(ctx context.Context, e agent.Endpoint, logIn logInFunc) (*agent.Host, error) {
	for {
		attempt, isNew := j.join()
		if isNew {
			attempt.run(ctx, e, logIn)
			return attempt.host, attempt.err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-attempt.ready:
		}
		switch {
		case attempt.abandoned:
		case attempt.err == nil && attempt.shown != nil:
			return attempt.host, e.Pin(attempt.shown)
		default:
			return attempt.host, attempt.err
		}
	}
}

func (j *jump) join() (attempt *jumpAttempt, isNew bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	isNew = j.last == nil || isClosed(j.last.ready) && (j.last.err != nil || isClosed(j.last.host.Done()))
	if isNew {
		j.last = &jumpAttempt{ready: make(chan struct{})}
	}
	return j.last, isNew
}

func (a *jumpAttempt) run(ctx context.Context, e agent.Endpoint, logIn logInFunc) {
	defer close(a.ready)
	var shown ssh.PublicKey
	var pinning error
	if pin := e.Pin; pin != nil {
		e.Pin = func(key ssh.PublicKey) error {
			shown = key
			pinning = pin(key)
			return pinning
		}
	}
	a.host, a.err = logIn(ctx, e)
	if ctx.Err() != nil && a.err != nil {
		a.abandoned = true
		return
	}
	a.shown = shown
	a.abandoned = pinning != nil
}

// close is for a connection that nobody uses, so no attempt is under way.
func (j *jump) close() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.last != nil && j.last.host != nil {
		_ = j.last.host.Close()
	}
}
