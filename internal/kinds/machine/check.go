package machine

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// Check answers a Machine's check. Problem is what makes it unfit for every service.
type Check struct {
	OS                 string  `json:"os,omitempty"`
	Architecture       string  `json:"architecture,omitempty"`
	ClockOffsetSeconds float64 `json:"clockOffsetSeconds"`
	Problem            string  `json:"problem,omitempty"`
	// Warnings need attention, though they keep no service from the host.
	Warnings []string `json:"warnings,omitempty"`
	// Services is empty for a Machine that is claimed or has a Problem.
	Services []ServiceCheck `json:"services"`
}

// ServiceCheck has no Problem if the Machine is fit for a resource of the kind.
type ServiceCheck struct {
	Kind    string `json:"kind"`
	Problem string `json:"problem,omitempty"`
}

// Check logs in anew and runs the preflight. It returns a Check, and changes nothing on the host.
// What it finds of a free Machine goes in the status too, so that the pool goes by what the user was just told.
func (c Controller) Check(ctx context.Context, r *resource.Resource, _ []byte) (any, error) {
	found := Check{Services: []ServiceCheck{}}
	host, err := c.Connections.Fresh(ctx, r.Key())
	if err == nil {
		defer host.Close()
		err = c.checkHost(ctx, host, r, &found)
	}
	found.Problem = oneLine(err)
	return found, nil
}

func (c Controller) checkHost(ctx context.Context, host hosts.Host, r *resource.Resource, found *Check) error {
	facts, unfit := host.Preflight(ctx, c.needs(r))
	found.OS = facts.OS
	found.Architecture = facts.Architecture
	found.ClockOffsetSeconds = seconds(facts.ClockOffset)
	expiring, err := c.expiringCertificates(ctx, r)
	if err != nil {
		return err
	}
	found.Warnings = append(warnings(facts), expiring...)
	duplicate := c.Store.Read(ctx, func(tx *store.Tx) error { return checkIdentity(tx, r, facts.Identity) })
	problem := errors.Join(unfit, duplicate)
	if StatusOf(r).ClaimedBy != "" {
		c.Connections.ExpirePreflight(r.Key()) // so that the next resync brings the status into line with this answer
		return errors.Join(problem, c.adviseHolder(ctx, r, facts, found))
	}
	var markedBy string
	if problem == nil {
		markedBy, problem = c.checkUnowned(ctx, host, r)
	}
	if reconcile.IsPermanent(problem) {
		return errors.Join(problem, c.noteFitness(ctx, r, c.unfitForAll(problem, markedBy)))
	}
	if problem != nil {
		return problem
	}
	fitness, err := c.assessServices(ctx, host, r)
	if err != nil {
		return err
	}
	for _, verdict := range fitness {
		found.Services = append(found.Services, ServiceCheck{Kind: verdict.Kind, Problem: verdict.Problem})
		if advise := c.Advice[verdict.Kind]; advise != nil && verdict.Problem == "" {
			found.Warnings = append(found.Warnings, advise(nil, facts)...)
		}
	}
	return c.noteFitness(ctx, r, fitness)
}

func (c Controller) adviseHolder(ctx context.Context, r *resource.Resource, facts agent.Facts, found *Check) error {
	holder, err := store.Fetch(ctx, c.Store, func(tx *store.Tx) (*resource.Resource, error) {
		return tx.Get(StatusOf(r).ClaimedBy)
	})
	if errors.Is(err, store.ErrNotFound) {
		return nil // the host is yet to be cleaned of it
	}
	if err != nil {
		return err
	}
	if advise := c.Advice[holder.Kind]; advise != nil {
		found.Warnings = append(found.Warnings, advise(holder, facts)...)
	}
	return nil
}

func warnings(facts agent.Facts) []string {
	if facts.Warning == "" {
		return nil
	}
	return []string{facts.Warning}
}

func oneLine(err error) string {
	if err == nil {
		return ""
	}
	return strings.ReplaceAll(fmt.Sprint(err), "\n", "; ")
}
