// Package hosting gives resources their VMs, from the pool of registered
// Machines or from an operator's command, and takes them back.
package hosting

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/bundle"
	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/machine"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

const releaseWorkers = 8

// Want describes the VM for one slot of a resource.
type Want struct {
	// Slot is in lower case, and empty for a resource that has only one VM.
	Slot          string
	SubnetID      string
	VMOfferID     string
	VolumeOfferID string
	VolumeSizeGiB int
	Selector      map[string]string
	// Public says that the VM needs a public address.
	Public bool
	// Preferred is the public address of the pool's Machine to take first, if it is free.
	Preferred string
}

// provider is a source of VMs. Each method may be repeated after a crash.
type provider interface {
	// acquire leaves each wanted slot with a claim that has a Machine.
	acquire(context.Context, *reconcile.Pass, []Want) error
	// reserve claims what can be claimed without waiting for anything. With
	// hopeful, a Machine that is yet to be checked counts as working.
	reserve(tx *store.Tx, r *resource.Resource, wants []Want, hopeful bool) error
	// isGone is true only if the VM is known to exist no more.
	isGone(context.Context, store.Claim) (bool, error)
	// release ends the claim. cleaning is the outcome of cleaning its host.
	release(ctx context.Context, claim store.Claim, cleaning error) error
}

// Config is what a Service needs.
type Config struct {
	Store       *store.Store
	Admission   *admission.Service
	Connections *machine.Connections
	Bundle      *bundle.Bundle
	// Command is a shell command that makes VMs. Without one they come from the pool.
	Command string
	Resync  time.Duration
	Log     *slog.Logger
	// Released is called when a Machine has become free.
	Released func()
}

// Service hands out VMs, and in the background releases those that did not answer when they were let go.
type Service struct {
	Config
	dropped *reconcile.Queue
}

// New returns a service whose background work lasts until ctx ends.
func New(ctx context.Context, config Config) *Service {
	s := &Service{Config: config}
	s.dropped = reconcile.NewQueue(ctx, releaseWorkers, config.Resync, s.releaseDropped)
	return s
}

// Resume queues the releases that an earlier daemon left unfinished.
func (s *Service) Resume(ctx context.Context) error {
	claims, err := store.Fetch(ctx, s.Store, (*store.Tx).DroppedClaims)
	for _, claim := range claims {
		s.dropped.Wake(claim.ID, false)
	}
	return err
}

// Wait returns once the background work has ended.
func (s *Service) Wait() { s.dropped.Wait() }

func (s *Service) provider(hosting string) provider {
	if hosting == store.HostingCommand {
		return command{s.Config}
	}
	return pool{s.Config}
}

// IsGone reports whether the hosting says that a claimed Machine's VM exists no
// more. Any doubt is a no.
func (s *Service) IsGone(ctx context.Context, machineID string) bool {
	claim, err := store.Fetch(ctx, s.Store, func(tx *store.Tx) (store.Claim, error) { return tx.ClaimOn(machineID) })
	if err != nil {
		return false
	}
	gone, err := s.provider(claim.Hosting).isGone(ctx, claim)
	if err != nil {
		s.Log.Warn("cannot look up a VM", "of", claim.Purpose, "error", err)
	}
	return gone
}

// Inspect is host.Inspect for a claimed Machine, and returns the owner with which to change it.
//
// The host is judged by the epoch that the claim remembers, which rises only
// afterwards. So no number of restarts lets an old copy of the store catch up with it.
func (s *Service) Inspect(ctx context.Context, host *agent.Host, machineID string, generation int64, probe string) (agent.Inspection, agent.Owner, error) {
	claim, err := store.Fetch(ctx, s.Store, func(tx *store.Tx) (store.Claim, error) { return tx.ClaimOn(machineID) })
	if err != nil {
		return agent.Inspection{}, agent.Owner{}, err
	}
	found, owner, err := s.Peek(ctx, host, claim, generation, probe)
	if err == nil && owner.Epoch < s.Store.Epoch {
		owner.Epoch = s.Store.Epoch
		err = s.Store.Write(ctx, func(tx *store.Tx) error { return tx.RaiseClaimEpoch(claim.ID, owner.Epoch) })
	}
	return found, owner, err
}

// Peek is Inspect for a rehearsal: it leaves the store as it is.
func (s *Service) Peek(ctx context.Context, host *agent.Host, claim store.Claim, generation int64, probe string) (agent.Inspection, agent.Owner, error) {
	owner := machine.Owner(s.Store, claim, generation)
	found, err := host.Inspect(ctx, owner, probe)
	if errors.Is(err, agent.ErrHostAhead) {
		err = fmt.Errorf("%w; to go on regardless, run `airlift machine accept %s`", err, claim.MachineID)
	}
	return found, owner, err
}
