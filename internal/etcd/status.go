package etcd

import (
	"slices"

	"airlift.example/airlift/internal/addon"
	"airlift.example/airlift/internal/resource"
)

// status claims only what the last observation showed.
func (c *cluster) status(seen situation) resource.Observed {
	status := &resource.EtcdStatus{
		CACert: c.record.Authority.Certificate, Port: clientPort, HTTPPort: c.httpPort(), Addons: []string{}, NodeExporterEndpoints: []string{},
	}
	for _, m := range c.members {
		if m.vacant {
			continue
		}
		status.Instances = append(status.Instances, resource.EtcdInstanceStatus{
			ID: m.instanceID, Machine: m.Machine.Metadata.Name, MachineID: m.Machine.Metadata.ID,
			PrivateIPv4: m.address, PublicIPv4: m.publicAddress,
			Role: m.role(), Health: m.health(), Version: m.version, Transition: seen.transition(m.seat),
		})
		if m.addonsUp[addon.NodeExporter] {
			status.NodeExporterEndpoints = append(status.NodeExporterEndpoints, c.Addons.Endpoint(addon.NodeExporter, m.address))
		}
	}
	if len(status.Instances) == 0 {
		return resource.Observed{}
	}
	for _, a := range c.spec.Addons {
		if !slices.ContainsFunc(c.members, func(m *member) bool { return m.wanted && !m.addonsUp[a.Name] }) {
			status.Addons = append(status.Addons, a.String())
		}
	}
	return resource.Observed{EtcdStatus: status}
}

func (m seat) role() string {
	switch {
	case m.leads:
		return "leader"
	case m.votes():
		return "follower"
	case m.standing == learner:
		return "learner"
	}
	return ""
}

func (m seat) health() string {
	switch {
	case m.healthy:
		return resource.Healthy
	case m.fault != nil && !m.running:
		return resource.HealthUnknown
	}
	return resource.Unhealthy
}

func (s situation) transition(m seat) string {
	switch {
	case !m.wanted:
		return resource.Leaving
	case !m.Admitted, s.listed && !m.votes():
		return resource.Joining
	}
	return ""
}
