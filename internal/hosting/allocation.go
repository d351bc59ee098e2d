package hosting

import (
	"fmt"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// Allocation is a claim with its Machine, which is nil until a hosting command has made it.
type Allocation struct {
	store.Claim
	Machine *VM
}

// VM is what a service may know of a Machine.
type VM struct {
	// ID is spelled as it was given.
	ID, Name                 string
	SubnetID                 string
	PrivateIPv4, PublicIPv4  string
	VMOfferID, VolumeOfferID string
	VolumeSizeGiB            int
	Warnings                 []string
	Labels                   map[string]string
	// Drained says that the operator wants the Machine out of use. The pool gives it to no resource.
	Drained bool
}

// VMSpec is the spec of a resource that can be claimed.
type VMSpec interface {
	VM(*resource.Resource) *VM
}

// Label names the VM in messages.
func (a Allocation) Label() string {
	if a.Machine == nil {
		return "the unfinished VM of " + a.Purpose
	}
	return fmt.Sprintf("%s (%s)", a.Machine.Name, a.Machine.PrivateIPv4)
}

// Attribute ties a fault or a warning to the VM. It returns nil for nil.
func (a Allocation) Attribute(err error) error {
	if a.Machine == nil {
		return condition.OnHost("", a.Label(), err)
	}
	return condition.OnHost(a.Machine.Name, a.Label(), err)
}

// Warnings are those of the VM's host.
func (a Allocation) Warnings() []error {
	if a.Machine == nil {
		return nil
	}
	var warnings []error
	for _, warning := range a.Machine.Warnings {
		warnings = append(warnings, a.Attribute(hosts.Warning(warning)))
	}
	return warnings
}

// Fills reports whether this is the claim of the slot, and not one from which the slot is moving away.
func (a Allocation) Fills(slot string) bool { return a.Slot == slot && !a.Retired }

// Allocations returns all that a resource holds, in the order of the slots.
func Allocations(tx *store.Tx, r *resource.Resource) ([]Allocation, error) {
	claims, err := tx.ClaimsOf(r.Key())
	if err != nil {
		return nil, err
	}
	held := make([]Allocation, len(claims))
	for i, claim := range claims {
		held[i].Claim = claim
		if claim.MachineID == "" {
			continue
		}
		machine, err := tx.Get(claim.MachineID)
		if err != nil {
			return nil, err
		}
		held[i].Machine = machine.Spec.(VMSpec).VM(machine)
	}
	return held, nil
}
