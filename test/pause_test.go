package test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/lab"
)

func numberedSteps(output string) (steps []string) {
	for _, found := range regexp.MustCompile(`(?m)^ +\d+\. +(.*)$`).FindAllStringSubmatch(output, -1) {
		steps = append(steps, found[1])
	}
	return steps
}

// withoutReadings returns all that the daemon sent of a cluster, less the values that any resync changes.
func withoutReadings(cluster *object) string {
	readings := regexp.MustCompile(`("(?:observedAt|dbSizeBytes|freeBytes)":)[^,}]+`)
	return readings.ReplaceAllString(cluster.text, "${1}null")
}

func TestPlanAndPause(t *testing.T) {
	t.Parallel()
	s, first := newLoneMember(t)
	spares := s.boot(t, vm(2), vm(3))
	hosts := append([]*lab.Host{first}, spares...)
	bare := s.footprint(t, spares[0])
	grow := machineManifest(spares[0]) + machineManifest(spares[1]) + "---\n" + kv("abc")
	touched := func() string { return s.sh(t, first, "stat -c '%i %z' /opt/airlift/* /var/lib/airlift-agent/*") }
	marks := touched()

	var planned []string
	runStages(t, []stage{
		{"plan changes nothing", func(t *testing.T) {
			before := s.get(t, "etcd", "kv")
			events := s.events(t, "")
			out, err := s.try(grow, airliftPath, "plan", "-f", "-")
			require.NoError(t, err)
			t.Log(out)
			assert.Regexp(t, `Etcd "kv" would be updated\n  Fields\n +\+ spec.instances\[b\].vpcSubnetId +"app"`, out)
			assert.Regexp(t, `Machines to claim\n +instance b +vm-2 \(10.20.1.12\)\n +instance c +vm-3 \(10.20.1.13\)`, out)
			planned = numberedSteps(out)
			assert.JSONEq(t, withoutReadings(before), withoutReadings(s.get(t, "etcd", "kv")))
			assert.Equal(t, events, s.events(t, ""))
			assert.NotContains(t, s.airlift(t, "get", "machines"), "vm-2")
			assert.Equal(t, marks, touched())
			assert.NotContains(t, s.sh(t, spares[0], "journalctl -u ssh -o cat"), "Accepted")
		}},
		{"a paused cluster is observed and not touched", func(t *testing.T) {
			assert.Equal(t, `Etcd "kv" paused`, s.airlift(t, "pause", "--all"))
			s.sh(t, first, "systemctl stop "+etcdUnit)
			s.submit(t, grow)
			s.restart(t, often)
			eventually(t, func(c *assert.CollectT) {
				cluster := s.get(c, "etcd", "kv")
				assert.True(c, cluster.Status.Paused)
				assert.Equal(c, "unhealthy", cluster.Status.Instances[0].Health)
				assert.Contains(c, cluster.Status.PendingSteps, "starting etcd on vm-1 (10.20.1.11)")
				assert.Contains(c, cluster.Status.PendingSteps, "promoting instance c to a voter")
			})
			described := s.airlift(t, "describe", "etcd", "kv")
			assert.Contains(t, described, "Reconciling (paused)")
			assert.Contains(t, numberedSteps(described), "promoting instance c to a voter")
			assert.Equal(t, "0", s.pid(t, first, etcdUnit))
			assert.Equal(t, marks, touched())
			assert.Empty(t, s.get(t, "machine", "vm-2").Status.ClaimedBy)
			s.assertFootprint(t, spares[0], bare)
		}},
		{"resumed, it takes the planned steps", func(t *testing.T) {
			s.sh(t, first, "systemctl start "+etcdUnit)
			eventually(t, func(c *assert.CollectT) {
				assert.Equal(c, "healthy", s.get(c, "etcd", "kv").Status.Instances[0].Health)
			})
			s.restart(t)
			steps := len(s.steps(0))
			s.airlift(t, "resume", "etcd", "kv")
			assert.Empty(t, s.await(t, "etcd", "kv", reconciled, "").Status.PendingSteps)
			assert.Subset(t, s.steps(steps).texts(), planned[2:])
			assert.Len(t, planned, 10)
			s.requireServing(t, 3)
		}},
		{"a delete waits too", func(t *testing.T) {
			s.airlift(t, "pause", "etcd", "kv")
			pids := s.pids(t, hosts, etcdUnit)
			s.airlift(t, "delete", "etcd", "kv", "--yes")
			s.await(t, "etcd", "kv", reconciling, "paused before removing the cluster from its hosts")
			assert.Equal(t, pids, s.pids(t, hosts, etcdUnit))
			s.airlift(t, "resume", "--all")
			eventually(t, func(c *assert.CollectT) { assert.Empty(c, strings.TrimSpace(s.airlift(c, "get", "etcd"))) })
			s.assertFootprint(t, spares[0], bare)
		}},
	})
}
