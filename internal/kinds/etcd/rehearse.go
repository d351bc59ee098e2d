package etcd

import (
	"context"
	"errors"
	"slices"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/preview"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// DryRun is the preview.DryRun of an Etcd.
func (c *Controller) DryRun(tx *store.Tx, r *resource.Resource) (preview.Forecaster, error) {
	cluster, before, err := c.read(tx, r)
	if err != nil {
		return nil, err
	}
	wants := vacancies(cluster.spec, before)
	if cluster.shortage = c.Hosting.Reserve(tx, r, wants); cluster.shortage != nil && !errors.Is(cluster.shortage, hosting.ErrShortage) {
		return nil, cluster.shortage
	}
	held, err := hosting.Allocations(tx, r)
	return func(ctx context.Context, plan *api.Plan) {
		if err := cluster.seat(held); err != nil {
			plan.Obstacle = err.Error()
			return
		}
		for _, m := range cluster.members {
			i := slices.IndexFunc(wants, func(want hosting.VMRequest) bool { return m.wanted && want.Slot() == m.Slot })
			if i < 0 || cluster.shortage != nil {
				continue
			}
			claim := api.Claim{Instance: m.instanceID}
			if m.bare, m.needsRun = true, !m.vacant; !m.vacant {
				claim.Machine, claim.PrivateIPv4, claim.PublicIPv4 = m.Machine.Name, m.address, m.publicAddress
			}
			plan.Claims = append(plan.Claims, claim)
		}
		defer cluster.logOut()
		var trouble error
		if plan.Steps, trouble = forecast(cluster.observe(ctx)); trouble != nil {
			plan.Obstacle = trouble.Error()
		}
	}, err
}
