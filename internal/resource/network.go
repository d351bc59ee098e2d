package resource

import (
	"net/netip"
	"slices"
	"strings"
)

// Vpc is a private network. VPCs may overlap.
type Vpc struct {
	plain
	// Without IPv4CIDR, its subnets are its range.
	IPv4CIDR string `json:"ipv4Cidr,omitempty"`

	// These mean nothing to Airlift. They are kept for clients that send them.
	HostingProviderID string   `json:"hostingProviderId,omitempty"`
	NATFloatingIPID   string   `json:"natFloatingIpId,omitempty"`
	SecurityGroupIDs  []string `json:"securityGroupIds,omitempty"`
	ExternallyManaged *bool    `json:"externallyManaged,omitempty"`
}

// Validate implements Spec.
func (v *Vpc) Validate(p *Problems) {
	if v.IPv4CIDR != "" {
		p.checkCIDR("spec.ipv4Cidr", v.IPv4CIDR)
	}
}

// OwnRange returns the range of a valid spec, if it has one.
func (v *Vpc) OwnRange() (netip.Prefix, bool) {
	prefix, err := netip.ParsePrefix(v.IPv4CIDR)
	return prefix, err == nil
}

// Ranges are the addresses of a VPC.
type Ranges []netip.Prefix

// Overlaps reports whether any of them has an address of the other range.
func (r Ranges) Overlaps(other netip.Prefix) bool { return slices.ContainsFunc(r, other.Overlaps) }

// String separates them with spaces, as the roles take them.
func (r Ranges) String() string {
	texts := make([]string, len(r))
	for i, prefix := range r {
		texts[i] = prefix.String()
	}
	return strings.Join(texts, " ")
}

// VpcSubnet is a part of a VPC.
type VpcSubnet struct {
	plain
	VpcID    string `json:"vpcId"`
	IPv4CIDR string `json:"ipv4Cidr"`
}

// References implements Spec.
func (s *VpcSubnet) References() []Reference {
	return []Reference{{"spec.vpcId", KindVpc, &s.VpcID}}
}

// Validate implements Spec.
func (s *VpcSubnet) Validate(p *Problems) { p.checkCIDR("spec.ipv4Cidr", s.IPv4CIDR) }

// Range returns the range of a valid spec.
func (s *VpcSubnet) Range() netip.Prefix { return netip.MustParsePrefix(s.IPv4CIDR) }

// FloatingIP is a public address that can move between VMs.
type FloatingIP struct {
	plain
	// Address is routed by the operator. Without it a hosting command allocates one.
	Address string `json:"address,omitempty"`
	// HostingProviderID means nothing to Airlift.
	HostingProviderID string `json:"hostingProviderId,omitempty"`
}

// AddressStatus is the address of a FloatingIp, and of the OpenVpn that has it.
type AddressStatus struct {
	PublicIPv4 string `json:"publicIpV4"`
}

// Validate implements Spec.
func (f *FloatingIP) Validate(p *Problems) {
	if f.Address != "" {
		p.checkAddress("spec.address", f.Address)
	}
}
