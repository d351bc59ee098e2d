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
	rosterSignal  = "roster"
)

// Roster divides the work among the daemons that share a store. Each key is due to one of the living, by a
// hash of both, so that a change moves few. What keeps two from working on it at once is its lease.
type Roster struct {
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

// NewRoster returns one whose leases outlast a daemon's last heartbeat by so long.
func NewRoster(s *store.Store, lease time.Duration, log *slog.Logger) *Roster {
	return &Roster{store: s, lease: lease, log: log, recall: make(chan struct{}, 1)}
}

// Run takes part until ctx ends. It calls resume, which must queue every key, whenever work may have come this daemon's
// way, and heard for each key that another has announced. With a store of its own it only calls resume.
func (r *Roster) Run(ctx context.Context, resume func(context.Context) error, heard func(signal string)) error {
	if !r.store.Shared() {
		if err := resume(ctx); !errors.Is(err, context.Canceled) {
			return err
		}
		return nil
	}
	var exchange sync.WaitGroup
	defer exchange.Wait()
	exchange.Go(func() {
		r.store.Exchange(ctx, func(signal string) {
			if signal == rosterSignal {
				r.hurry()
			} else {
				heard(signal)
			}
		}, r.hurry)
	})
	for due := true; ; {
		changed, err := r.beat(ctx)
		if due = due || changed; due && err == nil {
			err = resume(ctx)
			due = err != nil
		}
		if err != nil && ctx.Err() == nil {
			r.log.Warn("the database does not answer", "error", err)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-r.recall:
			due = true
		case <-time.After(r.lease / beatsPerLease):
		}
	}
}

func (r *Roster) hurry() {
	select {
	case r.recall <- struct{}{}:
	default:
	}
}

func (r *Roster) beat(ctx context.Context) (changed bool, err error) {
	// Counted from before the call, the term ends no later than the lease does for the others.
	until := time.Now().Add(r.lease)
	attempt, cancel := context.WithDeadline(ctx, until)
	defer cancel()
	living, err := r.store.Beat(attempt, r.lease)
	if err != nil {
		return false, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if changed = !slices.Equal(living, r.living); r.lapse != nil && r.lapse.Stop() {
		r.lapse.Reset(time.Until(until))
	} else {
		term, end := context.WithCancel(ctx)
		changed, r.term, r.lapse = true, term, time.AfterFunc(time.Until(until), end)
		// Others may have taken it for dead, or given work to it, between two of their own heartbeats.
		r.store.Announce(rosterSignal)
	}
	if r.living = living; changed {
		r.log.Info("sharing the work", "daemon", r.store.DaemonID(), "daemons", len(living))
	}
	return changed, nil
}

// Leave lets the others take over without waiting for the leases to end. Call it once all work has returned.
func (r *Roster) Leave(ctx context.Context) {
	if !r.store.Shared() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, r.lease)
	defer cancel()
	if err := r.store.Leave(ctx, rosterSignal); err != nil {
		r.log.Warn("cannot give up the leases, which end by themselves", "error", err)
	}
}

// Daemons returns how many are living, or 0 while this one has no part in the work.
func (r *Roster) Daemons() int {
	if !r.store.Shared() {
		return 1
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.term == nil || r.term.Err() != nil {
		return 0
	}
	return len(r.living)
}

func (r *Roster) dueToUs(key string) (term context.Context, ours bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.term == nil || r.term.Err() != nil || len(r.living) == 0 {
		return nil, false
	}
	return r.term, r.store.DaemonID() == slices.MaxFunc(r.living, func(a, b string) int {
		first, second := sha256.Sum256([]byte(a+key)), sha256.Sum256([]byte(b+key))
		return slices.Compare(first[:], second[:])
	})
}

// Hold calls work under the key's lease, if the key is this daemon's. If it has become another's, Hold hands it over and announces signal.
func (r *Roster) Hold(ctx context.Context, key, signal string, work func(context.Context) Result) Result {
	if !r.store.Shared() {
		return work(ctx)
	}
	term, ours := r.dueToUs(key)
	if term == nil {
		return Forget // the next term begins with every key
	}
	lease, err := store.Fetch(ctx, r.store, func(tx *store.Tx) (store.Lease, error) { return tx.Lease(key) })
	if errors.Is(err, store.ErrNotFound) {
		if !ours {
			return Forget
		}
		err = r.store.Write(ctx, func(tx *store.Tx) (err error) {
			lease, err = tx.TakeLease(key)
			return err
		})
	}
	switch held := lease.DaemonID == r.store.DaemonID(); {
	case err != nil, ours && !held:
		return BackOff
	case !held:
		return Forget
	case !ours:
		if r.store.Write(ctx, func(tx *store.Tx) error { return tx.GiveUp(lease) }) != nil {
			return BackOff
		}
		r.store.Announce(signal)
		return Forget
	}
	ctx, cancel := lease.Context(ctx)
	defer cancel()
	defer context.AfterFunc(term, cancel)()
	return work(ctx)
}
