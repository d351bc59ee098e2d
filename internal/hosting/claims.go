package hosting

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// Acquire gives each wanted slot, none of which has a Machine yet, a claim with one.
func (s *Service) Acquire(ctx context.Context, pass *reconcile.Pass, wants []VMRequest) error {
	source, err := store.Fetch(ctx, s.Store, func(tx *store.Tx) (provider, error) { return s.providerOf(tx, pass.Resource) })
	if err != nil {
		return err
	}
	return source.acquire(ctx, pass, wants)
}

// Reserve claims what Acquire would take from the pool, in a transaction that is not committed.
func (s *Service) Reserve(tx *store.Tx, r *resource.Resource, wants []VMRequest) error {
	source, err := s.providerOf(tx, r)
	if err != nil {
		return err
	}
	who, err := claimantOf(tx, r, wants)
	if err != nil {
		return err
	}
	return source.reserve(tx, who, wants, true)
}

// Replace retires a slot's claim, which the resource keeps until it releases it. From the pool
// its successor is claimed at once, so that the slot cannot get the same VM back. It may fail with an *admission.Refusal.
func (s *Service) Replace(tx *store.Tx, r *resource.Resource, want VMRequest) error {
	source, err := s.retire(tx, r, want)
	if err != nil {
		return err
	}
	who, err := claimantOf(tx, r, []VMRequest{want})
	if err != nil {
		return err
	}
	return reserveSuccessor(tx, source, who, want)
}

// ReplaceAs is Replace for an operation that is being admitted, and claims with its caller's rights.
func (s *Service) ReplaceAs(tx *store.Tx, caller access.Rights, r *resource.Resource, want VMRequest) error {
	source, err := s.retire(tx, r, want)
	if err != nil {
		return err
	}
	who := claimant{resource: r, rights: caller, denial: "no policy lets you use them"}
	return reserveSuccessor(tx, source, who, want)
}

// retire frees the slot, and returns the provider of the VM that had it.
func (s *Service) retire(tx *store.Tx, r *resource.Resource, want VMRequest) (provider, error) {
	claims, err := tx.ClaimsOf(r.Key())
	if err != nil {
		return nil, err
	}
	old := slices.IndexFunc(claims, func(claim store.Claim) bool { return claim.Slot == want.Slot() && !claim.Retired })
	if old < 0 {
		return nil, admission.Refuse(admission.Invalid, "%s has no VM yet, so there is none to replace", purpose(r, want))
	}
	return s.provider(claims[old].Hosting), tx.RetireClaim(claims[old].ID)
}

func reserveSuccessor(tx *store.Tx, source provider, who claimant, want VMRequest) error {
	err := source.reserve(tx, who, []VMRequest{want}, false)
	if errors.Is(err, ErrShortage) {
		return admission.Refuse(admission.InUse, "%s has nowhere to go: %s", purpose(who.resource, want), err)
	}
	return err
}

// providerOf keeps a resource with the hosting that it began with.
func (s *Service) providerOf(tx *store.Tx, r *resource.Resource) (provider, error) {
	claims, err := tx.ClaimsOf(r.Key())
	switch {
	case len(claims) > 0:
		return s.provider(claims[0].Hosting), err
	case s.Command != "":
		return s.provider(store.HostingCommand), err
	}
	return s.provider(store.HostingPool), err
}

func addClaim(tx *store.Tx, r *resource.Resource, want VMRequest, hosting, machineID string) (store.Claim, error) {
	epoch, err := tx.EpochOf(r.Key())
	if err != nil {
		return store.Claim{}, err
	}
	claim := store.Claim{
		ID: resource.NewID(), ResourceID: r.Key(), Slot: want.Slot(), Hosting: hosting, MachineID: machineID, Epoch: epoch,
		Purpose: purpose(r, want),
	}
	return claim, tx.AddClaim(claim)
}

func purpose(r *resource.Resource, want VMRequest) string {
	if want.Slot() == "" {
		return r.String()
	}
	return fmt.Sprintf("%s, instance %s", r, want.Slot())
}
