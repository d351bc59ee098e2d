package etcd

import (
	"encoding/json"
	"slices"
	"strings"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/kinds/etcd/plan"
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
	slot := resource.Key(asked.Instance)
	var caller access.Rights
	return admission.Operation{
		Arguments: ReplaceRequest{Instance: slot},
		Authorize: func(_ *store.Tx, rights access.Rights) error {
			caller = rights
			return nil
		},
		Begin:  func(tx *store.Tx, r *resource.Resource) error { return c.retire(tx, caller, r, slot) },
		Urgent: func(tx *store.Tx, r *resource.Resource) (bool, error) { return isDown(tx, r, slot) },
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

func (c *Controller) retire(tx *store.Tx, caller access.Rights, r *resource.Resource, slot string) error {
	spec := r.Spec.(*Spec)
	var ids []string
	for _, instance := range spec.Instances {
		ids = append(ids, resource.Key(instance.ID))
	}
	instance := slices.Index(ids, slot)
	if instance < 0 {
		return admission.Refuse(admission.Invalid, "%s has no instance %q; it has %s", r, slot, strings.Join(ids, ", "))
	}
	return c.Hosting.ReplaceAs(tx, caller, r, vmRequest(spec, spec.Instances[instance]))
}

// finishedOperations keeps a fault elsewhere in the cluster from failing an operation that is done.
func (c *cluster) finishedOperations() []store.Operation {
	var finished []store.Operation
	for _, o := range c.Operations() {
		if o.Verb == api.VerbRestore && c.seen.RestoreDone() || o.Verb == api.VerbReplace && c.replaceDone(o) {
			finished = append(finished, o)
		}
	}
	return finished
}

func (c *cluster) replaceDone(o store.Operation) bool {
	var asked ReplaceRequest
	if json.Unmarshal([]byte(o.Arguments), &asked) != nil {
		return false
	}
	return !c.seen.Any(func(m plan.Member) bool { return m.ID == asked.Instance && !m.Settled() })
}
