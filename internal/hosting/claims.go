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

// Acquire gives each requested slot, none of which has a Machine yet, a claim with one.
func (s *Service) Acquire(ctx context.Context, pass *reconcile.Pass, requests []VMRequest) error {
	source, err := store.Fetch(ctx, s.Store, func(tx *store.Tx) (Provider, error) {
		return s.providerOf(tx, pass.Resource)
	})
	if err != nil {
		return err
	}
	return source.Acquire(ctx, pass, requests)
}

// Reserve claims what Acquire would take from the pool, in a transaction that is not committed.
func (s *Service) Reserve(tx *store.Tx, r *resource.Resource, requests []VMRequest) error {
	source, err := s.providerOf(tx, r)
	if err != nil {
		return err
	}
	who, err := ClaimantOf(tx, r, requests)
	if err != nil {
		return err
	}
	return source.Reserve(tx, who, requests, true)
}

// HasSpare reports whether Replace would find a fit successor for the claim's VM. It only reads.
func (s *Service) HasSpare(tx *store.Tx, r *resource.Resource, claim store.Claim, request VMRequest) (bool, error) {
	operationID, err := lastMovingOperation(tx, r)
	if err != nil {
		return false, err
	}
	who, err := claimantFor(tx, r, operationID)
	if err != nil {
		return false, err
	}
	return s.provider(claim.Hosting).HasSpare(tx, who, request)
}

// Replace retires a slot's claim, which the resource keeps until it releases it. From the pool
// its successor is claimed at once, so that the slot cannot get the same VM back. It may fail with an
// *admission.Refusal.
func (s *Service) Replace(tx *store.Tx, r *resource.Resource, request VMRequest) error {
	source, err := s.retire(tx, r, request)
	if err != nil {
		return err
	}
	who, err := ClaimantOf(tx, r, []VMRequest{request})
	if err != nil {
		return err
	}
	return reserveSuccessor(tx, source, who, request)
}

// ReplaceAs is Replace for an operation that is being admitted, and claims with its caller's rights.
func (s *Service) ReplaceAs(tx *store.Tx, caller access.Rights, r *resource.Resource, request VMRequest) error {
	source, err := s.retire(tx, r, request)
	if err != nil {
		return err
	}
	who := Claimant{Resource: r, rights: caller, Denial: "no policy lets you use them"}
	return reserveSuccessor(tx, source, who, request)
}

// retire frees the slot, and returns the provider of the VM that had it.
func (s *Service) retire(tx *store.Tx, r *resource.Resource, request VMRequest) (Provider, error) {
	claims, err := tx.ClaimsOf(r.Key())
	if err != nil {
		return nil, err
	}
	old := slices.IndexFunc(claims, func(claim store.Claim) bool { return claim.Slot == request.Slot() && !claim.Retired })
	if old < 0 {
		return nil, admission.Refuse(admission.Invalid, "%s has no VM yet, so there is none to replace", Purpose(r, request))
	}
	return s.provider(claims[old].Hosting), tx.RetireClaim(claims[old].ID)
}

func reserveSuccessor(tx *store.Tx, source Provider, who Claimant, request VMRequest) error {
	err := source.Reserve(tx, who, []VMRequest{request}, false)
	if errors.Is(err, ErrShortage) {
		return admission.Refuse(admission.InUse, "%s has nowhere to go: %s", Purpose(who.Resource, request), err)
	}
	return err
}

// providerOf keeps a resource with the hosting that it began with.
func (s *Service) providerOf(tx *store.Tx, r *resource.Resource) (Provider, error) {
	claims, err := tx.ClaimsOf(r.Key())
	switch {
	case len(claims) > 0:
		return s.provider(claims[0].Hosting), err
	case s.Command.Configured():
		return s.provider(store.HostingCommand), err
	}
	return s.provider(store.HostingPool), err
}

// AddClaim stores a claim for the request. The id of the Machine is empty while there is none.
func AddClaim(tx *store.Tx, r *resource.Resource, request VMRequest, hosting, machineID string) (store.Claim, error) {
	epoch, err := tx.EpochOf(r.Key())
	if err != nil {
		return store.Claim{}, err
	}
	claim := store.Claim{
		ID: resource.NewID(), ResourceID: r.Key(), Slot: request.Slot(), Hosting: hosting, MachineID: machineID, Epoch: epoch,
		Purpose: Purpose(r, request),
	}
	return claim, tx.AddClaim(claim)
}

// Purpose names a resource and its slot for people.
func Purpose(r *resource.Resource, request VMRequest) string {
	if request.Slot() == "" {
		return r.String()
	}
	return fmt.Sprintf("%s, instance %s", r, request.Slot())
}
