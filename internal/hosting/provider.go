package hosting

import (
	"context"
	"errors"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/hosting/protocol"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/store"
)

// ErrShortage is the cause when the pool has too few Machines.
var ErrShortage = errors.New("too few free Machines")

// Provider is a source of VMs. Each method may be repeated after a crash.
type Provider interface {
	// Acquire leaves each requested slot with a claim that has a Machine.
	Acquire(context.Context, *reconcile.Pass, []VMRequest) error
	// Reserve claims what can be claimed without waiting for anything. With
	// includeUnchecked, a Machine that is yet to be checked counts as working.
	Reserve(tx *store.Tx, who Claimant, requests []VMRequest, includeUnchecked bool) error
	// HasSpare only reads. It reports whether a VM that is known to be fit is free for the request.
	HasSpare(tx *store.Tx, who Claimant, request VMRequest) (bool, error)
	// IsGone is true only if the VM is known to exist no more.
	IsGone(context.Context, store.Claim) (bool, error)
	// Release ends the claim. cleaning is the outcome of cleaning its host.
	Release(ctx context.Context, claim store.Claim, cleaning error) error
}

// Command is the Provider that runs an operator's program, which also manages public addresses.
type Command interface {
	Provider
	// Configured says that the daemon has such a program. Without one, each call fails.
	Configured() bool
	Call(context.Context, protocol.Request) (protocol.Reply, error)
}

// CommandFault is for a fault of the hosting command that waiting will not fix.
func CommandFault(format string, args ...any) *condition.Error {
	return condition.New(condition.HostingFailed, format, args...).NeedsOperator()
}

// Attach has the hosting command route an allocated address to a VM of its own.
func (s *Service) Attach(ctx context.Context, floatingID string, vm store.Claim) error {
	if vm.Hosting != store.HostingCommand {
		return CommandFault("the VM is from the pool, so the FloatingIp needs a spec.address that you route to it")
	}
	_, err := s.Command.Call(ctx, protocol.Request{Action: protocol.AttachIP, ClaimID: floatingID, VMClaimID: vm.ID})
	return err
}

// Detach undoes Attach, unless the address has moved on.
func (s *Service) Detach(ctx context.Context, floatingID, vmClaimID string) error {
	request := protocol.Request{Action: protocol.DetachIP, ClaimID: floatingID, VMClaimID: vmClaimID}
	_, err := s.Command.Call(ctx, request)
	return err
}
