package reconcile

import (
	"bytes"
	"encoding/json"
	"sync"
	"time"

	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// A resync that finds nothing new writes nothing. Its time and its readings stay in the daemon that made it, and these
// say how far the stored ones may lag. Only another daemon, or one that has just started, shows those.
const (
	storedLag       = time.Hour
	storedLagShared = 5 * time.Minute
)

// observations holds an observation by the id of each resource.
type observations struct{ byID sync.Map }

type observation struct {
	at time.Time
	// status is nil for a kind without readings.
	status resource.WithReadings
}

// Freshen gives a stored resource the time and the readings of this daemon's last pass over it, if those are newer.
func (l *Loop) Freshen(r *resource.Resource) {
	stored, _ := l.observed.byID.Load(r.Key())
	last, _ := stored.(observation)
	if !last.at.After(r.Status.ObservedAt) || !last.at.After(r.Status.CreateTime) {
		return
	}
	r.Status.ObservedAt = last.at
	if status, ok := r.Status.Observed.(resource.WithReadings); ok && last.status != nil {
		r.Status.Observed = status.WithReadingsOf(last.status)
	}
}

func (p *Pass) lags(stored *resource.Status) bool {
	if p.store.Shared() {
		return time.Since(stored.ObservedAt) > storedLagShared
	}
	return time.Since(stored.ObservedAt) > storedLag
}

// onlyReadingsMoved says that what the pass has published need not be stored.
func (p *Pass) onlyReadingsMoved(stored *resource.Status) bool {
	before, ok := stored.Observed.(resource.WithReadings)
	if !ok || p.published == nil || p.lags(stored) || stored.State != resource.Reconciled ||
		stored.PendingObservation != "" {
		return false
	}
	was, wasErr := json.Marshal(before.WithReadingsOf(p.published))
	is, isErr := json.Marshal(p.published)
	return wasErr == nil && isErr == nil && bytes.Equal(was, is)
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
	if asked || !unchanged || p.lags(status) {
		status.ObservedAt = now
		if p.published != nil {
			status.Observed = p.published
		}
	}
	tx.AfterCommit(func() { p.observed.byID.Store(p.Resource.Key(), observation{now, p.published}) })
}
