package etcd

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMetricsOfAMember(t *testing.T) {
	told, err := parseMetrics(strings.NewReader(`# TYPE etcd_mvcc_db_total_size_in_bytes gauge
etcd_mvcc_db_total_size_in_bytes 2.5e+09
# TYPE etcd_server_proposals_applied_total gauge
etcd_server_proposals_applied_total 1.234567e+06
# TYPE etcd_server_has_leader gauge
etcd_server_has_leader 1
# TYPE etcd_network_active_peers gauge
etcd_network_active_peers{Local="aa",Remote="1f"} 1
etcd_network_active_peers{Local="aa",Remote="ffffffffffffffff"} 0
# TYPE etcd_disk_wal_fsync_duration_seconds histogram
etcd_disk_wal_fsync_duration_seconds_bucket{le="0.128"} 80
etcd_disk_wal_fsync_duration_seconds_bucket{le="0.256"} 93
etcd_disk_wal_fsync_duration_seconds_bucket{le="+Inf"} 100
etcd_disk_wal_fsync_duration_seconds_sum 9
etcd_disk_wal_fsync_duration_seconds_count 100
`))
	require.NoError(t, err)
	want := Metrics{
		DBSize: 2_500_000_000, AppliedIndex: 1_234_567, HasLeader: true,
		ActivePeers: map[uint64]bool{0x1f: true, 1<<64 - 1: false},
	}
	want.Fsyncs.All = 100
	want.Fsyncs.Slow = 7
	assert.Equal(t, want, told)

	_, err = parseMetrics(strings.NewReader("<html>a proxy's page</html>\n"))
	assert.Error(t, err)
}
