package machine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// Fitness tells what a host lacks for a new service of one kind, with its default settings.
type Fitness func(ctx context.Context, host *agent.Host, address string) error

// Check logs in anew and runs the preflight. It returns an api.Check, and changes nothing on the host.
func (c Controller) Check(ctx context.Context, r *resource.Resource, _ []byte) (any, error) {
	found := api.Check{Services: []api.ServiceCheck{}}
	host, err := c.Connections.Fresh(ctx, r.Key())
	if err == nil {
		defer host.Close()
		err = c.checkHost(ctx, host, r, &found)
	}
	found.Problem = oneLine(err)
	return found, nil
}

func (c Controller) checkHost(ctx context.Context, host *agent.Host, r *resource.Resource, found *api.Check) error {
	facts, unfit := host.Preflight(ctx, c.needs(r))
	found.OS, found.Architecture, found.ClockOffsetSeconds = facts.OS, facts.Architecture, seconds(facts.ClockOffset)
	twinErr := c.Store.Read(ctx, func(tx *store.Tx) error { return checkTwin(tx, r, facts.Identity) })
	if err := errors.Join(unfit, twinErr); err != nil || r.Status.ClaimedBy != "" {
		return err
	}
	// A free Machine's host must have no owner, and no host has this one.
	if _, err := host.Inspect(ctx, agent.Owner{Installation: c.Store.ID, Resource: "none", Generation: math.MaxInt64, Epoch: math.MaxInt64}, ""); err != nil {
		return err
	}
	for _, kind := range slices.Sorted(maps.Keys(c.Services)) {
		found.Services = append(found.Services, api.ServiceCheck{Kind: kind, Problem: oneLine(c.Services[kind](ctx, host, r.Spec.(*resource.Machine).PrivateIPv4))})
	}
	return nil
}

func oneLine(err error) string {
	if err == nil {
		return ""
	}
	return strings.ReplaceAll(fmt.Sprint(err), "\n", "; ")
}
