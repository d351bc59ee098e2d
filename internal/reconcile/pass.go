package reconcile

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// Pass is one attempt to reconcile one resource.
//
// The first failure of the store ends it, whether in one of its methods or in any other transaction in the
// controller's context. That context is then cancelled, so no later write, command on a host or call to a service
// begins, and the failure is the outcome of the pass whatever the controller returns. What the controller holds in
// memory may be ahead of the store by then; the next pass starts from the store.
type Pass struct {
	// Resource is as it was when the pass began.
	Resource *resource.Resource
	// Operations were pending then. They share the pass's outcome, unless they are given to Complete or Keep.
	Operations []store.Operation

	ctx             context.Context
	cancel          context.CancelCauseFunc
	store           *store.Store
	log             *slog.Logger
	advanced, final bool
	retry           Result
	kept            []store.Operation
	// quiet says that a new message is not worth an event.
	quiet bool
	// observed is the loop's. It is nil for a kind that has no controller, and so observes nothing.
	observed *observations
	// storedAt is the time of the last pass that the store knows of.
	storedAt time.Time
	// edited says that the stored status may no longer be the one in Resource.
	edited bool
	// published is the kind's part of the status, if it has readings.
	published resource.WithReadings
	watch     WatchFunc
	// step is the name of the step under way, if any.
	step atomic.Pointer[string]
}

