package reconcile

import (
	"context"
	"crypto/sha256"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"airlift.example/airlift/internal/store"
)

const (
	beatsPerLease = 5
	membersSignal = "roster"
)

// Coordinator divides the work among the daemons that share a store. Each key belongs to one of the living, by a
// hash of both, so that a change moves few. What keeps two from working on it at once is its lease.
type Coordinator struct {
	store *store.Store
	lease time.Duration
	log   *slog.Logger
	// recall has the next heartbeat come now, and count as a change.
	recall chan struct{}

	mu     sync.Mutex
	living []string
	// term lasts for as long as this daemon's heartbeats have succeeded in time.
	term  context.Context
	lapse *time.Timer
}

// NewCoordinator returns one whose leases outlast a daemon's last heartbeat by so long.
func NewCoordinator(s *store.Store, lease time.Duration, log *slog.Logger) *Coordinator {
	return &Coordinator{store: s, lease: lease, log: log, recall: make(chan struct{}, 1)}
}

// Run takes part until ctx ends. It calls resume, which must queue every key, whenever work may have come this daemon's
// way, and heard for each key that another has announced. With a store of its own it only calls resume.
func (c *Coordinator) Run(ctx context.Context, resume func(context.Context) error, heard func(signal string)) error {
	if !c.store.Shared() {
		if err := resume(ctx); !errors.Is(err, context.Canceled) {
			return err
		}
		return nil
	}
	var exchange sync.WaitGroup
	defer exchange.Wait()
	exchange.Go(func() {
		c.store.Exchange(ctx, func(signal string) {
			if signal == membersSignal {
				c.beatNow()
			} else {
				heard(signal)
			}
		}, c.beatNow)
	})
	for due := true; ; {
		changed, err := c.beat(ctx)
		due = due || changed
		if due && err == nil {
			err = resume(ctx)
			due = err != nil
		}
		if err != nil && ctx.Err() == nil {
			c.log.Warn("the database does not answer", "error", err)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-c.recall:
			due = true
		case <-time.After(c.lease / beatsPerLease):
		}
	}
}

func (c *Coordinator) beatNow() {
	select {
	case c.recall <- struct{}{}:
	default:
	}
}

func (c *Coordinator) beat(ctx context.Context) (changed bool, err error) {
	// Counted from before the call, the term ends no later than the lease does for the others.
	until := time.Now().Add(c.lease)
	attempt, cancel := context.WithDeadline(ctx, until)
	defer cancel()
	living, err := c.store.Beat(attempt, c.lease)
	if err != nil {
		return false, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	changed = !slices.Equal(living, c.living)
	if c.lapse != nil && c.lapse.Stop() {
		c.lapse.Reset(time.Until(until))
	} else {
		term, end := context.WithCancel(ctx)
		changed = true
		c.term = term
		c.lapse = time.AfterFunc(time.Until(until), end)
		// Others may have taken it for dead, or given work to it, between two of their own heartbeats.
		c.store.Announce(membersSignal)
	}
	c.living = living
	if changed {
		c.log.Info("sharing the work", "daemon", c.store.DaemonID(), "daemons", len(living))
	}
	return changed, nil
}

// Leave lets the others take over without waiting for the leases to end. Call it once all work has returned.
func (c *Coordinator) Leave(ctx context.Context) {
	if !c.store.Shared() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, c.lease)
	defer cancel()
	if err := c.store.Leave(ctx, membersSignal); err != nil {
		c.log.Warn("cannot give up the leases, which end by themselves", "error", err)
	}
}

// Daemons returns how many are living, or 0 while this one has no part in the work.
func (c *Coordinator) Daemons() int {
	if !c.store.Shared() {
		return 1
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.term == nil || c.term.Err() != nil {
		return 0
	}
	return len(c.living)
}

func (c *Coordinator) isOurs(key string) (term context.Context, ours bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.term == nil || c.term.Err() != nil || len(c.living) == 0 {
		return nil, false
	}
	return c.term, c.store.DaemonID() == slices.MaxFunc(c.living, func(a, b string) int {
		first := sha256.Sum256([]byte(a + key))
		second := sha256.Sum256([]byte(b + key))
		return slices.Compare(first[:], second[:])
	})
}

// Hold calls work under the key's lease, if the key is this daemon's. If it has become another's, Hold hands it over
// and announces signal.
func (c *Coordinator) Hold(ctx context.Context, key, signal string, work func(context.Context) Result) Result {
	if !c.store.Shared() {
		return work(ctx)
	}
	term, ours := c.isOurs(key)
	if term == nil {
		return Forget // the next term begins with every key
	}
	lease, err := store.Fetch(ctx, c.store, func(tx *store.Tx) (store.Lease, error) { return tx.Lease(key) })
	if errors.Is(err, store.ErrNotFound) {
		if !ours {
			return Forget
		}
		err = c.store.WriteOne(ctx, key, func(tx *store.Tx) (err error) {
			lease, err = tx.TakeLease(key)
			return err
		})
	}
	switch held := lease.DaemonID == c.store.DaemonID(); {
	case err != nil, ours && !held:
		return BackOff
	case !held:
		return Forget
	case !ours:
		if c.store.WriteOne(ctx, key, func(tx *store.Tx) error { return tx.GiveUp(lease) }) != nil {
			return BackOff
		}
		c.store.Announce(signal)
		return Forget
	}
	ctx, cancel := lease.Context(ctx)
	defer cancel()
	defer context.AfterFunc(term, cancel)()
	return work(ctx)
}
