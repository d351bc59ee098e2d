package hosting

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// pool takes VMs from the Machines that the operator has registered.
type pool struct{ store *store.Store }

// acquire claims all or nothing, so that two resources cannot each hold half of what they need.
func (p pool) acquire(ctx context.Context, pass *reconcile.Pass, wants []Want) error {
	return p.store.Write(ctx, func(tx *store.Tx) error {
		bySubnet := map[string][]Want{}
		for _, want := range wants {
			bySubnet[resource.Key(want.SubnetID)] = append(bySubnet[resource.Key(want.SubnetID)], want)
		}
		var errs []error
		for _, subnetID := range slices.Sorted(maps.Keys(bySubnet)) {
			errs = append(errs, claimIn(tx, pass.Resource, subnetID, bySubnet[subnetID]))
		}
		return errors.Join(errs...)
	})
}

// claimIn relies on a resource asking the same of each of its VMs.
func claimIn(tx *store.Tx, r *resource.Resource, subnetID string, wants []Want) error {
	subnet, err := tx.Get(subnetID)
	if err != nil {
		return err
	}
	neighbours, err := tx.Referrers(subnetID)
	if err != nil {
		return err
	}
	free, passedOver := choose(neighbours, wants[0])
	if lacking := len(wants) - len(free); lacking > 0 {
		return reconcile.NeedsOperator("too few free Machines in subnet %q%s: %d needed, %d free%s; register %d more",
			subnet.Metadata.Name, wants[0].requirements(), len(wants), len(free), summarize(passedOver), lacking)
	}
	for i, want := range wants {
		claim := newClaim(r, want, store.HostingPool)
		claim.MachineID = free[i].Key()
		if err := tx.PutClaim(claim); err != nil {
			return err
		}
	}
	return nil
}

// choose returns the Machines that fit, best first, and says why each other one does not.
func choose(candidates []*resource.Resource, want Want) (free []*resource.Resource, passedOver []string) {
	for _, r := range candidates {
		if r.Kind != resource.KindMachine {
			continue
		}
		if why := misfit(r, want); why != "" {
			passedOver = append(passedOver, r.Metadata.Name+" "+why)
		} else {
			free = append(free, r)
		}
	}
	slices.SortStableFunc(free, func(a, b *resource.Resource) int { return cmp.Compare(reluctance(a), reluctance(b)) })
	return free, passedOver
}

// reluctance keeps public addresses for those who need them, and failing Machines for last.
func reluctance(r *resource.Resource) int {
	n := 0
	if r.Spec.(*resource.Machine).PublicIPv4 != "" {
		n++
	}
	if r.Status.Message != "" {
		n += 2
	}
	return n
}

func misfit(r *resource.Resource, want Want) string {
	spec := r.Spec.(*resource.Machine)
	switch {
	case r.Deleting():
		return "is being deleted"
	case r.Status.ClaimedBy != "":
		return "is claimed"
	case want.VMOfferID != "" && spec.VMOfferID != want.VMOfferID:
		return "has another vmOfferId"
	case want.VolumeOfferID != "" && spec.VolumeOfferID != want.VolumeOfferID:
		return "has another volumeOfferId"
	case spec.VolumeSizeGiB < want.VolumeSizeGiB:
		return "has a smaller volumeSizeGiB"
	}
	for _, key := range slices.Sorted(maps.Keys(want.Selector)) {
		if value, ok := r.Metadata.Labels[key]; !ok || value != want.Selector[key] {
			return fmt.Sprintf("lacks the label %s=%s", key, want.Selector[key])
		}
	}
	return ""
}

func (w Want) requirements() string {
	var parts []string
	if w.VMOfferID != "" {
		parts = append(parts, "vmOfferId "+w.VMOfferID)
	}
	if w.VolumeOfferID != "" {
		parts = append(parts, "volumeOfferId "+w.VolumeOfferID)
	}
	if w.VolumeSizeGiB > 0 {
		parts = append(parts, fmt.Sprintf("a volume of at least %d GiB", w.VolumeSizeGiB))
	}
	for _, key := range slices.Sorted(maps.Keys(w.Selector)) {
		parts = append(parts, fmt.Sprintf("label %s=%s", key, w.Selector[key]))
	}
	if len(parts) == 0 {
		return ""
	}
	return " with " + strings.Join(parts, ", ")
}

func summarize(reasons []string) string {
	const shown = 5
	if len(reasons) == 0 {
		return ""
	}
	if len(reasons) > shown {
		reasons = append(reasons[:shown], fmt.Sprintf("and %d more", len(reasons)-shown))
	}
	return " (" + strings.Join(reasons, ", ") + ")"
}

// isGone cannot tell: a host that does not answer is not thereby gone.
func (pool) isGone(context.Context, store.Claim) (bool, error) { return false, nil }

// release frees only a Machine that is clean, since the next resource will get it as it is.
func (p pool) release(ctx context.Context, claim store.Claim, cleaning error) error {
	if cleaning != nil {
		return cleaning
	}
	return p.store.Write(ctx, func(tx *store.Tx) error { return tx.RemoveClaim(claim.ID) })
}
