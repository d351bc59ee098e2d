package test

import (
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/lab"
)

// metric returns the value of the first series whose line begins as the pattern says.
func (s *site) metric(t require.TestingT, pattern string) float64 {
	value := s.metricOr(t, pattern, -1)
	require.GreaterOrEqual(t, value, 0.0, "there is no %s", pattern)
	return value
}

func (s *site) metricOr(t require.TestingT, pattern string, absent float64) float64 {
	found := regexp.MustCompile(`(?m)^` + pattern + `\S* (\S+)$`).FindStringSubmatch(s.ask(t, "/metrics"))
	if found == nil {
		return absent
	}
	value, err := strconv.ParseFloat(found[1], 64)
	require.NoError(t, err)
	return value
}

// awaitPasses returns once the daemon has made that many whole passes over the kind, all begun after the call.
//
//nolint:unparam // the release test calls it, and stays as it is
func (s *site) awaitPasses(t testing.TB, kind string, passes int) {
	t.Helper()
	series := `airlift_reconcile_duration_seconds_count{kind="` + kind + `"`
	before := s.metricOr(t, series, 0)
	// The first one to end may have been under way already.
	eventually(t, func(c *assert.CollectT) { assert.Greater(c, s.metric(c, series), before+float64(passes)) })
}

const passCount = `airlift_reconcile_duration_seconds_count{kind="Etcd"`

// received returns what the daemon has sent to each host since the first call.
func (s *site) received(t require.TestingT, hosts ...*lab.Host) (bytes []float64) {
	for _, host := range hosts {
		count, err := host.ReceivedFromRouter(s.ctx)
		require.NoError(t, err)
		bytes = append(bytes, float64(count))
	}
	return bytes
}

