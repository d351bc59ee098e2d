package hosting

import (
	"context"
	"net/netip"

	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/hosting/protocol"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// FloatingIPs is the controller of the kind FloatingIp. One with an address in its spec is the
// operator's to route. One without is the hosting command's, which knows it by its id.
type FloatingIPs struct{ *Service }

// Admit is the admission rule of a FloatingIp.
func (f FloatingIPs) Admit(change *admission.Change) error {
	spec := change.New.Spec.(*resource.FloatingIP)
	if change.Old != nil {
		old := change.Old.Spec.(*resource.FloatingIP)
		if !change.Whole && spec.Address == "" {
			spec.Address = old.Address
		}
		switch {
		case spec.Address == old.Address:
			return nil
		case spec.Address == "" || old.Address == "":
			change.Add("spec.address", "cannot be added or taken away; create another FloatingIp")
			return nil
		}
		if err := change.OnlyIfUnused("spec.address"); err != nil {
			return err
		}
	}
	if spec.Address == "" {
		if f.Command == "" {
			change.Add("spec.address", "is required, since the daemon has no --hosting-command that could allocate one")
		}
		return nil
	}
	change.New.Status.AddressStatus = &resource.AddressStatus{PublicIPv4: spec.Address}
	others, err := change.Tx.Overlapping(change.New)
	for _, other := range others {
		change.Add("spec.address", "%s is already the address of %s", spec.Address, change.Rights.Name(other))
	}
	return err
}

// IsAllocated says that a FloatingIp comes from the hosting command.
func IsAllocated(floating *resource.Resource) bool {
	return floating.Spec.(*resource.FloatingIP).Address == ""
}

// Reconcile implements reconcile.Controller.
func (f FloatingIPs) Reconcile(ctx context.Context, pass *reconcile.Pass) error {
	r := pass.Resource
	if r.Status.AddressStatus != nil {
		pass.SkipResyncs()
		return nil
	}
	folder, err := store.Fetch(ctx, f.Store, func(tx *store.Tx) (*resource.Resource, error) { return tx.Get(r.Metadata.FolderID) })
	if err != nil {
		return err
	}
	if err := pass.Step("allocateAddress", "asking the hosting command for an address"); err != nil {
		return err
	}
	reply, err := command{f.Config}.call(ctx, protocol.Request{
		Action: protocol.AllocateIP, ClaimID: r.Key(), Folder: &protocol.Place{ID: folder.Key(), Name: folder.Metadata.Name},
	})
	if err != nil {
		return err
	}
	if address, err := netip.ParseAddr(reply.PublicIPv4); err != nil || !address.Is4() {
		return needsOperator("the hosting command's reply has no IPv4 address in publicIpv4")
	}
	pass.Publish(reconcile.Observation{Status: resource.Observed{AddressStatus: &resource.AddressStatus{PublicIPv4: reply.PublicIPv4}}})
	return nil
}

// Delete implements reconcile.Controller. An address that never reached the status may yet have been allocated.
func (f FloatingIPs) Delete(ctx context.Context, pass *reconcile.Pass) error {
	if !IsAllocated(pass.Resource) {
		return nil
	}
	_, err := command{f.Config}.call(ctx, protocol.Request{Action: protocol.ReleaseIP, ClaimID: pass.Resource.Key()})
	return err
}

// Attach has the hosting command route an allocated address to a VM of its own.
func (s *Service) Attach(ctx context.Context, floatingID string, vm store.Claim) error {
	if vm.Hosting != store.HostingCommand {
		return needsOperator("the VM is from the pool, so the FloatingIp needs a spec.address that you route to it")
	}
	_, err := command{s.Config}.call(ctx, protocol.Request{Action: protocol.AttachIP, ClaimID: floatingID, VMClaimID: vm.ID})
	return err
}

// Detach undoes Attach, unless the address has moved on.
func (s *Service) Detach(ctx context.Context, floatingID, vmClaimID string) error {
	_, err := command{s.Config}.call(ctx, protocol.Request{Action: protocol.DetachIP, ClaimID: floatingID, VMClaimID: vmClaimID})
	return err
}
