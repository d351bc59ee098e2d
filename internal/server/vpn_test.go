package server_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/kinds/openvpn"
	"airlift.example/airlift/internal/resource"
)

func vpn(name, spec string) string {
	return "{kind: OpenVpn, metadata: {name: " + name + "}, spec: {" + spec + "}}"
}

func newVpnFixture(t *testing.T) fixture {
	f := newFixture(t)
	f.mustApply(
		"[{kind: FloatingIp, metadata: {name: one}, spec: {address: 203.0.113.1}}, " +
			"{kind: FloatingIp, metadata: {name: two}, spec: {address: 203.0.113.2}}]",
	)
	f.mustApply(vpn("gate", "vpcSubnetId: app, floatingIpId: one"))
	return f
}

func TestVpnRefusals(t *testing.T) {
	f := newVpnFixture(t)
	settings := func(spec string) string {
		return "{kind: OpenVpnUserSettings, metadata: {name: s}, spec: {" + spec + "}}"
	}
	const placed = "vpcSubnetId: app, floatingIpId: two, "
	for _, test := range [][2]string{
		{"{kind: FloatingIp, metadata: {name: f}}", "spec.address: is required, since the daemon has no --hosting-command"},
		{"{kind: FloatingIp, metadata: {name: f}, spec: {address: 203.0.113.1}}",
			`is already the address of FloatingIp "one"`},
		{"{kind: FloatingIp, metadata: {name: one}, spec: {address: 203.0.113.9}}",
			`spec.address: cannot change while it is used by OpenVpn "gate"`},
		{vpn("v", "vpcSubnetId: app"), "spec.floatingIpId: is required when the server is created"},
		{vpn("v", "vpcSubnetId: app, floatingIpId: one"), `it serves OpenVpn "gate", and a floating IP serves one resource`},
		{vpn("gate", "vpcSubnetId: db"), "spec.vpcSubnetId: cannot change"},
		{vpn("v", placed+"tier: premium"), "the only tier is standard"},
		{vpn("v", placed+"tunnelCidr: 10.20.8.0/24"), "spec.tunnelCidr: 10.20.8.0/24 overlaps 10.20.0.0/16"},
		{vpn("v", placed+"tunnelCidr: 10.9.0.0/30"), "is not from /16 to /29"},
		{vpn("v", placed+"port: 70000"), "spec.port: 70000 is not a port"},
		{vpn("v", placed+"protocol: sctp"), `spec.protocol: "sctp" is neither`},
		{vpn("v", placed+"dnsServers: [10.0.0.1, resolver]"), `spec.dnsServers[1]: "resolver" is not an IPv4 address`},
		{vpn("v", placed+"protocol: tcp, port: 9100, addons: [{name: node_exporter, version: 1.12.1}]"),
			"is an addon's port"},
		{settings("allowedIpV4Cidrs: [0.0.0.0/0, 10.0.0.0/33]"),
			`spec.allowedIpV4Cidrs[1]: "10.0.0.0/33" is not an IPv4 range`},
		{settings("deniedIpV4Cidrs: [10.0.0.1]"), "for that one address write 10.0.0.1/32"},
		{settings("deniedIpV4Cidrs: [10.0.0.1/8]"), "has host bits set"},
		{settings("allowedIpV6Cidrs: [10.0.0.0/8]"), "is not an IPv6 range"},
		{settings(`deniedIpV6Cidrs: ["::ffff:10.0.0.0/104"]`), "is not an IPv6 range"},
		{settings(`allowedDomains: ["*.example.com"]`), "has a wildcard"},
		{settings(`allowedDomains: [ok.example., "https://example.com"]`),
			`spec.allowedDomains[1]: "https://example.com" is not a domain name`},
		{settings(`deniedDomains: ["example.com\n"]`), "is not a domain name"},
		{vpn("v", placed+"mtu: 9000"), "spec.mtu: 9000 is not a packet size from 1280 to 1500"},
		{vpn("v", placed+`publicHostname: "a.example 1\nup x"`), "spec.publicHostname: "},
		{vpn("gate", "vpcSubnetId: app, requireTotp: true"), "spec.requireTotp: needs a floatingIpId"},
		{"{kind: OpenVpnUser, metadata: {name: u}, spec: {openVpnId: gate, maxDevices: 33}}", "is not from 1 to 32"},
		{settings("allowedServices: [{address: a.example, ports: [1]}]"), "spec.allowedServices[0].protocol: is required"},
		{settings("allowedServices: [{address: a.example, protocol: icmp, ports: [1]}]"), "icmp has no ports"},
		{settings("allowedServices: [{address: '10.0.0.1:443', protocol: tcp}]"), "ports go in the field ports"},
		{settings("allowedServices: [{address: 10.0.0.256, protocol: tcp}]"), "is not an address, a range or a domain"},
		{settings("allowedServices: [{address: 10.0.0.1/8, protocol: tcp}]"), "has host bits set"},
		{settings("deniedServices: [{address: '::1', protocol: udp, ports: [1, 9-8]}]"), `ports[1]: "9-8" is neither`},
		{settings("deniedServices: [{address: '::1', protocol: udp, ports: [65536]}]"), `ports[0]: "65536" is neither`},
		{settings("deniedServices: [{address: '::1', protocol: udp, ports: [null]}]"), `ports[0]: "" is neither`},
		{settings("deniedDomains: [10.0.0.1]"), "is not a domain name"},
		{settings("deniedDomains: [" + strings.Repeat("a,", 1001) + "]"), "has 1001 entries; 1000 is the most"},
		{"{kind: OpenVpnUser, metadata: {name: u}, spec: {openVpnId: gate, expiresAt: tomorrow}}",
			`spec.expiresAt: "tomorrow" is not a time`},
		{"{kind: OpenVpnUser, metadata: {name: u}, spec: {openVpnId: gate, openVpnSettingsIds: [none]}}",
			"spec.openVpnSettingsIds[0]: no OpenVpnUserSettings"},
	} {
		assert.Contains(t, f.refusal(test[0]), test[1])
	}
}

