package reconcile_test

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/kinds"
	"airlift.example/airlift/internal/kinds/iam"
	"airlift.example/airlift/internal/parallel"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

const (
	id             = "01jz00000000000000000000a1"
	failureTimeout = 3 * time.Minute
)

// scripted is a controller whose passes end as the test says.
type scripted chan func(*reconcile.Pass) error

func (s scripted) Reconcile(ctx context.Context, pass *reconcile.Pass) error {
	select {
	case outcome := <-s:
		return outcome(pass)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s scripted) Delete(ctx context.Context, pass *reconcile.Pass) error {
	return s.Reconcile(ctx, pass)
}

type rig struct {
	*testing.T
	*admission.Service
	controller scripted
	log        *strings.Builder
}

func withRig(t *testing.T, test func(rig)) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		s, err := store.Open(t.Context(), store.Config{
			Dir: dir, KeyFile: filepath.Join(dir, "key"), Kinds: kinds.All().Kinds(),
		})
		require.NoError(t, err)
		controller := make(scripted)
		log := new(strings.Builder)
		loop := reconcile.New(t.Context(), reconcile.Config{
			Store:          s,
			Controllers:    map[string]reconcile.Controller{resource.KindFolder: controller},
			Coordinator:    reconcile.NewCoordinator(s, 0, nil),
			Workers:        1,
			Resync:         time.Minute,
			FailureTimeout: failureTimeout,
			Log:            slog.New(slog.NewTextHandler(log, nil)),
		})
		t.Cleanup(func() {
			loop.Wait()
			assert.NoError(t, s.Close())
		})
		test(rig{t, &admission.Service{Store: s, Accepted: loop.Changed}, controller, log})
	})
}

func (r rig) submit(description string) (requestID string) {
	folder := &resource.Resource{
		APIVersion: "v1",
		Kind:       resource.KindFolder,
		Metadata:   resource.Metadata{ID: id, Name: "f", Description: description},
		Spec:       &iam.FolderSpec{},
	}
	_, err := r.Submit(r.Context(), admission.Submission{
		Resources: []*resource.Resource{folder}, User: resource.LocalActor(),
	})
	require.NoError(r, err)
	synctest.Wait()
	return folder.Status.LastChangeRequest.ID
}

func (r rig) endPass(err error) {
	r.finishPass(func(*reconcile.Pass) error { return err })
}

func (r rig) finishPass(rest func(*reconcile.Pass) error) {
	r.controller <- rest
	synctest.Wait()
}

func (r rig) order(verb string) (requestID string) {
	read := func([]byte) (admission.Operation, error) {
		return admission.Operation{Begin: func(*store.Tx, *resource.Resource) error { return nil }}, nil
	}
	r.Rules = map[string]admission.Rules{resource.KindFolder: {Verbs: map[string]admission.Verb{verb: {Read: read}}}}
	_, requestID, err := r.Order(r.Context(), admission.Order{
		Kind: resource.KindFolder, ID: id, Verb: verb, User: resource.LocalActor(),
	})
	require.NoError(r, err)
	synctest.Wait()
	return requestID
}

func (r rig) status() resource.Status {
	found, err := store.Fetch(r.Context(), r.Store, func(tx *store.Tx) (*resource.Resource, error) { return tx.Get(id) })
	require.NoError(r, err)
	return found.Status
}

func (r rig) outcome(requestID string) store.Outcome {
	found, err := store.Fetch(r.Context(), r.Store, func(tx *store.Tx) (store.Outcome, error) {
		return tx.Request(resource.KindFolder, requestID)
	})
	require.NoError(r, err)
	return found
}

func TestPassingFaultFailsTheRequestOnlyAfterTheFailureTimeout(t *testing.T) {
	withRig(t, func(r rig) {
		request := r.submit("")
		start := time.Now()
		for r.endPass(errors.New("no answer")); time.Since(start) < failureTimeout; r.endPass(errors.New("no answer")) {
			assert.Equal(r, resource.Reconciling, r.status().State)
			assert.Equal(r, "no answer", r.status().Message)
			assert.Equal(r, resource.Reconciling, r.outcome(request).State)
		}
		failed := store.Outcome{ResourceID: id, State: resource.UnableToReconcile, Error: "no answer", Created: start.UTC()}
		assert.Equal(r, failed, r.outcome(request))

		r.endPass(nil)
		assert.Equal(r, resource.Reconciled, r.status().State)
		assert.Equal(r, failed, r.outcome(request), "an outcome is final")

		repeat := r.submit("")
		r.endPass(nil)
		assert.Equal(r, resource.Reconciled, r.outcome(repeat).State)
		assert.EqualValues(r, 1, r.status().ObservedGeneration)
	})
}

