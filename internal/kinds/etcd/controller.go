// Package etcd keeps etcd clusters: it observes one, lets a pure planner choose
// the next step, takes that step, and observes again.
package etcd

import (
	"context"
	"errors"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/bundle"
	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/service/addon"
	shelf "airlift.example/airlift/internal/snapshot"
	"airlift.example/airlift/internal/store"
)

// Controller is the reconcile.Controller of the kind Etcd.
type Controller struct {
	Store       *store.Store
	Hosting     *hosting.Service
	Connections *hosts.Connections
	Bundle      *bundle.Bundle
	Content     *agent.Content
	Addons      *addon.Catalogue
	Snapshots   shelf.Store
}

// Reconcile implements reconcile.Controller.
func (c *Controller) Reconcile(ctx context.Context, pass *reconcile.Pass) (err error) {
	// An upgrade of the largest cluster looks anew seven times.
	for range 32 {
		if err = c.converge(ctx, pass); !errors.Is(err, errAgain) {
			break
		}
	}
	return err
}

func (c *Controller) converge(ctx context.Context, pass *reconcile.Pass) error {
	cluster, err := c.load(ctx, pass)
	if err != nil {
		return err
	}
	defer cluster.logOut()
	for {
		seen := cluster.observe(ctx)
		// An observation that was cut short, or that the store has failed, shows faults that the hosts do not have.
		if err := pass.Err(); err != nil {
			return err
		}
		if err := cluster.remember(seen); err != nil {
			return err
		}
		pending, _ := forecast(seen)
		pass.Publish(reconcile.Observation{Status: cluster.status(seen), PendingSteps: pending})
		step, trouble := nextStep(seen)
		if step == nil {
			if trouble != nil {
				completeOperations(pass, seen)
			}
			return trouble
		}
		if err := cluster.take(ctx, seen, *step); err != nil {
			return err
		}
	}
}

// Delete implements reconcile.Controller.
func (c *Controller) Delete(ctx context.Context, pass *reconcile.Pass) error {
	const step = "removing the cluster from its hosts"
	pass.PublishSteps(step)
	if err := pass.Step("delete", step); err != nil {
		return err
	}
	return c.Hosting.ReleaseAll(ctx, pass)
}

func (c *Controller) load(ctx context.Context, pass *reconcile.Pass) (loaded *cluster, err error) {
	var held []hosting.Allocation
	err = c.Store.Read(ctx, func(tx *store.Tx) error {
		if err := pass.Guard(tx); err != nil {
			return err
		}
		loaded, held, err = c.read(tx, pass.Resource)
		return err
	})
	if err != nil {
		return nil, err
	}
	loaded.pass = pass
	return loaded, loaded.seat(held)
}

func (c *cluster) report(m *member, eventType, message string) {
	c.pass.Report(resource.Event{Host: m.Machine.Name, Type: eventType, Message: message})
}
