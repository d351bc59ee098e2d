// Package transaction follows a Transaction's children. Admission has stored them, and each has passes of its own.
package transaction

import (
	"context"
	"errors"
	"fmt"

	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

const failuresShown = 10

// Controller is the reconcile.Controller of the kind Transaction.
type Controller struct{ Store *store.Store }

// Reconcile implements reconcile.Controller.
func (c Controller) Reconcile(ctx context.Context, pass *reconcile.Pass) error {
	pass.SkipResyncs()
	return c.await(ctx, pass, func(tx *store.Tx, child store.Child) (store.Outcome, error) {
		outcome, err := tx.Request(child.Kind, child.RequestID)
		if outcome.State == resource.UnableToReconcile && child.Status.State == resource.Reconciled {
			outcome.State = resource.Reconciled // it has recovered since
		}
		return outcome, err
	})
}

// Delete implements reconcile.Controller. A child that is gone is no longer listed.
func (c Controller) Delete(ctx context.Context, pass *reconcile.Pass) error {
	if !pass.Resource.Spec.(*resource.Transaction).Cascade {
		return nil
	}
	return c.await(ctx, pass, func(_ *store.Tx, child store.Child) (store.Outcome, error) {
		return store.Outcome{State: child.Status.LastChangeRequest.State, Error: child.Status.Message}, nil
	})
}

// await fails only once every child has its outcome, so that the failure tells of all.
func (c Controller) await(ctx context.Context, pass *reconcile.Pass, outcomeOf func(*store.Tx, store.Child) (store.Outcome, error)) error {
	pending := 0
	var failures []error
	err := c.Store.Read(ctx, func(tx *store.Tx) error {
		children, err := tx.Children(pass.Resource.Key())
		for _, child := range children {
			switch outcome, err := outcomeOf(tx, child); {
			case err != nil:
				return err
			case outcome.State == resource.UnableToReconcile:
				failures = append(failures, fmt.Errorf("%s: %s", child.Resource, outcome.Error))
			case outcome.State != resource.Reconciled:
				pending++
			}
		}
		return err
	})
	switch {
	case err != nil:
		return err
	case pending > 0:
		return reconcile.Waiting("its resources")
	case len(failures) > failuresShown:
		return reconcile.NeedsOperator("%w; and %d more", errors.Join(failures[:failuresShown]...), len(failures)-failuresShown)
	case len(failures) > 0:
		return reconcile.NeedsOperator("%w", errors.Join(failures...))
	}
	return nil
}
