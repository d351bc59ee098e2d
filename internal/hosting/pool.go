package hosting

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// checkWait bounds the wait for the first check of a Machine that was registered a moment ago.
const checkWait = 5 * time.Second

// ErrShortage is the cause when the pool has too few Machines.
var ErrShortage = errors.New("too few free Machines")

var errUnchecked = errors.New("a Machine is yet to be checked")

// pool takes VMs from the Machines that the operator has registered.
type pool struct{ Config }

func (p pool) acquire(ctx context.Context, pass *reconcile.Pass, wants []Want) error {
	for deadline := time.Now().Add(checkWait); ; {
		err := p.Store.Write(ctx, func(tx *store.Tx) error {
			if err := pass.Guard(tx); err != nil {
				return err
			}
			return p.claimAll(tx, pass.Resource, wants, func(found choice) (choice, error) {
				if found.unchecked != nil && time.Now().Before(deadline) {
					return found, errUnchecked
				}
				return found, nil
			})
		})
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

func (p pool) reserve(tx *store.Tx, r *resource.Resource, wants []Want, hopeful bool) error {
	return p.claimAll(tx, r, wants, func(found choice) (choice, error) {
		if hopeful {
			found.free = wants[0].rank(append(found.free, found.unchecked...))
		}
		return found, nil
	})
}

// claimAll claims all or nothing, so that two resources cannot each hold half of what they need.
// It relies on a resource asking the same of each of its VMs in a subnet.
func (p pool) claimAll(tx *store.Tx, r *resource.Resource, wants []Want, review func(choice) (choice, error)) error {
	bySubnet := map[string][]Want{}
	for _, want := range wants {
		bySubnet[resource.Key(want.SubnetID)] = append(bySubnet[resource.Key(want.SubnetID)], want)
	}
	// A resource gets only the Machines that its last submitter may use.
	rights, err := access.Of(tx, r.Status.LastChangeRequest.CreatedByUser)
	if err != nil {
		return err
	}
	chosen := map[string]string{}
	var shortages []error
	for _, subnetID := range slices.Sorted(maps.Keys(bySubnet)) {
		subnet, subnetErr := tx.Get(subnetID)
		neighbours, neighboursErr := tx.Referrers(subnetID)
		neighbours = slices.DeleteFunc(neighbours, func(r *resource.Resource) bool {
			return r.Kind != resource.KindMachine || !rights.Allow(access.Read, r) || !rights.Allow(access.Use, r)
		})
		here := bySubnet[subnetID]
		found, reviewErr := review(choose(neighbours, here[0]))
		if err := errors.Join(subnetErr, neighboursErr, reviewErr); err != nil {
			return err
		}
		if len(found.free) < len(here) {
			shortages = append(shortages, found.shortage(subnet, here))
			continue
		}
		for i, want := range here {
			chosen[want.Slot] = found.free[i].Key()
		}
	}
	if len(shortages) > 0 {
		return errors.Join(shortages...)
	}
	for _, want := range wants {
		if _, err := addClaim(tx, r, want, store.HostingPool, chosen[want.Slot]); err != nil {
			return err
		}
	}
	return nil
}

func (c choice) shortage(subnet *resource.Resource, wants []Want) error {
	err := fmt.Errorf("%w in subnet %q%s: %d needed, %d free%s",
		ErrShortage, subnet.Metadata.Name, wants[0].requirements(), len(wants), len(c.free), summarize(c.passedOver))
	if lacking := len(wants) - len(c.free); lacking > c.pending {
		return reconcile.NeedsOperator("%w; register or mend %d more", err, lacking)
	}
	return err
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
