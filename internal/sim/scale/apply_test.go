package scale

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/sim"
	"airlift.example/airlift/internal/store"
)

func startOnDisk(b *testing.B) running {
	config := sim.DefaultConfig(b)
	config.StateDir = b.TempDir()
	config.Workers = 16
	d := start(b, config)
	d.applyVpcAndKey(b)
	return d
}

func subnets(count int) (all []object) {
	for n := range count {
		spec := object{"vpcId": "site", "ipv4Cidr": fmt.Sprintf("10.20.%d.%d/29", n/32, n%32*8)}
		all = append(all, described("VpcSubnet", fmt.Sprint("net-", n), spec))
	}
	return all
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// BenchmarkLargeApply reports the longest wait of another writer, during the apply and the passes that it brings.
func BenchmarkLargeApply(b *testing.B) {
	d := startOnDisk(b)
	all := subnets(5000)
	d.apply(b, all...)
	d.awaitReconciled(b)
	for _, name := range []string{"unchanged", "one-changed"} {
		b.Run(name, func(b *testing.B) {
			var took, waited []float64
			for b.Loop() {
				if name == "one-changed" {
					all[len(all)-1]["metadata"].(object)["description"] = time.Now().String()
				}
				body := manifest(b, all)
				longestWait := d.keepWriting(b)
				began := time.Now()
				d.call(b, http.MethodPost, api.Prefix+"/apply", body)
				took = append(took, time.Since(began).Seconds())
				time.Sleep(3 * time.Second)
				waited = append(waited, longestWait().Seconds())
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(took), "s")
			b.ReportMetric(median(waited), "s/other-writer")
		})
	}
}

func (d running) keepWriting(b *testing.B) (stop func() (longestWait time.Duration)) {
	ctx, cancel := context.WithCancel(b.Context())
	var longest time.Duration
	var writing sync.WaitGroup
	writing.Go(func() {
		for ctx.Err() == nil {
			began := time.Now()
			assert.NoError(b, d.Store().Write(b.Context(), func(tx *store.Tx) error {
				return tx.SetSnapshotMark(began.String())
			}))
			longest = max(longest, time.Since(began))
			time.Sleep(10 * time.Millisecond)
		}
	})
	return func() time.Duration {
		cancel()
		writing.Wait()
		return longest
	}
}

// BenchmarkTransaction reports the processor time from the request until the transaction is Reconciled. The larger one
// has 4,999 children, which with itself is the most that a request may hold.
func BenchmarkTransaction(b *testing.B) {
	seconds := map[int][]float64{}
	for b.Loop() {
		for _, children := range []int{500, 5000} {
			d := startOnDisk(b)
			before := processorTime(b)
			d.apply(b, described("Transaction", "all", object{"vpcSubnets": subnets(min(children, resource.MaxSubmission-1))}))
			d.awaitReconciled(b)
			seconds[children] = append(seconds[children], (processorTime(b) - before).Seconds())
			d.stop()
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(seconds[500]), "s/500")
	b.ReportMetric(median(seconds[5000]), "s/5000")
	b.ReportMetric(median(seconds[5000])/median(seconds[500]), "times")
}
