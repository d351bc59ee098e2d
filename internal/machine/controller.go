package machine

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// Controller checks that a Machine is fit for use. It never changes the host.
type Controller struct {
	Store       *store.Store
	Connections *Connections
}

// Reconcile implements reconcile.Controller.
func (c Controller) Reconcile(ctx context.Context, pass *reconcile.Pass) error {
	if err := c.check(ctx, pass); err != nil {
		return fmt.Errorf("%s: %w", Label(pass.Resource), err)
	}
	return nil
}

func (c Controller) check(ctx context.Context, pass *reconcile.Pass) error {
	id, spec := pass.Resource.Key(), pass.Resource.Spec.(*resource.Machine)
	host, err := c.Connections.Get(ctx, id)
	if err != nil {
		return err
	}
	key, err := store.Fetch(ctx, c.Store, func(tx *store.Tx) (string, error) { return hostKey(tx, id, ownPin, spec.SSH.Hop) })
	if err != nil {
		return err
	}
	facts, err := host.Preflight(ctx, agent.Needs{Address: netip.MustParseAddr(spec.PrivateIPv4)})
	if facts != (agent.Facts{}) {
		pass.Publish(resource.Observed{MachineStatus: &resource.MachineStatus{
			// These two are derived, and are repeated so that an unchanged status is not written.
			ClaimedBy: pass.Resource.Status.ClaimedBy, ClaimedFor: pass.Resource.Status.ClaimedFor,
			OS: facts.OS, Architecture: facts.Architecture, HostKey: key,
			ClockOffsetSeconds: facts.ClockOffset.Round(100 * time.Millisecond).Seconds(),
		}})
	}
	return err
}

// Delete implements reconcile.Controller.
func (c Controller) Delete(ctx context.Context, pass *reconcile.Pass) error {
	claim, err := store.Fetch(ctx, c.Store, func(tx *store.Tx) (store.Claim, error) { return tx.ClaimOn(pass.Resource.Key()) })
	if err == nil {
		return fmt.Errorf("%s is yet to be cleaned of %s; if it will never answer again, delete it with --abandon", Label(pass.Resource), claim.Purpose)
	}
	if !errors.Is(err, store.ErrNotFound) {
		return err
	}
	c.Connections.Drop(pass.Resource.Key())
	return nil
}
