package store

import (
	"net/netip"
	"slices"

	"airlift.example/airlift/internal/resource"
)

// RangesOf returns the addresses of a Vpc: its own range, or without one those of its subnets.
func (tx *Tx) RangesOf(vpc *resource.Resource) (resource.Ranges, error) {
	if own, has := vpc.Spec.(*resource.Vpc).OwnRange(); has {
		return resource.Ranges{own}, nil
	}
	referrers, err := tx.Referrers(vpc.Key())
	if err != nil {
		return nil, err
	}
	var ranges resource.Ranges
	for _, r := range referrers {
		if subnet, ok := r.Spec.(*resource.VpcSubnet); ok && !r.Deleting() {
			ranges = append(ranges, subnet.Range())
		}
	}
	slices.SortFunc(ranges, netip.Prefix.Compare)
	return ranges, nil
}

// RangesAround returns the addresses of the Vpc of a VpcSubnet.
func (tx *Tx) RangesAround(subnetID string) (resource.Ranges, error) {
	vpc, err := tx.VpcOf(subnetID)
	if err != nil {
		return nil, err
	}
	return tx.RangesOf(vpc)
}

// ServicesIn returns the resources that run on hosts in the subnets of a Vpc.
func (tx *Tx) ServicesIn(vpcID string) ([]*resource.Resource, error) {
	var all []*resource.Resource
	for _, kind := range resource.Kinds() {
		if !kind.Hosted {
			continue
		}
		found, err := tx.resources(`WHERE r.kind = $1 AND r.id IN (SELECT service.from_id FROM links service
			JOIN links subnet ON subnet.from_id = service.to_id WHERE subnet.to_id = $2) ORDER BY r.id`,
			kind.Name, resource.Key(vpcID))
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}
