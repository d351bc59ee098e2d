package hosting

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// checkWait bounds the wait for the first check of a Machine that was registered a moment ago.
const checkWait = 5 * time.Second

var errUnchecked = errors.New("a Machine is yet to be checked")

// pool takes VMs from the Machines that the operator has registered.
type pool struct{ Config }

func (p pool) acquire(ctx context.Context, pass *reconcile.Pass, wants []Want) error {
	for deadline := time.Now().Add(checkWait); ; {
		err := p.claimAll(ctx, pass.Resource, wants, time.Now().Before(deadline))
		if !errors.Is(err, errUnchecked) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// claimAll claims all or nothing, so that two resources cannot each hold half of what they need.
func (p pool) claimAll(ctx context.Context, r *resource.Resource, wants []Want, patient bool) error {
	bySubnet := map[string][]Want{}
	for _, want := range wants {
		bySubnet[resource.Key(want.SubnetID)] = append(bySubnet[resource.Key(want.SubnetID)], want)
	}
	return p.Store.Write(ctx, func(tx *store.Tx) error {
		var errs []error
		for _, subnetID := range slices.Sorted(maps.Keys(bySubnet)) {
			errs = append(errs, p.claimIn(tx, r, bySubnet[subnetID], patient))
		}
		return errors.Join(errs...)
	})
}

// claimIn relies on a resource asking the same of each of its VMs in a subnet.
func (p pool) claimIn(tx *store.Tx, r *resource.Resource, wants []Want, patient bool) error {
	subnet, err := tx.Get(wants[0].SubnetID)
	if err != nil {
		return err
	}
	neighbours, err := tx.Referrers(subnet.Key())
	if err != nil {
		return err
	}
	found := choose(neighbours, wants[0])
	if patient && found.unchecked > 0 {
		return errUnchecked
	}
	if lacking := len(wants) - len(found.free); lacking > 0 {
		shortage := fmt.Sprintf("too few free Machines in subnet %q%s: %d needed, %d free%s",
			subnet.Metadata.Name, wants[0].requirements(), len(wants), len(found.free), summarize(found.passedOver))
		if lacking <= found.pending {
			return errors.New(shortage)
		}
		return reconcile.NeedsOperator("%s; register or mend %d more", shortage, lacking)
	}
	for i, want := range wants {
		if _, err := p.addClaim(tx, r, want, store.HostingPool, found.free[i].Key()); err != nil {
			return err
		}
	}
	return nil
}

// isGone cannot tell: a host that does not answer is not thereby gone.
func (pool) isGone(context.Context, store.Claim) (bool, error) { return false, nil }

// release frees only a Machine that is clean, since the next resource will get it as it is.
func (p pool) release(ctx context.Context, claim store.Claim, cleaning error) error {
	if cleaning != nil {
		return cleaning
	}
	return p.Store.Write(ctx, func(tx *store.Tx) error { return tx.RemoveClaim(claim.ID) })
}
