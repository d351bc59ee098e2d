package service

import (
	"context"
	"errors"
	"slices"

	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/parallel"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

var errDryRun = errors.New("a dry run changes nothing")

// Pass is one resource of a service with its hosts, during one pass or one dry run.
type Pass struct {
	*Env
	Resource *resource.Resource
	// Shortage is why the last Acquire has failed, or in a dry run why it would.
	Shortage error

	// loop is nil in a dry run.
	loop     *reconcile.Pass
	requests []hosting.VMRequest
	hosts    []*Host
	// hostsRead counts the readings of the claims.
	hostsRead int
	attempts  attempts
	cleanups  []func()
}

// DryRun says that nothing may be changed. Only Read, the hosts' Observe and Query, and the record work then.
func (p *Pass) DryRun() bool { return p.loop == nil }

// Err returns why the pass is over, or nil while it may go on.
func (p *Pass) Err() error {
	if p.DryRun() {
		return nil
	}
	return p.loop.Err()
}

// Defer calls cleanup when the pass ends.
func (p *Pass) Defer(cleanup func()) { p.cleanups = append(p.cleanups, cleanup) }

func (p *Pass) close() {
	for _, cleanup := range slices.Backward(p.cleanups) {
		cleanup()
	}
}

// Read is a transaction that fails once a newer request has come.
func (p *Pass) Read(ctx context.Context, look func(*store.Tx) error) error {
	return p.Store.Read(ctx, p.guarded(look))
}

// Write is a transaction that fails once a newer request has come.
func (p *Pass) Write(ctx context.Context, change func(*store.Tx) error) error {
	if p.DryRun() {
		return errDryRun
	}
	return p.Store.Write(ctx, p.guarded(change))
}

func (p *Pass) guarded(body func(*store.Tx) error) func(*store.Tx) error {
	if p.DryRun() {
		return body
	}
	return func(tx *store.Tx) error {
		if err := p.loop.Guard(tx); err != nil {
			return err
		}
		return body(tx)
	}
}

// Operations returns those that are pending, oldest first. A dry run has none.
func (p *Pass) Operations() []store.Operation {
	if p.DryRun() {
		return nil
	}
	return p.loop.Operations
}

// Operation returns the newest pending one with the verb.
func (p *Pass) Operation(verb string) (store.Operation, bool) {
	for _, o := range slices.Backward(p.Operations()) {
		if o.Verb == verb {
			return o, true
		}
	}
	return store.Operation{}, false
}

// Complete ends an operation as a success.
func (p *Pass) Complete(o store.Operation) error {
	p.loop.Complete(o)
	return p.Err()
}

// Refuse ends an operation as a failure that is no fault of the service.
func (p *Pass) Refuse(o store.Operation, cause error) error {
	p.loop.Refuse(o, cause)
	return p.Err()
}

// Advanced says that a lasting part of the work is done, so that a later fault gets the whole failure timeout.
func (p *Pass) Advanced() { p.loop.Advanced() }

// Report adds an event to the resource's history. It is safe for concurrent use.
func (p *Pass) Report(event resource.Event) { p.loop.Report(event) }

// Publish puts a status and the pending steps in the resource.
func (p *Pass) Publish(status Status, pending []string) {
	p.loop.Publish(reconcile.Observation{Status: status.Observed, Warnings: status.Warnings, PendingSteps: pending})
}

// Requests are those of Definition.VMs.
func (p *Pass) Requests() []hosting.VMRequest { return p.requests }

// Hosts returns one for each of the resource's claims, in the order of the slots.
func (p *Pass) Hosts() []*Host { return slices.Clone(p.hosts) }

// HostIn returns the host whose claim fills the slot, or nil.
func (p *Pass) HostIn(slot string) *Host {
	for _, h := range p.hosts {
		if h.Fills(slot) {
			return h
		}
	}
	return nil
}

// Missing returns the requests that have no Machine yet.
func (p *Pass) Missing() []hosting.VMRequest {
	return slices.DeleteFunc(slices.Clone(p.requests), func(request hosting.VMRequest) bool {
		host := p.HostIn(request.Slot())
		return host != nil && host.Machine != nil
	})
}

// Acquire claims the missing VMs. A failure to get them is no error, and is left in Shortage.
func (p *Pass) Acquire(ctx context.Context) error {
	p.Shortage = p.Hosting.Acquire(ctx, p.loop, p.Missing())
	if err := p.Err(); err != nil {
		return err
	}
	return p.RefreshHosts(ctx)
}

// Release cleans the hosts and gives them back.
func (p *Pass) Release(ctx context.Context, released ...*Host) error {
	errs := parallel.Each(released, func(h *Host) error { return p.Hosting.Release(ctx, p.loop, h.Allocation) })
	if err := errors.Join(errs...); err != nil {
		return err
	}
	p.Shortage = nil // a Machine may be free now
	return p.RefreshHosts(ctx)
}

// Replace retires the claim of the request's slot and, from the pool, claims its successor. If there is none it
// fails with an *admission.Refusal. The pass's hosts stay as they are until RefreshHosts.
func (p *Pass) Replace(ctx context.Context, request hosting.VMRequest) error {
	return p.Write(ctx, func(tx *store.Tx) error { return p.Hosting.Replace(tx, p.Resource, request) })
}

// RefreshHosts reads the claims anew. A Host whose claim stays is the same Host, with all that is known of it.
func (p *Pass) RefreshHosts(ctx context.Context) error { return p.Read(ctx, p.readHosts) }

func (p *Pass) readHosts(tx *store.Tx) error {
	allocations, err := hosting.Allocations(tx, p.Resource)
	if err != nil {
		return err
	}
	var current []*Host
	for _, allocation := range allocations {
		host := &Host{pass: p}
		if at := slices.IndexFunc(p.hosts, func(h *Host) bool { return h.ID == allocation.ID }); at >= 0 {
			host = p.hosts[at]
		}
		host.Allocation = allocation
		if err := host.readDrainRequest(tx); err != nil {
			return err
		}
		current = append(current, host)
	}
	p.hosts = current
	p.hostsRead++
	return nil
}
