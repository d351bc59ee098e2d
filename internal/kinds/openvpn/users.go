package openvpn

import (
	"context"
	"errors"
	"maps"
	"slices"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/service"
	"airlift.example/airlift/internal/store"
)

// Dependents is the controller of OpenVpnUser and of OpenVpnUserSettings.
// It waits for their servers to acknowledge them.
type Dependents struct{ *service.Env }

// Reconcile implements reconcile.Controller.
func (d Dependents) Reconcile(ctx context.Context, pass *reconcile.Pass) error {
	pass.SkipResyncs()
	r := pass.Resource
	noRoom := enforcedAccess(r) == AccessNoRoom
	err := d.await(ctx, r, func(server *resource.Resource) bool {
		// A change of the server that is under way may make room.
		settled := !noRoom || !server.Status.LastChangeRequest.Pending()
		return appliedOn(r, server) == r.Metadata.Generation && settled && !rekeyIsPending(r)
	})
	// A thousand new users would otherwise each ask again every second, and slow down the pass that they wait for.
	if r.Status.State == resource.Scheduled && !noRoom && !condition.Has(err, ServerFailing) {
		pass.ExpectWake()
	}
	if err == nil && noRoom {
		return condition.New(TunnelFull, "the server's tunnelCidr has no address left").
			WithRemedy("widen it, or delete a user").NeedsOperator()
	}
	return err
}

// Delete implements reconcile.Controller. Settings get here only once no user has them.
func (d Dependents) Delete(ctx context.Context, pass *reconcile.Pass) error {
	return d.await(ctx, pass.Resource, func(*resource.Resource) bool {
		return enforcedAccess(pass.Resource) == AccessRevoked
	})
}

func (d Dependents) await(ctx context.Context, r *resource.Resource, done func(server *resource.Resource) bool) error {
	servers, err := store.Fetch(ctx, d.Store, func(tx *store.Tx) ([]*resource.Resource, error) { return serversOf(tx, r) })
	errs := []error{err}
	isNew := r.Status.State == resource.Scheduled
	for _, server := range servers {
		if done(server) || server.Deleting() {
			continue
		}
		// A failing server only at the first pass, so that many users cannot keep it from its back-off.
		if isNew || server.Status.State == resource.Reconciled && !server.Status.Paused {
			d.Wake(server.Kind, server.Key())
		}
		switch status := server.Status; {
		case status.Paused && !r.Deleting():
			errs = append(errs, reconcile.Waiting("%s, which is paused", server))
		case status.State != resource.UnableToReconcile:
			errs = append(errs, reconcile.Waiting("%s", server))
		// A server that serves, or that was just woken, may get to this despite its trouble.
		case isNew || rekeyIsPending(r) || r.Deleting() || resource.StatusOrZero[ServerStatus](server).Serving:
			errs = append(errs, condition.New(ServerFailing, "%s: %s", server, status.Message))
		default:
			errs = append(errs, condition.New(ServerFailing, "%s: %s", server, status.Message).NeedsOperator())
		}
	}
	return errors.Join(errs...)
}

func serversOf(tx *store.Tx, r *resource.Resource) (servers []*resource.Resource, err error) {
	users := []*resource.Resource{r}
	if r.Kind == SettingsKind {
		if users, err = tx.Referrers(r.Key()); err != nil {
			return nil, err
		}
	}
	ids := map[string]bool{}
	for _, user := range users {
		if spec, ok := user.Spec.(*UserSpec); ok {
			ids[resource.Key(spec.OpenVpnID)] = true
		}
	}
	for _, id := range slices.Sorted(maps.Keys(ids)) {
		server, err := tx.Get(id)
		if err != nil {
			return nil, err
		}
		servers = append(servers, server)
	}
	return servers, nil
}
