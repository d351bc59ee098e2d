package reconcile

import (
	"bytes"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"airlift.example/airlift/internal/condition"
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

// lags is given the stored time of the last pass.
func (p *Pass) lags(observedAt time.Time) bool {
	if p.store.Shared() {
		return time.Since(observedAt) > storedLagShared
	}
	return time.Since(observedAt) > storedLag
}

// isAtRest says that the pass has nothing to store if it finds all as it was.
func (p *Pass) isAtRest() bool {
	began := p.Resource.Status
	settled := began.State == resource.Reconciled && !began.LastChangeRequest.Pending() && len(p.Operations) == 0
	return settled && began.PendingObservation == "" && p.observed != nil && !p.lags(p.storedAt)
}

// repeats says that an observation differs from the stored one in nothing but its readings.
func (p *Pass) repeats(seen Observation, warnings []condition.Condition) bool {
	began := p.Resource.Status
	before, ok := began.Observed.(resource.WithReadings)
	if !ok || p.published == nil || len(seen.PendingSteps)+len(began.PendingSteps) > 0 {
		return false
	}
	conditions := condition.Replace(began.Conditions, condition.Warning, warnings, store.Now())
	was, wasErr := json.Marshal(before.WithReadingsOf(p.published))
	is, isErr := json.Marshal(p.published)
	return wasErr == nil && isErr == nil && bytes.Equal(was, is) && slices.Equal(conditions, began.Conditions)
}

func (p *Pass) remember(at time.Time) {
	p.observed.byID.Store(p.Resource.Key(), observation{at, p.published})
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
	if asked || !unchanged || p.lags(status.ObservedAt) {
		status.ObservedAt = now
	}
	tx.AfterCommit(func() { p.remember(now) })
}
