// Package command takes VMs from an operator's program. docs/hosting.md describes what that must do.
package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/hosting/protocol"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/kinds/machine"
	"airlift.example/airlift/internal/kinds/network"
	"airlift.example/airlift/internal/parallel"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// Command is the hosting.Command. Each of its VMs becomes a Machine that has its claim's id, and goes with the claim.
type Command struct {
	Store       *store.Store
	Admission   *admission.Service
	Connections *hosts.Connections
	// Run is nil if the daemon has no hosting command.
	Run Runner
}

// Configured implements hosting.Command.
func (c Command) Configured() bool { return c.Run != nil }

// Acquire implements hosting.Provider.
func (c Command) Acquire(ctx context.Context, pass *reconcile.Pass, requests []hosting.VMRequest) error {
	return errors.Join(parallel.Each(requests, func(request hosting.VMRequest) error {
		if err := c.create(ctx, pass, request); err != nil {
			return fmt.Errorf("create the VM of %s: %w", hosting.Purpose(pass.Resource, request), err)
		}
		return nil
	})...)
}

// Reserve claims nothing: only the command knows whether it can make a VM.
func (Command) Reserve(_ *store.Tx, who hosting.Claimant, requests []hosting.VMRequest, _ bool) error {
	for _, request := range requests {
		if request.MachineID != "" {
			return admission.Refuse(admission.Invalid,
				"%s cannot move to a chosen Machine, since the hosting command makes its VMs; "+
					"repeat the request without naming a Machine", hosting.Purpose(who.Resource, request))
		}
	}
	return nil
}

// HasSpare implements hosting.Provider. The command's VMs are made on demand, so none is known to be fit.
func (Command) HasSpare(*store.Tx, hosting.Claimant, hosting.VMRequest) (bool, error) {
	return false, nil
}

func (c Command) create(ctx context.Context, pass *reconcile.Pass, request hosting.VMRequest) error {
	r := pass.Resource
	var claim store.Claim
	var vm protocol.VM
	// The claim is stored before the call, so that after a crash the same VM is asked for.
	err := c.Store.Write(ctx, func(tx *store.Tx) (err error) {
		if err := pass.Guard(tx); err != nil {
			return err
		}
		claim, err = c.ensureClaim(tx, r, request)
		if err != nil {
			return err
		}
		vm, err = describeVM(tx, r, request)
		return err
	})
	if err != nil {
		return err
	}
	reply, err := c.Call(ctx, protocol.Request{Action: protocol.Create, ClaimID: claim.ID, VM: &vm})
	if err != nil {
		return err
	}
	if reply.SSH == nil {
		return hosting.CommandFault("the hosting command's reply has no ssh block")
	}
	if request.Public && reply.PublicIPv4 == "" {
		return hosting.CommandFault("the hosting command's reply has no publicIpv4, which createPublicIpv4 asks for")
	}

	const maxNamePrefix = 180 // leaves room for the slot within a name's limit
	vmResource := &resource.Resource{
		APIVersion: resource.APIVersion,
		Kind:       machine.Kind,
		Metadata: resource.Metadata{
			ID: claim.ID, Name: fmt.Sprintf("%.*s-%s", maxNamePrefix, r.Metadata.Name, cmp.Or(request.Slot(), "server")),
			FolderID: r.Metadata.FolderID, Labels: request.Selector,
		},
		Spec: &machine.Spec{
			VpcSubnetID: request.SubnetID, PrivateIPv4: reply.PrivateIPv4, PublicIPv4: reply.PublicIPv4, SSH: routeOf(reply.SSH),
			VMOfferID: request.VMOfferID, VolumeOfferID: request.VolumeOfferID, VolumeSizeGiB: request.VolumeSizeGiB,
		},
	}
	err = c.Store.Write(ctx, func(tx *store.Tx) error {
		if err := resolveKeys(tx, vmResource); err != nil {
			return err
		}
		submission := admission.Submission{Resources: []*resource.Resource{vmResource}, User: resource.DaemonActor()}
		if _, err := c.Admission.SubmitIn(tx, submission); err != nil {
			return err
		}
		return tx.FillClaim(claim.ID, claim.ID)
	})
	if _, refused := errors.AsType[*admission.Refusal](err); refused {
		return hosting.CommandFault("the hosting command's reply is unusable: %w", err)
	}
	return err
}

func routeOf(given *protocol.SSH) machine.SSH {
	route := machine.SSH{Hop: machine.Hop(given.Hop)}
	for _, hop := range given.Jump {
		route.Jump = append(route.Jump, machine.Hop(hop))
	}
	return route
}

func (c Command) ensureClaim(tx *store.Tx, r *resource.Resource, request hosting.VMRequest) (store.Claim, error) {
	claims, err := tx.ClaimsOf(r.Key())
	if err != nil {
		return store.Claim{}, err
	}
	fillsSlot := func(claim store.Claim) bool { return claim.Slot == request.Slot() && !claim.Retired }
	if i := slices.IndexFunc(claims, fillsSlot); i >= 0 {
		return claims[i], nil
	}
	return hosting.AddClaim(tx, r, request, store.HostingCommand, "")
}

func describeVM(tx *store.Tx, r *resource.Resource, request hosting.VMRequest) (protocol.VM, error) {
	subnet, err := tx.Get(request.SubnetID)
	if err != nil {
		return protocol.VM{}, err
	}
	subnetSpec := subnet.Spec.(*network.SubnetSpec)
	vpc, err := tx.Get(subnetSpec.VpcID)
	if err != nil {
		return protocol.VM{}, err
	}
	folder, err := tx.Get(r.Metadata.FolderID)
	if err != nil {
		return protocol.VM{}, err
	}
	return protocol.VM{
		Folder:    protocol.Place{ID: folder.Key(), Name: folder.Metadata.Name},
		Vpc:       protocol.Place{ID: vpc.Key(), Name: vpc.Metadata.Name, IPv4CIDR: vpc.Spec.(*network.VpcSpec).IPv4CIDR},
		Subnet:    protocol.Place{ID: subnet.Key(), Name: subnet.Metadata.Name, IPv4CIDR: subnetSpec.IPv4CIDR},
		VMOfferID: request.VMOfferID, VolumeOfferID: request.VolumeOfferID, VolumeSizeGiB: request.VolumeSizeGiB,
		CreatePublicIPv4: request.Public, Labels: request.Selector,
	}, nil
}

// IsGone implements hosting.Provider.
func (c Command) IsGone(ctx context.Context, claim store.Claim) (bool, error) {
	reply, err := c.Call(ctx, protocol.Request{Action: protocol.LookUp, ClaimID: claim.ID})
	if err == nil && !slices.Contains([]string{protocol.Present, protocol.Gone, protocol.Unknown}, reply.State) {
		err = fmt.Errorf("the hosting command answered the state %q", reply.State)
	}
	return err == nil && reply.State == protocol.Gone, err
}

// Release does not insist on a clean host, since the command destroys the VM.
// But a host that is ahead of the store may hold data that this delete never meant.
func (c Command) Release(ctx context.Context, claim store.Claim, cleaning error) error {
	if errors.Is(cleaning, agent.ErrHostAhead) {
		return cleaning
	}
	if _, err := c.Call(ctx, protocol.Request{Action: protocol.Release, ClaimID: claim.ID}); err != nil {
		return err
	}
	defer c.Connections.Drop(claim.ID)
	return c.Store.Write(ctx, func(tx *store.Tx) error {
		if err := tx.RemoveClaim(claim.ID); err != nil {
			return err
		}
		return tx.Remove(claim.ID)
	})
}
