package metrics

import (
	"context"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"airlift.example/airlift/internal/pki"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// stored reads its figures from the store at each scrape, so all daemons that share one tell the same.
type stored struct {
	store                                                  *store.Store
	resources, reconciled, members, healthy, leader, vpnUp *prometheus.Desc
	vpnUsers, expiry, snapshotAge                          *prometheus.Desc
}

func newStored(s *store.Store) stored {
	ofService := func(name, help string, more ...string) *prometheus.Desc {
		return prometheus.NewDesc("airlift_"+name, help, append([]string{"kind", "name", "id"}, more...), nil)
	}
	return stored{
		store:       s,
		resources:   prometheus.NewDesc("airlift_resources", "Stored resources.", []string{"kind", "state"}, nil),
		reconciled:  ofService("service_reconciled", "1 if the cluster or VPN server is as its spec says."),
		members:     ofService("etcd_members", "The instances that the cluster's spec asks for."),
		healthy:     ofService("etcd_healthy_members", "The voting members that were healthy at the last pass."),
		leader:      ofService("etcd_has_leader", "1 if the last pass found a leader."),
		snapshotAge: ofService("etcd_snapshot_age_seconds", "The time since the last snapshot, or without one since the cluster's creation."),
		vpnUp:       ofService("vpn_serving", "1 if OpenVPN showed signs of life at the last pass."),
		vpnUsers:    ofService("vpn_connected_users", "The users that were connected at the last pass."),
		expiry:      ofService("certificate_expiry_timestamp_seconds", "When the CA, or the first of the members' certificates, expires.", "certificate"),
	}
}

// Describe implements prometheus.Collector.
func (s stored) Describe(to chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{s.resources, s.reconciled, s.members, s.healthy, s.leader, s.snapshotAge, s.vpnUp, s.vpnUsers, s.expiry} {
		to <- desc
	}
}

// Collect implements prometheus.Collector.
func (s stored) Collect(to chan<- prometheus.Metric) {
	err := s.store.Read(context.Background(), func(tx *store.Tx) error {
		tallies, err := tx.Tallies()
		if err != nil {
			return err
		}
		for _, t := range tallies {
			to <- prometheus.MustNewConstMetric(s.resources, prometheus.GaugeValue, float64(t.Count), t.Kind, string(t.State))
		}
		services, err := tx.Services()
		for _, r := range services {
			s.describe(r, func(desc *prometheus.Desc, value float64, more ...string) {
				to <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, append([]string{r.Kind, r.Metadata.Name, r.Key()}, more...)...)
			})
		}
		return err
	})
	if err != nil {
		to <- prometheus.NewInvalidMetric(s.resources, err)
	}
}

type gauge func(desc *prometheus.Desc, value float64, labels ...string)

func (s stored) describe(r *resource.Resource, set gauge) {
	status := r.Status
	set(s.reconciled, truth(status.State == resource.Reconciled))
	if status.ServiceStatus != nil && status.CACert != "" {
		_, until := pki.Validity(status.CACert)
		set(s.expiry, float64(until.Unix()), "ca")
	}
	if status.VpnStatus != nil {
		set(s.vpnUp, truth(status.Serving))
		set(s.vpnUsers, float64(status.ConnectedUsers))
	}
	if spec, isCluster := r.Spec.(*resource.Etcd); isCluster && status.EtcdStatus != nil {
		set(s.members, float64(len(spec.Instances)))
		set(s.snapshotAge, time.Since(slices.MaxFunc([]time.Time{status.LastSnapshot, status.CreateTime}, time.Time.Compare)).Seconds())
		s.describeMembers(status.Instances, set)
	}
}

func (s stored) describeMembers(instances []resource.EtcdInstanceStatus, set gauge) {
	var healthy, leaders float64
	var expiries []time.Time
	for _, instance := range instances {
		healthy += truth(instance.Health == resource.Healthy && instance.Transition != resource.Joining)
		leaders += truth(instance.Role == "leader")
		expiries = append(expiries, instance.CertificateExpiresAt)
	}
	set(s.healthy, healthy)
	set(s.leader, min(leaders, 1))
	if len(expiries) > 0 {
		set(s.expiry, float64(slices.MinFunc(expiries, time.Time.Compare).Unix()), "member")
	}
}

func truth(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
