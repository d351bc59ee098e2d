// Package service has what all services on hosts share: the hosts during a pass, the durable record, the driver
// that observes, plans and acts, and the dry run.
//
// A service supplies a Definition: the VMs that a spec asks for, and how to load a Deployment. For each pass the
// driver then does this:
//
//	Load            read the spec, the record and the claims in one transaction
//	RecordSpec      bring the record in line with the spec and the hosts, such as by issuing certificates
//	repeat:
//	  Observe             look at the hosts and the service, and write nothing
//	  (fence)             shut out any other daemon, and observe again if there was one
//	  RecordObservation   store what must not be forgotten of that
//	  Plan                choose the next step, without I/O
//	  (publish)           put Status and the pending steps in the resource's status
//	  Step.Run            take the step; with none left, the pass ends with the plan's fault
//
// A pass may end anywhere, so a step must be safe to repeat, and must store its record before it acts. A dry run
// stops after the first Plan, and its record stays in memory.
package service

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
	"airlift.example/airlift/internal/snapshot"
	"airlift.example/airlift/internal/store"
)

// StepDelete is the name of the one step that removes a service from its hosts.
const StepDelete = "delete"

// mostReloads is far above the seven that an upgrade of seven hosts takes.
const mostReloads = 32

// ErrReload is for a step to return when the record now asks for other files on the hosts. The pass then begins
// anew from the store, and forgets what it has seen and tried.
var ErrReload = errors.New("the record has changed")

// Env is what the daemon gives to every service.
type Env struct {
	Store       *store.Store
	Hosting     *hosting.Service
	Connections *hosts.Connections
	Bundle      *bundle.Bundle
	Content     *agent.Content
	Addons      *addon.Catalogue
	Snapshots   snapshot.Store
	// Wake asks for a pass over a resource.
	Wake func(kind, id string)
	// Background is as that of registry.Runtime.
	Background func(work func(context.Context))
}

// Deployment is one resource of a service, during one pass or one dry run.
type Deployment interface {
	// RecordSpec is called first, and again whenever the pass's hosts have changed.
	RecordSpec(context.Context) error
	// Observe must not write. A host's fault is part of the observation, and no error.
	Observe(context.Context) error
	RecordObservation(context.Context) error
	// Plan and Status go by the last observation.
	Plan() Plan
	Status() Status
}

// Status is the service's own part of the resource's status.
type Status struct {
	// Observed is as resource.Status.Observed.
	Observed any
	Warnings []error
}

// Definition is what a service supplies.
type Definition[D Deployment] struct {
	// VMs returns a request for each VM that the spec asks for.
	VMs func(*store.Tx, *resource.Resource) ([]hosting.VMRequest, error)
	// Load must be quick, since a dry run calls it under the store's write lock.
	Load func(*store.Tx, *Pass) (D, error)
	// Drive, if set, replaces the one call of Pass.Drive that a pass otherwise is.
	Drive func(context.Context, D) error
	// DeleteText describes the step StepDelete, as in "removing the server from its host".
	DeleteText string
}

// Controller is the reconcile.Controller of a service.
type Controller[D Deployment] struct {
	*Env
	Definition Definition[D]
}

// Reconcile implements reconcile.Controller.
func (c Controller[D]) Reconcile(ctx context.Context, loop *reconcile.Pass) error {
	reloads := attempts{}
	for reloads.allow(attemptKey{step: "reload"}, Limit{Times: mostReloads}) {
		if err := c.reconcileOnce(ctx, loop); !errors.Is(err, ErrReload) {
			return err
		}
	}
	return ErrReload
}

func (c Controller[D]) reconcileOnce(ctx context.Context, loop *reconcile.Pass) error {
	pass := &Pass{Env: c.Env, Resource: loop.Resource, loop: loop, attempts: attempts{}}
	defer pass.close()
	outcome := c.drive(ctx, pass)
	if errors.Is(outcome, ErrReload) {
		return outcome
	}
	if err := pass.answerDrains(ctx, outcome); err != nil {
		return err
	}
	return outcome
}

func (c Controller[D]) drive(ctx context.Context, pass *Pass) error {
	var deployment D
	err := pass.Read(ctx, func(tx *store.Tx) (err error) {
		deployment, err = c.load(tx, pass)
		return err
	})
	if err != nil {
		return err
	}
	if c.Definition.Drive != nil {
		return c.Definition.Drive(ctx, deployment)
	}
	return pass.Drive(ctx, deployment)
}

// Load reads a deployment outside of any pass, for a request that needs its record or one of its hosts.
// As in a dry run, changes of the record stay in memory.
func (c Controller[D]) Load(tx *store.Tx, r *resource.Resource) (D, error) {
	return c.load(tx, &Pass{Env: c.Env, Resource: r})
}

func (c Controller[D]) load(tx *store.Tx, pass *Pass) (none D, err error) {
	pass.requests, err = c.Definition.VMs(tx, pass.Resource)
	if err != nil {
		return none, err
	}
	if err := pass.readHosts(tx); err != nil {
		return none, err
	}
	return c.Definition.Load(tx, pass)
}

// Delete implements reconcile.Controller.
func (c Controller[D]) Delete(ctx context.Context, loop *reconcile.Pass) error {
	loop.PublishSteps(c.Definition.DeleteText)
	if err := loop.Step(StepDelete, c.Definition.DeleteText); err != nil {
		return err
	}
	return c.Hosting.ReleaseAll(ctx, loop)
}
