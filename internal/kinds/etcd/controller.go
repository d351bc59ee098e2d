// Package etcd keeps etcd clusters: it observes one, lets package plan choose
// the next step, takes that step, and observes again.
package etcd

import (
	"context"
	"sync"

	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/service"
)

// Controller is the reconcile.Controller of the kind Etcd.
type Controller struct {
	service.Controller[*cluster]
	dialer Dialer
	// memories holds a *memory by the key of each cluster.
	memories sync.Map
	lookout  lookout
}

// NewController returns the controller of etcd clusters.
func NewController(env *service.Env, dialer Dialer) *Controller {
	c := &Controller{dialer: dialer}
	c.Env = env
	c.lookout.dialer = dialer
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

// Delete implements reconcile.Controller.
func (c *Controller) Delete(ctx context.Context, pass *reconcile.Pass) error {
	if kept, ok := c.memories.LoadAndDelete(pass.Resource.Key()); ok {
		kept.(*memory).cancelJob()
	}
	return c.Controller.Delete(ctx, pass)
}

// memory is what the daemon remembers of a cluster from one pass to the next, and may forget at any time. Only the
// cluster's passes use it, and they never overlap.
type memory struct {
	job *job
	// failed is the last job's failure, except that those of scheduled snapshots are in failedBackup.
	failed, failedBackup failure
	failedDrill          drillFailure
	// fsyncs holds earlier readings, by member.
	fsyncs map[string]fsyncWindow
	// These hold a *login and service.Facts, by member.
	logins, facts sync.Map
}

func (c *Controller) memoryOf(pass *service.Pass) *memory {
	if pass.DryRun() {
		return &memory{}
	}
	kept, _ := c.memories.LoadOrStore(pass.Resource.Key(), &memory{})
	return kept.(*memory)
}
