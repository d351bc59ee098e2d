package reconcile

import (
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// outcome is how a pass has ended.
type outcome struct {
	// state is that of the requests. The resource's own may be worse.
	state   resource.State
	message string
	fault   error
	event   resource.Event
	// failureTimeout is set if the fault counts against the resource.
	failureTimeout time.Duration
}

func (p *Pass) succeed() error {
	if !p.edited && p.isAtRest() {
		p.remember(store.Now())
		return nil
	}
	event := resource.Event{Type: resource.EventDone, Message: string(resource.Reconciled)}
	return p.conclude(outcome{state: resource.Reconciled, event: event})
}

func (p *Pass) fail(failure error, failingFor, timeout time.Duration) error {
	state := resource.Reconciling
	if failingFor >= timeout || IsPermanent(failure) {
		state = resource.UnableToReconcile
	}
	event := resource.Event{Type: resource.EventFailed, Message: oneLine(failure)}
	if task, ok := errors.AsType[*agent.TaskError](failure); ok {
		event.Output = task.Output
	}
	return p.conclude(outcome{state: state, message: event.Message, fault: failure, event: event, failureTimeout: timeout})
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
	event := resource.Event{Type: string(agent.EventWait), Message: message}
	return p.conclude(outcome{state: resource.Reconciling, message: message, fault: fault, event: event})
}

func oneLine(err error) string { return strings.ReplaceAll(err.Error(), "\n", "; ") }

func (p *Pass) conclude(o outcome) error {
	return p.update(func(tx *store.Tx, status *resource.Status) error {
		status.Step = ""
		// A newer request gets a pass of its own, whose outcome the older ones then share.
		if err := p.Guard(tx); errors.Is(err, errSuperseded) {
			return nil
		} else if err != nil {
			return err
		}
		if err := p.answerRequests(tx, status.LastChangeRequest, o); err != nil {
			return err
		}
		faults := condition.Of(condition.Fault, o.fault)
		status.Conditions = condition.Replace(status.Conditions, condition.Fault, faults, store.Now())
		state := o.stateOf(status)
		unchanged := status.State == state && status.Message == o.message
		p.noteObservation(tx, status, unchanged)
		if unchanged {
			return nil
		}
		status.State = state
		status.Message = o.message
		status.ObservedGeneration = p.Resource.Metadata.Generation
		if p.quiet {
			return nil
		}
		tx.AfterCommit(func() { p.log.Log(p.ctx, levelOf(state, o.event), "state", "state", state, "message", o.message) })
		o.event.Time = store.Now()
		return tx.AddEvents(p.Resource.Key(), o.event)
	})
}

// stateOf returns the resource's state. Only a success or a new spec ends UnableToReconcile; a restart of the daemon
// does not. Each request gets the whole failure timeout, but that does not put off the deadline of a host's fault.
func (o outcome) stateOf(status *resource.Status) resource.State {
	overdue := slices.ContainsFunc(status.Conditions, func(c condition.Condition) bool {
		return isHostFault(c) && o.failureTimeout > 0 && time.Since(c.Since) >= o.failureTimeout
	})
	if o.state == resource.Reconciling && (overdue || status.State == resource.UnableToReconcile) {
		return resource.UnableToReconcile
	}
	return o.state
}

func isHostFault(c condition.Condition) bool { return c.Severity == condition.Fault && c.Host != "" }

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

func (p *Pass) answerRequests(tx *store.Tx, lastChange resource.Request, o outcome) error {
	failure := ""
	if o.state == resource.UnableToReconcile {
		failure = o.message
	}
	if lastChange.Pending() && lastChange.State != o.state {
		if err := tx.AdvanceRequests(p.Resource.Key(), o.state, failure); err != nil {
			return err
		}
	}
	for _, operation := range p.Operations {
		if o.state == resource.Reconciling || slices.Contains(p.kept, operation) {
			continue
		}
		if err := tx.EndOperation(operation.ID, o.state, failure); err != nil {
			return err
		}
	}
	return nil
}
