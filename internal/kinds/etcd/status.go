package etcd

import (
	"slices"
	"time"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/kinds/etcd/plan"
	"airlift.example/airlift/internal/pki"
	"airlift.example/airlift/internal/service"
	"airlift.example/airlift/internal/service/addon"
)

// Status implements service.Deployment. It claims only what the last observation showed.
func (c *cluster) Status() service.Status {
	kept := c.record.Get()
	status := &Status{
		HTTPPort:        c.httpPort(),
		MetricsPort:     metricsPort(),
		CAExpiresAt:     expiry(kept.Authority.Certificate),
		FormerCATrusted: kept.Authority.Former != "",
		LastSnapshot:    kept.LastSnapshot,
	}
	var sightings []addon.Sighting
	for _, m := range c.members {
		if m.wanted {
			sightings = append(sightings, m.addons)
		}
		if !m.vacant() {
			status.Instances = append(status.Instances, c.instanceStatus(m))
		}
	}
	if len(status.Instances) == 0 {
		return service.Status{}
	}
	warnings := c.warnings()
	status.CommonStatus = service.CommonStatus{
		CACert:   kept.Authority.Trusted(),
		Port:     clientPort(),
		Status:   c.Addons.Status(c.spec.Addons, sightings...),
		Warnings: condition.Texts(warnings),
	}
	return service.Status{Warnings: warnings, Observed: status}
}

func (c *cluster) instanceStatus(m *member) InstanceStatus {
	state := c.seen.Member(m.key)
	return InstanceStatus{
		ID:                   m.instanceID,
		Machine:              m.Machine.Name,
		MachineID:            m.Machine.ID,
		PrivateIPv4:          m.address,
		PublicIPv4:           m.publicAddress,
		Role:                 roleOf(c.seen, state),
		Health:               healthOf(state),
		Version:              m.versions.Server,
		Transition:           transitionOf(c.seen, state),
		CertificateExpiresAt: expiry(c.recordOf(m).Server.Certificate),
		LastWrite:            lastWriteOf(state),
		RaftIndex:            state.CommitIndex,
	}
}

func (c *cluster) warnings() []error {
	var all []error
	offered := c.Bundle.Versions(component)
	for _, m := range c.members {
		if version := c.recordOf(m).Version; !m.vacant() && !slices.Contains(offered, version) {
			missing := condition.New(plan.VersionMissing, "the bundle has no etcd %s, which is in use", version)
			all = append(all, missing.WithRemedy("the cluster cannot be repaired or grown until it is upgraded"))
		}
	}
	for _, m := range c.members {
		all = append(all, m.Warnings()...)
	}
	if pki.Due(c.record.Get().Authority.Certificate, time.Now()) {
		expiring := condition.New(plan.CAExpiring, "the CA is in the last third of its life")
		all = append(all, expiring.WithRemedy("run `airlift etcd rotate-ca`"))
	}
	return slices.CompactFunc(all, func(a, b error) bool { return a.Error() == b.Error() })
}

func expiry(certificate string) time.Time {
	_, until := pki.Validity(certificate)
	return until
}

func lastWriteOf(m plan.Member) time.Time {
	if m.Healthy || !m.HasData {
		return time.Time{}
	}
	return time.Unix(m.LastWrite, 0).UTC()
}

func roleOf(s plan.State, m plan.Member) string {
	switch {
	case m.Leads:
		return "leader"
	case m.Votes():
		return "follower"
	case s.IsLearner(m):
		return "learner"
	}
	return ""
}

func healthOf(m plan.Member) string {
	switch {
	case m.Healthy:
		return Healthy
	case m.Fault != nil && !m.Running:
		return HealthUnknown
	}
	return Unhealthy
}

func transitionOf(s plan.State, m plan.Member) string {
	switch {
	case !m.Wanted:
		return Leaving
	case !m.Admitted, s.Listed && !m.Votes():
		return Joining
	}
	return ""
}
