package openvpn

import (
	"fmt"
	"net/netip"
	"slices"
)

// What a server pushes is advice to the client. The keeper's rules decide.

const (
	// placeholderIPv6 is a client's address and its gateway. Nothing is sent from it.
	placeholderIPv6 = "fd61:6972:6c66:74::2/64 fd61:6972:6c66:74::1"
	// mostRoutes leaves room below the 1,800 or so that OpenVPN Connect takes.
	mostRoutes = 1500
	dnsPort    = 53
)

// routing is how a client is told to use the tunnel.
type routing struct {
	options []string
	// needsIPv6 gives it an IPv6 address. A client whose IPv6 is off cannot take one, so only those who need it get one.
	needsIPv6 bool
	// blocksIPv6 says that its IPv6 goes into the tunnel and no further, since it would otherwise bypass the tunnel.
	blocksIPv6 bool
}

// routesFor takes the user's policy, and what of that is possible on the host.
func (t tunnel) routesFor(wanted, possible policy) routing {
	ranges, names := possible.routed()
	wantedRanges, _ := wanted.routed()
	isDefault := func(p netip.Prefix) bool { return p.Bits() == 0 }
	fullTunnel := slices.Contains(ranges, netip.MustParsePrefix("0.0.0.0/0"))
	takesAllIPv6 := slices.ContainsFunc(wantedRanges, isDefault)
	hasIPv6Range := slices.ContainsFunc(ranges, func(p netip.Prefix) bool { return p.Addr().Is6() })

	var r routing
	// Beside a full tunnel, a name can add nothing but its IPv6 addresses.
	r.needsIPv6 = t.ipv6 != "" && (hasIPv6Range || fullTunnel && (len(names) > 0 || t.oldKeeper))
	r.blocksIPv6 = takesAllIPv6 && !r.needsIPv6 && !t.oldKeeper

	server, _ := netip.ParseAddr(t.publicAddress) // no range holds the zero address
	swallowsServer := !fullTunnel && holds(ranges, server)
	if !t.oldKeeper {
		ranges = joined(ranges)
	}
	if swallowsServer && !t.oldKeeper {
		ranges = leavingOut(ranges, server) // OpenVPN Connect ignores a route to remote_host
	}
	r.options = routeOptions(ranges)
	if takesAllIPv6 && (r.needsIPv6 || r.blocksIPv6) {
		r.options = append(r.options, "route-ipv6 ::/1", "route-ipv6 8000::/1")
	}
	if r.blocksIPv6 {
		r.options = append(r.options, "block-ipv6")
	}
	if swallowsServer && t.oldKeeper {
		r.options = append(r.options, "route remote_host 255.255.255.255 net_gateway")
	}
	return r
}

func leavingOut(ranges []netip.Prefix, address netip.Addr) (left []netip.Prefix) {
	for _, p := range ranges {
		left = append(left, without(p, []netip.Prefix{netip.PrefixFrom(address, address.BitLen())})...)
	}
	return left
}

func routeOptions(ranges []netip.Prefix) (options []string) {
	for _, p := range ranges {
		switch {
		case p.Addr().Is4() && p.Bits() == 0:
			options = append(options, "redirect-gateway def1")
		case p.Addr().Is4():
			options = append(options, fmt.Sprintf("route %s %s", p.Addr(), netmask(p)))
		case p.Bits() > 0:
			options = append(options, "route-ipv6 "+p.String())
		}
	}
	return options
}

// resolversFor pushes those that the user can ask.
func (t tunnel) resolversFor(p policy, g grant) (options []string) {
	for _, resolver := range t.dnsServers {
		address := netip.MustParseAddr(resolver)
		isDNS := func(s Service) bool { return s.covers(address, UDP, dnsPort) }
		isException := func(s Service) bool {
			return isDNS(s) && slices.ContainsFunc(t.guarded(), func(r netip.Prefix) bool { return liesWithin(s.network(), r) })
		}
		allowed := holds(p.allowed, address) || slices.ContainsFunc(p.allowedServices, isDNS)
		guarded := holds(parseRanges(g.Guarded), address) && !slices.ContainsFunc(p.allowedServices, isException)
		denied := holds(parseRanges(g.Denied), address) || slices.ContainsFunc(p.deniedServices, isDNS)
		if allowed && !guarded && !denied {
			options = append(options, "dhcp-option DNS "+resolver)
		}
	}
	return options
}
