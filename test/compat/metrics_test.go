package compat

import (
	"bytes"
	"database/sql"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite" // the driver
)

// What the release stores of services that run. Most metrics have no series without it, and this test has no hosts.
const (
	runningEtcd = `{"step": "planted", "instances": [{"id": "a", "role": "leader", "health": "healthy"}]}`
	runningVpn  = `{"step": "planted", "serving": true, "connectedUsers": 1}`
)

// metrics scrapes a daemon that has a cluster and a VPN server.
func metrics(t *testing.T, build Build) []string {
	i := install(t, build)
	i.serve(t)
	i.populate(t)
	// The passes that this takes give the histogram a series.
	i.airlift(t, "delete transaction batch --yes --wait")
	db, err := sql.Open("sqlite", "file:"+filepath.Join(i.dir, "state", "airlift.db")+"?_pragma=busy_timeout(60000)")
	require.NoError(t, err)
	defer db.Close()

	var scraped []byte
	eventually(t, func(c *assert.CollectT) {
		for kind, status := range map[string]string{"Etcd": runningEtcd, "OpenVpn": runningVpn} {
			_, err := db.ExecContext(i.ctx, `UPDATE resources
				SET status = json_set(json_patch(status, ?), '$.caCert', 'planted') WHERE kind = ?`, status, kind)
			require.NoError(c, err)
		}
		scraped = i.get(c, "/metrics")
		var planted int
		require.NoError(c, db.QueryRowContext(i.ctx, `SELECT COUNT(*) FROM resources
			WHERE status ->> 'step' = 'planted' AND status ->> 'caCert' = 'planted'`).Scan(&planted))
		assert.Equal(c, 2, planted, "a pass has replaced the status meanwhile")
	})
	return describeMetrics(t, scraped)
}

func describeMetrics(t *testing.T, scraped []byte) (facts []string) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(scraped))
	require.NoError(t, err)
	for name, family := range families {
		if !strings.HasPrefix(name, "airlift_") {
			continue
		}
		for _, series := range family.GetMetric() {
			var labels []string
			for _, label := range series.GetLabel() {
				// Queries select by the values of these.
				if slices.Contains([]string{"lane", "certificate"}, label.GetName()) {
					labels = append(labels, fmt.Sprintf("%s=%q", label.GetName(), label.GetValue()))
				} else {
					labels = append(labels, label.GetName())
				}
			}
			metricType := strings.ToLower(family.GetType().String())
			facts = append(facts, fmt.Sprintf("%s{%s} is a %s", name, strings.Join(sorted(labels), ","), metricType))
		}
	}
	return facts
}
