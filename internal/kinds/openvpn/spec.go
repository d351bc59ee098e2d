package openvpn

import (
	"fmt"
	"net/netip"
	"strings"
	"time"

	"airlift.example/airlift/internal/kinds/authority"
	"airlift.example/airlift/internal/kinds/network"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/service"
	"airlift.example/airlift/internal/service/addon"
)

// The protocols of an OpenVpn are the first two, and those of a Service all three.
const (
	UDP  = "udp"
	TCP  = "tcp"
	ICMP = "icmp"
)

const mostDevices = 32

// ServerSpec is a VPN server.
type ServerSpec struct {
	resource.PlainSpec
	Tier         string `json:"tier"`
	VpcSubnetID  string `json:"vpcSubnetId"`
	FloatingIPID string `json:"floatingIpId,omitempty"`
	// In a PUT, each of the rest keeps its value if it is absent.
	Addons          []addon.Addon     `json:"addons,omitempty"`
	MachineSelector map[string]string `json:"machineSelector,omitempty"`
	Port            int               `json:"port,omitempty"`
	Protocol        string            `json:"protocol,omitempty"`
	TunnelCIDR      string            `json:"tunnelCidr,omitempty"`
	DNSServers      []string          `json:"dnsServers,omitempty"`
	// MTU is the largest packet that the paths to the clients carry. 0 is defaultMTU.
	MTU         int   `json:"mtu,omitempty"`
	RequireTOTP *bool `json:"requireTotp,omitempty"`
	// An empty text clears these two.
	PublicHostname         *string `json:"publicHostname,omitempty"`
	CertificateAuthorityID *string `json:"certificateAuthorityId,omitempty"`
}

func (v *ServerSpec) requiresTOTP() bool { return v.RequireTOTP != nil && *v.RequireTOTP }

func (v *ServerSpec) hostname() string {
	if v.PublicHostname == nil {
		return ""
	}
	return *v.PublicHostname
}

// References implements resource.Spec.
func (v *ServerSpec) References() []resource.Reference {
	references := []resource.Reference{resource.Ref("spec.vpcSubnetId", network.SubnetKind, &v.VpcSubnetID)}
	if v.FloatingIPID != "" {
		references = append(references, resource.Ref("spec.floatingIpId", network.FloatingIPKind, &v.FloatingIPID))
	}
	return append(references, authority.References(v.CertificateAuthorityID)...)
}

// Validate implements resource.Spec.
func (v *ServerSpec) Validate(p *resource.Problems) {
	service.CheckTier(p, v.Tier)
	p.CheckLabels("spec.machineSelector", v.MachineSelector)
	addon.Validate(p, v.Addons)
	if v.Port < 0 || v.Port > 65535 {
		p.Add("spec.port", "%d is not a port from 1 to 65535", v.Port)
	}
	if protocol := strings.ToLower(v.Protocol); protocol != "" && protocol != UDP && protocol != TCP {
		p.Add("spec.protocol", "%q is neither %s nor %s", v.Protocol, UDP, TCP)
	}
	if v.TunnelCIDR != "" {
		p.CheckCIDR("spec.tunnelCidr", v.TunnelCIDR)
		if prefix, err := netip.ParsePrefix(v.TunnelCIDR); err == nil && (prefix.Bits() < 16 || prefix.Bits() > 29) {
			p.Add("spec.tunnelCidr", "%s is not from /16 to /29, as OpenVPN needs", prefix)
		}
	}
	p.CheckEach("spec.dnsServers", v.DNSServers, p.CheckAddress)
	if v.MTU != 0 && (v.MTU < leastMTU || v.MTU > mostMTU) {
		p.Add("spec.mtu", "%d is not a packet size from %d to %d", v.MTU, leastMTU, mostMTU)
	}
	if v.hostname() != "" {
		p.CheckDomain("spec.publicHostname", v.hostname())
	}
}

// SubnetID implements service.Spec.
func (v *ServerSpec) SubnetID() string { return v.VpcSubnetID }

