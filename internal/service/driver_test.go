package service

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"airlift.example/airlift/internal/condition"
)

// scripted is a deployment without hosts, whose planner is a function.
type scripted func() Plan

func (scripted) RecordSpec(context.Context) error        { return nil }
func (scripted) Observe(context.Context) error           { return nil }
func (scripted) RecordObservation(context.Context) error { return nil }
func (scripted) Status() Status                          { return Status{} }
func (s scripted) Plan() Plan                            { return s() }

func counting(runs *int, limit Limit) *Step {
	return &Step{Name: "paint", Text: "painting", Limit: limit, Run: func(ctx context.Context) error {
		*runs++
		return Sleep(ctx, time.Second)
	}}
}

func TestStepThatDoesNotHelpEndsThePass(t *testing.T) {
	for limit, want := range map[Limit]int{{}: 1, {Times: 3}: 3, {Within: 4500 * time.Millisecond}: 5} {
		synctest.Test(t, func(t *testing.T) {
			runs := 0
			newFixture(t).inPass(func(ctx context.Context, pass *Pass) {
				err := pass.Drive(ctx, scripted(func() Plan { return Plan{Next: counting(&runs, limit)} }))
				assert.EqualError(t, err, "painting did not have the intended effect")
				assert.True(t, condition.Has(err, condition.NoEffect))
			})
			assert.Equal(t, want, runs)
		})
	}
}

func TestPassEndsIfThePlannerInsistsOnWhatWasGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		runs := 0
		var givenUp []string
		targets := []string{"wall"}
		newFixture(t).inPass(func(ctx context.Context, pass *Pass) {
			err := pass.Drive(ctx, scripted(func() Plan {
				step := counting(&runs, Limit{})
				step.Targets = targets
				step.GiveUp = func(target string) { givenUp = append(givenUp, target) }
				targets = []string{"wall", "door"}
				return Plan{Next: step}
			}))
			assert.True(t, condition.Has(err, condition.NoEffect))
		})
		assert.Equal(t, 1, runs)
		assert.Equal(t, []string{"wall"}, givenUp)
	})
}

func TestFaultGetsTimeToSettleOnlyAfterAStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wet := Plan{Fault: errors.New("the paint is wet"), Settling: true}
		newFixture(t).inPass(func(ctx context.Context, pass *Pass) {
			began := time.Now()
			assert.Equal(t, wet.Fault, pass.Drive(ctx, scripted(func() Plan { return wet })))
			assert.Zero(t, time.Since(began))

			runs := 0
			assert.Equal(t, wet.Fault, pass.Drive(ctx, scripted(func() Plan {
				if runs == 0 {
					return Plan{Next: counting(&runs, Limit{})}
				}
				return wet
			})))
			assert.Equal(t, time.Second+settleTimeout, time.Since(began))
		})
	})
}
