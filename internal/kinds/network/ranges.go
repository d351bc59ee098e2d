package network

import (
	"net/netip"
	"slices"

	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// VpcOf returns the Vpc of a VpcSubnet.
func VpcOf(tx *store.Tx, subnetID string) (*resource.Resource, error) {
	subnet, err := tx.Get(subnetID)
	if err != nil {
		return nil, err
	}
	return tx.Get(subnet.Spec.(*SubnetSpec).VpcID)
}

// RangesOf returns the addresses of a Vpc: its own range, or without one those of its subnets.
func RangesOf(tx *store.Tx, vpc *resource.Resource) (Ranges, error) {
	if own, has := vpc.Spec.(*VpcSpec).OwnRange(); has {
		return Ranges{own}, nil
	}
	referrers, err := tx.Referrers(vpc.Key())
	if err != nil {
		return nil, err
	}
	var ranges Ranges
	for _, r := range referrers {
		if subnet, ok := r.Spec.(*SubnetSpec); ok && !r.Deleting() {
			ranges = append(ranges, subnet.Range())
		}
	}
	slices.SortFunc(ranges, netip.Prefix.Compare)
	return ranges, nil
}

// RangesAround returns the addresses of the Vpc of a VpcSubnet.
func RangesAround(tx *store.Tx, subnetID string) (Ranges, error) {
	vpc, err := VpcOf(tx, subnetID)
	if err != nil {
		return nil, err
	}
	return RangesOf(tx, vpc)
}

// HostRange returns the range of one IPv4 address. It is invalid if the text is no such address.
func HostRange(address string) netip.Prefix {
	prefix, _ := netip.ParsePrefix(address + "/32")
	return prefix
}
