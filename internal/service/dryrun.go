package service

import (
	"context"
	"errors"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/preview"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// DryRun claims the missing VMs in tx, which is never committed. What it returns then observes the hosts that the
// resource really holds, and plans.
func (c Controller[D]) DryRun(tx *store.Tx, r *resource.Resource) (preview.Forecaster, error) {
	pass := &Pass{Env: c.Env, Resource: r}
	deployment, err := c.load(tx, pass)
	if err != nil {
		return nil, err
	}
	claims, err := pass.reserve(tx)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, result *api.Plan) {
		defer pass.close()
		result.Claims = claims
		plan := forecast(ctx, deployment)
		result.Steps = plan.Pending
		if plan.Fault != nil {
			result.Obstacle = plan.Fault.Error()
		}
	}, nil
}

func (p *Pass) reserve(tx *store.Tx) ([]api.Claim, error) {
	missing := p.Missing()
	err := p.Hosting.Reserve(tx, p.Resource, missing)
	if errors.Is(err, hosting.ErrShortage) {
		p.Shortage = err
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if err := p.readHosts(tx); err != nil {
		return nil, err
	}
	var claims []api.Claim
	for _, request := range missing {
		claim := api.Claim{Instance: request.Instance}
		// A hosting command's VM has no name or address until it is made.
		if host := p.HostIn(request.Slot()); host != nil && host.Machine != nil {
			host.planned = true
			host.NeedsRun = true
			claim.Machine = host.Machine.Name
			claim.PrivateIPv4 = host.Machine.PrivateIPv4
			if request.Public {
				claim.PublicIPv4 = host.Machine.PublicIPv4
			}
		}
		claims = append(claims, claim)
	}
	return claims, nil
}

func forecast(ctx context.Context, d Deployment) Plan {
	if err := d.RecordSpec(ctx); err != nil {
		return Plan{Fault: err}
	}
	if err := d.Observe(ctx); err != nil {
		return Plan{Fault: err}
	}
	return d.Plan()
}
