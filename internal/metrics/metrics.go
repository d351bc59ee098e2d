// Package metrics describes the daemon and its services to Prometheus.
package metrics

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/store"
)

// Handler serves the metrics. The reporters are by kind. Call it before the loop has work.
func Handler(
	s *store.Store,
	loop *reconcile.Loop,
	connections *hosts.Connections,
	reporters map[string]Reporter,
) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		stored{store: s, reporters: reporters},
	)
	add := promauto.With(registry)

	durations := add.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "airlift_reconcile_duration_seconds",
		Help:    "How long this daemon's passes took.",
		Buckets: prometheus.ExponentialBuckets(0.01, 3, 11),
	}, []string{"kind"})
	failures := add.NewCounterVec(
		prometheus.CounterOpts{Name: "airlift_reconcile_errors_total", Help: "This daemon's passes that failed."},
		[]string{"kind"})
	loop.Passed = func(kind string, took time.Duration, failed bool) {
		durations.WithLabelValues(kind).Observe(took.Seconds())
		if failed {
			failures.WithLabelValues(kind).Inc()
		}
	}
	for _, kind := range s.Kinds() {
		if loop.Controllers[kind.Name] == nil {
			continue
		}
		failures.WithLabelValues(kind.Name) // a rate needs the 0 before the first failure
		for _, lane := range []reconcile.Lane{reconcile.Woken, reconcile.Periodic, reconcile.Failing} {
			labels := prometheus.Labels{"kind": kind.Name, "lane": string(lane)}
			add.NewGaugeFunc(
				prometheus.GaugeOpts{
					Name:        "airlift_queue_depth",
					Help:        "Resources that are due and wait for a worker.",
					ConstLabels: labels,
				},
				func() float64 {
					waiting, _ := loop.Depth(kind.Name, lane)
					return float64(waiting)
				},
			)
			add.NewGaugeFunc(
				prometheus.GaugeOpts{Name: "airlift_queue_busy", Help: "Passes under way.", ConstLabels: labels},
				func() float64 {
					_, busy := loop.Depth(kind.Name, lane)
					return float64(busy)
				},
			)
		}
	}
	add.NewCounterFunc(
		prometheus.CounterOpts{Name: "airlift_pushed_bytes_total", Help: "All that this daemon has sent to hosts over SSH."},
		func() float64 { return float64(connections.Sent()) })
	add.NewGaugeFunc(
		prometheus.GaugeOpts{
			Name: "airlift_daemons",
			Help: "The daemons that share the work, or 0 while this one has no part in it.",
		},
		func() float64 { return float64(loop.Coordinator.Daemons()) },
	)
	add.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "airlift_store_writable", Help: "0 while the store refuses writes, as on a full disk.",
	}, func() float64 {
		if s.WriteFault() != nil {
			return 0
		}
		return 1
	})
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}
