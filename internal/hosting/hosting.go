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
	// Slot is in lower case.
	Slot          string
	SubnetID      string
	VMOfferID     string
	VolumeOfferID string
	VolumeSizeGiB int
	Selector      map[string]string
}

// provider is a source of VMs. Each method may be repeated after a crash.
type provider interface {
	// acquire leaves each wanted slot with a claim that has a Machine.
	acquire(context.Context, *reconcile.Pass, []Want) error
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

// Machines returns the Machine of each wanted slot, and acquires those that the resource lacks.
func (s *Service) Machines(ctx context.Context, pass *reconcile.Pass, wants []Want) (map[string]*resource.Resource, error) {
	hosting := store.HostingPool
	if s.Command != "" {
		hosting = store.HostingCommand
	}
	machines, claims, err := s.held(ctx, pass.Resource)
	if err != nil {
		return nil, err
	}
	var lacking []Want
	for _, want := range wants {
		if machines[want.Slot] == nil {
			lacking = append(lacking, want)
		}
	}
	if len(lacking) == 0 {
		return machines, nil
	}
	// A resource stays with the hosting that it began with.
	if len(claims) > 0 {
		hosting = claims[0].Hosting
	}
	if err := s.provider(hosting).acquire(ctx, pass, lacking); err != nil {
		return nil, err
	}
	machines, _, err = s.held(ctx, pass.Resource)
	return machines, err
}

func (s *Service) held(ctx context.Context, r *resource.Resource) (machines map[string]*resource.Resource, claims []store.Claim, err error) {
	machines = map[string]*resource.Resource{}
	err = s.Store.Read(ctx, func(tx *store.Tx) error {
		claims, err = tx.ClaimsOf(r.Key())
		for _, claim := range claims {
			if claim.MachineID != "" && err == nil {
				machines[claim.Slot], err = tx.Get(claim.MachineID)
			}
		}
		return err
	})
	return machines, claims, err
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
	owner := agent.Owner{Installation: s.Store.ID, Resource: claim.ResourceID, Generation: generation, Epoch: claim.Epoch}
	found, err := host.Inspect(ctx, owner, probe)
	if err == nil && owner.Epoch < s.Store.Epoch {
		owner.Epoch = s.Store.Epoch
		err = s.Store.Write(ctx, func(tx *store.Tx) error { return tx.RaiseClaimEpoch(claim.ID, owner.Epoch) })
	}
	return found, owner, err
}

// addClaim stores a new claim, unless the spec that asks for it has been replaced.
func (c Config) addClaim(tx *store.Tx, r *resource.Resource, want Want, hosting, machineID string) (store.Claim, error) {
	claim := store.Claim{
		ID: resource.NewID(), ResourceID: r.Key(), Slot: want.Slot, Hosting: hosting, MachineID: machineID, Epoch: c.Store.Epoch,
		Purpose: fmt.Sprintf("%s, instance %s", r, want.Slot),
	}
	current, err := tx.Get(r.Key())
	if err != nil {
		return claim, err
	}
	if current.Metadata.Generation != r.Metadata.Generation {
		return claim, errors.New("the spec has changed")
	}
	return claim, tx.PutClaim(claim)
}
