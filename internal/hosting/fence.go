package hosting

import (
	"context"
	"errors"
	"fmt"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/machine"
	"airlift.example/airlift/internal/store"
)

// Inspect is host.Inspect for a claimed Machine, and returns the owner with which to change it.
//
// The host is judged by the epoch that the claim remembers, which rises only
// afterwards. So no number of restarts lets an old copy of the store catch up with it.
func (s *Service) Inspect(ctx context.Context, host *agent.Host, machineID string, generation int64, probe string) (agent.Inspection, agent.Owner, error) {
	claim, err := store.Fetch(ctx, s.Store, func(tx *store.Tx) (store.Claim, error) { return tx.ClaimOn(machineID) })
	if err != nil {
		return agent.Inspection{}, agent.Owner{}, err
	}
	found, owner, err := s.Peek(ctx, host, claim, generation, probe)
	epoch := s.Store.EpochIn(ctx)
	if err != nil || epoch == 0 {
		return found, owner, err
	}
	owner.Epoch = epoch
	if s.Store.Shared() {
		return s.takeOver(ctx, host, claim, owner, found, probe)
	}
	return found, owner, s.raise(ctx, claim, epoch)
}

// Peek is Inspect for a rehearsal: it leaves the store as it is.
func (s *Service) Peek(ctx context.Context, host *agent.Host, claim store.Claim, generation int64, probe string) (agent.Inspection, agent.Owner, error) {
	owner := machine.Owner(s.Store, claim, generation)
	found, err := host.Inspect(ctx, owner, probe)
	if errors.Is(err, agent.ErrHostAhead) {
		err = fmt.Errorf("%w; to go on regardless, run `airlift machine accept %s`", err, claim.MachineID)
	}
	return found, owner, err
}

func (s *Service) raise(ctx context.Context, claim store.Claim, epoch int64) error {
	if claim.Epoch >= epoch {
		return nil
	}
	return s.Store.Write(ctx, func(tx *store.Tx) error { return tx.RaiseClaimEpoch(claim.ID, epoch) })
}

// takeOver shuts out a daemon that had the host before, and may only be frozen. The mark refuses its commands, and
// ending its connection stops the rest, such as its calls to etcd. A host that has no mark yet is given none.
func (s *Service) takeOver(ctx context.Context, host *agent.Host, claim store.Claim, owner agent.Owner, found agent.Inspection, probe string) (agent.Inspection, agent.Owner, error) {
	ended, err := s.endOtherSessions(ctx, host, claim.MachineID)
	if err == nil {
		err = s.raise(ctx, claim, owner.Epoch)
	}
	if err == nil && ended {
		found, err = host.Inspect(ctx, owner, probe)
	}
	if err != nil || found.Mark == (agent.Owner{}) || found.Mark.Epoch == owner.Epoch {
		return found, owner, err
	}
	// This waits for a run that the other daemon began, after which the host must be looked at again.
	if _, err = host.Exec(ctx, owner, ""); err == nil {
		found, err = host.Inspect(ctx, owner, probe)
	}
	return found, owner, err
}

// endOtherSessions first records our own, in a write that also proves the lease.
func (s *Service) endOtherSessions(ctx context.Context, host *agent.Host, machineID string) (ended bool, err error) {
	own, err := host.Session(ctx)
	if err != nil {
		return false, err
	}
	var others []string
	err = s.Store.Write(ctx, func(tx *store.Tx) (err error) {
		others, err = tx.OtherSessions(machineID)
		return errors.Join(err, tx.AddSession(machineID, own))
	})
	for _, session := range others {
		if err == nil {
			err = host.EndSession(ctx, session)
		}
		if err == nil {
			err = s.Store.Write(ctx, func(tx *store.Tx) error { return tx.RemoveSession(machineID, session) })
		}
	}
	return len(others) > 0, err
}
