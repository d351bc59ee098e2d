package etcd

import (
	"maps"
	"slices"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/bundle"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/service"
)

// desired describes a member's playbook run, and what its host must offer for it.
// Nothing about other members is an input, so that theirs changing touches no host.
func (c *cluster) desired(m *member) service.Desired {
	kept := c.recordOf(m)
	tuning := c.spec.tuning()
	run := c.NewRun("etcd.yml", map[string]any{
		"airlift_private_address":  m.address,
		"airlift_vpc_range":        c.vpc.String(),
		"etcd_public":              c.spec.CreatePublicIPv4,
		"etcd_public_address":      m.publicAddress,
		"etcd_http_port":           c.httpPort(),
		"etcd_outsiders":           c.outsiders(m),
		"etcd_client_certificates": !c.usesPassword(),
		"etcd_quota_gib":           c.spec.QuotaGiB,
		"etcd_data_dir":            c.spec.DataDir,
		"etcd_version":             kept.Version,
		"etcd_heartbeat_ms":        durationOf(tuning.HeartbeatInterval).Milliseconds(),
		"etcd_election_ms":         durationOf(tuning.ElectionTimeout).Milliseconds(),
		"etcd_history_retention":   durationOf(tuning.HistoryRetention).String(),
		"etcd_max_request_bytes":   tuning.MaxRequestKiB << 10,
		"etcd_name":                m.Slot,
		"etcd_ca_certificate":      c.record.Get().Authority.Trusted(),
		"etcd_peer_name":           peerName,
		"etcd_server_pem":          kept.served().PEM(),
		"etcd_peer_pem":            kept.Peer.PEM(),
	}, agent.LayerRef{Name: component, Version: kept.Version})
	// This follows the spec and not the certificate, so that the CA's expiry restarts nothing.
	run.Vars["etcd_site_certificate"] = c.site.Issuer != nil
	needs := defaultNeeds(c.Bundle, m.address)
	needs.Ports[c.httpPort()] = unit()
	c.Addons.Extend(&run, &needs, c.spec.Addons)
	run.Vars["host_firewall_openings"] = c.openings(m, needs)

	// A change of version brings its own run, in the member's turn.
	awaitsUpgrade := kept.Admitted && kept.Version != c.record.Get().Version
	return service.Desired{
		Run:      run,
		Needs:    needs,
		Existing: existingInstall(),
		Changed:  kept.Outdated || m.wanted && m.MarkBehind && !awaitsUpgrade,
		Lacking:  !c.hasItsCertificate(m),
	}
}

func (c *cluster) openings(m *member, needs agent.Needs) []hosts.Opening {
	var all []hosts.Opening
	openToVpc := func(protocol string, ports map[int]string) {
		for _, port := range slices.Sorted(maps.Keys(ports)) {
			for _, source := range c.vpc {
				all = append(all, hosts.Opening{Protocol: protocol, Source: source.String(), Port: port})
			}
		}
	}
	openToVpc("tcp", needs.Ports)
	openToVpc("udp", needs.UDPPorts)
	for _, source := range c.outsiders(m) {
		all = append(all, hosts.Opening{Protocol: "tcp", Source: source, Port: clientPort()})
	}
	return all
}

// outsiders are the sources beside the VPC that may reach the client port.
func (c *cluster) outsiders(m *member) []string {
	if len(c.spec.AllowedClientCIDRs) == 0 && m.publicAddress != "" {
		return []string{"0.0.0.0/0"}
	}
	return append([]string{}, c.spec.AllowedClientCIDRs...)
}

func defaultNeeds(b *bundle.Bundle, address string) agent.Needs {
	needs := hosts.Needs(b, address)
	needs.Layers = []agent.LayerRef{{Name: component}}
	needs.Ports = map[int]string{clientPort(): unit(), peerPort(): unit(), metricsPort(): unit()}
	return needs
}

func existingInstall() hosts.ExistingInstall {
	return hosts.ExistingInstall{
		Program: "etcd",
		Unit:    "etcd.service",
		Files:   []string{"/var/lib/etcd/member", "/var/lib/etcd/*/member"},
	}
}
