package hosting

import (
	"context"
	"errors"
	"fmt"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/parallel"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// ReleaseAll cleans and gives back all of a resource's VMs. One that cannot be
// released now stays claimed and is retried in the background, so that a dead
// host does not hold up a delete.
func (s *Service) ReleaseAll(ctx context.Context, pass *reconcile.Pass) error {
	machines, claims, err := s.held(ctx, pass.Resource)
	if err != nil {
		return err
	}
	generation := pass.Resource.Metadata.Generation
	return errors.Join(parallel.Each(claims, func(claim store.Claim) error {
		event := resource.Event{Type: resource.EventDone, Message: "released"}
		if machine := machines[claim.Slot]; machine != nil {
			event.Host = machine.Metadata.Name
		}
		if err := s.release(ctx, claim, generation); err != nil {
			if err := s.drop(ctx, claim.ID, generation); err != nil {
				return err
			}
			event.Type, event.Message = resource.EventFailed, fmt.Sprintf("not released yet, and retried in the background: %s", err)
		}
		pass.Report(event)
		return nil
	})...)
}

func (s *Service) drop(ctx context.Context, claimID string, generation int64) error {
	return s.Store.Write(ctx, func(tx *store.Tx) error {
		claim, err := tx.Claim(claimID)
		if errors.Is(err, store.ErrNotFound) {
			return nil // its Machine was abandoned meanwhile
		}
		if err != nil {
			return err
		}
		claim.DroppedAt = generation
		tx.AfterCommit(func() { s.dropped.Wake(claim.ID, false) })
		return tx.PutClaim(claim)
	})
}

func (s *Service) releaseDropped(ctx context.Context, claimID string) reconcile.Result {
	claim, err := store.Fetch(ctx, s.Store, func(tx *store.Tx) (store.Claim, error) { return tx.Claim(claimID) })
	if err == nil {
		err = s.release(ctx, claim, claim.DroppedAt)
	}
	if err == nil || errors.Is(err, store.ErrNotFound) {
		return reconcile.Forget
	}
	if ctx.Err() == nil {
		s.Log.Warn("cannot release a VM yet", "of", claim.Purpose, "error", err)
	}
	return reconcile.Retry
}

func (s *Service) release(ctx context.Context, claim store.Claim, generation int64) error {
	if err := s.provider(claim.Hosting).release(ctx, claim, s.clean(ctx, claim, generation)); err != nil {
		return err
	}
	s.Released()
	return nil
}

func (s *Service) clean(ctx context.Context, claim store.Claim, generation int64) error {
	if claim.MachineID == "" {
		return nil
	}
	host, err := s.Connections.Get(ctx, claim.MachineID)
	if err != nil {
		return err
	}
	_, owner, err := s.Inspect(ctx, host, claim.MachineID, generation, "")
	if err == nil {
		err = host.Release(ctx, owner, s.Bundle)
	}
	if errors.Is(err, agent.ErrOtherOwner) {
		return nil // nothing there is this resource's
	}
	return err
}
