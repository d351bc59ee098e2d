package resource

import (
	"fmt"
	"net/netip"
	"regexp"
	"strings"
	"time"
)

// The protocols of an OpenVpn.
const (
	UDP = "udp"
	TCP = "tcp"
)

// The last label begins with a letter, so that no address passes for a name.
var domainPattern = regexp.MustCompile(`^(?i)([a-z0-9_]([a-z0-9_-]{0,61}[a-z0-9])?\.)*[a-z]([a-z0-9-]{0,61}[a-z0-9])?\.?$`)

// OpenVpn is a VPN server.
type OpenVpn struct {
	plain
	Tier         string `json:"tier"`
	VpcSubnetID  string `json:"vpcSubnetId"`
	FloatingIPID string `json:"floatingIpId,omitempty"`
	// In a PUT, each of the rest keeps its value if it is absent.
	Addons          []Addon           `json:"addons,omitempty"`
	MachineSelector map[string]string `json:"machineSelector,omitempty"`
	Port            int               `json:"port,omitempty"`
	Protocol        string            `json:"protocol,omitempty"`
	TunnelCIDR      string            `json:"tunnelCidr,omitempty"`
	DNSServers      []string          `json:"dnsServers,omitempty"`
}

// VpnStatus is what an OpenVpn adds to the status.
type VpnStatus struct {
	Machine     string `json:"machine"`
	MachineID   string `json:"machineId"`
	PrivateIPv4 string `json:"privateIpV4"`
	// Serving says that OpenVPN was seen at work.
	Serving        bool `json:"serving"`
	ConnectedUsers int  `json:"connectedUsers"`
}

// References implements Spec.
func (v *OpenVpn) References() []Reference {
	references := []Reference{{"spec.vpcSubnetId", KindVpcSubnet, &v.VpcSubnetID}}
	if v.FloatingIPID != "" {
		references = append(references, Reference{"spec.floatingIpId", KindFloatingIP, &v.FloatingIPID})
	}
	return references
}

// Validate implements Spec.
func (v *OpenVpn) Validate(p *Problems) {
	p.checkTier(v.Tier)
	p.checkLabels("spec.machineSelector", v.MachineSelector)
	p.checkAddons(v.Addons)
	if v.Port < 0 || v.Port > 65535 {
		p.Add("spec.port", "%d is not a port from 1 to 65535", v.Port)
	}
	if protocol := strings.ToLower(v.Protocol); protocol != "" && protocol != UDP && protocol != TCP {
		p.Add("spec.protocol", "%q is neither %s nor %s", v.Protocol, UDP, TCP)
	}
	if v.TunnelCIDR != "" {
		p.checkCIDR("spec.tunnelCidr", v.TunnelCIDR)
		if prefix, err := netip.ParsePrefix(v.TunnelCIDR); err == nil && (prefix.Bits() < 16 || prefix.Bits() > 29) {
			p.Add("spec.tunnelCidr", "%s is not from /16 to /29, as OpenVPN needs", prefix)
		}
	}
	p.checkEach("spec.dnsServers", v.DNSServers, p.checkAddress)
}

// OpenVpnUser is one holder of a profile.
type OpenVpnUser struct {
	plain
	OpenVpnID   string   `json:"openVpnId"`
	SettingsIDs []string `json:"openVpnSettingsIds,omitempty"`
	// In a PUT, nil keeps the value of these two.
	Disabled  *bool   `json:"disabled,omitempty"`
	ExpiresAt *string `json:"expiresAt,omitempty"`
}

// VpnUserStatus is what an OpenVpnUser adds to the status.
type VpnUserStatus struct {
	// Config is the profile, a secret.
	Config     string `json:"config,omitempty"`
	TunnelIPv4 string `json:"tunnelIpV4,omitempty"`
	Access     string `json:"access"`
}

// The access of a user, as the server enforces it.
const (
	AccessActive   = "active"
	AccessDisabled = "disabled"
	AccessExpired  = "expired"
	AccessRevoked  = "revoked"
	// AccessNoRoom is for a user to whom the tunnel's range has no address to give.
	AccessNoRoom = "no-room"
)

// AccessStatus is shared by the VPN's three kinds.
type AccessStatus struct {
	// AppliedOn holds, by server id, the generation of a user or of settings that the server enforces.
	AppliedOn         map[string]int64 `json:"appliedOn,omitempty"`
	UnresolvedDomains []string         `json:"unresolvedDomains,omitempty"`
}

// References implements Spec.
func (u *OpenVpnUser) References() []Reference {
	references := []Reference{{"spec.openVpnId", KindOpenVpn, &u.OpenVpnID}}
	for i := range u.SettingsIDs {
		references = append(references, Reference{fmt.Sprintf("spec.openVpnSettingsIds[%d]", i), KindOpenVpnUserSettings, &u.SettingsIDs[i]})
	}
	return references
}

// Validate implements Spec.
func (u *OpenVpnUser) Validate(p *Problems) {
	p.checkTime("spec.expiresAt", u.ExpiresAt)
}

// Expiry is zero for a user who never expires.
func (u *OpenVpnUser) Expiry() time.Time { return ParseTime(u.ExpiresAt) }

// OpenVpnUserSettings says what its users may reach.
type OpenVpnUserSettings struct {
	plain
	AllowedIPv4CIDRs []string `json:"allowedIpV4Cidrs,omitempty"`
	AllowedIPv6CIDRs []string `json:"allowedIpV6Cidrs,omitempty"`
	AllowedDomains   []string `json:"allowedDomains,omitempty"`
	DeniedIPv4CIDRs  []string `json:"deniedIpV4Cidrs,omitempty"`
	DeniedIPv6CIDRs  []string `json:"deniedIpV6Cidrs,omitempty"`
	DeniedDomains    []string `json:"deniedDomains,omitempty"`
}

// Validate implements Spec.
func (s *OpenVpnUserSettings) Validate(p *Problems) {
	ipv4 := func(path, text string) { p.checkRange(path, text, 32, "an IPv4 range such as 10.20.1.0/24") }
	ipv6 := func(path, text string) { p.checkRange(path, text, 128, "an IPv6 range such as fd00:1::/64") }
	p.checkEach("spec.allowedIpV4Cidrs", s.AllowedIPv4CIDRs, ipv4)
	p.checkEach("spec.allowedIpV6Cidrs", s.AllowedIPv6CIDRs, ipv6)
	p.checkEach("spec.allowedDomains", s.AllowedDomains, p.checkDomain)
	p.checkEach("spec.deniedIpV4Cidrs", s.DeniedIPv4CIDRs, ipv4)
	p.checkEach("spec.deniedIpV6Cidrs", s.DeniedIPv6CIDRs, ipv6)
	p.checkEach("spec.deniedDomains", s.DeniedDomains, p.checkDomain)
}

func (p *Problems) checkDomain(path, text string) {
	switch {
	case strings.Contains(text, "*"):
		p.Add(path, "%q has a wildcard, which cannot be resolved; list each name", text)
	case len(text) > 253 || !domainPattern.MatchString(text):
		p.Add(path, "%.260q is not a domain name such as git.example.com (in ASCII, with no scheme, port or path)", text)
	}
}
