// Package transaction follows a Transaction's children. Admission has stored them, and each has passes of its own.
package transaction

import (
	"context"
	"errors"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/registry"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// Kind is the kind's name. Its spec is a resource.Group.
const Kind = "Transaction"

// ChildFailed says that one of a Transaction's resources is UnableToReconcile.
const ChildFailed condition.Reason = "ChildFailed"

const failuresShown = 10

// Transactions describes the kind.
func Transactions() registry.Descriptor {
	return registry.Descriptor{
		Group: "core",
		Kind: resource.Kind{
			Name: Kind, Segment: "transaction",
			NewSpec: func() resource.Spec { return new(resource.Group) },
		},
		View: transactionView(),
		Behaviour: func(runtime *registry.Runtime) registry.Behaviour {
			return registry.Behaviour{Controller: Controller{Store: runtime.Store}}
		},
	}
}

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
	if !pass.Resource.Spec.(*resource.Group).Cascade {
		return nil
	}
	return c.await(ctx, pass, func(_ *store.Tx, child store.Child) (store.Outcome, error) {
		return store.Outcome{State: child.Status.LastChangeRequest.State, Error: child.Status.Message}, nil
	})
}

// await fails only once every child has its outcome, so that the failure tells of all.
func (c Controller) await(
	ctx context.Context,
	pass *reconcile.Pass,
	outcomeOf func(*store.Tx, store.Child) (store.Outcome, error),
) error {
	var pending bool
	var failures []error
	err := c.Store.Read(ctx, func(tx *store.Tx) (err error) {
		// Each child that finishes brings a pass, so only the last one reads them all.
		pending, err = tx.AwaitsChild(pass.Resource.Key(), pass.Resource.Deleting())
		if err != nil || pending {
			return err
		}
		children, err := tx.Children(pass.Resource.Key())
		for _, child := range children {
			switch outcome, err := outcomeOf(tx, child); {
			case err != nil:
				return err
			case outcome.State == resource.UnableToReconcile:
				failures = append(failures, condition.New(ChildFailed, "%s: %s", child.Resource, outcome.Error).NeedsOperator())
			case outcome.State != resource.Reconciled:
				pending = true
			}
		}
		return err
	})
	switch {
	case err != nil:
		return err
	case pending:
		return reconcile.Waiting("its resources")
	case len(failures) > failuresShown:
		rest := condition.New(ChildFailed, "and %d more", len(failures)-failuresShown)
		failures = append(failures[:failuresShown], rest)
	}
	return errors.Join(failures...)
}
