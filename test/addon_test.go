package test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOwnAddon(t *testing.T) {
	t.Parallel()
	dir, run := besideBundle(t)
	require.NoError(t, os.CopyFS(filepath.Join(dir, "examples/addon"), os.DirFS("../examples/addon")))
	run("airlift bundle build --recipe examples/addon/bundle.yaml --refresh-stale --key site --out own.tar")
	text, err := os.ReadFile("../examples/addon/etcd.yaml")
	require.NoError(t, err)
	manifest := string(text)

	s := newSite(t)
	host := s.boot(t, publicVM(1, true))[0]
	s.serve(t, "--bundle", dir+"/own.tar", "--resync=4s")
	s.register(t, host)
	bare := s.footprint(t, host)
	const unit = "process-exporter.service"
	metrics := func(t require.TestingT) string {
		text, err := s.fetch("http://"+host.IP()+":9256/metrics", "", "")
		require.NoError(t, err)
		return text
	}

	runStages(t, []stage{
		{"settings are checked against the argument spec", func(t *testing.T) {
			assert.ErrorContains(t, s.tryApply(strings.Replace(manifest, "[etcd, sshd]", "etcd", 1)),
				"spec.addons[0].settings.process_exporter_programs: must be a list")
		}},
		{"it is installed, listed and limited to the VPC", func(t *testing.T) {
			require.NoError(t, s.tryApply(manifest))
			assert.Equal(t, []string{"process_exporter@0.8.5"}, s.get(t, "etcd", "kv").Status.Addons)
			assert.Contains(t, metrics(t), `namedprocess_namegroup_num_procs{groupname="etcd"} 1`)
			assert.Regexp(t, `10.20.1.11:9256.*"__metrics_path__":"/metrics".*"job":"process_exporter"`,
				strings.Join(strings.Fields(s.ask(t, apiPrefix+"/targets")), ""))
			assert.True(t, s.acceptsAt(s.Outside().Dial, host.PublicIP()+":22"))
			assert.False(t, s.acceptsAt(s.Outside().Dial, host.PublicIP()+":9256"))
		}},
		{"new settings stay text, and restart the addon alone", func(t *testing.T) {
			etcd := s.pid(t, host, etcdUnit)
			require.NoError(t, s.tryApply(strings.Replace(manifest, "[etcd, sshd]", `[systemd, "{{ 1 / 0 }}"]`, 1)))
			assert.Contains(t, s.sh(t, host, "cat /etc/process-exporter.yml"), "{{ 1 / 0 }}")
			assert.Contains(t, metrics(t), `groupname="systemd"`)
			assert.Equal(t, etcd, s.pid(t, host, etcdUnit))
		}},
		{"a stopped unit is drift", long(func(t *testing.T) {
			s.sh(t, host, "systemctl stop "+unit)
			eventually(t, func(c *assert.CollectT) { metrics(c) })
			s.await(t, "etcd", "kv", reconciled, "")
		})},
		{"its ports stay private over a boot without the daemon", long(func(t *testing.T) {
			s.kill(t)
			s.sh(t, host, "systemctl disable "+guardUnit)
			require.NoError(t, host.Stop(s.ctx))
			require.NoError(t, host.Start(s.ctx))
			eventually(t, func(c *assert.CollectT) { metrics(c) })
			assert.False(t, s.acceptsAt(s.Outside().Dial, host.PublicIP()+":9256"))
			s.serve(t, "--bundle", dir+"/own.tar")
		})},
		{"it is uninstalled with its own tasks", long(func(t *testing.T) {
			require.NoError(t, s.tryApply(kv("a")))
			assert.NotContains(t, strings.Join(s.footprint(t, host), "\n"), "process-exporter")
			require.NoError(t, s.tryApply(strings.Replace(manifest, "sshd", `"{{ 1 / 0 }}"`, 1)))
		})},
		{"a delete runs those too", func(t *testing.T) {
			s.airlift(t, "delete", "etcd", "kv", "--yes", "--wait")
			s.assertFootprint(t, host, bare)
		}},
	})
}
