package etcd

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/kinds/etcd/plan"
	"airlift.example/airlift/internal/pki"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/service"
	"airlift.example/airlift/internal/service/addon"
	"airlift.example/airlift/internal/store"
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
		Transfer:        c.memory.job.status(),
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
		CACert:   kept.clientsTrust(),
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
		Rack:                 m.Machine.Labels[cmp.Or(textOf(c.spec.SpreadBy), "rack")],
		Role:                 roleOf(c.seen, state),
		Health:               healthOf(state),
		Version:              m.versions.Server,
		Transition:           transitionOf(c.seen, state),
		Drained:              state.Drained,
		CertificateExpiresAt: expiry(c.recordOf(m).served().Certificate),
		LastWrite:            lastWriteOf(state),
		RaftIndex:            state.CommitIndex,
		Readings:             c.readingsOf(m),
	}
}

// readingsOf keeps the last ones of a host that could not be asked.
func (c *cluster) readingsOf(m *member) Readings {
	free, answered := m.freeBytes()
	if !answered {
		return c.lastStatusOf(m).Readings
	}
	readings := Readings{ObservedAt: store.Now(), FreeBytes: free, DBSizeBytes: m.sizeOf("member/snap/db")}
	if m.figures.known {
		readings.DBSizeBytes = m.figures.DBSize
		readings.Lag = new(c.lagOf(m))
	}
	aside := m.sizes("member.*")
	for _, name := range slices.Sorted(maps.Keys(aside)) {
		readings.SetAside = append(readings.SetAside, SetAside{Name: name, Bytes: aside[name]})
	}
	return readings
}

// lastStatusOf is as it was when the pass began.
func (c *cluster) lastStatusOf(m *member) InstanceStatus {
	for _, instance := range resource.StatusOrZero[Status](c.Resource).Instances {
		if instance.MachineID == m.Machine.ID {
			return instance
		}
	}
	return InstanceStatus{}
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
	case m.Healthy && !m.Differs:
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
