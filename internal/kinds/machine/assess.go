package machine

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// Reassess brings a free Machine's fitness for one kind up to date. It leaves the status of a host
// that cannot be examined to the Machine's own pass, so its only error is the store's.
func (c Controller) Reassess(ctx context.Context, r *resource.Resource, kind string) error {
	host, err := c.Connections.Get(ctx, r.Key())
	if err != nil {
		return context.Cause(ctx)
	}
	c.Services = c.forOneKind(r, kind)
	fitness, err := c.assess(ctx, host, r)
	if err != nil {
		return context.Cause(ctx)
	}
	return c.noteFitness(ctx, r, fitness)
}

// forOneKind spares the host the checks of the other kinds for which it was last found fit.
func (c Controller) forOneKind(r *resource.Resource, kind string) map[string]hosts.Fitness {
	checks := maps.Clone(c.Services)
	for _, last := range StatusOf(r).Fitness {
		if last.Kind != kind && last.Problem == "" && checks[last.Kind] != nil {
			checks[last.Kind] = func(context.Context, hosts.Host, string) error { return nil }
		}
	}
	return checks
}

func (c Controller) assess(ctx context.Context, host hosts.Host, r *resource.Resource) ([]Fitness, error) {
	markedBy, err := c.checkUnowned(ctx, host, r)
	switch {
	case err == nil:
		return c.assessServices(ctx, host, r)
	case interrupted(ctx, host):
		return nil, err
	}
	return c.unfitForAll(err, markedBy), nil
}

// interrupted says that an error tells nothing about the host's fitness.
func interrupted(ctx context.Context, host hosts.Host) bool {
	return ctx.Err() != nil || hosts.IsClosed(host)
}

// checkUnowned inspects the host as an owner that no host has, so any owner mark fails it.
func (c Controller) checkUnowned(
	ctx context.Context, host hosts.Host, r *resource.Resource,
) (markedBy string, err error) {
	nobody := agent.Owner{Installation: c.Store.ID, Resource: "none", Generation: math.MaxInt64, Epoch: math.MaxInt64}
	found, err := host.Inspect(ctx, nobody, hosts.Script{})
	return hosts.HolderOf(c.Store, found.Mark, r.Key()), err
}

func (c Controller) assessServices(ctx context.Context, host hosts.Host, r *resource.Resource) ([]Fitness, error) {
	var fitness []Fitness
	for _, kind := range slices.Sorted(maps.Keys(c.Services)) {
		err := c.Services[kind](ctx, host, r.Spec.(*Spec).PrivateIPv4)
		if err != nil && interrupted(ctx, host) {
			return nil, err
		}
		_, portsOnly := errors.AsType[hosts.PortsError](err)
		fitness = append(fitness, Fitness{Kind: kind, Problem: oneLine(err), PortsOnly: portsOnly})
	}
	return fitness, nil
}

func (c Controller) unfitForAll(problem error, markedBy string) []Fitness {
	var fitness []Fitness
	for _, kind := range slices.Sorted(maps.Keys(c.Services)) {
		fitness = append(fitness, Fitness{Kind: kind, Problem: oneLine(problem), MarkedBy: markedBy})
	}
	return fitness
}

// noteFitness drops the verdicts if the Machine was claimed, changed or deleted while its host was examined.
func (c Controller) noteFitness(ctx context.Context, r *resource.Resource, fitness []Fitness) error {
	if slices.Equal(StatusOf(r).Fitness, fitness) {
		return nil
	}
	return c.Store.Write(ctx, func(tx *store.Tx) error {
		current, err := tx.Get(r.Key())
		if errors.Is(err, store.ErrNotFound) {
			return nil
		}
		if err != nil {
			return err
		}
		if StatusOf(current).ClaimedBy != "" || current.Metadata.Generation != r.Metadata.Generation {
			return nil
		}
		StatusOf(current).Fitness = fitness
		return tx.SetStatus(current)
	})
}
