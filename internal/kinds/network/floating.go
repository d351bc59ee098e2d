package network

import (
	"context"
	"net/netip"

	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/hosting/protocol"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// floatingIPs is the controller of the kind FloatingIp. One with an address in its spec is the
// operator's to route. One without is the hosting command's, which knows it by its id.
type floatingIPs struct{ hosting *hosting.Service }

func (f floatingIPs) admit(change *admission.Change) error {
	spec := change.New.Spec.(*FloatingIPSpec)
	if change.Old != nil {
		old := change.Old.Spec.(*FloatingIPSpec)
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
		if !f.hosting.Command.Configured() {
			change.Add("spec.address", "is required, since the daemon has no --hosting-command that could allocate one")
		}
		return nil
	}
	change.New.Status.Observed = &FloatingIPStatus{PublicIPv4: spec.Address}
	others, err := change.Tx.Overlapping(change.New)
	for _, other := range others {
		change.Add("spec.address", "%s is already the address of %s", spec.Address, change.Rights.Name(other))
	}
	return err
}

// IsAllocated says that a FloatingIp comes from the hosting command.
func IsAllocated(floating *resource.Resource) bool {
	return floating.Spec.(*FloatingIPSpec).Address == ""
}

// Reconcile implements reconcile.Controller.
func (f floatingIPs) Reconcile(ctx context.Context, pass *reconcile.Pass) error {
	r := pass.Resource
	if resource.StatusOf[FloatingIPStatus](r) != nil {
		pass.SkipResyncs()
		return nil
	}
	folder, err := store.Fetch(ctx, f.hosting.Store, func(tx *store.Tx) (*resource.Resource, error) {
		return tx.Get(r.Metadata.FolderID)
	})
	if err != nil {
		return err
	}
	if err := pass.Step("allocateAddress", "asking the hosting command for an address"); err != nil {
		return err
	}
	reply, err := f.hosting.Command.Call(ctx, protocol.Request{
		Action: protocol.AllocateIP, ClaimID: r.Key(), Folder: &protocol.Place{ID: folder.Key(), Name: folder.Metadata.Name},
	})
	if err != nil {
		return err
	}
	if address, err := netip.ParseAddr(reply.PublicIPv4); err != nil || !address.Is4() {
		return hosting.CommandFault("the hosting command's reply has no IPv4 address in publicIpv4")
	}
	pass.Publish(reconcile.Observation{Status: &FloatingIPStatus{PublicIPv4: reply.PublicIPv4}})
	return nil
}

// Delete implements reconcile.Controller. An address that never reached the status may yet have been allocated.
func (f floatingIPs) Delete(ctx context.Context, pass *reconcile.Pass) error {
	if !IsAllocated(pass.Resource) {
		return nil
	}
	_, err := f.hosting.Command.Call(ctx, protocol.Request{Action: protocol.ReleaseIP, ClaimID: pass.Resource.Key()})
	return err
}
