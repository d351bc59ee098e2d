// Package openvpn keeps VPN servers and their users. A server's pass does all the work,
// for any number of users at once; a user's pass only waits for its server's.
package openvpn

import (
	"context"
	"errors"

	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/service"
)

// Controller is the reconcile.Controller of the kind OpenVpn.
type Controller struct {
	service.Controller[*deployment]
	solutions *solutions
}

// NewController returns the controller of VPN servers.
func NewController(env *service.Env) Controller {
	return Controller{service.Controller[*deployment]{Env: env, Definition: service.Definition[*deployment]{
		VMs:        vmRequests,
		Load:       load,
		Drive:      drive,
		DeleteText: "removing the server from its host",
	}}, new(solutions)}
}

// Delete implements reconcile.Controller.
func (c Controller) Delete(ctx context.Context, pass *reconcile.Pass) error {
	if !pass.Resource.Status.Paused {
		if status := resource.StatusOrZero[ServerStatus](pass.Resource); status.Serving {
			// What cannot be read does not keep the host.
			_, _ = history{Env: c.Env, serverID: pass.Resource.Key()}.visit(ctx, resource.Key(status.MachineID), mostChunks)
		}
		return c.Controller.Delete(ctx, pass)
	}
	// The users have gone without waiting for a server that is going too, so they are cut off now.
	cuttingOff := c.Reconcile(ctx, pass)
	paused := c.Controller.Delete(ctx, pass)
	if errors.Is(cuttingOff, reconcile.ErrPaused) {
		return paused
	}
	return errors.Join(paused, cuttingOff)
}
