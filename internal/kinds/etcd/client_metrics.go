package etcd

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"airlift.example/airlift/internal/hosts"
)

// metricsLimit is some twenty times what etcd sends.
const metricsLimit = 4 << 20

// Metrics implements Dialer.
func (NetworkDialer) Metrics(ctx context.Context, e Endpoint) (Metrics, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+e.Address+"/metrics", nil)
	if err != nil {
		return Metrics{}, err
	}
	response, err := hosts.HTTPClient(e.Via, e.TLS).Do(request)
	if err != nil {
		return Metrics{}, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return Metrics{}, fmt.Errorf("read etcd's metrics: %s", response.Status)
	}
	return parseMetrics(io.LimitReader(response.Body, metricsLimit))
}

func parseMetrics(text io.Reader) (Metrics, error) {
	// The parser would take longer over all 1,500 series than the rest of a pass does.
	var wanted bytes.Buffer
	lines := bufio.NewScanner(text)
	for lines.Scan() {
		if isWantedMetric(bytes.TrimPrefix(lines.Bytes(), []byte("# TYPE "))) {
			wanted.Write(lines.Bytes())
			wanted.WriteByte('\n')
		}
	}
	if err := lines.Err(); err != nil {
		return Metrics{}, err
	}
	if wanted.Len() == 0 {
		return Metrics{}, errors.New("the answer has none of etcd's metrics")
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(&wanted)
	if err != nil {
		return Metrics{}, err
	}
	gauge := func(name string) (value float64) {
		for _, series := range families[name].GetMetric() {
			value = series.GetGauge().GetValue()
		}
		return value
	}
	told := Metrics{
		DBSize:       int64(gauge("etcd_mvcc_db_total_size_in_bytes")),
		DBSizeInUse:  int64(gauge("etcd_mvcc_db_total_size_in_use_in_bytes")),
		AppliedIndex: uint64(gauge("etcd_server_proposals_applied_total")),
		HasLeader:    gauge("etcd_server_has_leader") == 1,
		ActivePeers:  map[uint64]bool{},
	}
	for _, series := range families["etcd_network_active_peers"].GetMetric() {
		for _, label := range series.GetLabel() {
			if id, err := strconv.ParseUint(label.GetValue(), 16, 64); err == nil && label.GetName() == "Remote" {
				told.ActivePeers[id] = series.GetGauge().GetValue() > 0
			}
		}
	}
	for _, series := range families["etcd_disk_wal_fsync_duration_seconds"].GetMetric() {
		told.Fsyncs.All = series.GetHistogram().GetSampleCount()
		for _, bucket := range series.GetHistogram().GetBucket() {
			if bucket.GetUpperBound() == SlowFsync.Seconds() {
				told.Fsyncs.Slow = told.Fsyncs.All - bucket.GetCumulativeCount()
			}
		}
	}
	return told, nil
}

func isWantedMetric(line []byte) bool {
	prefixes := []string{"etcd_mvcc_db_", "etcd_server_", "etcd_network_active_peers", "etcd_disk_wal_fsync_"}
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return bytes.HasPrefix(line, []byte(prefix)) })
}
