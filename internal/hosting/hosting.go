// Package hosting gives resources their VMs, from the pool of registered
// Machines or from an operator's command, and takes them back.
package hosting

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"airlift.example/airlift/bundle"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

const (
	releaseWorkers = 8
	// claimPrefix keeps a claim's lease apart from that of the Machine with the same id.
	claimPrefix = "claim/"
)

// VMRequest describes the VM for one slot of a resource.
type VMRequest struct {
	// Instance is spelled as in the spec, and empty for a resource that has only one VM.
	Instance      string
	SubnetID      string
	VMOfferID     string
	VolumeOfferID string
	VolumeSizeGiB int
	Selector      map[string]string
	// Public says that the VM needs a public address.
	Public bool
	// Preferred is the public address of the pool's Machine to take first, if it is free.
	Preferred string
	// OwnPorts says that the service does not use its kind's default ports, so a host on which they are taken may fit.
	OwnPorts bool
	// Avoid holds the keys of Machines that the resource has given back as unfit.
	Avoid []string
	// SpreadBy is a label's key. The pool prefers the values of which the resource holds the fewest Machines.
	// It is the same in all requests of a resource.
	SpreadBy string
	// MachineID is the key of the one Machine that may be taken, if the operator has chosen one.
	MachineID string
}

// Slot is the key of the instance's claim.
func (r VMRequest) Slot() string { return resource.Key(r.Instance) }

// Config is what a Service needs.
type Config struct {
	Store       *store.Store
	Connections *hosts.Connections
	Bundle      *bundle.Bundle
	// New resources get their VMs from Command if that is configured, and otherwise from Pool.
	Pool        Provider
	Command     Command
	Coordinator *reconcile.Coordinator
	Resync      time.Duration
	Log         *slog.Logger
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
	releaseUnderLease := func(ctx context.Context, id string) reconcile.Result {
		return s.Coordinator.Hold(ctx, claimPrefix+id, claimPrefix+id, func(ctx context.Context) reconcile.Result {
			return s.releaseDropped(ctx, id)
		})
	}
	s.dropped = reconcile.NewQueue(ctx, releaseWorkers, config.Resync, releaseUnderLease)
	return s
}

// Resume queues the releases that an earlier daemon left unfinished.
func (s *Service) Resume(ctx context.Context) error {
	claims, err := store.Fetch(ctx, s.Store, (*store.Tx).DroppedClaims)
	for _, claim := range claims {
		s.dropped.Recall(claim.ID, reconcile.Failing)
	}
	return err
}

// Heard acts on what another daemon has announced. It ignores what it does not know.
func (s *Service) Heard(signal string) {
	if id, ok := strings.CutPrefix(signal, claimPrefix); ok {
		s.dropped.Wake(id, false)
	}
}

// Wait returns once the background work has ended.
func (s *Service) Wait() { s.dropped.Wait() }

func (s *Service) provider(hosting string) Provider {
	if hosting == store.HostingCommand {
		return s.Command
	}
	return s.Pool
}

// IsGone reports whether the hosting says that a claimed Machine's VM exists no
// more. Any doubt is a no.
func (s *Service) IsGone(ctx context.Context, machineID string) bool {
	claim, err := store.Fetch(ctx, s.Store, func(tx *store.Tx) (store.Claim, error) { return tx.ClaimOn(machineID) })
	if err != nil {
		return false
	}
	gone, err := s.provider(claim.Hosting).IsGone(ctx, claim)
	if err != nil {
		s.Log.Warn("cannot look up a VM", "of", claim.Purpose, "error", err)
	}
	return gone
}
