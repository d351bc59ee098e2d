package openvpn

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"

	"airlift.example/airlift/internal/resource"
)

func user(id string) *resource.Resource {
	return &resource.Resource{Metadata: resource.Metadata{ID: id}, Spec: &UserSpec{}}
}

func TestHostOfTheFirstReleaseKeepsItsGrants(t *testing.T) {
	type settings = SettingsSpec
	const address = "ifconfig-push 10.8.1.4 255.255.240.0"
	const addressIPv6 = "ifconfig-ipv6-push fd00::1:104/64 fd00::1"
	network := tunnel{
		ipv4:          netip.MustParsePrefix("10.8.0.0/20"),
		ipv6:          "fd00::",
		publicAddress: "203.0.113.10",
		dnsServers:    []string{"10.20.1.1", "10.20.1.200"},
		oldKeeper:     true,
	}
	for name, c := range map[string]struct {
		settings                 []*settings
		allowed, denied, options []string
	}{
		"nothing": {nil, []string{}, []string{"10.8.0.0/20", linkLocal, "fd00::/64"}, []string{address}},
		"a union, with the resolver that it allows": {
			[]*settings{
				{AllowedIPv4CIDRs: []string{"10.20.1.0/25", "10.30.0.0/16"}},
				{AllowedIPv4CIDRs: []string{"10.20.1.0/24"}, DeniedIPv4CIDRs: []string{"10.20.1.128/25"}},
			},
			[]string{"10.20.1.0/24", "10.30.0.0/16"}, []string{"10.8.0.0/20", "10.20.1.128/25", linkLocal, "fd00::/64"},
			[]string{
				address, `push "route 10.20.1.0 255.255.255.0"`, `push "route 10.30.0.0 255.255.0.0"`,
				`push "dhcp-option DNS 10.20.1.1"`,
			},
		},
		"everything leaks no IPv6, and leaves out the metadata service": {
			[]*settings{{AllowedIPv4CIDRs: []string{"0.0.0.0/0"}, DeniedIPv4CIDRs: []string{"10.0.0.0/8"}}},
			[]string{"0.0.0.0/0"}, []string{"10.0.0.0/8", linkLocal, "fd00::/64"},
			[]string{
				address, addressIPv6, `push "redirect-gateway def1"`, `push "route-ipv6 ::/1"`, `push "route-ipv6 8000::/1"`,
			},
		},
		"a range that holds the server does not swallow the tunnel": {
			[]*settings{{
				AllowedIPv4CIDRs: []string{"203.0.113.0/24", "169.254.128.0/18"}, AllowedIPv6CIDRs: []string{"FD20::/64"},
			}},
			[]string{"169.254.128.0/18", "203.0.113.0/24", "fd20::/64"},
			[]string{"10.8.0.0/20", "169.254.0.0/17", "169.254.192.0/18", "fd00::/64"},
			[]string{
				address, addressIPv6, `push "route 169.254.128.0 255.255.192.0"`, `push "route 203.0.113.0 255.255.255.0"`,
				`push "route-ipv6 fd20::/64"`, `push "route remote_host 255.255.255.255 net_gateway"`,
			},
		},
	} {
		g := network.grant(user("u"), []int{260}, c.settings)
		assert.Equal(t, c.allowed, g.Allowed, name)
		assert.Equal(t, c.denied, g.Denied, name)
		assert.Equal(t, c.options, g.Options, name)
	}
}

func TestNumbersGoRoundAndFitTheRange(t *testing.T) {
	r := record{Users: map[string]*userRecord{}}
	numbers := func(last int, ids ...string) (all []int) {
		var users []*resource.Resource
		for _, id := range ids {
			users = append(users, user(id))
		}
		r.enroll(users, 2, last)
		for _, id := range ids {
			all = append(all, r.Users[id].Number)
		}
		return all
	}
	assert.Equal(t, []int{2, 3}, numbers(5, "a", "b"))
	assert.Equal(t, []int{3, 4}, numbers(5, "b", "c"))
	assert.Equal(t, []int{3, 4, 5, 2, 0}, numbers(5, "b", "c", "d", "e", "f"))
	assert.Equal(t, []int{3, 2}, numbers(3, "b", "d"), "the range has shrunk")
}

func TestTakingAccessAwayWaitsForNothingElse(t *testing.T) {
	steps := plan(state{
		manageable: true, installed: true, awaitsAddress: true, needsRun: true, unpublished: true,
		unauthorized: []string{"a"}, pki: pkiWork{revoke: []string{"a"}, issue: []string{"b"}},
		vpn: unitState{wanted: true, running: true},
	})
	for _, s := range steps {
		assert.True(t, s.urgent)
	}
	assert.Equal(t, []string{"cutOff", "revoke", "publishCRL"}, namesOf(steps))
}
