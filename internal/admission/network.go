package admission

import (
	"net/netip"
	"slices"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// maxRanges bounds the subnets of a Vpc without a range, since each is a rule in every host's firewall.
const maxRanges = 256

func admitVpc(c *Change) error {
	if c.Old != nil && c.Old.Spec.(*resource.Vpc).IPv4CIDR != c.New.Spec.(*resource.Vpc).IPv4CIDR {
		return c.OnlyIfUnused("spec.ipv4Cidr")
	}
	return nil
}

func (s *Service) admitSubnet(c *Change) error {
	subnet, old := c.New.Spec.(*resource.VpcSubnet), &resource.VpcSubnet{}
	if c.Old != nil {
		old = c.Old.Spec.(*resource.VpcSubnet)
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
	outer, hasRange := vpc.Spec.(*resource.Vpc).OwnRange()
	if hasRange && !contains(outer, subnet.Range()) {
		c.Add("spec.ipv4Cidr", "%s is not inside %s, the range of %s", subnet.IPv4CIDR, outer, vpc)
	}
	others, err := c.Tx.Overlapping(c.New)
	if err != nil {
		return err
	}
	for _, other := range others {
		taken := other.Spec.(*resource.VpcSubnet).IPv4CIDR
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
func checkWidening(c *Change, vpc *resource.Resource) error {
	// The range decides who reaches the private ports of every service in the Vpc, whoever owns it.
	if !c.Rights.Allow(access.Update, vpc) && !c.Rights.Allow(access.Create, vpc) {
		c.Add("spec.vpcId", "%s has no ipv4Cidr, so a subnet widens it; that needs the action create or update on it", vpc)
		return nil
	}
	ranges, err := c.Tx.RangesOf(vpc)
	if err != nil {
		return err
	}
	replacesOne := c.Old != nil && slices.Contains(ranges, c.Old.Spec.(*resource.VpcSubnet).Range())
	if len(ranges) >= maxRanges && !replacesOne {
		c.Add("spec.vpcId", "a Vpc without ipv4Cidr has %d subnets at most; use one that has a range", maxRanges)
	}
	services, err := c.Tx.ServicesIn(vpc.Key())
	if err != nil {
		return err
	}
	added := c.New.Spec.(*resource.VpcSubnet).Range()
	for _, service := range services {
		vpn, ok := service.Spec.(*resource.OpenVpn)
		if ok && netip.MustParsePrefix(vpn.TunnelCIDR).Overlaps(added) {
			c.Add("spec.ipv4Cidr", "%s overlaps %s, the tunnelCidr of %s", added, vpn.TunnelCIDR, c.Rights.Name(service))
		}
	}
	return nil
}

// followDeletion takes a subnet that is being deleted out of the range of its Vpc.
func (s *Service) followDeletion(tx *store.Tx, r *resource.Resource) error {
	if subnet, ok := r.Spec.(*resource.VpcSubnet); ok {
		return s.followSubnets(tx, subnet.VpcID)
	}
	return nil
}

// followSubnets gives a new generation to each service in a Vpc whose range is its subnets, because those have
// changed. Only a new generation brings new firewall rules to a host that has not drifted.
func (s *Service) followSubnets(tx *store.Tx, vpcID string) error {
	vpc, err := tx.Get(vpcID)
	if err != nil {
		return err
	}
	if _, hasRange := vpc.Spec.(*resource.Vpc).OwnRange(); hasRange {
		return nil
	}
	services, err := tx.ServicesIn(vpcID)
	if err != nil {
		return err
	}
	for _, service := range services {
		if service.Deleting() {
			continue
		}
		service.Metadata.Generation++
		// The service goes on claiming with the rights of its own last submitter.
		if err := tx.Put(service, service.Status.LastChangeRequest.CreatedByUser); err != nil {
			return err
		}
		tx.AfterCommit(func() { s.Accepted(service) })
	}
	return nil
}
