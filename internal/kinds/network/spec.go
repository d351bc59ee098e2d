package network

import (
	"net/netip"
	"slices"
	"strings"

	"airlift.example/airlift/internal/resource"
)

// VpcSpec is a private network. VPCs may overlap.
type VpcSpec struct {
	resource.PlainSpec
	// Without IPv4CIDR, its subnets are its range.
	IPv4CIDR string `json:"ipv4Cidr,omitempty"`

	// These mean nothing to Airlift. They are kept for clients that send them.
	HostingProviderID string   `json:"hostingProviderId,omitempty"`
	NATFloatingIPID   string   `json:"natFloatingIpId,omitempty"`
	SecurityGroupIDs  []string `json:"securityGroupIds,omitempty"`
	ExternallyManaged *bool    `json:"externallyManaged,omitempty"`
}

// Validate implements resource.Spec.
func (v *VpcSpec) Validate(p *resource.Problems) {
	if v.IPv4CIDR != "" {
		p.CheckCIDR("spec.ipv4Cidr", v.IPv4CIDR)
	}
}

// OwnRange returns the range of a valid spec, if it has one.
func (v *VpcSpec) OwnRange() (netip.Prefix, bool) {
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

// SubnetSpec is a part of a VPC.
type SubnetSpec struct {
	resource.PlainSpec
	VpcID    string `json:"vpcId"`
	IPv4CIDR string `json:"ipv4Cidr"`
}

// References implements resource.Spec.
func (s *SubnetSpec) References() []resource.Reference {
	return []resource.Reference{resource.Ref("spec.vpcId", VpcKind, &s.VpcID)}
}

// Validate implements resource.Spec.
func (s *SubnetSpec) Validate(p *resource.Problems) { p.CheckCIDR("spec.ipv4Cidr", s.IPv4CIDR) }

// Range returns the range of a valid spec.
func (s *SubnetSpec) Range() netip.Prefix { return netip.MustParsePrefix(s.IPv4CIDR) }

// FloatingIPSpec is a public address that can move between VMs.
type FloatingIPSpec struct {
	resource.PlainSpec
	// Address is routed by the operator. Without it a hosting command allocates one.
	Address string `json:"address,omitempty"`
	// HostingProviderID means nothing to Airlift.
	HostingProviderID string `json:"hostingProviderId,omitempty"`
}

// FloatingIPStatus is what a FloatingIp adds to the status, once it has an address.
type FloatingIPStatus struct {
	PublicIPv4 string `json:"publicIpV4"`
}

// Validate implements resource.Spec.
func (f *FloatingIPSpec) Validate(p *resource.Problems) {
	if f.Address != "" {
		p.CheckAddress("spec.address", f.Address)
	}
}
