// Package etcd keeps etcd clusters: it observes one, lets package plan choose
// the next step, takes that step, and observes again.
package etcd

import (
	"context"

	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/service"
	"airlift.example/airlift/internal/store"
)

// Controller is the reconcile.Controller of the kind Etcd.
type Controller struct {
	service.Controller[*cluster]
	dialer Dialer
}

// NewController returns the controller of etcd clusters.
func NewController(env *service.Env, dialer Dialer) *Controller {
	c := &Controller{dialer: dialer}
	c.Env = env
	c.Definition = service.Definition[*cluster]{
		VMs:        vmRequests,
		Load:       c.load,
		DeleteText: "removing the cluster from its hosts",
	}
	return c
}

// Fitness is a hosts.Fitness.
func (c *Controller) Fitness(ctx context.Context, host hosts.Host, address string) error {
	return existingInstall().Preflight(ctx, host, defaultNeeds(c.Bundle, address))
}

func vmRequests(_ *store.Tx, r *resource.Resource) ([]hosting.VMRequest, error) {
	spec := r.Spec.(*Spec)
	var requests []hosting.VMRequest
	for _, instance := range spec.Instances {
		requests = append(requests, vmRequest(spec, instance))
	}
	return requests, nil
}

func vmRequest(spec *Spec, instance Instance) hosting.VMRequest {
	return hosting.VMRequest{
		Instance:      instance.ID,
		SubnetID:      instance.VpcSubnetID,
		Selector:      spec.MachineSelector,
		Public:        spec.CreatePublicIPv4,
		VMOfferID:     spec.VMOfferID,
		VolumeOfferID: spec.VolumeOfferID,
		VolumeSizeGiB: spec.VolumeSizeGiB,
	}
}
