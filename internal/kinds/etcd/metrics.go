package etcd

import (
	"slices"
	"time"

	"airlift.example/airlift/internal/metrics"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/service"
)

func scrape(r *resource.Resource) (job string, port int) {
	return "etcd", resource.StatusOf[Status](r).MetricsPort
}

func reportMetrics(r *resource.Resource, set metrics.Set) {
	status := resource.StatusOf[Status](r)
	var healthyVoters int
	var hasLeader bool
	var expiries []time.Time
	for _, instance := range status.Instances {
		if instance.Health == Healthy && instance.Transition != Joining {
			healthyVoters++
		}
		hasLeader = hasLeader || instance.Role == "leader"
		expiries = append(expiries, instance.CertificateExpiresAt)
	}
	lastSaved := slices.MaxFunc([]time.Time{status.LastSnapshot, r.Status.CreateTime}, time.Time.Compare)

	gauge := func(name, help string, value float64) { set(metrics.Gauge{Name: name, Help: help}, value) }
	gauge("etcd_members", "The instances that the cluster's spec asks for.", float64(len(r.Spec.(*Spec).Instances)))
	gauge("etcd_healthy_members", "The voting members that were healthy at the last pass.", float64(healthyVoters))
	gauge("etcd_has_leader", "1 if the last pass found a leader.", metrics.Bool(hasLeader))
	gauge("etcd_snapshot_age_seconds", "The time since the last snapshot, or without one since the cluster's creation.",
		time.Since(lastSaved).Seconds())
	if len(expiries) > 0 {
		service.ReportExpiry(set, "member", slices.MinFunc(expiries, time.Time.Compare))
	}
}
