package reconcile

import (
	"time"

	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// observedPeriod is how far the stored time of an observation may lag, so that a resync need not write it. The daemon
// that makes the passes knows the exact time.
const observedPeriod = 5 * time.Minute

// ObservedAt returns when this daemon has last ended a pass over a resource, or the zero time.
func (l *Loop) ObservedAt(id string) time.Time {
	stored, _ := l.observed.Load(resource.Key(id))
	at, _ := stored.(time.Time)
	return at
}

// noteObservation answers a request for a fresh observation only if that was there when the pass began.
func (p *Pass) noteObservation(tx *store.Tx, status *resource.Status, unchanged bool) {
	asked := status.PendingObservation != "" && status.PendingObservation == p.Resource.Status.PendingObservation
	if asked {
		status.PendingObservation = ""
	}
	if p.observed == nil {
		return
	}
	now := store.Now()
	if asked || !unchanged || now.Sub(status.ObservedAt) > observedPeriod {
		status.ObservedAt = now
	}
	tx.AfterCommit(func() { p.observed.Store(p.Resource.Key(), now) })
}
