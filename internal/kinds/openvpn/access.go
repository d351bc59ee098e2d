package openvpn

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"airlift.example/airlift/internal/resource"
)

// accessFormat is that of roles/openvpn/files/keeper/access.py.
const accessFormat = 1

// linkLocal holds a cloud's metadata service, which would hand out the VM's own credentials.
const linkLocal = "169.254.0.0/16"

// accessDocument is the document that the keeper on the host enforces.
type accessDocument struct {
	Format        int     `json:"format"`
	PublicAddress string  `json:"public_address"`
	Users         []grant `json:"users"`
}

// grant is what one user may do. No list is nil.
type grant struct {
	ID           string   `json:"id"`
	Addresses    []string `json:"addresses"`
	Expires      int64    `json:"expires"`
	Options      []string `json:"options"`
	Allowed      []string `json:"allowed"`
	Denied       []string `json:"denied"`
	AllowedNames []string `json:"allowed_names"`
	DeniedNames  []string `json:"denied_names"`
}

// tunnel is the network inside a VPN. The server has number 1.
type tunnel struct {
	ipv4 netip.Prefix
	// ipv6 is a /64 up to its "::", or empty if the host has no IPv6.
	ipv6          string
	publicAddress string
	dnsServers    []string
}

// ipv6Of makes a unique local prefix from a server's id.
func ipv6Of(serverID string) string {
	sum := sha256.Sum256([]byte(serverID))
	return fmt.Sprintf("fd%02x:%x:%x:1::", sum[0], binary.BigEndian.Uint16(sum[1:]), binary.BigEndian.Uint16(sum[3:]))
}

// firstUserNumber follows the server's own.
const firstUserNumber = 2

// lastUserNumber leaves out the broadcast address and the one before it, which Windows clients take for DHCP.
func lastUserNumber(ipv4 netip.Prefix) int { return 1<<(32-ipv4.Bits()) - 3 }

func (t tunnel) address(number int) string {
	base := t.ipv4.Addr().As4()
	return net.IP(binary.BigEndian.AppendUint32(nil, binary.BigEndian.Uint32(base[:])+uint32(number))).String()
}

func netmask(p netip.Prefix) string { return net.IP(net.CIDRMask(p.Bits(), 32)).String() }

// grant takes the union of what the settings allow and of what they deny. The keeper lets a denial win.
func (t tunnel) grant(user *resource.Resource, number int, settings []*SettingsSpec) grant {
	var allowed, denied []netip.Prefix
	g := grant{ID: user.Key(), Addresses: []string{t.address(number)}, AllowedNames: []string{}, DeniedNames: []string{}}
	for _, s := range settings {
		allowed = append(allowed, parseRanges(s.AllowedIPv4CIDRs)...)
		denied = append(denied, parseRanges(s.DeniedIPv4CIDRs, s.DeniedIPv6CIDRs)...)
		if t.ipv6 != "" {
			allowed = append(allowed, parseRanges(s.AllowedIPv6CIDRs)...)
		}
		g.AllowedNames = append(g.AllowedNames, s.AllowedDomains...)
		g.DeniedNames = append(g.DeniedNames, s.DeniedDomains...)
	}
	for _, guarded := range t.guarded() {
		denied = append(denied, without(guarded, allowed)...)
	}
	if expiry := user.Spec.(*UserSpec).Expiry(); !expiry.IsZero() {
		g.Expires = expiry.Unix()
	}
	allowed = outermost(allowed)
	g.Allowed = rangeTexts(allowed)
	g.Denied = rangeTexts(outermost(denied))
	g.AllowedNames = foldNames(g.AllowedNames)
	g.DeniedNames = foldNames(g.DeniedNames)

	g.Options = []string{fmt.Sprintf("ifconfig-push %s %s", t.address(number), netmask(t.ipv4))}
	// A client whose IPv6 is off cannot take such an address, so only those who need one get it.
	needsIPv6 := slices.ContainsFunc(allowed, func(p netip.Prefix) bool { return p.Addr().Is6() || p.Bits() == 0 })
	if t.ipv6 != "" && needsIPv6 {
		g.Addresses = append(g.Addresses, fmt.Sprintf("%s1:%x", t.ipv6, number))
		g.Options = append(g.Options, fmt.Sprintf("ifconfig-ipv6-push %s/64 %s1", g.Addresses[1], t.ipv6))
	}
	for _, option := range t.pushed(allowed, denied) {
		g.Options = append(g.Options, fmt.Sprintf("push %q", option))
	}
	return g
}

