// Package reconcile drives each stored resource towards its spec: it queues the
// work, backs off after faults, repeats it at every resync, and keeps the status
// and the requests in step. It knows no kind.
package reconcile

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// progressPeriod is the least time between two events that tell of the same slow work.
const progressPeriod = 30 * time.Second

// Controller does the work of one kind. An error for which
// IsPermanent holds makes the resource UnableToReconcile at once; any other
// does so only if the failures go on for longer than Config.FailureTimeout.
type Controller interface {
	// Reconcile returns nil once it has verified that the resource is as its spec says.
	Reconcile(context.Context, *Pass) error
	// Delete returns nil once the resource can be forgotten.
	Delete(context.Context, *Pass) error
}

// Config is what a Loop needs.
type Config struct {
	Store *store.Store
	// Controllers are by kind. A kind without one is done once it is stored.
	Controllers map[string]Controller
	Coordinator *Coordinator
	// Workers is how many resources of a kind that runs on hosts are worked on at once, in each Lane.
	Workers        int
	Resync         time.Duration
	FailureTimeout time.Duration
	Log            *slog.Logger
	// Passed, if set, is told of each pass that ran to its end.
	Passed func(kind string, took time.Duration, failed bool)
}

// Loop reconciles in the background.
type Loop struct {
	Config
	// queues are by kind, so that no kind can crowd out another.
	queues map[string]*Queue
	// streaks holds a streak for the id of each resource whose last pass failed.
	streaks sync.Map
	// progressTold holds, for the id of each resource whose work is advancing, when that was last made an event.
	progressTold sync.Map
	observed     observations
	watches      watches
}

// streak is a run of failed passes. Each request gets the whole failure timeout.
type streak struct {
	requestID string
	since     time.Time
}

// New returns a loop that works on what it is told of, until ctx ends.
func New(ctx context.Context, config Config) *Loop {
	l := &Loop{Config: config}
	l.watches.ctx = ctx
	l.startQueues(ctx)
	return l
}

func (l *Loop) work(ctx context.Context, id string, afterAlarm bool) Result {
	pass, err := beginPass(ctx, l.Store, l.Log, id)
	if err != nil {
		return l.storeFailed(ctx, id, err)
	}
	r := pass.Resource
	if l.Controllers[r.Kind] != nil {
		pass.observed = &l.observed
		l.Freshen(r)
	}
	if held, err := pass.awaitsReference(); err != nil || held {
		return l.concluded(ctx, id, err, Retry)
	}
	began := time.Now()
	failure := pass.run(ctx, l.attempt)
	if l.Passed != nil && ctx.Err() == nil {
		l.Passed(r.Kind, time.Since(began), isFault(failure))
	}
	if r.Status.LastChangeRequest.Pending() && !r.Deleting() && !errors.Is(failure, errWaiting) {
		defer l.wakeWaiters(ctx, id)
	}
	if pass.advanced || r.Status.Paused || errors.Is(failure, errAdvancing) {
		l.streaks.Delete(id)
	}
	if pass.watch != nil && ctx.Err() == nil {
		defer l.beginWatch(pass, afterAlarm)
	}
	pass.quiet = l.toldRecently(id, errors.Is(failure, errAdvancing))
	switch {
	case ctx.Err() != nil:
		return Retry
	case failure != nil && r.Status.Paused:
		return l.concluded(ctx, id, pass.hold(failure), Repeat)
	case errors.Is(failure, errAdvancing):
		return l.concluded(ctx, id, pass.hold(failure), Poll)
	case errors.Is(failure, errWaiting) && pass.retry == Linger:
		return l.concluded(ctx, id, pass.hold(failure), Linger)
	case errors.Is(failure, errWaiting):
		return l.concluded(ctx, id, pass.hold(failure), Retry)
	case failure != nil:
		return l.concluded(ctx, id, pass.fail(failure, l.failingFor(pass), l.FailureTimeout), pass.retry)
	}
	l.streaks.Delete(id)
	if r.Deleting() {
		l.observed.byID.Delete(id)
		l.Log.Info("deleted", "id", id, "kind", r.Kind, "name", r.Metadata.Name)
		l.ResetBackoff()
		return Forget
	}
	if err := pass.succeed(); err != nil {
		return l.storeFailed(ctx, id, err)
	}
	if r.Status.State != resource.Reconciled {
		l.ResetBackoff()
	}
	if l.Controllers[r.Kind] == nil || pass.final {
		return Forget
	}
	return Repeat
}

