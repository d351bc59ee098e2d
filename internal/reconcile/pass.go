package reconcile

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// NeedsOperator returns an error that waiting will not mend.
func NeedsOperator(format string, args ...any) error {
	return operatorError{fmt.Errorf(format, args...)}
}

type operatorError struct{ error }

func (e operatorError) Unwrap() error      { return e.error }
func (operatorError) Is(target error) bool { return target == agent.ErrNeedsOperator }

// Pass is one go at one resource. Its methods that return no error only report
// progress: a store that fails them is logged, and the work goes on.
type Pass struct {
	// Resource is as it was when the pass began.
	Resource *resource.Resource
	ctx      context.Context
	store    *store.Store
	log      *slog.Logger
}

func newPass(ctx context.Context, s *store.Store, log *slog.Logger, r *resource.Resource) *Pass {
	return &Pass{Resource: r, ctx: ctx, store: s, log: log.With("kind", r.Kind, "name", r.Metadata.Name)}
}

// LoadRecord reads the controller's private record, and leaves into alone if there is none.
func (p *Pass) LoadRecord(into any) error {
	return p.store.Read(p.ctx, func(tx *store.Tx) error { return tx.LoadRecord(p.Resource.Key(), into) })
}

// SaveRecord stores the controller's private record. Call it before the action that it describes.
func (p *Pass) SaveRecord(record any) error {
	return p.store.Write(p.ctx, func(tx *store.Tx) error { return tx.SaveRecord(p.Resource.Key(), record) })
}

// Step announces that the pass is about to change something.
func (p *Pass) Step(description string) {
	p.log.Info("step", "step", description)
	p.progress(description)
	p.Report(resource.Event{Type: resource.EventStep, Message: description})
}

// Report adds an event to the resource's history. It is safe for concurrent use.
func (p *Pass) Report(event resource.Event) {
	event.Time = store.Now()
	p.logFailure(p.store.Write(p.ctx, func(tx *store.Tx) error { return tx.AddEvents(p.Resource.Key(), event) }))
}

// Publish puts what was observed in the status.
func (p *Pass) Publish(observed resource.Observed) {
	p.logFailure(p.update(func(_ *store.Tx, status *resource.Status) error {
		status.Observed = observed
		return nil
	}))
}

func (p *Pass) progress(message string) {
	p.logFailure(p.update(func(tx *store.Tx, status *resource.Status) error {
		// A retry does not hide the failure until it has mended it.
		if status.State == resource.UnableToReconcile {
			return nil
		}
		status.State, status.Message = resource.Reconciling, message
		return tx.AdvanceRequests(p.Resource.Key(), resource.Reconciling, "")
	}))
}

func (p *Pass) succeed() error {
	return p.conclude(resource.Reconciled, "", resource.Event{Type: resource.EventDone, Message: string(resource.Reconciled)})
}

func (p *Pass) fail(failure error, overdue bool) error {
	message := strings.ReplaceAll(failure.Error(), "\n", "; ")
	state := resource.Reconciling
	if overdue || errors.Is(failure, agent.ErrNeedsOperator) {
		state = resource.UnableToReconcile
	}
	event := resource.Event{Type: resource.EventFailed, Message: message}
	if task, ok := errors.AsType[*agent.TaskError](failure); ok {
		event.Output = task.Output
	}
	return p.conclude(state, message, event)
}

func (p *Pass) conclude(state resource.State, message string, event resource.Event) error {
	return p.update(func(tx *store.Tx, status *resource.Status) error {
		// A newer request gets a pass of its own, whose outcome the older ones then share.
		if status.LastChangeRequest.ID != p.Resource.Status.LastChangeRequest.ID {
			return nil
		}
		if state == resource.Reconciling && status.State == resource.UnableToReconcile {
			// Only a success ends UnableToReconcile; a restart of the daemon does not.
			state = resource.UnableToReconcile
		}
		if status.State == state && status.Message == message {
			return nil
		}
		status.State, status.Message, status.ObservedGeneration = state, message, p.Resource.Metadata.Generation
		p.log.Info("state", "state", state, "message", message)
		if state != resource.UnableToReconcile {
			message = ""
		}
		event.Time = store.Now()
		return errors.Join(tx.AdvanceRequests(p.Resource.Key(), state, message), tx.AddEvents(p.Resource.Key(), event))
	})
}

// update edits the stored status, and writes it only if that changed it.
func (p *Pass) update(edit func(*store.Tx, *resource.Status) error) error {
	return p.store.Write(p.ctx, func(tx *store.Tx) error {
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
	})
}

func (p *Pass) logFailure(err error) {
	if err != nil && p.ctx.Err() == nil && !errors.Is(err, store.ErrNotFound) {
		p.log.Error("the store failed", "error", err)
	}
}
