package etcd

import (
	"slices"
	"strings"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// Replace reads the operation that moves an instance to another VM. It only retires the
// instance's claim: to the planner that is one member to add and one to remove.
func (c *Controller) Replace(body []byte) (admission.Operation, error) {
	var asked ReplaceRequest
	if err := resource.DecodeStrictly(body, "", &asked); err != nil {
		return admission.Operation{}, admission.Refuse(admission.Invalid, "%s", err)
	}
	asked = ReplaceRequest{Instance: resource.Key(asked.Instance), MachineID: resource.Key(asked.MachineID)}
	var caller access.Rights
	return admission.Operation{
		Arguments: asked,
		Authorize: func(_ *store.Tx, rights access.Rights) error {
			caller = rights
			return nil
		},
		Begin:  func(tx *store.Tx, r *resource.Resource) error { return c.retire(tx, caller, r, asked) },
		Urgent: func(tx *store.Tx, r *resource.Resource) (bool, error) { return isDown(tx, r, asked.Instance) },
	}, nil
}

// isDown says that the last pass found the slot's present VM out of order.
// The pending operation may be waiting for just that.
func isDown(tx *store.Tx, r *resource.Resource, slot string) (bool, error) {
	claims, err := tx.ClaimsOf(r.Key())
	at := slices.IndexFunc(claims, func(claim store.Claim) bool { return claim.Slot == slot && !claim.Retired })
	if at < 0 {
		return false, err
	}
	return slices.ContainsFunc(resource.StatusOrZero[Status](r).Instances, func(i InstanceStatus) bool {
		down := i.Health == HealthUnknown || i.Health == Unhealthy && i.Transition == ""
		return down && resource.Key(i.MachineID) == claims[at].MachineID
	}), err
}

func (c *Controller) retire(tx *store.Tx, caller access.Rights, r *resource.Resource, asked ReplaceRequest) error {
	instance, err := findInstance(r, asked.Instance)
	if err != nil {
		return err
	}
	request := vmRequest(r.Spec.(*Spec), instance)
	request.MachineID = asked.MachineID
	return c.Hosting.ReplaceAs(tx, caller, r, request)
}

// findInstance fails with a refusal.
func findInstance(r *resource.Resource, slot string) (Instance, error) {
	var ids []string
	for _, instance := range r.Spec.(*Spec).Instances {
		if resource.Key(instance.ID) == slot {
			return instance, nil
		}
		ids = append(ids, resource.Key(instance.ID))
	}
	const refusal = "%s has no instance %q; it has %s"
	return Instance{}, admission.Refuse(admission.Invalid, refusal, r, slot, strings.Join(ids, ", "))
}