// pushed is advice to the client. The keeper's rules decide.
func (t tunnel) pushed(allowed, denied []netip.Prefix) (options []string) {
	holds := func(ranges []netip.Prefix, address string) bool {
		parsed, _ := netip.ParseAddr(address) // no range holds the zero address
		return slices.ContainsFunc(ranges, func(p netip.Prefix) bool { return p.Contains(parsed) })
	}
	everything := slices.Contains(allowed, netip.MustParsePrefix("0.0.0.0/0"))
	for _, p := range allowed {
		switch {
		case p.Addr().Is4() && p.Bits() == 0:
			options = append(options, "redirect-gateway def1")
		case p.Addr().Is4():
			options = append(options, fmt.Sprintf("route %s %s", p.Addr(), netmask(p)))
		case p.Bits() > 0:
			options = append(options, "route-ipv6 "+p.String())
		}
	}
	// IPv6 would otherwise leak past a full tunnel.
	if t.ipv6 != "" && (everything || slices.Contains(allowed, netip.MustParsePrefix("::/0"))) {
		options = append(options, "route-ipv6 ::/1", "route-ipv6 8000::/1")
	}
	if !everything && holds(allowed, t.publicAddress) {
		options = append(options, "route remote_host 255.255.255.255 net_gateway")
	}
	for _, resolver := range t.dnsServers {
		if holds(allowed, resolver) && !holds(denied, resolver) {
			options = append(options, "dhcp-option DNS "+resolver)
		}
	}
	return options
}

// guarded are the ranges that a wider one does not allow by the way: the other users, and the metadata service.
func (t tunnel) guarded() []netip.Prefix {
	ranges := []netip.Prefix{t.ipv4, netip.MustParsePrefix(linkLocal)}
	if t.ipv6 != "" {
		ranges = append(ranges, netip.MustParsePrefix(t.ipv6+"/64"))
	}
	return ranges
}

// without returns what is left of a range once those of the holes that lie within it are taken out.
func without(whole netip.Prefix, holes []netip.Prefix) []netip.Prefix {
	notWithin := func(hole netip.Prefix) bool { return !whole.Overlaps(hole) || hole.Bits() < whole.Bits() }
	holes = slices.DeleteFunc(slices.Clone(holes), notWithin)
	switch {
	case len(holes) == 0:
		return []netip.Prefix{whole}
	case slices.Contains(holes, whole):
		return nil
	}
	upper := whole.Addr().AsSlice()
	upper[whole.Bits()/8] |= 0x80 >> (whole.Bits() % 8)
	upperStart, _ := netip.AddrFromSlice(upper)
	lowerHalf := netip.PrefixFrom(whole.Addr(), whole.Bits()+1)
	upperHalf := netip.PrefixFrom(upperStart, whole.Bits()+1)
	return append(without(lowerHalf, holes), without(upperHalf, holes)...)
}

func parseRanges(lists ...[]string) (ranges []netip.Prefix) {
	for _, text := range slices.Concat(lists...) {
		ranges = append(ranges, netip.MustParsePrefix(text))
	}
	return ranges
}

// outermost sorts the ranges, and drops each that lies within another.
func outermost(ranges []netip.Prefix) (kept []netip.Prefix) {
	for _, p := range slices.SortedFunc(slices.Values(ranges), netip.Prefix.Compare) {
		if len(kept) == 0 || !kept[len(kept)-1].Overlaps(p) {
			kept = append(kept, p)
		}
	}
	return kept
}

func rangeTexts(ranges []netip.Prefix) []string {
	texts := []string{}
	for _, p := range ranges {
		texts = append(texts, p.String())
	}
	return texts
}

func foldNames(names []string) []string {
	for i, name := range names {
		names[i] = strings.ToLower(name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