// toldRecently keeps the progress of slow work from crowding all else out of a resource's history.
func (l *Loop) toldRecently(id string, advancing bool) bool {
	if !advancing {
		l.progressTold.Delete(id)
		return false
	}
	if last, ok := l.progressTold.Load(id); ok && time.Since(last.(time.Time)) < progressPeriod {
		return true
	}
	l.progressTold.Store(id, time.Now())
	return false
}

func isFault(failure error) bool {
	return failure != nil && !errors.Is(failure, errWaiting) && !errors.Is(failure, ErrPaused) &&
		!errors.Is(failure, errSuperseded)
}

func (l *Loop) wakeWaiters(ctx context.Context, id string) {
	// They also retry by themselves, so a failure here loses nothing.
	waiters, _ := store.Fetch(ctx, l.Store, func(tx *store.Tx) ([]store.Brief, error) { return tx.Waiters(id) })
	for _, waiter := range waiters {
		l.Wake(waiter.Kind, waiter.ID)
	}
}

func (l *Loop) concluded(ctx context.Context, id string, err error, result Result) Result {
	if err != nil {
		return l.storeFailed(ctx, id, err)
	}
	return result
}

func (l *Loop) failingFor(pass *Pass) time.Duration {
	r := pass.Resource
	requestID := r.Status.LastChangeRequest.ID
	for _, o := range pass.Operations {
		requestID += o.ID
	}
	if known, ok := l.streaks.Load(r.Key()); ok && known.(streak).requestID == requestID {
		return time.Since(known.(streak).since)
	}
	l.streaks.Store(r.Key(), streak{requestID, time.Now()})
	return 0
}

func (l *Loop) attempt(ctx context.Context, pass *Pass) (err error) {
	// A fault in the handling of one resource must not stop the care of all others.
	defer func() {
		if cause := recover(); cause != nil {
			l.Log.Error("panic", "id", pass.Resource.Key(), "cause", cause, "stack", string(debug.Stack()))
			err = condition.New(condition.Failed, "Airlift has a bug").
				WithRemedy("the daemon's log has the details").NeedsOperator()
		}
	}()
	controller := l.Controllers[pass.Resource.Kind]
	if pass.Resource.Deleting() {
		return l.remove(ctx, pass, controller)
	}
	if controller == nil {
		return nil
	}
	if pass.Resource.Status.State == resource.Scheduled {
		pass.abortOn(pass.update(pass.progress))
	}
	return controller.Reconcile(ctx, pass)
}

func (l *Loop) remove(ctx context.Context, pass *Pass, controller Controller) error {
	id := pass.Resource.Key()
	var used bool
	var stayingKind string
	err := l.Store.Read(ctx, func(tx *store.Tx) (err error) {
		used, stayingKind, err = tx.Users(id)
		return err
	})
	switch {
	case err != nil:
		return err
	case stayingKind != "":
		return fmt.Errorf("it is still used by a resource of kind %s, which is not gone yet", stayingKind)
	case used:
		return Waiting("what uses it to be deleted")
	}
	if controller != nil {
		if err := controller.Delete(ctx, pass); err != nil {
			return err
		}
	}
	return l.Store.Write(ctx, func(tx *store.Tx) error {
		waiters, err := tx.Waiters(id)
		if err != nil {
			return err
		}
		for _, waiter := range waiters {
			tx.AfterCommit(func() { l.Wake(waiter.Kind, waiter.ID) })
		}
		if err := tx.Remove(id); err != nil {
			return err
		}
		return tx.AddEvents(id, resource.Event{Time: store.Now(), Type: resource.EventDone, Message: "deleted"})
	})
}

func (l *Loop) storeFailed(ctx context.Context, id string, err error) Result {
	// A resource can go at any moment, as a Machine does when its VM is released.
	if errors.Is(err, store.ErrNotFound) {
		l.streaks.Delete(id)
		l.observed.byID.Delete(id)
		return Forget
	}
	if ctx.Err() == nil {
		l.Log.Error("the store failed", "id", id, "error", err)
	}
	return Retry
}
