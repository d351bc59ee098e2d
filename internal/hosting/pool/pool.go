// Package pool takes VMs from the Machines that the operator has registered.
package pool

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/kinds/machine"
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
	// Reassess brings the fitness in a free Machine's status up to date.
	Reassess func(context.Context, *resource.Resource) error
	// Freed asks for a pass over a Machine that has become free.
	Freed func(*resource.Resource)
}

// subnetChoice is what one subnet offers to the requests in it.
type subnetChoice struct {
	choice
	subnet   *resource.Resource
	requests []hosting.VMRequest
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
			choices, err := survey(tx, who, requests)
			if err != nil {
				return err
			}
			unchecked := slices.ContainsFunc(choices, func(c subnetChoice) bool { return c.unchecked != nil })
			if unchecked && time.Now().Before(deadline) {
				return errUnchecked
			}
			return claimAll(tx, who, choices)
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
		choices, err := store.Fetch(ctx, p.Store, func(tx *store.Tx) ([]subnetChoice, error) {
			who, err := hosting.ClaimantOf(tx, r, requests)
			if err != nil {
				return nil, err
			}
			return survey(tx, who, requests)
		})
		if err != nil {
			return err
		}
		var candidates []*resource.Resource
		rejected := false
		for _, c := range choices {
			candidates = append(candidates, c.decisive()...)
			rejected = rejected || slices.ContainsFunc(c.unfit, func(m *resource.Resource) bool { return seen[m.Key()] })
		}
		candidates = slices.DeleteFunc(candidates, func(m *resource.Resource) bool { return seen[m.Key()] })
		// Candidates also change when other resources claim them, and to follow those would examine the whole pool.
		if len(candidates) == 0 || !firstRound && !rejected {
			return nil
		}
		for _, m := range candidates {
			seen[m.Key()] = true
		}
		errs := parallel.Each(candidates, func(m *resource.Resource) error { return p.Reassess(ctx, m) })
		if err := errors.Join(errs...); err != nil {
			return err
		}
	}
}

// decisive returns the Machines that would be claimed or, in a shortage, those that may have been fixed.
func (c subnetChoice) decisive() []*resource.Resource {
	if len(c.free) < len(c.requests) {
		return c.unfit[:min(len(c.unfit), reassessedAtOnce)]
	}
	return c.free[:len(c.requests)]
}

// Reserve implements hosting.Provider.
func (p Pool) Reserve(tx *store.Tx, who hosting.Claimant, requests []hosting.VMRequest, includeUnchecked bool) error {
	choices, err := survey(tx, who, requests)
	if err != nil {
		return err
	}
	if includeUnchecked {
		for i, c := range choices {
			choices[i].free = rank(who, c.requests[0], append(c.free, c.unchecked...))
		}
	}
	return claimAll(tx, who, choices)
}

// HasSpare implements hosting.Provider.
func (Pool) HasSpare(tx *store.Tx, who hosting.Claimant, request hosting.VMRequest) (bool, error) {
	choices, err := survey(tx, who, []hosting.VMRequest{request})
	if err != nil {
		return false, err
	}
	return len(choices[0].free) > 0, nil
}

// survey relies on a resource asking the same of each of its VMs in a subnet.
func survey(tx *store.Tx, who hosting.Claimant, requests []hosting.VMRequest) ([]subnetChoice, error) {
	bySubnet := map[string][]hosting.VMRequest{}
	for _, request := range requests {
		bySubnet[resource.Key(request.SubnetID)] = append(bySubnet[resource.Key(request.SubnetID)], request)
	}
	var choices []subnetChoice
	for _, subnetID := range slices.Sorted(maps.Keys(bySubnet)) {
		subnet, err := tx.Get(subnetID)
		if err != nil {
			return nil, err
		}
		neighbours, err := tx.Referrers(subnetID)
		if err != nil {
			return nil, err
		}
		var allowed, denied []*resource.Resource
		for _, r := range neighbours {
			switch {
			case r.Kind != machine.Kind:
			case who.MayClaim(r):
				allowed = append(allowed, r)
			default:
				denied = append(denied, r)
			}
		}
		here := bySubnet[subnetID]
		found := choose(allowed, who, here[0])
		found.forbidden = len(choose(denied, who, here[0]).free) > 0
		choices = append(choices, subnetChoice{found, subnet, here})
	}
	return choices, nil
}

// claimAll claims all or nothing, so that two resources cannot each hold half of what they need.
func claimAll(tx *store.Tx, who hosting.Claimant, choices []subnetChoice) error {
	var shortages []error
	for _, c := range choices {
		if len(c.free) < len(c.requests) {
			shortages = append(shortages, c.shortage(who))
		}
	}
	if len(shortages) > 0 {
		return errors.Join(shortages...)
	}
	for _, c := range choices {
		for i, request := range c.requests {
			if _, err := hosting.AddClaim(tx, who.Resource, request, store.HostingPool, c.free[i].Key()); err != nil {
				return err
			}
		}
	}
	return nil
}

// shortage neither names nor counts the Machines that are forbidden.
func (c subnetChoice) shortage(who hosting.Claimant) error {
	fault := condition.New(condition.Shortage, "%w in subnet %q%s: %d needed, %d free%s", hosting.ErrShortage,
		c.subnet.Metadata.Name, requirements(c.requests[0]), len(c.requests), len(c.free), summarize(c.rejections))
	lacking := len(c.requests) - len(c.free)
	register := fmt.Sprintf("register %d more Machines", lacking)
	if lacking == 1 {
		register = "register 1 more Machine"
	}
	switch {
	case lacking <= c.pending:
		return fault
	case c.forbidden:
		return condition.New(condition.Shortage, "%w; other Machines are free, but %s", fault, who.Denial).
			WithRemedy("repeat the request as a user who may read and use them, or %s", register).NeedsOperator()
	case len(c.rejections) > 0:
		return fault.WithRemedy("%s, or fix one of these", register).NeedsOperator()
	}
	return fault.WithRemedy("%s", register).NeedsOperator()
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