func TestOlderRequestSharesTheNewerOnesOutcome(t *testing.T) {
	withRig(t, func(r rig) {
		older := r.submit("one")
		newer := r.submit("two")
		r.endPass(nil)
		assert.Equal(r, resource.Reconciling, r.outcome(older).State, "the pass that ended was for the old spec")
		r.endPass(condition.New(condition.Failed, "no tar").NeedsOperator())
		assert.Equal(r, "no tar", r.outcome(older).Error)
		assert.Equal(r, "no tar", r.outcome(newer).Error)
		assert.EqualValues(r, 2, r.status().ObservedGeneration)
	})
}

func TestDeleteInterruptsAndItsRequestOutlivesTheResource(t *testing.T) {
	withRig(t, func(r rig) {
		create := r.submit("")
		deleted, err := r.Delete(r.Context(), admission.Deletion{
			Kind: resource.KindFolder, ID: id, User: resource.LocalActor(),
		})
		require.NoError(r, err)
		synctest.Wait()
		r.endPass(nil)
		assert.Contains(r, r.outcome(create).Error, "deleted before this request had finished")
		assert.Equal(r, resource.Reconciled, r.outcome(deleted.Status.LastChangeRequest.ID).State)
		_, err = store.Fetch(r.Context(), r.Store, func(tx *store.Tx) (*resource.Resource, error) { return tx.Get(id) })
		assert.ErrorIs(r, err, store.ErrNotFound)
	})
}

func TestResourceRemovedDuringItsPassIsForgotten(t *testing.T) {
	for _, outcome := range []error{nil, errors.New("connection refused")} {
		withRig(t, func(r rig) {
			r.submit("")
			require.NoError(r, r.Store.Write(r.Context(), func(tx *store.Tx) error { return tx.Remove(id) }))
			r.endPass(outcome)
			assert.NotContains(r, r.log.String(), "level=ERROR")
		})
	}
}

func TestPanicFailsOnlyItsResource(t *testing.T) {
	withRig(t, func(r rig) {
		request := r.submit("")
		r.controller <- func(*reconcile.Pass) error { return parallel.Each([]int{1}, func(int) error { panic("oops") })[0] }
		synctest.Wait()
		assert.Contains(r, r.outcome(request).Error, "Airlift has a bug")
	})
}

func TestPauseEndsThePassAtItsNextStepAndFailsNoRequest(t *testing.T) {
	withRig(t, func(r rig) {
		create := r.submit("")
		pause := r.order("pause")
		assert.Equal(r, resource.Scheduled, r.outcome(pause).State, "a pass is still at work")
		step := func(pass *reconcile.Pass) error { return pass.Step("paint", "painting") }
		r.finishPass(step)
		assert.Equal(r, resource.Reconciled, r.outcome(pause).State)

		r.finishPass(step)
		assert.Contains(r, r.status().Message, "paused before painting")
		for start := time.Now(); time.Since(start) < 2*failureTimeout; {
			r.endPass(condition.New(condition.Failed, "the host is in pieces").NeedsOperator())
		}
		assert.Equal(r, "paused; the host is in pieces", r.status().Message)
		r.submit("a new spec")
		assert.True(r, r.status().Paused)
		assert.Equal(r, resource.Reconciling, r.outcome(create).State)
		assert.NotContains(r, r.log.String(), "msg=step")

		r.order("resume")
		r.finishPass(step)
		r.finishPass(step)
		assert.Equal(r, resource.Reconciled, r.outcome(create).State)
		assert.Equal(r, 1, strings.Count(r.log.String(), "msg=step"))
	})
}

func TestOutdatedPassCannotWriteTheRecord(t *testing.T) {
	withRig(t, func(r rig) {
		r.submit("one")
		r.submit("two")
		for _, outdated := range []bool{true, false} {
			r.finishPass(func(pass *reconcile.Pass) error {
				err := pass.SaveRecord("leaving")
				assert.Equal(r, outdated, err != nil)
				return err
			})
		}
	})
}

func TestOperationHasItsOwnFailureTimeout(t *testing.T) {
	withRig(t, func(r rig) {
		r.submit("")
		r.endPass(condition.New(condition.Failed, "the host is gone").NeedsOperator())
		operation := r.order("replace")
		for start := time.Now(); time.Since(start) < 2*failureTimeout; {
			r.finishPass(func(pass *reconcile.Pass) error {
				pass.Advanced()
				return errors.New("catching up")
			})
		}
		assert.Equal(r, resource.Scheduled, r.outcome(operation).State)
		for start := time.Now(); time.Since(start) < 2*failureTimeout; {
			r.endPass(errors.New("no answer"))
		}
		assert.Equal(r, "no answer", r.outcome(operation).Error)
	})
}
