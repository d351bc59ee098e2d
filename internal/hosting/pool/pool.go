// Package pool takes VMs from the Machines that the operator has registered.
package pool

import (
	"context"
	"errors"
	"slices"
	"time"

	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/parallel"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

const (
	// checkWait bounds the wait for the first check of a Machine that was registered a moment ago.
	checkWait = 10 * time.Second
	// reassessedAtOnce bounds how many of the hosts that were unfit a shortage looks at again.
	// The others' own passes keep their status current.
	reassessedAtOnce = 16
)

var errUnchecked = errors.New("a Machine is yet to be checked")

// Pool is the hosting.Provider of the Machines that the operator has registered.
type Pool struct {
	Store *store.Store
	// Reassess brings a free Machine's fitness for the kind up to date.
	Reassess func(ctx context.Context, machine *resource.Resource, kind string) error
	// Freed asks for a pass over a Machine that has become free.
	Freed func(*resource.Resource)
}

// Acquire implements hosting.Provider.
func (p Pool) Acquire(ctx context.Context, pass *reconcile.Pass, requests []hosting.VMRequest) error {
	if err := p.reassessCandidates(ctx, pass.Resource, requests); err != nil {
		return err
	}
	for deadline := time.Now().Add(checkWait); ; {
		err := p.Store.Write(ctx, func(tx *store.Tx) error {
			if err := pass.Guard(tx); err != nil {
				return err
			}
			who, err := hosting.ClaimantOf(tx, pass.Resource, requests)
			if err != nil {
				return err
			}
			found, err := assign(tx, who, requests, false)
			if err != nil {
				return err
			}
			if len(found.offered.unchecked) > 0 && time.Now().Before(deadline) {
				return errUnchecked
			}
			return claimAll(tx, found)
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

// reassessCandidates looks again at the hosts on which the choice depends, since a status may be a resync old.
func (p Pool) reassessCandidates(ctx context.Context, r *resource.Resource, requests []hosting.VMRequest) error {
	seen := map[string]bool{}
	for firstRound := true; ; firstRound = false {
		found, err := store.Fetch(ctx, p.Store, func(tx *store.Tx) (assignment, error) {
			who, err := hosting.ClaimantOf(tx, r, requests)
			if err != nil {
				return assignment{}, err
			}
			return assign(tx, who, requests, false)
		})
		if err != nil {
			return err
		}
		wasSeen := func(m *resource.Resource) bool { return seen[m.Key()] }
		rejected := slices.ContainsFunc(found.offered.unfit, wasSeen)
		candidates := slices.DeleteFunc(found.decisive(), wasSeen)
		// Candidates also change when other resources claim them, and to follow those would examine the whole pool.
		if len(candidates) == 0 || !firstRound && !rejected {
			return nil
		}
		for _, m := range candidates {
			seen[m.Key()] = true
		}
		errs := parallel.Each(candidates, func(m *resource.Resource) error { return p.Reassess(ctx, m, r.Kind) })
		if err := errors.Join(errs...); err != nil {
			return err
		}
	}
}

// Reserve implements hosting.Provider.
func (p Pool) Reserve(tx *store.Tx, who hosting.Claimant, requests []hosting.VMRequest, includeUnchecked bool) error {
	found, err := assign(tx, who, requests, includeUnchecked)
	if err != nil {
		return err
	}
	return claimAll(tx, found)
}

// HasSpare implements hosting.Provider.
func (Pool) HasSpare(tx *store.Tx, who hosting.Claimant, request hosting.VMRequest) (bool, error) {
	found, err := assign(tx, who, []hosting.VMRequest{request}, false)
	if err != nil {
		return false, err
	}
	return len(found.shortages) == 0, nil
}

// claimAll claims all or nothing, so that two resources cannot each hold half of what they need.
func claimAll(tx *store.Tx, found assignment) error {
	if err := found.explainAll(); err != nil {
		return err
	}
	for i, request := range found.requests {
		_, err := hosting.AddClaim(tx, found.who.Resource, request, store.HostingPool, found.machines[i].Key())
		if err != nil {
			return err
		}
	}
	return nil
}

// IsGone cannot tell: a host that does not answer is not thereby gone.
func (Pool) IsGone(context.Context, store.Claim) (bool, error) { return false, nil }

// Release frees only a Machine that is clean, since the next resource will get it as it is.
func (p Pool) Release(ctx context.Context, claim store.Claim, cleaning error) error {
	if cleaning != nil {
		return cleaning
	}
	return p.Store.Write(ctx, func(tx *store.Tx) error {
		freed, err := tx.Get(claim.MachineID)
		if err != nil {
			return err
		}
		// The Machine's next pass finds what the host is fit for now.
		tx.AfterCommit(func() { p.Freed(freed) })
		return tx.RemoveClaim(claim.ID)
	})
}
