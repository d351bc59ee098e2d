package test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/lab"
)

func (e *example) isRepaired(t *testing.T) {
	const exporter = "/opt/airlift/current/node_exporter/bin/node_exporter"
	host, others := e.members[2], e.members[:2]
	config := e.sh(t, host, "sha256sum "+etcdConfig)
	configRestored := `[ "$(sha256sum ` + etcdConfig + `)" = "` + config + `" ]`
	bystanders := e.pids(t, others, etcdUnit, exporterUnit)

	const mixed = "a flushed firewall, a loosened key, and units disabled and stopped"
	for _, c := range []struct {
		name, damage, repaired string
		restartsEtcd           bool
	}{
		{"a stopped etcd", "systemctl stop " + etcdUnit, "systemctl is-active " + etcdUnit, true},
		{"an edited config file", "echo ETCD_LOG_LEVEL=debug >>" + etcdConfig, configRestored, false},
		{"a deleted node_exporter", "rm " + exporter, "test -x " + exporter, false},
		{
			"an etcd that runs with an edited config",
			"systemctl stop " + etcdUnit + "; echo ETCD_LOG_LEVEL=debug >>" + etcdConfig + "; systemctl start " + etcdUnit,
			configRestored + "; pid=$(systemctl show --value -p MainPID " + etcdUnit +
				"); grep -q ETCD_NAME /proc/$pid/environ; ! grep -q debug /proc/$pid/environ",
			true,
		},
		{
			mixed,
			"/opt/airlift/current/nftables/bin/nft flush ruleset; chmod 644 /etc/airlift-etcd/peer.pem; systemctl disable " +
				etcdUnit + "; systemctl stop " + exporterUnit,
			"/opt/airlift/current/nftables/bin/nft list ruleset | grep -c -e '9100 drop' -e '2379 drop' | grep -x 2" +
				"; stat -c %a /etc/airlift-etcd/peer.pem | grep -x 640; systemctl is-enabled " + etcdUnit +
				"; systemctl is-active " + exporterUnit,
			false,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			if c.name != mixed {
				requireLong(t)
			}
			// Damage during a pass could be half seen, so it is done while the daemon is down.
			e.kill(t)
			before := e.pid(t, host, etcdUnit)
			e.sh(t, host, c.damage)
			_, err := host.Shell(e.ctx, c.repaired)
			require.Error(t, err, "the check must notice the damage")
			e.serve(t, often)

			eventually(t, func(collect *assert.CollectT) { e.sh(collect, host, c.repaired) })
			e.await(t, "etcd", "kv", reconciled, "")
			assert.Equal(t, c.restartsEtcd, before != e.pid(t, host, etcdUnit))
			assert.Equal(t, bystanders, e.pids(t, others, etcdUnit, exporterUnit))
			assert.True(t, e.accepts(e.Dial, host, 9100))
			e.requireKeptKey(t)
		})
	}

	t.Run("damage to a running daemon's hosts, at the next resync", func(t *testing.T) {
		e.sh(t, e.members[0], "systemctl stop "+etcdUnit)
		e.sh(t, e.members[1], "rm "+exporter)
		e.sh(t, host, "echo ETCD_LOG_LEVEL=debug >>"+etcdConfig)
		eventually(t, func(c *assert.CollectT) {
			e.sh(c, e.members[0], "systemctl is-active "+etcdUnit)
			e.sh(c, e.members[1], "test -x "+exporter)
			e.sh(c, host, configRestored)
		})
		e.await(t, "etcd", "kv", reconciled, "")
		assert.Contains(t, e.airlift(t, "describe", "etcd", "kv"), "Reconciled")
		assert.True(t, slices.ContainsFunc(e.events(t, e.cluster.key()), func(logged event) bool {
			return logged.Type == "Drift" && logged.Message == "file "+etcdConfig+" was changed"
		}))
	})
}

// A wiped founder that started again would make a new cluster with no password.
func TestMemberNeverStartsWithoutItsData(t *testing.T) {
	t.Parallel()
	s, host := newLoneMember(t)
	_, err := s.etcdctl(t, "", "put", "kept", "yes")
	require.NoError(t, err)
	assertDown := func() {
		t.Helper()
		assert.Equal(t, "0", s.pid(t, host, etcdUnit))
		assert.Empty(t, s.sh(t, host, "ls "+etcdData))
	}

	s.kill(t)
	s.sh(t, host, "systemctl stop "+etcdUnit+"; mv "+etcdData+"/member /root/; systemctl start "+etcdUnit)
	assertDown()
	s.each(t, []*lab.Host{host}, (*lab.Host).Stop)
	s.each(t, []*lab.Host{host}, (*lab.Host).Start)
	eventually(t, func(c *assert.CollectT) {
		assert.Contains(c, s.sh(c, host, "systemctl show --value -p Result "+etcdUnit), "exec-condition")
	})
	s.serve(t, often)
	s.await(t, "etcd", "kv", unableToReconcile, "vm-1 (10.20.1.11): the data of instance a is gone")
	assertDown()

	s.sh(t, host, "mv /root/member "+etcdData)
	s.await(t, "etcd", "kv", reconciled, "")
	value, err := s.etcdctl(t, "", "get", "kept", "--print-value-only")
	require.NoError(t, err)
	assert.Equal(t, "yes", value)

	require.NoError(t, host.Wipe(s.ctx, false))
	s.await(t, "etcd", "kv", unableToReconcile, "the data of instance a is gone")
	assertDown()
	s.assertBootstrappedOnce(t)
}

func TestFailureIsDescribedWithItsOutput(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	broken := vm(1)
	const dropIn = "/etc/systemd/system/" + exporterUnit + ".d/break.conf"
	broken.Files = map[string]string{dropIn: "[Service]\nExecStartPre=/bin/sh -c 'echo out of order; exit 1'\n"}
	host := s.boot(t, broken)[0]
	s.serve(t, often)
	s.register(t, host)

	manifest := etcdManifest("kv", 1, "addons: [{name: node_exporter, version: 1.12.1}]")
	require.ErrorContains(t, s.tryApply(manifest),
		`vm-1 (10.20.1.11): task "addons : Start the addon" failed: `+exporterUnit+" does not start")
	assert.Regexp(t, `(?s)Output of the last failure.*out of order`, s.airlift(t, "describe", "etcd", "kv"))
	assert.Empty(t, s.get(t, "etcd", "kv").Status.Addons)

	s.sh(t, host, "rm "+dropIn+"; systemctl daemon-reload")
	repaired := s.await(t, "etcd", "kv", reconciled, "")
	assert.Equal(t, unableToReconcile, repaired.Status.LastChangeRequest.State, "a request's outcome is final")
	require.NoError(t, s.tryApply(manifest))
}

func TestAddonThatCannotBeInstalledDoesNotKeepEtcdDown(t *testing.T) {
	requireLong(t)
	t.Parallel()
	s, host := newLoneMember(t, often)

	s.sh(t, host, "systemd-run --unit=squatter --socket-property=ListenStream=9100 true")
	require.ErrorContains(t, s.tryApply(etcdManifest("kv", 1, "addons: [{name: node_exporter, version: 1.12.1}]")),
		"vm-1 (10.20.1.11): port 9100 is in use by another program")
	s.sh(t, host, "systemctl stop "+etcdUnit)
	eventually(t, func(c *assert.CollectT) { s.sh(c, host, "systemctl is-active "+etcdUnit) })

	s.sh(t, host, "systemctl stop squatter.socket")
	assert.Equal(t, []string{"node_exporter@1.12.1"}, s.await(t, "etcd", "kv", reconciled, "").Status.Addons)
}