func TestWatchingTheDaemon(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.detectRaces(t)
	host := s.boot(t, vm(1))[0]
	s.serve(t, "--workers", "1", "--resync=5s")
	// Enough to fill every worker that a Machine can have, for as long as the test lasts.
	silent := s.serveSilence(t)
	s.register(t, host)
	var hanging string
	for n := range 16 {
		hanging += strings.NewReplacer("vm-1", "hangs-"+strconv.Itoa(n), host.SSHAddress(), silent, "app", "db", host.IP(),
			"10.20.2."+strconv.Itoa(20+n)).Replace(machineManifest(host))
	}
	s.submit(t, hanging)
	require.NoError(t, s.tryApply(kv("a", withExporter)))

	runStages(t, []stage{
		{"the targets answer", func(t *testing.T) {
			var groups []struct {
				Targets []string
				Labels  map[string]string
			}
			require.NoError(t, json.Unmarshal([]byte(s.ask(t, apiPrefix+"/targets?vpc=site")), &groups))
			samples := map[string]string{"etcd": "etcd_server_has_leader 1", "node_exporter": "node_load1"}
			var jobs []string
			for _, group := range groups {
				job := group.Labels["job"]
				require.Contains(t, samples, job)
				jobs = append(jobs, job)
				metrics, err := s.fetch("http://"+group.Targets[0]+"/metrics", "", "")
				require.NoError(t, err)
				assert.Contains(t, metrics, samples[job])
				assert.Subset(t, group.Labels, map[string]string{"vpc": "site", "name": "kv", "machine": "vm-1"})
			}
			assert.ElementsMatch(t, []string{"etcd", "node_exporter"}, jobs)
		}},
		{"the metrics tell what happened", func(t *testing.T) {
			received, err := host.Received(s.ctx)
			require.NoError(t, err)
			assert.InEpsilon(t, received, s.metric(t, "airlift_pushed_bytes_total"), 0.1)
			assert.Less(t, received, int64(40e6))
			assert.Positive(t, s.metric(t, `airlift_reconcile_duration_seconds_sum{kind="Etcd"`))
			assert.Zero(t, s.metric(t, `airlift_reconcile_errors_total{kind="Etcd"`))
			assert.InDelta(t, s.servedUntil(t, host).Unix(),
				s.metric(t, `airlift_certificate_expiry_timestamp_seconds{certificate="member"`), 0)
			assert.InDelta(t, 1, s.metric(t, "airlift_etcd_healthy_members"), 0)
			before := time.Now()
			s.airlift(t, "etcd", "snapshot", "kv")
			s.awaitResyncs(t, s.get(t, "etcd", "kv"), 1)
			age := s.metric(t, "airlift_etcd_snapshot_age_seconds")
			assert.Less(t, age, time.Since(before).Seconds())
			eventually(t, func(c *assert.CollectT) {
				assert.Positive(c, s.metric(c, `airlift_queue_busy{kind="Machine",lane="retry"`))
				assert.Zero(c, s.metric(c, `airlift_queue_busy{kind="Machine",lane="request"`),
					"hosts that hang leave the requests' workers free")
			})
		}},
		{"the alert rules name metrics that exist", func(t *testing.T) {
			rules, err := os.ReadFile("../examples/prometheus/alerts.yml")
			require.NoError(t, err)
			served, err := s.fetch("https://"+host.IP()+":2379/metrics", "", "")
			require.NoError(t, err)
			target := "{kind: BackupTarget, metadata: {name: share}, spec: {directory: {path: " + s.dir + "}}}"
			require.NoError(t, s.tryApply(target))
			served += s.ask(t, "/metrics")
			names := regexp.MustCompile(`\b(airlift|etcd)_\w+`).FindAllString(string(rules), -1)
			require.NotEmpty(t, names)
			// This site has no VPN server.
			for _, name := range slices.DeleteFunc(names, func(name string) bool { return name == "airlift_vpn_serving" }) {
				assert.True(t, strings.Contains(served, "\n"+name+" ") || strings.Contains(served, "\n"+name+"{"), name)
			}
		}},
		{"a drift check is one command, without Python, and under 10 kB", func(t *testing.T) {
			s.sh(t, host, "echo LogLevel VERBOSE >/etc/ssh/sshd_config.d/verbose.conf; systemctl restart ssh")
			s.stop(t)
			s.serve(t, "--resync=1s")
			cluster := s.get(t, "etcd", "kv")
			s.awaitResyncs(t, cluster, 2)
			// A read of the interpreter would show in its time of access.
			const python = "/opt/airlift/current/ansible/libexec/python3"
			s.sh(t, host, "touch -a -d @0 "+python+"*; journalctl --cursor-file /root/cursor -n 1")
			passes := s.metric(t, passCount)
			before := s.received(t, host)[0]
			// The daemon is asked, since a question to the host would count too.
			eventually(t, func(c *assert.CollectT) { assert.Greater(c, s.metric(c, passCount), passes+6) })
			sent := s.received(t, host)[0] - before
			commands := strings.Count(s.sh(t, host, "journalctl --cursor-file /root/cursor"), "Starting session: command")
			passes = s.metric(t, passCount) - passes
			t.Logf("%.0f bytes in %.0f resyncs", sent, passes)
			assert.InDelta(t, passes, commands, 2)
			assert.Less(t, sent/(passes+1), 10e3, "one more pass may have begun")
			assert.Greater(t, sent/passes, 1e3)
			assert.Equal(t, "0", s.sh(t, host, "stat -c %X "+python+"*"))
			assert.NotEqual(t, "0", s.sh(t, host, "/opt/airlift/current/ansible/bin/python3 -c ''; stat -c %X "+python+"*"))
		}},
		{"a member that is down shows, and stays a target", func(t *testing.T) {
			targets := s.ask(t, apiPrefix+"/targets")
			letGo := holdEtcd(s, t, host)
			eventually(t, func(c *assert.CollectT) {
				assert.Zero(c, s.metric(c, "airlift_etcd_healthy_members"))
				assert.Positive(c, s.metric(c, `airlift_reconcile_errors_total{kind="Etcd"`))
			})
			assert.Equal(t, targets, s.ask(t, apiPrefix+"/targets"))
			letGo()
			s.await(t, "etcd", "kv", reconciled, "")
		}},
		{"SIGTERM in the middle of a change loses nothing", func(t *testing.T) {
			steps := len(s.steps(0))
			s.submit(t, kv("a", "quotaGiB: 3"))
			s.awaitStep(t, steps, stepPrepare, host.Name)
			s.stop(t)
			s.serve(t)
			assert.Equal(t, reconciled, s.await(t, "etcd", "kv", reconciled, "").Status.LastChangeRequest.State)
		}},
	})
}
