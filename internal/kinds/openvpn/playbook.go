package openvpn

import (
	"slices"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/service"
)

const (
	httpsPort          = 443
	alternateHTTPSPort = 8443
)

// linksPort gives way to a VPN that poses as HTTPS.
func linksPort(spec *ServerSpec) int {
	if spec.Protocol == TCP && spec.Port == httpsPort {
		return alternateHTTPSPort
	}
	return httpsPort
}

// desired describes the playbook run, and what the host must offer for it. Nothing about users is an input.
func (d *deployment) desired() service.Desired {
	tunnel := d.tunnel()
	run := d.NewRun("openvpn.yml", map[string]any{
		"airlift_private_address":    d.privateAddress(),
		"airlift_vpc_range":          d.vpc.String(),
		"host_firewall_openings":     d.openings(),
		"openvpn_installation":       d.installation(),
		"openvpn_public_address":     d.publicAddress,
		"openvpn_port":               d.spec.Port,
		"openvpn_protocol":           d.spec.Protocol,
		"openvpn_tunnel_network":     tunnel.ipv4.Addr().String() + " " + netmask(tunnel.ipv4),
		"openvpn_tunnel_ipv6":        tunnel.ipv6,
		"openvpn_tunnel_mtu":         tunnelMTU(d.spec),
		"openvpn_largest_tcp_packet": largestInnerPacket(d.spec),
		"openvpn_links_port":         linksPort(d.spec),
		"openvpn_ssh_port":           d.host.Facts.Int("ssh"),
		"openvpn_private_ports":      d.Addons.Ports(d.spec.Addons),
	}, agent.LayerRef{Name: d.installation().component()})
	needs := d.needs()
	d.Addons.Extend(&run, &needs, d.spec.Addons)
	changed := d.host.MarkBehind || d.hasNewAddress() || d.hasOldKeeper() && slices.ContainsFunc(d.users, d.needsNewKeeper)
	return service.Desired{Run: run, Needs: needs, Existing: existingInstall(), Changed: changed}
}

func (d *deployment) hasNewAddress() bool {
	former := d.record.Get().PrivateAddress
	return !d.host.Retired && former != "" && former != d.privateAddress()
}

func (d *deployment) recordAddress() error {
	converged := d.host.Marked && !d.host.NeedsRun && d.host.Fault == nil
	if d.host.Retired || !converged {
		return nil
	}
	if r := d.record.Get(); r.PrivateAddress == d.privateAddress() {
		return nil // an update would copy every user's entry
	}
	return d.record.Set(func(r *record) { r.PrivateAddress = d.privateAddress() })
}

func (d *deployment) needs() agent.Needs {
	// A port that one of our own two services holds may be about to go to the other.
	holder := func(unit, other string) string {
		if d.host.Facts.Says("running", unit) {
			return unit + ".service"
		}
		return other + ".service"
	}
	needs := hosts.Needs(d.Bundle, d.privateAddress())
	if d.publicAddress != "" {
		needs.Ports[linksPort(d.spec)] = holder(linksUnit(), vpnUnit())
	}
	if d.spec.Protocol == TCP {
		needs.Ports[d.spec.Port] = holder(vpnUnit(), linksUnit())
	} else {
		needs.UDPPorts = map[int]string{d.spec.Port: vpnUnit() + ".service"}
	}
	return needs
}

func (s *server) openings() []hosts.Opening {
	const anywhere = "0.0.0.0/0"
	var all []hosts.Opening
	openToVpc := func(protocol string, port int) {
		for _, source := range s.vpc {
			all = append(all, hosts.Opening{Protocol: protocol, Source: source.String(), Port: port})
		}
	}
	if s.publicAddress == "" {
		openToVpc(s.spec.Protocol, s.spec.Port)
	} else {
		all = append(all, hosts.Opening{Protocol: s.spec.Protocol, Source: anywhere, Port: s.spec.Port})
		all = append(all, hosts.Opening{Protocol: TCP, Source: anywhere, Port: linksPort(s.spec)})
	}
	for _, port := range s.Addons.Ports(s.spec.Addons) {
		openToVpc(port.Protocol, port.Port)
	}
	return all
}
