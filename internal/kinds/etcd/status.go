package etcd

import (
	"fmt"
	"slices"
	"time"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/pki"
	"airlift.example/airlift/internal/service"
	"airlift.example/airlift/internal/service/addon"
)

// status claims only what the last observation showed.
func (c *cluster) status(seen situation) any {
	status := &Status{
		HTTPPort: c.httpPort(), MetricsPort: metricsPort, CAExpiresAt: expiry(c.record.Authority.Certificate),
		FormerCATrusted: c.record.Authority.Former != "", LastSnapshot: c.record.LastSnapshot,
	}
	var sightings []addon.Sighting
	for _, m := range c.members {
		if m.wanted {
			sightings = append(sightings, m.addons)
		}
		if m.vacant {
			continue
		}
		status.Instances = append(status.Instances, InstanceStatus{
			ID: m.instanceID, Machine: m.Machine.Name, MachineID: m.Machine.ID,
			PrivateIPv4: m.address, PublicIPv4: m.publicAddress,
			Role: seen.role(m.seat), Health: m.health(), Version: m.version, Transition: seen.transition(m.seat),
			CertificateExpiresAt: expiry(c.record.Seats[m.key].Server.Certificate), LastWrite: m.lastWrite(),
			RaftIndex: m.committed,
		})
	}
	if len(status.Instances) == 0 {
		return nil
	}
	status.CommonStatus = service.CommonStatus{
		CACert: c.record.Authority.Trusted(), Port: clientPort,
		Status: c.Addons.Status(c.spec.Addons, sightings...), Warnings: c.warnings(),
	}
	return status
}

func (c *cluster) warnings() (all []string) {
	offered := c.Bundle.Versions(component)
	for _, m := range c.members {
		if version := c.record.Seats[m.key].Version; !m.vacant && !slices.Contains(offered, version) {
			all = append(all, fmt.Sprintf("the bundle has no etcd %s, which is in use; the cluster cannot be repaired or grown until it is upgraded", version))
		}
	}
	for _, m := range c.members {
		all = append(all, condition.Texts(m.Warnings())...)
	}
	if pki.Due(c.record.Authority.Certificate, time.Now()) {
		all = append(all, "the CA is in the last third of its life; run `airlift etcd rotate-ca`")
	}
	return slices.Compact(all)
}

func expiry(certificate string) time.Time {
	_, until := pki.Validity(certificate)
	return until
}

func (m seat) lastWrite() time.Time {
	if m.healthy || !m.hasData {
		return time.Time{}
	}
	return time.Unix(m.written, 0).UTC()
}

func (s situation) role(m seat) string {
	switch {
	case m.leads:
		return "leader"
	case m.votes():
		return "follower"
	case s.isLearner(m):
		return "learner"
	}
	return ""
}

func (m seat) health() string {
	switch {
	case m.healthy:
		return Healthy
	case m.fault != nil && !m.running:
		return HealthUnknown
	}
	return Unhealthy
}

func (s situation) transition(m seat) string {
	switch {
	case !m.wanted:
		return Leaving
	case !m.Admitted, s.listed && !m.votes():
		return Joining
	}
	return ""
}
