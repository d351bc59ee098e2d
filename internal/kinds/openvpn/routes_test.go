package openvpn

import (
	"math/rand/v2"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"airlift.example/airlift/internal/resource"
)

func testTunnel() tunnel {
	return tunnel{
		ipv4: netip.MustParsePrefix("10.8.0.0/20"), ipv6: "fd00::", publicAddress: "203.0.113.10",
		dnsServers: []string{"10.20.1.1", "169.254.169.254"},
	}
}

func pushedBy(g grant) (options []string) {
	for _, option := range g.Options {
		if text, isPush := strings.CutPrefix(option, "push "); isPush {
			options = append(options, strings.Trim(text, `"`))
		}
	}
	return options
}

func grantOf(t tunnel, settings SettingsSpec) grant {
	return t.grant(user("u"), []int{2}, []*SettingsSpec{&settings})
}

func TestFullTunnelTakesIPv6WhetherOrNotItCarriesAny(t *testing.T) {
	full := SettingsSpec{AllowedIPv4CIDRs: []string{"0.0.0.0/0"}}
	withIPv6 := SettingsSpec{AllowedIPv4CIDRs: []string{"0.0.0.0/0"}, AllowedIPv6CIDRs: []string{"::/0"}}
	hostWithout := testTunnel()
	hostWithout.ipv6 = ""
	routes := []string{"redirect-gateway def1", "route-ipv6 ::/1", "route-ipv6 8000::/1"}
	const resolver = "dhcp-option DNS 10.20.1.1"

	for _, g := range []grant{grantOf(testTunnel(), full), grantOf(hostWithout, full), grantOf(hostWithout, withIPv6)} {
		assert.Equal(t, append(routes, "block-ipv6", resolver), pushedBy(g))
		assert.Len(t, g.Addresses, 1)
		assert.NotEmpty(t, g.IPv6Placeholder)
	}
	g := grantOf(testTunnel(), withIPv6)
	assert.Equal(t, append(routes, resolver), pushedBy(g))
	assert.Len(t, g.Addresses, 2)
	assert.Empty(t, g.IPv6Placeholder)
}

func TestRoutesAreJoinedAndLeaveOutTheServer(t *testing.T) {
	g := grantOf(testTunnel(), SettingsSpec{
		AllowedIPv4CIDRs: []string{"10.30.0.0/25", "10.30.0.128/25", "203.0.113.8/30"},
		AllowedServices:  []Service{{Address: "10.30.1.0/24", Protocol: TCP}},
	})
	assert.Equal(t, []string{
		"route 10.30.0.0 255.255.254.0", "route 203.0.113.8 255.255.255.254", "route 203.0.113.11 255.255.255.255",
	}, pushedBy(g))
}

func TestJoinedRangesHoldTheSameAddresses(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	address := func(last int) netip.Addr { return netip.AddrFrom4([4]byte{10, 0, 0, byte(last)}) }
	for range 300 {
		var ranges []netip.Prefix
		for range random.IntN(20) {
			ranges = append(ranges, netip.PrefixFrom(address(random.IntN(64)), 28+random.IntN(5)).Masked())
		}
		fewer := joined(ranges)
		for last := range 256 {
			assert.Equal(t, holds(ranges, address(last)), holds(fewer, address(last)), "%v", ranges)
		}
	}
}

func TestServiceInAGuardedRangeIsAnExceptionOnlyIfItIsNamed(t *testing.T) {
	dns := Service{Address: "169.254.169.254", Protocol: "UDP", Ports: []resource.Ports{"53"}}
	wide := Service{Address: "169.0.0.0/8", Protocol: UDP}
	g := grantOf(testTunnel(), SettingsSpec{AllowedServices: []Service{wide}})
	assert.Contains(t, g.Denied, linkLocal)
	assert.NotContains(t, pushedBy(g), "dhcp-option DNS 169.254.169.254")

	g = grantOf(testTunnel(), SettingsSpec{AllowedServices: []Service{wide, dns}})
	assert.Contains(t, g.Guarded, linkLocal)
	assert.Equal(t, []serviceRule{{Protocol: UDP, Network: "169.254.169.254/32", Ports: []string{"53"}}}, g.Exceptions)
	assert.Contains(t, pushedBy(g), "dhcp-option DNS 169.254.169.254")

	g = grantOf(testTunnel(), SettingsSpec{AllowedServices: []Service{dns}, DeniedServices: []Service{wide}})
	assert.NotContains(t, pushedBy(g), "dhcp-option DNS 169.254.169.254")
}
