package openvpn

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/service"
	"airlift.example/airlift/internal/store"
)

// A replacement only retires the server's claim, and all else follows from the claims and the hosts. So a pass
// that begins at any point of one finishes it. The retired VM serves until its successor has been seen to work.

// predecessor is a retired VM on which the server is still installed.
type predecessor struct {
	host    *service.Host
	serving bool
	// status stays the server's until the VM is released.
	status service.Status
}

// drive goes round again only after it has given back a Machine, which is not tried twice.
func drive(ctx context.Context, d *deployment) error {
	for {
		if err := d.RecordSpec(ctx); err != nil {
			return err
		}
		if err := d.visitRetired(ctx); err != nil {
			return err
		}
		fault := d.Drive(ctx, d)
		if fault == nil {
			return nil
		}
		// This also fails if the fault was the end of the pass, or a newer request.
		if err := d.RefreshHosts(ctx); err != nil {
			return err
		}
		givenBack, err := d.giveBack(ctx)
		switch {
		case err != nil:
			return err
		case givenBack:
			continue
		case d.predecessor != nil:
			return d.keepPredecessor(ctx, fault)
		}
		return fault
	}
}

// visitRetired finds the predecessor, and releases the retired VMs that are known to serve nobody.
func (d *deployment) visitRetired(ctx context.Context) error {
	d.predecessor = nil
	var idle []*service.Host
	for _, host := range d.retired {
		if host.Machine == nil {
			idle = append(idle, host)
			continue
		}
		old := d.onRetired(host)
		if err := old.withdrawAccess(ctx); err != nil {
			return err
		}
		d.history().collectFrom(ctx, host, false)
		switch {
		case old.servesNobody():
			idle = append(idle, host)
		case host.Fault != nil:
			// A host that does not answer may still serve, so it too waits for its successor.
		case d.predecessor == nil || !d.predecessor.serving && old.serves():
			_ = old.verify(ctx) // for the addons' status; its faults may be the reason for the move
			d.predecessor = &predecessor{host: host, serving: old.serves(), status: old.Status()}
		}
	}
	if d.Resource.Status.Paused {
		return nil
	}
	for _, host := range idle {
		release := func(ctx context.Context) error { return d.Release(ctx, host) }
		step := service.Step{Name: stepRelease, Text: releaseText(host.Label()), Targets: []string{host.ID}, Run: release}
		if err := d.Take(ctx, step); err != nil {
			return err
		}
	}
	return nil
}

func (d *deployment) servesNobody() bool {
	if d.host.Fault != nil {
		return d.rejected || d.host.Gone
	}
	return !d.host.Facts.Has("installed") && !d.host.Facts.Has("running")
}

// withdrawAccess takes the urgent steps on a retired VM, so that a revocation does not wait for the successor.
// A step that fails there must not hold up the move, so only the end of the pass is an error.
func (d *deployment) withdrawAccess(ctx context.Context) error {
	for failed := false; !failed; {
		if err := d.Pass.Observe(ctx, d); err != nil {
			return err
		}
		if len(d.steps) == 0 || !d.steps[0].urgent {
			break
		}
		failed = d.Take(ctx, d.executable(d.steps[0])) != nil
	}
	return d.Err()
}

// keepPredecessor gives the retired VM the full care of a server for as long as its successor does not work.
func (d *deployment) keepPredecessor(ctx context.Context, fault error) error {
	old := d.onRetired(d.predecessor.host)
	err := d.Drive(ctx, old)
	d.Publish(old.Status(), texts(d.steps))
	if err != nil {
		return errors.Join(fault, err)
	}
	return fmt.Errorf("%w; %s serves until its successor works", fault, old.host.Label())
}

// giveBack exchanges a Machine of the pool that turned out unfit before the server was installed on it.
// If there is no other, a replacement is called off, and a new server keeps the Machine until it is fixed.
func (d *deployment) giveBack(ctx context.Context) (bool, error) {
	neverServed := len(d.retired) > 0 || len(d.record.Get().ServerKeys) == 0
	if !d.rejected || !neverServed || d.host.Hosting != store.HostingPool || d.Resource.Status.Paused {
		return false, nil
	}
	if err := d.record.Set(d.noteGivenBack); err != nil {
		return false, err
	}
	unfit := d.host
	cause := unfit.Attribute(errors.Join(unfit.Fault, unfit.Unfit))
	request := d.Requests()[0]
	request.Avoid = d.record.Get().GivenBack.MachineIDs
	err := d.Replace(ctx, request)
	if _, refused := errors.AsType[*admission.Refusal](err); refused {
		if len(d.retired) == 0 {
			return false, nil
		}
		err = d.callOff(ctx, cause)
	}
	if err != nil {
		return false, err
	}
	unfit.Report(resource.EventFailed, "given back as unfit: "+cause.Error())
	// Both hosts may have changed their part, so nothing that is known of them holds.
	for _, host := range d.Hosts() {
		host.Forget()
	}
	d.host = &service.Host{}
	return true, d.RefreshHosts(ctx)
}

func (d *deployment) noteGivenBack(r *record) {
	requestID := d.Resource.Status.LastChangeRequest.ID
	if replace, pending := d.Operation(api.VerbReplace); pending {
		requestID = replace.ID
	}
	if r.GivenBack.RequestID != requestID {
		r.GivenBack = givenBack{RequestID: requestID}
	}
	if !slices.Contains(r.GivenBack.MachineIDs, d.host.MachineID) {
		r.GivenBack.MachineIDs = append(r.GivenBack.MachineIDs, d.host.MachineID)
	}
}

// callOff gives the slot back to the retired VM and fails the operation, both in one transaction.
func (d *deployment) callOff(ctx context.Context, cause error) error {
	former := d.retired[0]
	if d.predecessor != nil {
		former = d.predecessor.host
	}
	message := fmt.Sprintf("the server stays on %s, since no other Machine is fit: %s", former.Label(), cause)
	replace, _ := d.Operation(api.VerbReplace)
	return d.Write(ctx, func(tx *store.Tx) error {
		if err := tx.RetireClaim(d.host.ID); err != nil {
			return err
		}
		if err := tx.ReinstateClaim(former.ID); err != nil {
			return err
		}
		return tx.EndOperation(replace.ID, resource.UnableToReconcile, message)
	})
}

// published returns the deployment that the users reach: that on a retired VM, if the status still names that.
func (d *deployment) published() *deployment {
	status := resource.StatusOf[ServerStatus](d.Resource)
	for _, host := range d.retired {
		if status != nil && host.Machine != nil && host.MachineID == resource.Key(status.MachineID) {
			return d.onRetired(host)
		}
	}
	return d
}
