package reconcile

import (
	"fmt"
	"slices"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// Observation is what a pass has seen of its resource.
type Observation struct {
	// Status is the kind's own part of the status.
	Status any
	// Warnings become conditions. The faults are those of the error that ends the pass.
	Warnings []error
	// PendingSteps are all that are yet to be done.
	PendingSteps []string
}

// Publish puts an observation in the status. It also ends the step under way, as far as events are concerned.
func (p *Pass) Publish(seen Observation) {
	p.step.Store(nil)
	warnings := condition.Of(condition.Warning, seen.Warnings...)
	p.published, _ = seen.Status.(resource.WithReadings)
	if !p.edited && p.isAtRest() && p.repeats(seen, warnings) {
		return
	}
	p.abortOn(p.update(func(_ *store.Tx, status *resource.Status) error {
		status.Observed = seen.Status
		status.PendingSteps = seen.PendingSteps
		status.Conditions = condition.Replace(status.Conditions, condition.Warning, warnings, store.Now())
		return nil
	}))
}

// PublishSteps replaces the pending steps, and leaves the last observation as it is.
func (p *Pass) PublishSteps(pending ...string) {
	p.abortOn(p.update(func(_ *store.Tx, status *resource.Status) error {
		status.PendingSteps = pending
		return nil
	}))
}

// Step must be called before anything is changed. After an error, which the controller returns, nothing may be:
// the resource is paused, or Guard has failed. The name is stable and for programs, and the text is for people.
func (p *Pass) Step(name, text string) error {
	if p.Resource.Status.Paused {
		return fmt.Errorf("%w before %s; `airlift resume` lets it go on", ErrPaused, text)
	}
	return p.UrgentStep(name, text)
}

// UrgentStep is Step for what not even a pause may put off.
func (p *Pass) UrgentStep(name, text string) error {
	p.step.Store(&name)
	return p.store.WriteOne(p.ctx, p.Resource.Key(), p.editing(func(tx *store.Tx, status *resource.Status) error {
		if err := p.Guard(tx); err != nil {
			return err
		}
		if status.Step == text {
			return nil
		}
		p.log.Info("step", "stepName", name, "step", text)
		status.Step = text
		if err := p.progress(tx, status); err != nil {
			return err
		}
		event := resource.Event{Time: store.Now(), Type: resource.EventStep, Step: name, Message: text}
		return tx.AddEvents(p.Resource.Key(), event)
	}))
}

// Report adds an event to the resource's history, under the step that is under way. It is safe for concurrent use.
func (p *Pass) Report(event resource.Event) {
	event.Time = store.Now()
	if step := p.step.Load(); step != nil && event.Step == "" {
		event.Step = *step
	}
	_ = p.write(func(tx *store.Tx) error { return tx.AddEvents(p.Resource.Key(), event) }) // a failure ends the pass
}

func (p *Pass) progress(tx *store.Tx, status *resource.Status) error {
	// A retry does not hide the failure until it has fixed it.
	if status.State == resource.UnableToReconcile {
		return nil
	}
	began := p.Resource.Status
	retries := began.State == resource.Reconciling && slices.ContainsFunc(began.Conditions, isHostFault)
	if !retries || status.Message == "" {
		status.Message = status.Step
	}
	status.State = resource.Reconciling
	return tx.AdvanceRequests(p.Resource.Key(), resource.Reconciling, "")
}
