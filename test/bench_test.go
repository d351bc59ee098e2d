package test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/lab"
)

// samples holds what a benchmark has measured, by unit.
type samples map[string][]float64

func (all samples) add(unit string, value float64) { all[unit] = append(all[unit], value) }

func (all samples) time(unit string, work func()) {
	began := time.Now()
	work()
	all.add(unit, time.Since(began).Seconds())
}

func (all samples) median(unit string) float64 {
	sorted := slices.Sorted(slices.Values(all[unit]))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// measure runs a benchmark that reports medians, in place of Go's mean.
func measure(b *testing.B, name string, once func(*testing.B, samples), ratios ...ratio) samples {
	all := samples{}
	b.Run(name, func(b *testing.B) {
		for b.Loop() {
			once(b, all)
		}
		b.ReportMetric(0, "ns/op")
		for unit := range all {
			b.ReportMetric(all.median(unit), unit)
		}
		for _, r := range ratios {
			if len(r.base[r.of]) > 0 {
				b.ReportMetric(all.median(r.of)/r.base.median(r.of), r.unit)
			}
		}
	})
	return all
}

// ratio compares one figure with that of an earlier benchmark, if that one ran.
type ratio struct {
	unit, of string
	base     samples
}

func sum(values []float64) (total float64) {
	for _, value := range values {
		total += value
	}
	return total
}

// nextResync measures a pass over the one cluster. Each count is read just as a pass has ended.
func (s *site) nextResync(t testing.TB, hosts ...*lab.Host) (bytes []float64, seconds float64) {
	const total = `airlift_reconcile_duration_seconds_sum{kind="Etcd"`
	afterPass := func() (passes, seconds float64, bytes []float64) {
		seen := s.metricOr(t, passCount, 0)
		require.Eventually(t, func() bool { return s.metricOr(t, passCount, 0) > seen }, patience, 10*time.Millisecond)
		bytes = s.received(t, hosts...)
		return s.metric(t, passCount), s.metric(t, total), bytes
	}
	firstPass, firstSeconds, before := afterPass()
	lastPass, lastSeconds, bytes := afterPass()
	for i := range bytes {
		bytes[i] = (bytes[i] - before[i]) / (lastPass - firstPass)
	}
	return bytes, (lastSeconds - firstSeconds) / (lastPass - firstPass)
}

func (s *site) timeApply(b *testing.B, all samples, unit, manifest string) {
	all.time(unit, func() { require.NoError(b, s.tryApply(manifest)) })
}

func BenchmarkCluster(b *testing.B) {
	s := newSite(b)
	hosts := s.boot(b, vm(1), vm(2), vm(3))
	material := s.prepareBaselines(b, hosts)
	floors := ratio{"floors", "s", measure(b, "floor", material.floor)}
	measure(b, "joining", material.joining)
	role := ratio{"of-role", "s", nil}
	if checkout := roleCheckout(b); checkout != "" {
		role.base = measure(b, "role", material.role(b, checkout), floors)
		s.each(b, hosts, wipe)
	}

	s.serve(b, "--resync", "30s")
	s.register(b, hosts...)
	for _, c := range [][2]string{{"create", "addons: []"}, {"create-with-exporter", withExporter}} {
		measure(b, c[0], func(b *testing.B, all samples) {
			before := sum(s.received(b, hosts...))
			s.timeApply(b, all, "s", kv("abc", c[1]))
			all.add("MB/host", (sum(s.received(b, hosts...))-before)/3e6)
			s.airlift(b, "delete", "etcd", "kv", "--yes", "--wait")
		}, floors, role)
	}

	converged := kv("abc", withExporter)
	require.NoError(b, s.tryApply(converged))
	measure(b, "unchanged", func(b *testing.B, all samples) { s.timeApply(b, all, "s", converged) }, floors)
	s.stop(b)
	s.serve(b, "--resync", "2s")
	measure(b, "resync", func(b *testing.B, all samples) {
		bytes, seconds := s.nextResync(b, hosts...)
		all.add("kB/busiest-host", slices.Max(bytes)/1e3)
		all.add("s", seconds)
	})
	s.measureRest(b, hosts)

	s.airlift(b, "delete", "etcd", "kv", "--yes", "--wait")
	s.stop(b)
	s.serve(b, "--resync", "30s")
	s.register(b, s.boot(b, vm(4), vm(5))...)
	measure(b, "grow", func(b *testing.B, all samples) {
		require.NoError(b, s.tryApply(kv("a")))
		s.timeApply(b, all, "s/1-to-3", kv("abc"))
		s.timeApply(b, all, "s/3-to-5", kv("abcde"))
		s.airlift(b, "delete", "etcd", "kv", "--yes", "--wait")
	})
}
