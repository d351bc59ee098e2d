package hosts

import (
	"context"
	"errors"
	"strings"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/store"
)

// Owner is a claim's mark on its host. It names the Machine too, so that two Machines that are one host cannot
// share it.
func Owner(s *store.Store, claim store.Claim, generation int64) agent.Owner {
	return agent.Owner{
		Installation: s.ID,
		Resource:     claim.ResourceID + "/" + claim.MachineID,
		Generation:   generation,
		Epoch:        claim.Epoch,
	}
}

// HolderOf returns the id of the resource whose claim on the Machine has left the mark, or "" for any other mark.
func HolderOf(s *store.Store, mark agent.Owner, machineID string) string {
	resourceID, markedMachine, _ := strings.Cut(mark.Resource, "/")
	if mark.Installation != s.ID || markedMachine != machineID {
		return ""
	}
	return resourceID
}

// Inspection is one look at a claimed Machine's host.
type Inspection struct {
	agent.Inspection
	// Owner may change the host, but only after Fence.
	Owner agent.Owner

	claim store.Claim
}

// Inspect is host.Inspect for a claimed Machine. It changes neither the host nor the store.
//
// The host is judged by the epoch that the claim remembers, which only Fence raises. So no number of restarts lets
// an old copy of the store catch up with a host.
func Inspect(
	ctx context.Context, s *store.Store, host Host, machineID string, generation int64, probe Script,
) (Inspection, error) {
	claim, err := store.Fetch(ctx, s, func(tx *store.Tx) (store.Claim, error) { return tx.ClaimOn(machineID) })
	if err != nil {
		return Inspection{}, err
	}
	owner := Owner(s, claim, generation)
	found, err := host.Inspect(ctx, owner, probe)
	if errors.Is(err, agent.ErrHostAhead) {
		err = condition.New(condition.HostAhead, "%w", err).
			WithRemedy("to go on regardless, run `airlift machine accept %s`", machineID)
	}
	if err != nil {
		return Inspection{}, Classify(condition.Failed, err)
	}
	if epoch := s.EpochIn(ctx); epoch != 0 {
		owner.Epoch = epoch
	}
	return Inspection{Inspection: found, Owner: owner, claim: claim}, nil
}

// Fence makes this daemon the only one that can change an inspected host. If it had to stop another, that one may
// have changed the host meanwhile, and the inspection is outdated.
//
// The other daemon may only be frozen. The owner mark refuses its commands, and ending its connection stops the
// rest, such as its calls to a service. A host that has no mark yet is given none.
func Fence(ctx context.Context, s *store.Store, host Host, found Inspection) (outdated bool, err error) {
	if s.EpochIn(ctx) == 0 {
		return false, nil // the caller holds no lease, and so takes nothing over
	}
	if !s.Shared() {
		return false, raiseEpoch(ctx, s, found)
	}
	outdated, err = endOtherSessions(ctx, s, host, found.claim)
	if err != nil {
		return false, err
	}
	if err := raiseEpoch(ctx, s, found); err != nil {
		return false, err
	}
	marked := found.Mark != agent.Owner{}
	if marked && found.Mark.Epoch != found.Owner.Epoch {
		// This raises the mark, and first waits for any run that the other daemon began.
		_, err := host.Exec(ctx, found.Owner, Script{})
		return true, err
	}
	return outdated, nil
}

// Own is Inspect and Fence, for a caller that needs only the owner with which to change the host.
func Own(ctx context.Context, s *store.Store, host Host, machineID string, generation int64) (agent.Owner, error) {
	found, err := Inspect(ctx, s, host, machineID, generation, Script{})
	if err != nil {
		return agent.Owner{}, err
	}
	_, err = Fence(ctx, s, host, found)
	return found.Owner, err
}

func raiseEpoch(ctx context.Context, s *store.Store, found Inspection) error {
	if found.claim.Epoch >= found.Owner.Epoch {
		return nil
	}
	return s.WriteOne(ctx, found.claim.ResourceID, func(tx *store.Tx) error {
		return tx.RaiseClaimEpoch(found.claim.ID, found.Owner.Epoch)
	})
}

// endOtherSessions first records our own, in a transaction that also proves the lease.
func endOtherSessions(ctx context.Context, s *store.Store, host Host, claim store.Claim) (ended bool, err error) {
	machineID := claim.MachineID
	own, err := host.Session(ctx)
	if err != nil {
		return false, err
	}
	var others []string
	err = s.UpdateOne(ctx, claim.ResourceID, func(tx *store.Tx) (err error) {
		others, err = tx.OtherSessions(machineID)
		if err != nil {
			return err
		}
		return tx.AddSession(machineID, own)
	})
	if err != nil {
		return false, err
	}
	for _, session := range others {
		if err := host.EndSession(ctx, session); err != nil {
			return false, err
		}
		err := s.WriteOne(ctx, claim.ResourceID, func(tx *store.Tx) error { return tx.RemoveSession(machineID, session) })
		if err != nil {
			return false, err
		}
	}
	return len(others) > 0, nil
}
