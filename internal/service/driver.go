package service

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/parallel"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/store"
)

const (
	// settleTimeout is for what goes on by itself after a step, such as a unit's start.
	settleTimeout  = 20 * time.Second
	settleInterval = 100 * time.Millisecond
)

// Plan is a planner's answer to one observation.
type Plan struct {
	// Next is nil if there is nothing to do, or nothing that can be done.
	Next *Step
	// Pending has the texts of all steps that are expected, beginning with Next.
	Pending []string
	// Fault is what is wrong if there is no next step. In a dry run it is what would be left after the pending ones.
	Fault error
	// Awaited, in place of a fault, is slow work that advances. It follows the words "waiting for".
	Awaited string
	// Settling says that the fault may pass by itself soon after a step, so the driver observes again for a while.
	Settling bool
	// Finished holds operations that are done although the fault remains.
	Finished []store.Operation
	// Continuing holds operations whose work goes on after the pass.
	Continuing []store.Operation
	// Refused holds operations that will not be done, which is no fault of the service.
	Refused []Refusal
	// Watch, if set, runs until the next pass.
	Watch reconcile.WatchFunc
}

// Refusal is the answer to an operation.
type Refusal struct {
	Operation store.Operation
	Cause     error
}

// Step is one change.
type Step struct {
	// Name is stable, and goes in events. Text is for people.
	Name, Text string
	// Urgent says that not even a pause may put the step off.
	Urgent bool
	// Run's error ends the pass. To go on with other work, leave the failure in the next observation instead.
	Run func(context.Context) error

	// Limit bounds how often the step is taken on each of its Targets. A step without any is its own target.
	Limit   Limit
	Targets []string
	// GiveUp, if set, is called in place of Run for a target past the limit. It must keep the planner from choosing
	// the step for that target again. Without it the pass ends.
	GiveUp func(target string)
}

// Drive observes, plans and acts until no step is left, and returns the fault that remains.
func (p *Pass) Drive(ctx context.Context, d Deployment) error {
	var settleUntil time.Time
	hostsRead := -1
	for {
		if hostsRead != p.hostsRead {
			hostsRead = p.hostsRead
			if err := d.RecordSpec(ctx); err != nil {
				return err
			}
		}
		if err := p.Observe(ctx, d); err != nil {
			return err
		}
		if err := d.RecordObservation(ctx); err != nil {
			return err
		}
		plan := d.Plan()
		p.Publish(d.Status(), plan.Pending)

		switch {
		case plan.Next != nil:
			if err := p.Take(ctx, *plan.Next); err != nil {
				return err
			}
			settleUntil = time.Now().Add(settleTimeout)
		case plan.Fault != nil && plan.Settling && time.Now().Before(settleUntil):
			if err := Sleep(ctx, settleInterval); err != nil {
				return err
			}
		default:
			return p.finish(plan)
		}
	}
}

func (p *Pass) finish(plan Plan) error {
	p.loop.Watch(plan.Watch)
	for _, o := range plan.Finished {
		if err := p.Complete(o); err != nil {
			return err
		}
	}
	for _, refusal := range plan.Refused {
		if err := p.Refuse(refusal.Operation, refusal.Cause); err != nil {
			return err
		}
	}
	for _, o := range plan.Continuing {
		p.loop.Keep(o)
	}
	if plan.Awaited != "" {
		return reconcile.Advancing(plan.Awaited)
	}
	return plan.Fault
}

// Observe has the deployment observe, and then fences each host that it has newly inspected. It returns only with an
// observation that no other daemon can have outdated.
func (p *Pass) Observe(ctx context.Context, d Deployment) error {
	for {
		err := d.Observe(ctx)
		// An observation that was cut short, or that the store has failed, shows faults that the hosts do not have.
		if ended := p.Err(); ended != nil {
			return ended
		}
		if err != nil {
			return err
		}
		var outdated atomic.Bool
		parallel.Each(p.hosts, func(h *Host) error {
			if h.fence(ctx) {
				outdated.Store(true)
			}
			return nil
		})
		if err := p.Err(); err != nil || !outdated.Load() {
			return err
		}
	}
}

// Take announces a step and runs it, unless it has reached its limit.
func (p *Pass) Take(ctx context.Context, step Step) error {
	targets := step.Targets
	if len(targets) == 0 {
		targets = []string{step.Text}
	}
	exhausted := slices.DeleteFunc(slices.Clone(targets), func(target string) bool {
		return !p.attempts.exhausted(attemptKey{step.Name, target}, step.Limit)
	})
	if len(exhausted) > 0 {
		return p.giveUp(step, exhausted)
	}
	for _, target := range targets {
		p.attempts.count(attemptKey{step.Name, target})
	}

	announce := p.loop.Step
	if step.Urgent {
		announce = p.loop.UrgentStep
	}
	if err := announce(step.Name, step.Text); err != nil {
		return err
	}
	err := step.Run(ctx)
	if ended := p.Err(); ended != nil {
		return ended
	}
	return err
}

// giveUp ends the pass if the planner insists on a step that was given up.
func (p *Pass) giveUp(step Step, targets []string) error {
	for _, target := range targets {
		if step.GiveUp == nil || !p.attempts.allow(attemptKey{"give up " + step.Name, target}, Limit{}) {
			return NoEffect(step.Text)
		}
		step.GiveUp(target)
	}
	return nil
}

// NoEffect is the fault for a step that is still due after it has reached its limit.
func NoEffect(text string) error {
	return condition.New(condition.NoEffect, "%s did not have the intended effect", text)
}

// Sleep returns early, with an error, if ctx ends.
func Sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(duration):
		return nil
	}
}
