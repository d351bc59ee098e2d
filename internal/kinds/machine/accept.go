package machine

import (
	"context"
	"errors"

	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// VerbAccept is the verb of the operation that Accept reads.
const VerbAccept = "accept"

// Accept reads the operation that lets the store go on with a host that is ahead of it.
func (Controller) Accept([]byte) (admission.Operation, error) {
	return admission.Operation{Arguments: struct{}{}, Begin: func(_ *store.Tx, r *resource.Resource) error {
		if StatusOf(r).ClaimedBy == "" {
			return admission.Refuse(admission.InUse, "%s is not claimed, so there is nothing to accept", r)
		}
		return nil
	}}, nil
}

func (c Controller) accept(ctx context.Context, pass *reconcile.Pass, host hosts.Host) error {
	for _, o := range pass.Operations {
		if o.Verb != VerbAccept {
			continue
		}
		claim, err := store.Fetch(ctx, c.Store, func(tx *store.Tx) (store.Claim, error) {
			return tx.ClaimOn(pass.Resource.Key())
		})
		if err == nil {
			err = host.Reclaim(ctx, hosts.Owner(c.Store, claim, 0))
		}
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		pass.Complete(o)
		if err := pass.Err(); err != nil {
			return err
		}
		pass.Report(resource.Event{Type: resource.EventDone, Message: "accepted"})
	}
	return nil
}
