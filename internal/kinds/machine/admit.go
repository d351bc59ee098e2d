package machine

import (
	"cmp"
	"net/netip"

	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/kinds/network"
)

func admit(c *admission.Change) error {
	machine := c.New.Spec.(*Spec)
	if c.Old != nil {
		old := c.Old.Spec.(*Spec)
		keepHostKeys(&machine.SSH, old.SSH)
		if err := checkClaimedMachine(c); err != nil {
			return err
		}
	}
	subnet, err := c.Tx.Get(machine.VpcSubnetID)
	if err != nil {
		return err
	}
	if within := subnet.Spec.(*network.SubnetSpec).Range(); !within.Contains(netip.MustParseAddr(machine.PrivateIPv4)) {
		c.Add("spec.privateIpv4", "%s is not inside %s, the range of %s", machine.PrivateIPv4, within, c.Rights.Name(subnet))
	}
	others, err := c.Tx.Overlapping(c.New)
	for _, other := range others {
		c.Add("spec.privateIpv4", "%s is already the address of %s", machine.PrivateIPv4, c.Rights.Name(other))
	}
	return err
}

func keepHostKeys(next *SSH, old SSH) {
	next.HostKey = cmp.Or(next.HostKey, old.HostKey)
	for i := range next.Jump {
		for _, hop := range old.Jump {
			if hop.Address == next.Jump[i].Address {
				next.Jump[i].HostKey = cmp.Or(next.Jump[i].HostKey, hop.HostKey)
			}
		}
	}
}
