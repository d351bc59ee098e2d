package network

import (
	"net/netip"
	"slices"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// maxRanges bounds the subnets of a Vpc without a range, since each is a rule in every host's firewall.
const maxRanges = 256

// RangeReserver is the spec of a service that has a range of its own, which no subnet of its Vpc may overlap.
type RangeReserver interface {
	// ReservedRange returns the range, and the name of the field that sets it.
	ReservedRange() (field string, reserved netip.Prefix)
}

// subnets holds the admission rules of a VpcSubnet.
type subnets struct{ admission *admission.Service }

func admitVpc(c *admission.Change) error {
	if c.Old != nil && c.Old.Spec.(*VpcSpec).IPv4CIDR != c.New.Spec.(*VpcSpec).IPv4CIDR {
		return c.OnlyIfUnused("spec.ipv4Cidr")
	}
	return nil
}

func (s subnets) admit(c *admission.Change) error {
	subnet := c.New.Spec.(*SubnetSpec)
	old := &SubnetSpec{}
	if c.Old != nil {
		old = c.Old.Spec.(*SubnetSpec)
	}
	moved := resource.Key(old.VpcID) != resource.Key(subnet.VpcID)
	resized := old.IPv4CIDR != subnet.IPv4CIDR
	if c.Old != nil && moved {
		if err := c.OnlyIfUnused("spec.vpcId"); err != nil {
			return err
		}
	}
	if c.Old != nil && resized {
		if err := c.OnlyIfUnused("spec.ipv4Cidr"); err != nil {
			return err
		}
	}
	vpc, err := c.Tx.Get(subnet.VpcID)
	if err != nil {
		return err
	}
	outer, hasRange := vpc.Spec.(*VpcSpec).OwnRange()
	if hasRange && !contains(outer, subnet.Range()) {
		c.Add("spec.ipv4Cidr", "%s is not inside %s, the range of %s", subnet.IPv4CIDR, outer, vpc)
	}
	others, err := c.Tx.Overlapping(c.New)
	if err != nil {
		return err
	}
	for _, other := range others {
		taken := other.Spec.(*SubnetSpec).IPv4CIDR
		c.Add("spec.ipv4Cidr", "%s overlaps %s, the range of %s", subnet.IPv4CIDR, taken, c.Rights.Name(other))
	}
	if !moved && !resized {
		return nil
	}
	if !hasRange {
		if err := checkWidening(c, vpc); err != nil {
			return err
		}
	}
	if len(c.Problems) > 0 {
		return nil
	}
	if c.Old != nil && moved {
		if err := s.followSubnets(c.Tx, old.VpcID); err != nil {
			return err
		}
	}
	return s.followSubnets(c.Tx, subnet.VpcID)
}

func contains(outer, inner netip.Prefix) bool {
	return outer.Contains(inner.Addr()) && outer.Bits() <= inner.Bits()
}

// checkWidening checks a subnet that adds to the range of its Vpc.
func checkWidening(c *admission.Change, vpc *resource.Resource) error {
	// The range decides who reaches the private ports of every service in the Vpc, whoever owns it.
	if !c.Rights.Allow(access.Update, vpc) && !c.Rights.Allow(access.Create, vpc) {
		c.Add("spec.vpcId", "%s has no ipv4Cidr, so a subnet widens it; that needs the action create or update on it", vpc)
		return nil
	}
	ranges, err := RangesOf(c.Tx, vpc)
	if err != nil {
		return err
	}
	replacesOne := c.Old != nil && slices.Contains(ranges, c.Old.Spec.(*SubnetSpec).Range())
	if len(ranges) >= maxRanges && !replacesOne {
		c.Add("spec.vpcId", "a Vpc without ipv4Cidr has %d subnets at most; use one that has a range", maxRanges)
	}
	services, err := c.Tx.ServicesWithin(vpc.Key())
	if err != nil {
		return err
	}
	added := c.New.Spec.(*SubnetSpec).Range()
	for _, service := range services {
		reserver, ok := service.Spec.(RangeReserver)
		if !ok {
			continue
		}
		field, reserved := reserver.ReservedRange()
		if reserved.Overlaps(added) {
			c.Add("spec.ipv4Cidr", "%s overlaps %s, the %s of %s", added, reserved, field, c.Rights.Name(service))
		}
	}
	return nil
}

// afterDelete takes a subnet that is being deleted out of the range of its Vpc.
func (s subnets) afterDelete(tx *store.Tx, r *resource.Resource) error {
	return s.followSubnets(tx, r.Spec.(*SubnetSpec).VpcID)
}

// followSubnets gives a new generation to each service in a Vpc whose range is its subnets, because those have
// changed. Only a new generation brings new firewall rules to a host that has not drifted.
func (s subnets) followSubnets(tx *store.Tx, vpcID string) error {
	vpc, err := tx.Get(vpcID)
	if err != nil {
		return err
	}
	if _, hasRange := vpc.Spec.(*VpcSpec).OwnRange(); hasRange {
		return nil
	}
	services, err := tx.ServicesWithin(vpcID)
	if err != nil {
		return err
	}
	for _, service := range services {
		if service.Deleting() {
			continue
		}
		if err := s.admission.NewGeneration(tx, service); err != nil {
			return err
		}
	}
	return nil
}