// beginPass also ends the requests to pause and resume: no earlier pass is running now.
func beginPass(ctx context.Context, s *store.Store, log *slog.Logger, id string) (*Pass, error) {
	p := &Pass{store: s, log: log.With("id", id), retry: Retry}
	p.ctx, p.cancel = context.WithCancelCause(ctx)
	p.ctx = store.OnFailure(p.ctx, p.abort)
	err := s.Read(ctx, func(tx *store.Tx) (err error) {
		p.Resource, err = tx.Get(id)
		if err == nil {
			p.Operations, err = tx.Operations(id)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	p.storedAt = p.Resource.Status.ObservedAt
	p.log = p.log.With("kind", p.Resource.Kind, "name", p.Resource.Metadata.Name)
	if p.Resource.Status.Step != "" { // left by a daemon that was killed
		p.abortOn(p.update(func(_ *store.Tx, status *resource.Status) error {
			status.Step = ""
			return nil
		}))
	}
	for _, o := range slices.Clone(p.Operations) {
		if o.Verb == api.VerbPause || o.Verb == api.VerbResume {
			p.Complete(o)
			p.Report(resource.Event{Type: resource.EventStep, Step: o.Verb, Message: o.Verb + "d"})
		}
	}
	if err := p.Err(); err != nil {
		return nil, err
	}
	return p, nil
}

// run calls the controller in the context that a failure of the store cancels.
// Afterwards the pass writes in ctx, so that the status can still tell of that failure.
func (p *Pass) run(ctx context.Context, controller func(context.Context, *Pass) error) error {
	outcome := controller(p.ctx, p)
	if err := p.Err(); err != nil {
		outcome = err
	}
	p.ctx = ctx
	return outcome
}

// Err returns why the pass is over, or nil while it may go on. A controller asks before it
// takes an error for the fault of a host, and before it changes anything without a context.
func (p *Pass) Err() error { return context.Cause(p.ctx) }

// abort ends the pass for a failure of the store.
func (p *Pass) abort(err error) {
	if p.ctx.Err() != nil {
		return
	}
	// A resource can go at any moment, and a newer request can come.
	if !errors.Is(err, store.ErrNotFound) && !errors.Is(err, errSuperseded) {
		p.log.Error("the store failed", "error", err)
		err = condition.New(condition.StoreFailed, "the daemon's store failed: %w", err)
	}
	p.cancel(err)
}

// write is a transaction whose failure, for any reason, ends the pass.
func (p *Pass) write(change func(*store.Tx) error) error {
	err := p.store.WriteOne(p.ctx, p.Resource.Key(), change)
	p.abortOn(err)
	return err
}

// awaitsReference keeps a resource Scheduled while something to which it refers is being created.
func (p *Pass) awaitsReference() (held bool, err error) {
	if p.Resource.Status.State != resource.Scheduled || p.Resource.Deleting() {
		return false, nil
	}
	var awaited *resource.Resource
	err = p.store.Read(p.ctx, func(tx *store.Tx) error {
		for _, reference := range p.Resource.References() {
			if reference.NoWait {
				continue
			}
			target, err := tx.Get(*reference.Value)
			if err != nil || target.Metadata.Generation == 1 && target.Status.LastChangeRequest.Pending() && !target.Deleting() {
				awaited = target
				return err
			}
		}
		return nil
	})
	if err != nil || awaited == nil {
		return false, err
	}
	return true, p.update(func(_ *store.Tx, status *resource.Status) error {
		status.Message = fmt.Sprint(errWaiting, " ", awaited)
		return nil
	})
}

// Guard fails once a request has come that the pass does not know. The controller returns that error.
func (p *Pass) Guard(tx *store.Tx) error {
	requestID, err := tx.LastRequestID(p.Resource.Key())
	if err != nil {
		return err
	}
	operations, err := tx.Operations(p.Resource.Key())
	if err != nil {
		return err
	}
	unknown := slices.ContainsFunc(operations, func(o store.Operation) bool { return !slices.Contains(p.Operations, o) })
	if unknown || requestID != p.Resource.Status.LastChangeRequest.ID {
		return errSuperseded
	}
	return nil
}

// SaveRecord stores the controller's private record, under Guard. Call it before the action that it describes.
// Any error ends the pass.
func (p *Pass) SaveRecord(record any) error {
	return p.write(func(tx *store.Tx) error {
		if err := p.Guard(tx); err != nil {
			return err
		}
		return tx.SaveRecord(p.Resource.Key(), record)
	})
}

// Advanced says that a lasting part of the work is done, so that its faults get the whole failure timeout again.
func (p *Pass) Advanced() { p.advanced = true }

// SkipResyncs says that nothing can drift, so that after a success only a change brings another pass.
func (p *Pass) SkipResyncs() { p.final = true }

// KeepBackoff says that a failure of this pass is not fixed by the progress of other resources.
func (p *Pass) KeepBackoff() { p.retry = BackOff }

// ExpectWake says that what the pass waits for will wake the resource, so that retries need only notice a failure.
func (p *Pass) ExpectWake() { p.retry = Linger }

// Complete ends one of the pass's operations as a success.
func (p *Pass) Complete(done store.Operation) { p.end(done, resource.Reconciled, "") }

// Refuse ends one of the pass's operations as a failure that is no fault of the resource.
func (p *Pass) Refuse(done store.Operation, cause error) {
	p.end(done, resource.UnableToReconcile, oneLine(cause))
}

func (p *Pass) end(done store.Operation, state resource.State, message string) {
	if p.write(func(tx *store.Tx) error { return tx.EndOperation(done.ID, state, message) }) != nil {
		return
	}
	p.Operations = slices.DeleteFunc(slices.Clone(p.Operations), func(o store.Operation) bool { return o == done })
}

// Keep leaves one of the pass's operations pending whatever the outcome, since its work goes on outside of the pass.
func (p *Pass) Keep(o store.Operation) { p.kept = append(p.kept, o) }

// update edits the stored status, and writes it only if that changed it. It may call edit twice.
func (p *Pass) update(edit func(*store.Tx, *resource.Status) error) error {
	return p.store.UpdateOne(p.ctx, p.Resource.Key(), p.editing(edit))
}

func (p *Pass) editing(edit func(*store.Tx, *resource.Status) error) func(*store.Tx) error {
	p.edited = true
	return func(tx *store.Tx) error {
		current, err := tx.Get(p.Resource.Key())
		if err != nil {
			return err
		}
		before, beforeErr := json.Marshal(current.Status)
		if err := edit(tx, &current.Status); err != nil {
			return err
		}
		after, afterErr := json.Marshal(current.Status)
		if err := errors.Join(beforeErr, afterErr); err != nil || string(before) == string(after) {
			return err
		}
		return tx.SetStatus(current)
	}
}

// abortOn is for a write whose caller gets no error: a failure ends the pass all the same.
func (p *Pass) abortOn(err error) {
	if err != nil {
		p.abort(err)
	}
}