func TestPutKeepsTheFieldsThatOtherClientsDoNotKnow(t *testing.T) {
	f := newVpnFixture(t)
	f.mustApply(
		vpn("gate",
			"vpcSubnetId: app, floatingIpId: one, port: 443, protocol: TCP, tunnelCidr: 10.9.0.0/24, dnsServers: [10.20.0.2], "+
				"mtu: 1400, publicHostname: vpn.example"),
	)
	f.mustApply("{kind: OpenVpnUser, metadata: {name: u}, " +
		"spec: {openVpnId: gate, disabled: true, expiresAt: 2030-01-01, maxDevices: 2}}")
	f.mustApply("{kind: OpenVpnUserSettings, metadata: {name: s}, spec: {" +
		"allowedServices: [{address: a.example, protocol: tcp, ports: [443]}], " +
		"deniedServices: [{address: b.example, protocol: udp}]}}")
	put := func(segment string, r *resource.Resource, spec string) resource.Spec {
		reply := f.call("PUT", "/"+segment,
			`{"metadata": {"id": "`+r.Key()+`", "name": "`+r.Metadata.Name+`"}, "spec": {`+spec+`}}`)
		require.Equal(t, http.StatusOK, reply.status, reply.body)
		return f.one(r.Kind, r.Metadata.Name).Spec
	}
	server := f.one("OpenVpn", "gate")
	user := f.one("OpenVpnUser", "u")
	address := f.one("FloatingIp", "one")
	assert.Equal(t, user.Spec, put("open-vpn-user", user, `"openVpnId": "gate"`))
	assert.Nil(t, put("open-vpn-user", user, `"openVpnId": "gate", "expiresAt": ""`).(*openvpn.UserSpec).ExpiresAt)
	settings := f.one("OpenVpnUserSettings", "s")
	assert.Equal(t, settings.Spec, put("open-vpn-user-settings", settings, ""))
	assert.Empty(t, put("open-vpn-user-settings", settings, `"deniedServices": []`).(*openvpn.SettingsSpec).DeniedServices)
	assert.Equal(t, address.Spec, put("floating-ip", address, ""))
	server.Spec.(*openvpn.ServerSpec).FloatingIPID = ""
	assert.Equal(t, server.Spec, put("open-vpn", server, `"vpcSubnetId": "app"`),
		"only the floating IP is cleared by its absence")
}

func TestPutThatLeavesOutTheSecondFactorKeepsIt(t *testing.T) {
	f := newVpnFixture(t)
	f.mustApply(vpn("gate", "vpcSubnetId: app, floatingIpId: one, requireTotp: true"))
	reply := f.call("PUT", "/open-vpn", `{"metadata": {"id": "`+f.one("OpenVpn", "gate").Key()+`", "name": "gate"}, `+
		`"spec": {"vpcSubnetId": "app", "floatingIpId": "two"}}`)
	require.Equal(t, http.StatusOK, reply.status, reply.body)
	assert.Equal(t, new(true), f.one("OpenVpn", "gate").Spec.(*openvpn.ServerSpec).RequireTOTP)
}
