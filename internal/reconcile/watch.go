package reconcile

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// earlyAlarm is the time within which an alarm contradicts the pass before it.
const earlyAlarm = time.Second

// WatchFunc keeps an eye on a service between two passes. It changes nothing, and returns at the first sign of a
// fault or when its context ends.
type WatchFunc func(context.Context) Alarm

// Alarm is a fault that a watch has seen.
type Alarm struct {
	Fault error
	// Amend takes back, in the kind's part of the stored status, what the fault has made untrue.
	Amend func(observed any)
}

// Watch has the loop run watch from the end of this pass until the next. An alarm goes in the status at once, since a
// pass can take long to give up on a silent host, and brings that pass forward.
func (p *Pass) Watch(watch WatchFunc) { p.watch = watch }

// watches holds a *watch by the id of each resource that has one.
type watches struct {
	ctx     context.Context
	byID    sync.Map
	running sync.WaitGroup
}

type watch struct {
	cancel context.CancelFunc
	// done is closed once it has ended, after which early says that it gave an early alarm.
	done  chan struct{}
	early bool
}

func (all *watches) end(id string) (afterAlarm bool) {
	stored, found := all.byID.LoadAndDelete(id)
	if !found {
		return false
	}
	w := stored.(*watch)
	w.cancel()
	<-w.done
	return w.early
}

// beginWatch ignores a second early alarm in a row, or a watch and a pass that disagree would never rest.
func (l *Loop) beginWatch(ended *Pass, afterAlarm bool) {
	ctx, cancel := context.WithCancel(l.watches.ctx)
	w := &watch{cancel: cancel, done: make(chan struct{})}
	look := ended.watch
	// Only this much of the pass is kept, since there is a watch for each service.
	r := &resource.Resource{Kind: ended.Resource.Kind, Metadata: resource.Metadata{ID: ended.Resource.Key()}}
	r.Status.LastChangeRequest = ended.Resource.Status.LastChangeRequest
	pass := &Pass{Resource: r, Operations: ended.Operations, store: ended.store, log: ended.log}
	l.watches.byID.Store(r.Key(), w)
	l.watches.running.Go(func() {
		defer close(w.done)
		began := time.Now()
		alarm := look(ctx)
		if ctx.Err() != nil || alarm.Fault == nil {
			return
		}
		w.early = time.Since(began) < earlyAlarm
		if w.early && afterAlarm {
			return
		}
		l.Coordinator.Hold(ctx, r.Key(), signal(wakeSignal, r.Kind, r.Key()), func(ctx context.Context) Result {
			pass.ctx = ctx
			_ = pass.raise(alarm) // the next pass finds the fault too
			return Forget
		})
		l.queues[r.Kind].Hasten(r.Key())
	})
}

func (p *Pass) raise(alarm Alarm) error {
	return p.update(func(tx *store.Tx, status *resource.Status) error {
		if err := p.Guard(tx); errors.Is(err, errSuperseded) {
			return nil
		} else if err != nil {
			return err
		}
		alarm.Amend(status.Observed)
		faults := slices.DeleteFunc(slices.Clone(status.Conditions), func(c condition.Condition) bool {
			return c.Severity != condition.Fault
		})
		faults = append(faults, condition.Of(condition.Fault, alarm.Fault)...)
		status.Conditions = condition.Replace(status.Conditions, condition.Fault, faults, store.Now())
		message := oneLine(alarm.Fault)
		if status.State == resource.Reconciled {
			status.State = resource.Reconciling
			status.Message = message
		} else {
			status.Message += "; " + message
		}
		tx.AfterCommit(func() { p.log.Warn("state", "state", status.State, "message", status.Message) })
		return tx.AddEvents(p.Resource.Key(), resource.Event{Time: store.Now(), Type: resource.EventFailed, Message: message})
	})
}
