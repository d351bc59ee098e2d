package machine

import (
	"context"
	"errors"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// readDrain reads the operation that takes a Machine out of service. A free one is drained at once.
func readDrain([]byte) (admission.Operation, error) {
	return changeOfDrain(func(r *resource.Resource, inUse bool) { r.Status.Drained = r.Status.Drained || !inUse }), nil
}

func readUndrain([]byte) (admission.Operation, error) {
	return changeOfDrain(func(r *resource.Resource, _ bool) { r.Status.Drained = false }), nil
}

// changeOfDrain needs the right to update the Machine's holder too, whose service it stops or starts.
func changeOfDrain(edit func(r *resource.Resource, inUse bool)) admission.Operation {
	var caller access.Rights
	authorize := func(_ *store.Tx, rights access.Rights) error {
		caller = rights
		return nil
	}
	begin := func(tx *store.Tx, r *resource.Resource) error {
		holder, err := activeHolder(tx, r)
		if err != nil {
			return err
		}
		if holder != nil && !caller.Allow(access.Update, holder) {
			const refusal = "%s is claimed, so this needs the action update on %s too"
			return admission.Refuse(admission.Forbidden, refusal, r, caller.Name(holder))
		}
		edit(r, holder != nil)
		return tx.SetStatus(r)
	}
	return admission.Operation{Arguments: struct{}{}, Overtakes: true, Authorize: authorize, Begin: begin}
}

// activeHolder returns nil unless a resource still uses the Machine.
func activeHolder(tx *store.Tx, machine *resource.Resource) (*resource.Resource, error) {
	claim, err := tx.ClaimOn(machine.Key())
	if errors.Is(err, store.ErrNotFound) || err == nil && claim.DroppedAt > 0 {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return tx.Get(claim.ResourceID)
}

// forwardDrains leaves each drain and undrain of a claimed Machine to its holder. An undrain still fails with the
// Machine, if its host does not come back.
func (c Controller) forwardDrains(ctx context.Context, pass *reconcile.Pass, answers bool) error {
	for _, o := range pass.Operations {
		if o.Verb != api.VerbDrain && o.Verb != api.VerbUndrain {
			continue
		}
		holder, err := store.Fetch(ctx, c.Store, func(tx *store.Tx) (*resource.Resource, error) {
			return activeHolder(tx, pass.Resource)
		})
		if err != nil {
			return err
		}
		draining := o.Verb == api.VerbDrain
		switch {
		case draining && pass.Resource.Status.Drained, !draining && holder == nil:
			pass.Complete(o)
		case holder == nil:
			if err := c.drainReleased(ctx, pass); err != nil {
				return err
			}
			pass.Complete(o)
		case draining, answers:
			pass.Keep(o)
			c.Wake(holder.Kind, holder.Key())
		}
	}
	return pass.Err()
}

// drainReleased is for a Machine whose holder has let it go before it answered.
func (c Controller) drainReleased(ctx context.Context, pass *reconcile.Pass) error {
	return c.Store.Write(ctx, func(tx *store.Tx) error {
		if err := pass.Guard(tx); err != nil {
			return err
		}
		current, err := tx.Get(pass.Resource.Key())
		if err != nil {
			return err
		}
		current.Status.Drained = true
		return tx.SetStatus(current)
	})
}
