package machine

import (
	"errors"
	"slices"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// The daemon sends a service's private keys to whatever host the route of its Machine leads to. So to change that
// route is to read those secrets. This lasts until the host is clean: a cleaning that is sent elsewhere would free a
// host that still has them.

// holderOf returns false for a Machine that is free.
func holderOf(c *admission.Change, machine *resource.Resource) (access.Holder, bool, error) {
	claim, err := c.Tx.ClaimOn(machine.Key())
	if errors.Is(err, store.ErrNotFound) {
		return access.Holder{}, false, nil
	}
	if err != nil {
		return access.Holder{}, false, err
	}
	holder, err := c.Rights.HolderOf(claim)
	return holder, true, err
}

// checkClaimedMachine refuses the changes to a stored Machine that its claim rules out.
func checkClaimedMachine(c *admission.Change) error {
	holder, claimed, err := holderOf(c, c.Old)
	if err != nil || !claimed {
		return err
	}
	old := c.Old.Spec.(*Spec)
	next := c.New.Spec.(*Spec)
	if resource.Key(old.VpcSubnetID) != resource.Key(next.VpcSubnetID) {
		c.Add("spec.vpcSubnetId", "cannot change while the Machine is claimed for %s", holder.Name)
	}
	const needsSecrets = "changing it needs the action readSecrets on %s, whose keys the host receives"
	switch {
	case holder.Secrets:
	case old.PrivateIPv4 != next.PrivateIPv4:
		c.Forbid("spec.privateIpv4", needsSecrets, holder.Name)
	case !slices.EqualFunc(old.Route(), next.Route(), sameHop):
		c.Forbid("spec.ssh", needsSecrets, holder.Name)
	}
	return nil
}

func sameHop(a, b Hop) bool {
	a.PrivateKeyID = resource.Key(a.PrivateKeyID)
	b.PrivateKeyID = resource.Key(b.PrivateKeyID)
	return a == b
}

// checkKeyOfClaimedMachines guards a new key pair in a stored SshPrivateKey. An sshd can give each key another
// command or destination, so the key is a part of the route.
func checkKeyOfClaimedMachines(c *admission.Change) error {
	machines, err := c.Tx.Referrers(c.New.Key())
	if err != nil {
		return err
	}
	for _, machine := range machines {
		holder, claimed, err := holderOf(c, machine)
		if err != nil {
			return err
		}
		if claimed && !holder.Secrets {
			c.Forbid("spec", "replacing the key needs the action readSecrets on %s, since it logs in to %s",
				holder.Name, c.Rights.Name(machine))
			return nil
		}
	}
	return nil
}

// checkDelete also gives up the claim, if that is asked for and allowed.
func checkDelete(tx *store.Tx, rights access.Rights, machine *resource.Resource, abandon bool) error {
	claim, err := tx.ClaimOn(machine.Key())
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	holder, err := rights.HolderOf(claim)
	if err != nil {
		return err
	}
	ending, err := admission.IsEnding(tx, claim)
	switch {
	case err != nil:
		return err
	case !ending:
		return admission.Refuse(admission.InUse, "%s is claimed for %s; replace that instance or delete its resource first",
			machine, holder.Name)
	case abandon && claim.DroppedAt == 0:
		return admission.Refuse(admission.InUse, "%s is still being cleaned of %s; abandon it if that fails",
			machine, holder.Name)
	case abandon && !holder.Secrets:
		// Its host could be registered again, with all that is on it.
		return admission.Refuse(admission.Forbidden,
			"abandoning %s needs the action readSecrets on %s, whose data and keys stay on the host",
			machine, holder.Name)
	case abandon:
		return tx.RemoveClaim(claim.ID)
	case claim.DroppedAt > 0:
		return admission.Refuse(admission.InUse,
			"%s still holds the data and keys of %s, and is cleaned when it answers again; if it never will, "+
				"delete it with --abandon",
			machine, holder.Name)
	}
	return nil
}
