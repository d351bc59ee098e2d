package hosting

import (
	"context"
	"errors"
	"fmt"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/parallel"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

var errPaused = errors.New("its resource is paused")

// ReleaseAll is Release for all of a resource's VMs.
func (s *Service) ReleaseAll(ctx context.Context, pass *reconcile.Pass) error {
	held, err := store.Fetch(ctx, s.Store, func(tx *store.Tx) ([]Allocation, error) {
		return Allocations(tx, pass.Resource)
	})
	if err != nil {
		return err
	}
	return errors.Join(parallel.Each(held, func(h Allocation) error { return s.Release(ctx, pass, h) })...)
}

// Release cleans a VM and gives it back. One that cannot be released now stays
// claimed and is retried in the background, so that a dead host holds up nothing.
func (s *Service) Release(ctx context.Context, pass *reconcile.Pass, h Allocation) error {
	generation := pass.Resource.Metadata.Generation
	event := resource.Event{Type: resource.EventDone, Host: h.Slot, Message: "released"}
	if h.Machine != nil {
		event.Host = h.Machine.Name
	}
	if failure := s.release(ctx, h.Claim, generation); failure != nil {
		if err := pass.Err(); err != nil {
			return err
		}
		err := s.Store.Write(ctx, func(tx *store.Tx) error {
			tx.AfterCommit(func() {
				s.dropped.Wake(h.ID, false)
				s.Store.Announce(claimPrefix + h.ID)
			})
			return tx.DropClaim(h.ID, generation)
		})
		if err != nil {
			return err
		}
		event.Type = resource.EventFailed
		event.Message = fmt.Sprintf("not released yet, and retried in the background: %s", failure)
	}
	pass.Report(event)
	return pass.Err()
}

func (s *Service) releaseDropped(ctx context.Context, claimID string) reconcile.Result {
	// As in a pass, nothing is done after a failure of the store, which could be taken for a host that cannot be cleaned.
	work, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	work = store.OnFailure(work, abort)
	claim, err := store.Fetch(work, s.Store, func(tx *store.Tx) (store.Claim, error) { return tx.Claim(claimID) })
	if err == nil {
		err = s.release(work, claim, claim.DroppedAt)
	}
	if err == nil || errors.Is(err, store.ErrNotFound) {
		return reconcile.Forget
	}
	if ctx.Err() == nil && !errors.Is(err, errPaused) {
		s.Log.Warn("cannot release a VM yet", "of", claim.Purpose, "error", err)
	}
	return reconcile.Retry
}

func (s *Service) release(ctx context.Context, claim store.Claim, generation int64) error {
	cleaning := s.clean(ctx, claim, generation)
	if err := context.Cause(ctx); err != nil {
		return err
	}
	if cleaning != nil {
		if err := s.checkPause(ctx, claim); err != nil {
			return err
		}
	}
	if err := s.provider(claim.Hosting).Release(ctx, claim, cleaning); err != nil {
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
	owner, err := hosts.Own(ctx, s.Store, host, claim.MachineID, generation)
	if err == nil {
		err = s.checkPause(ctx, claim)
	}
	if err == nil {
		err = host.Release(ctx, owner, s.Bundle)
	}
	if errors.Is(err, agent.ErrOtherOwner) {
		return nil // nothing there is this resource's
	}
	return err
}

// checkPause is for a release in the background, which no pass holds back.
func (s *Service) checkPause(ctx context.Context, claim store.Claim) error {
	holder, err := store.Fetch(ctx, s.Store, func(tx *store.Tx) (*resource.Resource, error) {
		return tx.Get(claim.ResourceID)
	})
	switch {
	case errors.Is(err, store.ErrNotFound):
		return nil
	case err == nil && claim.DroppedAt > 0 && holder.Status.Paused:
		return errPaused
	}
	return err
}
