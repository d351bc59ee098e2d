package reconcile

import (
	"errors"
	"log/slog"
	"strings"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

func (p *Pass) succeed() error {
	return p.conclude(resource.Reconciled, "", nil, resource.Event{
		Type: resource.EventDone, Message: string(resource.Reconciled),
	})
}

func (p *Pass) fail(failure error, overdue bool) error {
	state := resource.Reconciling
	if overdue || IsPermanent(failure) {
		state = resource.UnableToReconcile
	}
	event := resource.Event{Type: resource.EventFailed, Message: oneLine(failure)}
	if task, ok := errors.AsType[*agent.TaskError](failure); ok {
		event.Output = task.Output
	}
	return p.conclude(state, event.Message, failure, event)
}

// hold fails no request. That suits a paused resource too, since maintenance is expected to break things.
func (p *Pass) hold(cause error) error {
	message := oneLine(cause)
	if p.Resource.Status.Paused && !errors.Is(cause, ErrPaused) {
		message = "paused; " + message
	}
	var fault error
	if isFault(cause) {
		fault = cause
	}
	return p.conclude(resource.Reconciling, message, fault, resource.Event{
		Type: string(agent.EventWait), Message: message,
	})
}

func oneLine(err error) string { return strings.ReplaceAll(err.Error(), "\n", "; ") }

func (p *Pass) conclude(state resource.State, message string, fault error, event resource.Event) error {
	return p.update(func(tx *store.Tx, status *resource.Status) error {
		status.Step = ""
		// A newer request gets a pass of its own, whose outcome the older ones then share.
		if err := p.Guard(tx); errors.Is(err, errSuperseded) {
			return nil
		} else if err != nil {
			return err
		}
		if err := p.endOperations(tx, state, message); err != nil {
			return err
		}
		if state == resource.Reconciling && status.State == resource.UnableToReconcile {
			// Only a success ends UnableToReconcile; a restart of the daemon does not.
			state = resource.UnableToReconcile
		}
		faults := condition.Of(condition.Fault, fault)
		status.Conditions = condition.Replace(status.Conditions, condition.Fault, faults, store.Now())
		if status.State == state && status.Message == message {
			return nil
		}
		status.State = state
		status.Message = message
		status.ObservedGeneration = p.Resource.Metadata.Generation
		level := levelOf(state, event)
		tx.AfterCommit(func() { p.log.Log(p.ctx, level, "state", "state", state, "message", status.Message) })
		if state != resource.UnableToReconcile {
			message = ""
		}
		event.Time = store.Now()
		if err := tx.AdvanceRequests(p.Resource.Key(), state, message); err != nil {
			return err
		}
		return tx.AddEvents(p.Resource.Key(), event)
	})
}

// levelOf gives WARN for a failure that may pass by itself, and ERROR for one that needs a person.
func levelOf(state resource.State, event resource.Event) slog.Level {
	switch {
	case state == resource.UnableToReconcile:
		return slog.LevelError
	case event.Type == resource.EventFailed:
		return slog.LevelWarn
	}
	return slog.LevelInfo
}

func (p *Pass) endOperations(tx *store.Tx, state resource.State, message string) error {
	if state == resource.Reconciling || len(p.Operations) == 0 {
		return nil
	}
	return tx.EndOperations(p.Resource.Key(), state, message)
}
