package admission

import (
	"errors"
	"slices"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// The daemon sends a service's private keys to whatever host the route of its Machine leads to. So to change that
// route is to read those secrets. This lasts until the host is clean: a cleaning that is sent elsewhere would free a
// host that still has them.

// holderOf returns false for a Machine that is free.
func (c *Change) holderOf(machine *resource.Resource) (access.Holder, bool, error) {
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
func checkClaimedMachine(c *Change) error {
	holder, claimed, err := c.holderOf(c.Old)
	if err != nil || !claimed {
		return err
	}
	old, next := c.Old.Spec.(*resource.Machine), c.New.Spec.(*resource.Machine)
	if resource.Key(old.VpcSubnetID) != resource.Key(next.VpcSubnetID) {
		c.Add("spec.vpcSubnetId", "cannot change while the Machine is claimed for %s", holder.Name)
	}
	if old.PrivateIPv4 != next.PrivateIPv4 {
		c.Add("spec.privateIpv4", "cannot change while the Machine is claimed for %s", holder.Name)
		return nil
	}
	if !holder.Secrets && !slices.EqualFunc(old.Route(), next.Route(), sameHop) {
		c.forbid("spec.ssh", "changing it needs the action readSecrets on %s, whose keys the host receives", holder.Name)
	}
	return nil
}

func sameHop(a, b resource.Hop) bool {
	a.PrivateKeyID = resource.Key(a.PrivateKeyID)
	b.PrivateKeyID = resource.Key(b.PrivateKeyID)
	return a == b
}

// checkKeyOfClaimedMachines guards a new key pair in a stored SshPrivateKey. An sshd can give each key another
// command or destination, so the key is a part of the route.
func checkKeyOfClaimedMachines(c *Change) error {
	machines, err := c.Tx.Referrers(c.New.Key())
	if err != nil {
		return err
	}
	for _, machine := range machines {
		holder, claimed, err := c.holderOf(machine)
		if err != nil {
			return err
		}
		if claimed && !holder.Secrets {
			c.forbid("spec", "replacing the key needs the action readSecrets on %s, since it logs in to %s",
				holder.Name, c.Rights.Name(machine))
			return nil
		}
	}
	return nil
}
