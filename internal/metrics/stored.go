package metrics

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// Gauge is a metric of one resource. Each has the labels kind, name and id.
type Gauge struct {
	// Name follows "airlift_".
	Name, Help string
	// Labels are any further ones.
	Labels []string
}

// Set gives a gauge its value for the resource at hand, with a value for each of its further labels.
type Set func(gauge Gauge, value float64, labels ...string)

// Reporter sets the gauges of one resource, from its spec and its status.
type Reporter func(*resource.Resource, Set)

// Bool is 1 for true and 0 for false.
func Bool(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// stored reads its figures from the store at each scrape, so all daemons that share one tell the same.
type stored struct {
	store     *store.Store
	reporters map[string]Reporter
}

// Describe implements prometheus.Collector. It describes nothing, since the gauges are known only once they are set.
func (stored) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (s stored) Collect(to chan<- prometheus.Metric) {
	resources := prometheus.NewDesc("airlift_resources", "Stored resources.", []string{"kind", "state"}, nil)
	err := s.store.Read(context.Background(), func(tx *store.Tx) error {
		tallies, err := tx.Tallies()
		if err != nil {
			return err
		}
		for _, t := range tallies {
			to <- prometheus.MustNewConstMetric(resources, prometheus.GaugeValue, float64(t.Count), t.Kind, string(t.State))
		}
		for kind, report := range s.reporters {
			if report == nil {
				continue
			}
			all, err := tx.OfKind(kind)
			if err != nil {
				return err
			}
			collect(all, report, to)
		}
		return nil
	})
	if err != nil {
		to <- prometheus.NewInvalidMetric(resources, err)
	}
}

func collect(resources []*resource.Resource, report Reporter, to chan<- prometheus.Metric) {
	described := map[string]*prometheus.Desc{}
	for _, r := range resources {
		report(r, func(gauge Gauge, value float64, labels ...string) {
			if described[gauge.Name] == nil {
				names := append([]string{"kind", "name", "id"}, gauge.Labels...)
				described[gauge.Name] = prometheus.NewDesc("airlift_"+gauge.Name, gauge.Help, names, nil)
			}
			labels = append([]string{r.Kind, r.Metadata.Name, r.Key()}, labels...)
			metric, err := prometheus.NewConstMetric(described[gauge.Name], prometheus.GaugeValue, value, labels...)
			if err != nil {
				metric = prometheus.NewInvalidMetric(described[gauge.Name], err)
			}
			to <- metric
		})
	}
}
