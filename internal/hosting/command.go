package hosting

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/hosting/protocol"
	"airlift.example/airlift/internal/parallel"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// command takes VMs from an operator's program. Each becomes a Machine that has
// its claim's id, and goes with the claim.
type command struct{ Config }

func (c command) acquire(ctx context.Context, pass *reconcile.Pass, wants []VMRequest) error {
	return errors.Join(parallel.Each(wants, func(want VMRequest) error {
		if err := c.create(ctx, pass, want); err != nil {
			return fmt.Errorf("create the VM of %s: %w", purpose(pass.Resource, want), err)
		}
		return nil
	})...)
}

// reserve has nothing to do: only the command knows whether it can make a VM.
func (command) reserve(*store.Tx, claimant, []VMRequest, bool) error { return nil }

func (c command) create(ctx context.Context, pass *reconcile.Pass, want VMRequest) error {
	r := pass.Resource
	var claim store.Claim
	var vm protocol.VM
	// The claim is stored before the call, so that after a crash the same VM is asked for.
	err := c.Store.Write(ctx, func(tx *store.Tx) (err error) {
		if err := pass.Guard(tx); err != nil {
			return err
		}
		if claim, err = c.ensureClaim(tx, r, want); err == nil {
			vm, err = describeVM(tx, r, want)
		}
		return err
	})
	if err != nil {
		return err
	}
	reply, err := c.call(ctx, protocol.Request{Action: protocol.Create, ClaimID: claim.ID, VM: &vm})
	if err != nil {
		return err
	}
	if reply.SSH == nil {
		return needsOperator("the hosting command's reply has no ssh block")
	}
	if want.Public && reply.PublicIPv4 == "" {
		return needsOperator("the hosting command's reply has no publicIpv4, which createPublicIpv4 asks for")
	}

	const maxNamePrefix = 180 // leaves room for the slot within a name's limit
	machine := &resource.Resource{
		APIVersion: resource.APIVersion,
		Kind:       resource.KindMachine,
		Metadata: resource.Metadata{
			ID: claim.ID, Name: fmt.Sprintf("%.*s-%s", maxNamePrefix, r.Metadata.Name, cmp.Or(want.Slot(), "server")),
			FolderID: r.Metadata.FolderID, Labels: want.Selector,
		},
		Spec: &resource.Machine{
			VpcSubnetID: want.SubnetID, PrivateIPv4: reply.PrivateIPv4, PublicIPv4: reply.PublicIPv4, SSH: *reply.SSH,
			VMOfferID: want.VMOfferID, VolumeOfferID: want.VolumeOfferID, VolumeSizeGiB: want.VolumeSizeGiB,
		},
	}
	err = c.Store.Write(ctx, func(tx *store.Tx) error {
		if err := resolveKeys(tx, machine); err != nil {
			return err
		}
		if _, err := c.Admission.SubmitIn(tx, admission.Submission{Resources: []*resource.Resource{machine}, User: resource.DaemonActor()}); err != nil {
			return err
		}
		return tx.FillClaim(claim.ID, claim.ID)
	})
	if _, refused := errors.AsType[*admission.Refusal](err); refused {
		return needsOperator("the hosting command's reply is unusable: %w", err)
	}
	return err
}

func (c command) ensureClaim(tx *store.Tx, r *resource.Resource, want VMRequest) (store.Claim, error) {
	claims, err := tx.ClaimsOf(r.Key())
	if err != nil {
		return store.Claim{}, err
	}
	if i := slices.IndexFunc(claims, func(claim store.Claim) bool { return claim.Slot == want.Slot() && !claim.Retired }); i >= 0 {
		return claims[i], nil
	}
	return addClaim(tx, r, want, store.HostingCommand, "")
}

func describeVM(tx *store.Tx, r *resource.Resource, want VMRequest) (protocol.VM, error) {
	subnet, err := tx.Get(want.SubnetID)
	if err != nil {
		return protocol.VM{}, err
	}
	subnetSpec := subnet.Spec.(*resource.VpcSubnet)
	vpc, vpcErr := tx.Get(subnetSpec.VpcID)
	folder, folderErr := tx.Get(r.Metadata.FolderID)
	if err := errors.Join(vpcErr, folderErr); err != nil {
		return protocol.VM{}, err
	}
	return protocol.VM{
		Folder:    protocol.Place{ID: folder.Key(), Name: folder.Metadata.Name},
		Vpc:       protocol.Place{ID: vpc.Key(), Name: vpc.Metadata.Name, IPv4CIDR: vpc.Spec.(*resource.Vpc).IPv4CIDR},
		Subnet:    protocol.Place{ID: subnet.Key(), Name: subnet.Metadata.Name, IPv4CIDR: subnetSpec.IPv4CIDR},
		VMOfferID: want.VMOfferID, VolumeOfferID: want.VolumeOfferID, VolumeSizeGiB: want.VolumeSizeGiB,
		CreatePublicIPv4: want.Public, Labels: want.Selector,
	}, nil
}

func (c command) isGone(ctx context.Context, claim store.Claim) (bool, error) {
	reply, err := c.call(ctx, protocol.Request{Action: protocol.LookUp, ClaimID: claim.ID})
	if err == nil && !slices.Contains([]string{protocol.Present, protocol.Gone, protocol.Unknown}, reply.State) {
		err = fmt.Errorf("the hosting command answered the state %q", reply.State)
	}
	return err == nil && reply.State == protocol.Gone, err
}

// release does not insist on a clean host, since the command destroys the VM.
// But a host that is ahead of the store may hold data that this delete never meant.
func (c command) release(ctx context.Context, claim store.Claim, cleaning error) error {
	if errors.Is(cleaning, agent.ErrHostAhead) {
		return cleaning
	}
	if _, err := c.call(ctx, protocol.Request{Action: protocol.Release, ClaimID: claim.ID}); err != nil {
		return err
	}
	defer c.Connections.Drop(claim.ID)
	return c.Store.Write(ctx, func(tx *store.Tx) error {
		return errors.Join(tx.RemoveClaim(claim.ID), tx.Remove(claim.ID))
	})
}
