package etcd

import (
	"slices"

	"airlift.example/airlift/internal/addon"
	"airlift.example/airlift/internal/resource"
)

// status claims only what the last observation showed.
func (c *cluster) status() resource.Observed {
	status := &resource.EtcdStatus{CACert: c.record.Authority.Certificate, Port: clientPort, Addons: []string{}, NodeExporterEndpoints: []string{}}
	for _, m := range c.members {
		health := resource.Unhealthy
		if m.healthy {
			health = resource.Healthy
		} else if m.fault != nil && !m.running {
			health = resource.HealthUnknown
		}
		status.Instances = append(status.Instances, resource.EtcdInstanceStatus{
			ID: m.instanceID, Machine: m.machine.Metadata.Name, MachineID: m.machine.Metadata.ID,
			PrivateIPv4: m.address, Role: m.role, Health: health, Version: m.version,
		})
		if m.addonsUp[addon.NodeExporter] {
			status.NodeExporterEndpoints = append(status.NodeExporterEndpoints, c.Addons.Endpoint(addon.NodeExporter, m.address))
		}
	}
	for _, a := range c.spec.Addons {
		if !slices.ContainsFunc(c.members, func(m *member) bool { return !m.addonsUp[a.Name] }) {
			status.Addons = append(status.Addons, a.String())
		}
	}
	return resource.Observed{EtcdStatus: status}
}
