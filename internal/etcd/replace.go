package etcd

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// Replace is the admission.Verb that moves an instance to another VM. It only retires the
// instance's claim: to the planner that is one seat to fill and one to clear.
func (c *Controller) Replace(body []byte) (any, func(*store.Tx, *resource.Resource) error, error) {
	var asked api.Replace
	if err := resource.DecodeStrictly(body, "", &asked); err != nil {
		return nil, nil, admission.Refuse(admission.Invalid, "%s", err)
	}
	slot := resource.Key(asked.Instance)
	return api.Replace{Instance: slot}, func(tx *store.Tx, r *resource.Resource) error { return c.retire(tx, r, slot) }, nil
}

func (c *Controller) retire(tx *store.Tx, r *resource.Resource, slot string) error {
	spec := r.Spec.(*resource.Etcd)
	var ids []string
	for _, instance := range spec.Instances {
		ids = append(ids, resource.Key(instance.ID))
	}
	instance := slices.Index(ids, slot)
	if instance < 0 {
		return admission.Refuse(admission.Invalid, "%s has no instance %q; it has %s", r, slot, strings.Join(ids, ", "))
	}
	claims, err := tx.ClaimsOf(r.Key())
	if err != nil {
		return err
	}
	old := slices.IndexFunc(claims, func(claim store.Claim) bool { return claim.Slot == slot && !claim.Retired })
	if old < 0 {
		return admission.Refuse(admission.Invalid, "instance %s of %s has no VM yet, so there is none to replace", slot, r)
	}
	err = c.Hosting.Replace(tx, r, claims[old], wantOf(spec, spec.Instances[instance]))
	if errors.Is(err, hosting.ErrShortage) {
		return admission.Refuse(admission.InUse, "instance %s of %s has nowhere to go: %s", slot, r, err)
	}
	return err
}

// completeReplacements keeps trouble elsewhere in the cluster from failing a replacement that is done.
func completeReplacements(pass *reconcile.Pass, seen situation) {
	for _, o := range pass.Operations {
		var asked api.Replace
		if o.Verb != api.VerbReplace || json.Unmarshal([]byte(o.Arguments), &asked) != nil {
			continue
		}
		if !seen.any(func(m seat) bool { return m.id == asked.Instance && !m.settled() }) {
			pass.Complete(o)
		}
	}
}
