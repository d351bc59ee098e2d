package openvpn

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// A replacement only retires the server's claim, and all else follows from the claims and the hosts. So a pass
// that begins at any point of one finishes it. The retired VM serves until its successor has been seen to work.

// predecessor is a retired VM on which the server is still installed.
type predecessor struct {
	vm      hosting.Holding
	serving bool
	// status stays the server's until the VM is released.
	status resource.Observed
}

// reconcile goes round again only after it has given back a Machine, which is not tried twice.
func (s *server) reconcile(ctx context.Context) error {
	for {
		if err := s.visitRetired(ctx); err != nil {
			return err
		}
		trouble := s.converge(ctx)
		if trouble == nil {
			return nil
		}
		if err := s.Store.Read(ctx, s.pass.Guard); err != nil {
			return err
		}
		givenBack, err := s.giveBack(ctx)
		switch {
		case err != nil:
			return err
		case givenBack:
			continue
		case s.predecessor != nil:
			return s.keepPredecessor(ctx, trouble)
		}
		return trouble
	}
}

// visitRetired finds the predecessor, and releases the retired VMs that are known to serve nobody.
func (s *server) visitRetired(ctx context.Context) error {
	s.predecessor = nil
	if len(s.retired) == 0 {
		return nil
	}
	var found *predecessor
	var idle []hosting.Holding
	for _, vm := range s.retired {
		if vm.Machine == nil {
			idle = append(idle, vm)
			continue
		}
		s.turnTo(vm)
		if err := s.withdrawAccess(ctx); err != nil {
			return err
		}
		bare := s.fault == nil && s.probe["installed"] == nil && s.probe["running"] == nil
		switch {
		case bare || s.rejected && s.fault != nil || errors.Is(s.fault, errGone):
			idle = append(idle, vm)
		case s.fault != nil:
			// A host that does not answer may still serve, so it too waits for its successor.
		case found == nil || !found.serving && s.serves():
			_ = s.verify(ctx) // for the addons' status; its faults may be the reason for the move
			found = &predecessor{vm: vm, serving: s.serves(), status: s.status()}
		}
	}
	s.predecessor = found
	if !s.resource.Status.Paused {
		for _, vm := range idle {
			if err := s.pass.Step(fmt.Sprintf(releaseText, vm.Label())); err != nil {
				return err
			}
			if err := s.Hosting.Release(ctx, s.pass, vm); err != nil {
				return err
			}
		}
	}
	return s.Store.Read(ctx, s.readVMs)
}

// withdrawAccess takes the urgent steps on a retired VM, so that a revocation does not wait for the successor.
// A step that fails there must not hold up the move, so only the end of the pass is an error.
func (s *server) withdrawAccess(ctx context.Context) error {
	for range mostRepeats {
		seen, err := s.observe(ctx)
		if err != nil {
			return err
		}
		steps := plan(seen)
		if len(steps) == 0 || !steps[0].action.urgent() {
			break
		}
		if err := s.take(ctx, seen, steps[0]); err != nil {
			break
		}
	}
	return s.pass.Err()
}

// keepPredecessor gives the retired VM the full care of a server for as long as its successor does not work.
func (s *server) keepPredecessor(ctx context.Context, trouble error) error {
	vm, pending := s.predecessor.vm, s.pending
	s.predecessor = nil
	s.turnTo(vm)
	err := s.converge(ctx)
	s.pass.Publish(s.status(), pending...)
	if err != nil {
		return errors.Join(trouble, err)
	}
	return fmt.Errorf("%w; %s serves until its successor works", trouble, vm.Label())
}

// giveBack exchanges a Machine of the pool that turned out unfit before the server was installed on it.
// If there is no other, a replacement is called off, and a new server keeps the Machine until it is fixed.
func (s *server) giveBack(ctx context.Context) (bool, error) {
	neverServed := len(s.retired) > 0 || s.record.Server.Certificate == ""
	if !s.rejected || !neverServed || s.vm.Hosting != store.HostingPool || s.resource.Status.Paused {
		return false, nil
	}
	request := s.replaceOperation()
	if request == "" {
		request = s.resource.Status.LastChangeRequest.ID
	}
	if s.record.GivenBack.RequestID != request {
		s.record.GivenBack = givenBack{RequestID: request}
	}
	if !slices.Contains(s.record.GivenBack.MachineIDs, s.vm.MachineID) {
		s.record.GivenBack.MachineIDs = append(s.record.GivenBack.MachineIDs, s.vm.MachineID)
	}
	if err := s.save(); err != nil {
		return false, err
	}

	cause := fmt.Sprintf("%s: %s", s.vm.Label(), errors.Join(s.fault, s.unfit))
	want := s.want()
	want.Avoid = s.record.GivenBack.MachineIDs
	err := s.write(ctx, func(tx *store.Tx) error { return s.Hosting.Replace(tx, s.resource, want) })
	if _, refused := errors.AsType[*admission.Refusal](err); refused {
		if len(s.retired) == 0 {
			return false, nil
		}
		err = s.callOff(ctx, cause)
	}
	if err != nil {
		return false, err
	}
	s.report(resource.EventFailed, "given back as unfit: "+cause)
	return true, s.Store.Read(ctx, s.readVMs)
}

// callOff gives the slot back to the retired VM and fails the operation, both in one transaction.
func (s *server) callOff(ctx context.Context, cause string) error {
	former := s.retired[0]
	if s.predecessor != nil {
		former = s.predecessor.vm
	}
	message := fmt.Sprintf("the server stays on %s, since no other Machine is fit: %s", former.Label(), cause)
	return s.write(ctx, func(tx *store.Tx) error {
		if err := tx.RetireClaim(s.vm.ID); err != nil {
			return err
		}
		if err := tx.ReinstateClaim(former.ID); err != nil {
			return err
		}
		return tx.EndOperation(s.replaceOperation(), resource.UnableToReconcile, message)
	})
}

// replaceOperation returns the id of the pending request to replace the server, if there is one.
func (s *server) replaceOperation() string {
	for _, o := range s.pass.Operations {
		if o.Verb == api.VerbReplace {
			return o.ID
		}
	}
	return ""
}

func (s *server) write(ctx context.Context, change func(*store.Tx) error) error {
	return s.Store.Write(ctx, func(tx *store.Tx) error {
		if err := s.pass.Guard(tx); err != nil {
			return err
		}
		return change(tx)
	})
}

// turnToPublished turns to the retired VM if the status says that it is still the one that serves.
func (s *server) turnToPublished() {
	status := s.resource.Status.VpnStatus
	for _, vm := range s.retired {
		if status != nil && vm.Machine != nil && vm.MachineID == resource.Key(status.MachineID) {
			s.turnTo(vm)
		}
	}
}
