package etcd

import (
	"airlift.example/airlift/internal/addon"
	"airlift.example/airlift/internal/resource"
)

// status claims only what the last observation showed.
func (c *cluster) status(seen situation) resource.Observed {
	status := &resource.EtcdStatus{HTTPPort: c.httpPort()}
	var sightings []addon.Sighting
	for _, m := range c.members {
		if m.wanted {
			sightings = append(sightings, m.addons)
		}
		if m.vacant {
			continue
		}
		status.Instances = append(status.Instances, resource.EtcdInstanceStatus{
			ID: m.instanceID, Machine: m.Machine.Metadata.Name, MachineID: m.Machine.Metadata.ID,
			PrivateIPv4: m.address, PublicIPv4: m.publicAddress,
			Role: m.role(), Health: m.health(), Version: m.version, Transition: seen.transition(m.seat),
		})
	}
	if len(status.Instances) == 0 {
		return resource.Observed{}
	}
	service := c.Addons.Status(c.spec.Addons, sightings...)
	service.CACert, service.Port = c.record.Authority.Certificate, clientPort
	return resource.Observed{ServiceStatus: service, EtcdStatus: status}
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
