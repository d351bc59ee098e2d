package hosts

import (
	"context"
	"errors"
	"sync"
	"time"

	"airlift.example/airlift/agent"
)

const (
	// handshakesAtOnce leaves others room below sshd's default MaxStartups of 10.
	handshakesAtOnce = 4
	// OpenSSH's PerSourcePenalties adds 5 seconds for each refused login, and bans a source that owes over 15.
	refusalPenalty = 6 * time.Second
	// A refused key is not tried again for a time that doubles from the first of these to the second.
	firstPause   = 2 * time.Second
	longestPause = 3 * time.Minute
)

// gate paces the logins to one sshd, which many Machines may have as their jump host.
type gate struct {
	handshakes chan struct{}
	// trial is held for a login with a key that is not known to work.
	trial chan struct{}

	mu sync.Mutex
	// penaltyEnd is when sshd will have forgotten the refusals.
	penaltyEnd time.Time
	// These are by user and key.
	accepted map[string]bool
	refused  map[string]refusal
}

type refusal struct {
	err   error
	at    time.Time
	pause time.Duration
}

func newGate() *gate {
	return &gate{
		handshakes: make(chan struct{}, handshakesAtOnce),
		trial:      make(chan struct{}, 1),
		accepted:   map[string]bool{},
		refused:    map[string]refusal{},
	}
}

type impatienceKey struct{}

// impatient marks a login that an operator has asked for, who may just have added the key.
func impatient(ctx context.Context) context.Context {
	return context.WithValue(ctx, impatienceKey{}, true)
}

// pass calls logIn when sshd can take it. For a key that was just refused, it returns that refusal instead.
func (g *gate) pass(ctx context.Context, key string, logIn func() error) error {
	asked := time.Now()
	accepted, err := g.recall(ctx, key, asked)
	if err != nil {
		return err
	}
	if !accepted {
		return g.try(ctx, key, asked, logIn)
	}
	return g.handshake(ctx, key, logIn)
}

func (g *gate) try(ctx context.Context, key string, asked time.Time, logIn func() error) error {
	if err := acquire(ctx, g.trial); err != nil {
		return err
	}
	endTrial := sync.OnceFunc(func() { <-g.trial })
	defer endTrial()
	// The trial before this one may have been of the same key.
	accepted, err := g.recall(ctx, key, asked)
	if err != nil {
		return err
	}
	if accepted {
		endTrial()
		return g.handshake(ctx, key, logIn)
	}
	g.mu.Lock()
	wait := time.Until(g.penaltyEnd.Add(-refusalPenalty))
	g.mu.Unlock()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(wait):
	}
	return g.handshake(ctx, key, logIn)
}

func (g *gate) recall(ctx context.Context, key string, asked time.Time) (accepted bool, refused error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	last := g.refused[key]
	if ctx.Value(impatienceKey{}) != nil {
		last.pause = 0
	}
	if asked.Before(last.at.Add(last.pause)) {
		return false, last.err
	}
	return g.accepted[key], nil
}

func (g *gate) handshake(ctx context.Context, key string, logIn func() error) error {
	if err := acquire(ctx, g.handshakes); err != nil {
		return err
	}
	defer func() { <-g.handshakes }()
	err := logIn()

	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	switch {
	case err == nil:
		g.accepted[key] = true
		delete(g.refused, key)
	case errors.Is(err, agent.ErrKeyRefused):
		delete(g.accepted, key)
		g.refused[key] = refusal{err, now, min(max(firstPause, 2*g.refused[key].pause), longestPause)}
		g.penaltyEnd = now.Add(max(0, g.penaltyEnd.Sub(now)) + refusalPenalty)
	}
	return err
}

func acquire(ctx context.Context, slots chan<- struct{}) error {
	select {
	case slots <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