// WantedAddons implements service.Spec.
func (v *ServerSpec) WantedAddons() []addon.Addon { return v.Addons }

// ReservedRange implements network.RangeReserver.
func (v *ServerSpec) ReservedRange() (field string, reserved netip.Prefix) {
	return "tunnelCidr", netip.MustParsePrefix(v.TunnelCIDR)
}

// UserSpec is one holder of a profile.
type UserSpec struct {
	resource.PlainSpec
	OpenVpnID   string   `json:"openVpnId"`
	SettingsIDs []string `json:"openVpnSettingsIds,omitempty"`
	// In a PUT, each of the rest keeps its value if it is absent.
	MaxDevices int     `json:"maxDevices,omitempty"`
	Disabled   *bool   `json:"disabled,omitempty"`
	ExpiresAt  *string `json:"expiresAt,omitempty"`
}

// References implements resource.Spec.
func (u *UserSpec) References() []resource.Reference {
	references := []resource.Reference{resource.Ref("spec.openVpnId", ServerKind, &u.OpenVpnID)}
	for i := range u.SettingsIDs {
		path := fmt.Sprintf("spec.openVpnSettingsIds[%d]", i)
		references = append(references, resource.Ref(path, SettingsKind, &u.SettingsIDs[i]))
	}
	return references
}

// Validate implements resource.Spec.
func (u *UserSpec) Validate(p *resource.Problems) {
	p.CheckTime("spec.expiresAt", u.ExpiresAt)
	if u.MaxDevices < 0 || u.MaxDevices > mostDevices {
		p.Add("spec.maxDevices", "%d is not from 1 to %d", u.MaxDevices, mostDevices)
	}
}

// Devices is how many may use the profile at once.
func (u *UserSpec) Devices() int { return max(u.MaxDevices, 1) }

func (u *UserSpec) isDisabled() bool { return u.Disabled != nil && *u.Disabled }

// Expiry is zero for a user who never expires.
func (u *UserSpec) Expiry() time.Time { return resource.ParseTime(u.ExpiresAt) }

// SettingsSpec says what its users may reach.
type SettingsSpec struct {
	resource.PlainSpec
	AllowedIPv4CIDRs []string `json:"allowedIpV4Cidrs,omitempty"`
	AllowedIPv6CIDRs []string `json:"allowedIpV6Cidrs,omitempty"`
	AllowedDomains   []string `json:"allowedDomains,omitempty"`
	DeniedIPv4CIDRs  []string `json:"deniedIpV4Cidrs,omitempty"`
	DeniedIPv6CIDRs  []string `json:"deniedIpV6Cidrs,omitempty"`
	DeniedDomains    []string `json:"deniedDomains,omitempty"`
	// In a PUT, each of these two keeps its value if it is absent.
	AllowedServices []Service `json:"allowedServices,omitempty"`
	DeniedServices  []Service `json:"deniedServices,omitempty"`
}

// Validate implements resource.Spec.
func (s *SettingsSpec) Validate(p *resource.Problems) {
	ipv4 := func(path, text string) { p.CheckRange(path, text, 32, "an IPv4 range such as 10.20.1.0/24") }
	ipv6 := func(path, text string) { p.CheckRange(path, text, 128, "an IPv6 range such as fd00:1::/64") }
	p.CheckEach("spec.allowedIpV4Cidrs", s.AllowedIPv4CIDRs, ipv4)
	p.CheckEach("spec.allowedIpV6Cidrs", s.AllowedIPv6CIDRs, ipv6)
	p.CheckEach("spec.allowedDomains", s.AllowedDomains, p.CheckDomain)
	p.CheckEach("spec.deniedIpV4Cidrs", s.DeniedIPv4CIDRs, ipv4)
	p.CheckEach("spec.deniedIpV6Cidrs", s.DeniedIPv6CIDRs, ipv6)
	p.CheckEach("spec.deniedDomains", s.DeniedDomains, p.CheckDomain)
	checkServices(p, "spec.allowedServices", s.AllowedServices)
	checkServices(p, "spec.deniedServices", s.DeniedServices)
}
