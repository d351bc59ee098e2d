// Package preview tells what a submission would do, and changes nothing.
package preview

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

const (
	forecastsAtOnce = 8
	// dryRunBudget bounds how long the controllers' part of a plan holds the write lock.
	dryRunBudget = 10 * time.Second
)

// DryRun does in the store what the kind's controller would, in a transaction that holds
// the submission and is never committed. Hosts are looked at afterwards, by the Forecaster.
type DryRun func(*store.Tx, *resource.Resource) (Forecaster, error)

// Forecaster fills in a plan's claims, steps and obstacle.
type Forecaster func(context.Context, *api.Plan)

// Warner tells what a change of a resource costs those who use it. Next is nil for one that would be deleted.
type Warner func(tx *store.Tx, old, next *resource.Resource) ([]string, error)

// Service makes plans.
type Service struct {
	Admission *admission.Service
	// DryRuns are by kind. A kind without one has no steps.
	DryRuns map[string]DryRun
	Warners map[string]Warner
}

// Plan returns one plan for each resource, or the refusal that the submission would get.
func (s *Service) Plan(ctx context.Context, sub admission.Submission) ([]api.Plan, error) {
	var plans []api.Plan
	var forecasters []Forecaster
	sub, err := s.Admission.Prepare(ctx, sub)
	if err != nil {
		return nil, err
	}
	err = s.Admission.Store.DryRun(ctx, func(tx *store.Tx) error {
		outcomes, err := s.Admission.SubmitIn(tx, sub)
		if err != nil {
			return err
		}
		rights, err := access.Of(tx, sub.User)
		if err != nil {
			return err
		}
		plans = make([]api.Plan, len(outcomes))
		forecasters = make([]Forecaster, len(outcomes))
		began := time.Now()
		for i, outcome := range outcomes {
			if err := tx.Err(); err != nil {
				return err
			}
			if time.Since(began) > dryRunBudget {
				return admission.Refuse(admission.Invalid,
					"only %d of the %d resources could be planned in %s; plan fewer at once", i, len(outcomes), dryRunBudget)
			}
			r := outcome.New
			plans[i] = api.Plan{Kind: r.Kind, Name: r.Metadata.Name, Action: string(outcome.Action), Paused: r.Status.Paused}
			plans[i].Warnings, err = s.warnings(tx, outcome)
			if err != nil {
				return err
			}
			if outcome.Action == admission.Pruned {
				plans[i].ID = r.Metadata.ID
				continue
			}
			plans[i].Changes, err = changes(tx, rights, outcome.Old, r)
			if err != nil {
				return err
			}
			if dryRun := s.DryRuns[r.Kind]; dryRun != nil {
				forecasters[i], err = dryRun(tx, r)
				if err != nil {
					return err
				}
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	var work errgroup.Group
	work.SetLimit(forecastsAtOnce)
	for i, forecast := range forecasters {
		if forecast != nil {
			work.Go(func() error {
				forecast(ctx, &plans[i])
				return ctx.Err()
			})
		}
	}
	return plans, work.Wait()
}

func (s *Service) warnings(tx *store.Tx, outcome admission.Outcome) ([]string, error) {
	warn := s.Warners[outcome.New.Kind]
	switch {
	case warn == nil, outcome.Action == admission.Unchanged:
		return nil, nil
	case outcome.Action == admission.Pruned:
		return warn(tx, outcome.New, nil)
	case outcome.Old == nil:
		return nil, nil
	}
	return warn(tx, outcome.Old, outcome.New)
}
