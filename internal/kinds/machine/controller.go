package machine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/bundle"
	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/registry"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// NotCleaned says that a deleted Machine still has the data of a service.
const NotCleaned condition.Reason = "NotCleaned"

// Controller checks that a Machine is fit for use. It changes the host only to accept it.
type Controller struct {
	Store       *store.Store
	Connections *hosts.Connections
	Bundle      *bundle.Bundle
	// These two are by kind.
	Services map[string]hosts.Fitness
	Advice   map[string]hosts.Advice
	Wake     func(kind, id string)
}

// NewController returns the controller of Machines.
func NewController(runtime *registry.Runtime) Controller {
	return Controller{
		Store: runtime.Store, Connections: runtime.Connections, Bundle: runtime.Bundle, Services: runtime.Fitness,
		Advice: runtime.Advice, Wake: runtime.Wake,
	}
}

// Reconcile implements reconcile.Controller.
func (c Controller) Reconcile(ctx context.Context, pass *reconcile.Pass) error {
	pass.KeepBackoff()
	fault := c.check(ctx, pass)
	if err := c.forwardDrains(ctx, pass, fault == nil); err != nil {
		return err
	}
	return condition.OnHost(pass.Resource.Metadata.Name, Label(pass.Resource), fault)
}

// Label names a Machine in messages.
func Label(machine *resource.Resource) string {
	return fmt.Sprintf("%s (%s)", machine.Metadata.Name, machine.Spec.(*Spec).PrivateIPv4)
}

func (c Controller) check(ctx context.Context, pass *reconcile.Pass) error {
	r := pass.Resource
	host, err := c.Connections.Get(ctx, r.Key())
	if err != nil {
		return c.unreachable(ctx, r, err)
	}
	// A service checks its hosts at each resync itself, so for those the open connection is proof enough.
	settled := r.Status.State == resource.Reconciled && len(pass.Operations) == 0 && StatusOf(r).ClaimedBy != ""
	// The status also follows a host that has a warning, so that the warning goes when its cause does.
	settled = settled && StatusOf(r).Fitness == nil && StatusOf(r).HostWarnings == nil
	if settled && !c.Connections.PreflightDue(r.Key()) {
		return nil
	}
	key, err := store.Fetch(ctx, c.Store, func(tx *store.Tx) (string, error) {
		return HostKey(tx, r.Key(), OwnPin, r.Spec.(*Spec).SSH.Hop)
	})
	if err != nil {
		return err
	}
	expiring, err := c.expiringCertificates(ctx, r)
	if err != nil {
		return err
	}
	if err := c.accept(ctx, pass, host); err != nil {
		return err
	}
	facts, err := host.Preflight(ctx, c.needs(r))
	err = hosts.Classify(condition.PreflightFailed, err)
	if facts == (agent.Facts{}) {
		return err
	}
	status := &Status{
		// These two are derived, and are repeated so that an unchanged status is not written.
		ClaimedBy: StatusOf(r).ClaimedBy, ClaimedFor: StatusOf(r).ClaimedFor,
		OS: facts.OS, Architecture: facts.Architecture, HostKey: key, ClockOffsetSeconds: seconds(facts.ClockOffset),
		HostWarnings: append(warnings(facts), expiring...),
	}
	if err != nil {
		// It may have been sent to the wrong host, and must not keep the right Machine from that one.
		facts.Identity = ""
	} else if StatusOf(r).ClaimedBy == "" {
		status.Fitness, err = c.assess(ctx, host, r)
	}
	observation := reconcile.Observation{Status: status}
	for _, warning := range status.HostWarnings {
		onHost := condition.OnHost(r.Metadata.Name, Label(r), hosts.Warning(warning))
		observation.Warnings = append(observation.Warnings, onHost)
	}
	pass.Publish(observation)
	if failure := pass.Err(); failure != nil {
		return failure
	}
	return errors.Join(err, c.identify(ctx, r, facts.Identity))
}

func (c Controller) expiringCertificates(ctx context.Context, r *resource.Resource) ([]string, error) {
	return store.Fetch(
		ctx,
		c.Store,
		func(tx *store.Tx) ([]string, error) { return certificateWarnings(tx, r.Spec.(*Spec)) },
	)
}

// unreachable takes a host that hangs for a busy one only if it has answered before.
func (c Controller) unreachable(ctx context.Context, r *resource.Resource, cause error) error {
	if errors.Is(cause, agent.ErrNoHandshake) && StatusOf(r).HostKey == "" {
		cause = condition.New(condition.Unreachable, "%w", cause).NeedsOperator()
	}
	if r.Status.LastChangeRequest.Pending() { // its address may have changed
		return errors.Join(cause, c.identify(ctx, r, ""))
	}
	return cause
}

// needs leaves the room and the architecture of a claimed Machine to its service, which may not use this bundle yet.
func (c Controller) needs(r *resource.Resource) agent.Needs {
	needs := hosts.Needs(c.Bundle, r.Spec.(*Spec).PrivateIPv4)
	if StatusOf(r).ClaimedBy != "" {
		needs.Bundle = nil
	}
	return needs
}

func seconds(offset time.Duration) float64 { return offset.Round(100 * time.Millisecond).Seconds() }

// Delete implements reconcile.Controller.
func (c Controller) Delete(ctx context.Context, pass *reconcile.Pass) error {
	_, err := store.Fetch(ctx, c.Store, func(tx *store.Tx) (store.Claim, error) { return tx.ClaimOn(pass.Resource.Key()) })
	if err == nil {
		// Those who may read the Machine may have no right to know what held it.
		return condition.New(NotCleaned, "%s is yet to be cleaned of the service that it held", Label(pass.Resource)).
			WithRemedy("if it will never answer again, delete it with --abandon")
	}
	if !errors.Is(err, store.ErrNotFound) {
		return err
	}
	c.Connections.Drop(pass.Resource.Key())
	return nil
}
