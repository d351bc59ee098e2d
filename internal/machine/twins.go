package machine

import (
	"context"
	"errors"

	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// checkTwin lets the Machine that was first seen on a host keep it, unless only the other one is in use.
// This is for an early message: what keeps the two apart on the host is the owner mark.
func checkTwin(tx *store.Tx, r *resource.Resource, identity string) error {
	other, err := tx.MachineOnHost(identity)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return nil
	case err != nil || other.Key() == r.Key() || r.Status.ClaimedBy != "" && other.Status.ClaimedBy == "":
		return err
	}
	name := "a Machine of another folder"
	if resource.Key(other.Metadata.FolderID) == resource.Key(r.Metadata.FolderID) {
		name = Label(other)
	}
	return reconcile.NeedsOperator("it is the same host as %s; correct its addresses, or delete one of the two", name)
}

// identify records which host the Machine is. An empty identity says that this is not known.
func (c Controller) identify(ctx context.Context, r *resource.Resource, identity string) error {
	return c.Store.Write(ctx, func(tx *store.Tx) error {
		if err := checkTwin(tx, r, identity); err != nil {
			return err
		}
		return tx.SetHostIdentity(r.Key(), identity)
	})
}
