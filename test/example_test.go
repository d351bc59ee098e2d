package test

import (
	"crypto/ecdsa"
	"encoding/json"
	"encoding/pem"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cloudflare/cfssl/helpers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/lab"
)

// example is the cluster of examples/etcd.yaml on the hosts of examples/machines.yaml.
type example struct {
	*site
	members []*lab.Host
	spare   *lab.Host
	bare    map[*lab.Host][]string
	cluster *object
}

// TestExample follows one cluster through its life. Each stage needs the ones before it.
func TestExample(t *testing.T) {
	t.Parallel()
	e := &example{site: newSite(t), bare: map[*lab.Host][]string{}}
	require.NoError(t, e.CountStrays(e.ctx, netip.MustParsePrefix(vpcRange)))
	third := vm(3)
	third.SSHPort = 2222
	hosts := e.boot(t, vm(1), vm(2), third, vm(4))
	e.members, e.spare = hosts[:3], hosts[3]
	for _, host := range hosts {
		require.Empty(t, e.sh(t, host, "find / -xdev -name 'python*' -type f -executable"))
		e.bare[host] = e.footprint(t, host)
	}

	runStages(t, []stage{
		{"is created", e.create},
		{"refuses strangers", e.refusesStrangers},
		{"runs confined", e.runsConfined},
		{"keeps its secrets", e.keepsSecrets},
		{"is left alone when nothing changed", e.isLeftAlone},
		{"is repaired", e.isRepaired},
		{"comes back after a power cut", e.survivesPowerCut},
		{"sent nothing out of the VPC", e.sentNothingOut},
		{"is closed to the outside", e.isClosedOutside},
		{"loses its addon", e.losesAddon},
		{"gets it back", long(e.regainsAddon)},
		{"is deleted without a trace", e.isDeleted},
		{"is followed by another on the same hosts", long(e.hasSuccessor)},
		{"goes with all that it used", e.isDeletedByManifest},
	})
}

func (e *example) create(t *testing.T) {
	e.serve(t)
	e.airlift(t, "ssh-key", "add", "ops", e.KeyFile())
	e.airlift(t, "apply", "-f", "../examples/machines.yaml")
	progress, err := e.try("", "sh", "-c", airliftPath+" apply -f ../examples/etcd.yaml --wait 2>&1")
	require.NoError(t, err, progress)
	assert.NotContains(t, progress, "\x1b", "a pipe gets plain lines")
	for _, host := range e.members {
		assert.Equal(t, 1, strings.Count(progress, host.Name+": etcd : Write etcd's configuration"),
			"one playbook run per host")
	}

	e.cluster = e.get(t, "etcd", "kv")
	status := e.cluster.Status
	assert.Equal(t, reconciled, status.State)
	assert.Equal(t, reconciled, status.LastChangeRequest.State)
	assert.Equal(t, 1, status.ObservedGeneration)
	assert.Equal(t, []string{"node_exporter@1.12.1"}, status.Addons)
	assert.Equal(t, []string{"10.20.1.11:9100", "10.20.1.12:9100", "10.20.1.13:9100"}, status.NodeExporterEndpoints)
	var roles []string
	for _, instance := range status.Instances {
		assert.Equal(t, "3.6.17", instance.Version)
		roles = append(roles, instance.Role)
	}
	assert.ElementsMatch(t, []string{"leader", "follower", "follower"}, roles)
	e.requireServing(t, 3)
	_, err = e.etcdctl(t, "", "put", "kept", "since the start")
	require.NoError(t, err)
	for _, endpoint := range status.NodeExporterEndpoints {
		metrics, err := e.fetch("http://"+endpoint+"/metrics", "", "")
		require.NoError(t, err)
		assert.Regexp(t, `node_exporter_build_info{.*version="1\.12\.1"`, metrics)
	}

	assert.Equal(t, e.cluster.key(), e.get(t, "machine", "vm-1").Status.ClaimedBy)
	assert.Empty(t, e.get(t, "machine", "vm-4").Status.ClaimedBy, "the Machine with a public address is taken last")
	e.assertFootprint(t, e.spare, e.bare[e.spare])
	assert.Equal(t, "1", e.sh(t, e.members[0], "ss -Htn state established sport = :22 | wc -l"),
		"one SSH connection per host")
}

func (e *example) refusesStrangers(t *testing.T) {
	for _, host := range e.members {
		_, err := e.etcdctl(t, only(host.IP())+" ETCDCTL_PASSWORD=wrong", "get", "kept")
		assert.ErrorContains(t, err, "authentication failed")
		_, err = e.etcdctl(t, only(host.IP())+"; unset ETCDCTL_USER ETCDCTL_PASSWORD", "get", "kept")
		assert.ErrorContains(t, err, "user name is empty")
		_, err = e.fetch("https://"+host.IP()+":2380/members", e.cluster.Status.CACert, "")
		assert.ErrorContains(t, err, "certificate required", "peers use mutual TLS")
	}
	_, err := e.etcdctl(t, "ETCDCTL_ENDPOINTS=http://10.20.1.11:2379 ETCDCTL_DIAL_TIMEOUT=1s; unset ETCDCTL_CACERT",
		"get", "kept")
	assert.ErrorContains(t, err, "deadline exceeded", "a client without TLS")
}

func (e *example) runsConfined(t *testing.T) {
	host := e.members[0]
	for unit, user := range map[string]string{etcdUnit: "airlift-etcd", exporterUnit: "airlift-node-exporter"} {
		process := "/proc/" + e.pid(t, host, unit)
		assert.Equal(t, user, e.sh(t, host, "stat -c %U "+process))
		status := e.sh(t, host, "cat "+process+"/status")
		assert.Contains(t, status, "CapBnd:\t0000000000000000")
		assert.Contains(t, status, "NoNewPrivs:\t1")
		_, err := host.Shell(e.ctx, "touch "+process+"/root/etc/written")
		assert.ErrorContains(t, err, "Read-only file system")
	}
	started := e.sh(t, host, "journalctl -u "+etcdUnit+" -o cat | grep 'starting an etcd server'")
	assert.Contains(t, started, `"auto-compaction-retention":"1h0m0s"`)
	assert.Contains(t, started, `"quota-backend-bytes":2147483648`)
	assert.Equal(t, "10.20.1.11:2379\n10.20.1.11:2380\n10.20.1.11:2381\n10.20.1.11:9100",
		e.sh(t, host, "ss -Hltn not sport = :22 | tr -s ' ' | cut -d' ' -f4 | sort"))
}

func (e *example) keepsSecrets(t *testing.T) {
	authority, err := helpers.ParseCertificatePEM([]byte(e.cluster.Status.CACert))
	require.NoError(t, err)
	password := e.cluster.Spec.RootPassword
	require.GreaterOrEqual(t, len(password), 20)
	sshKey, err := os.ReadFile(e.KeyFile())
	require.NoError(t, err)
	secrets := []string{password, strings.Split(string(sshKey), "\n")[3]}

	visible := e.log() + e.airlift(t, "get", "etcd", "-o", "yaml") +
		e.airlift(t, "get", "ssh-private-key", "-o", "json") + e.airlift(t, "describe", "etcd", "kv")
	for _, host := range e.members {
		const everywhere = " /etc /opt /root /home /run /tmp /var/lib /var/log"
		assert.Empty(t, e.sh(t, host, "grep -rlsF "+password+everywhere+" || true"))
		files := e.sh(t, host, "grep -rls -e '-BEGIN EC PRIVATE KEY-'"+everywhere+" | sort")
		require.Equal(t, "/etc/airlift-etcd/peer.pem\n/etc/airlift-etcd/server.pem", files)
		pems := []byte(e.sh(t, host, "cat /etc/airlift-etcd/*.pem"))
		for block, rest := pem.Decode(pems); block != nil; block, rest = pem.Decode(rest) {
			if strings.Contains(block.Type, "KEY") {
				text := pem.EncodeToMemory(block)
				key, err := helpers.ParsePrivateKeyPEM(text)
				require.NoError(t, err)
				assert.False(t, key.Public().(*ecdsa.PublicKey).Equal(authority.PublicKey), "the CA's key is on %s", host.Name)
				secrets = append(secrets, strings.Split(string(text), "\n")[1])
			}
		}
		visible += e.sh(t, host, "journalctl -o cat")
	}
	events, err := json.Marshal(e.events(t, ""))
	require.NoError(t, err)
	visible += string(events)
	stored, err := filepath.Glob(e.stateDir() + "/airlift.db*")
	require.NoError(t, err)
	for _, path := range stored {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		visible += string(content)
	}
	require.Len(t, secrets, 8)
	require.Contains(t, visible, "SQLite format")
	for i, secret := range secrets {
		assert.Zero(t, strings.Count(visible, secret), "secret %d can be read", i)
	}
}

func (e *example) isLeftAlone(t *testing.T) {
	touched := func() (marks []string) {
		for _, host := range e.members {
			marks = append(marks, e.sh(t, host, "stat -c '%i %z' /opt/airlift/* /var/lib/airlift-agent/*"))
		}
		return marks
	}
	pids := e.pids(t, e.members, etcdUnit, exporterUnit)
	marks := touched()
	events := e.events(t, "")

	out := e.airlift(t, "apply", "-f", "../examples/machines.yaml", "-f", "../examples/etcd.yaml", "--wait")
	assert.Equal(t, 7, strings.Count(out, "unchanged"), out)
	e.submit(t, e.airlift(t, "get", "etcd", "kv", "-o", "yaml"))
	e.awaitResyncs(t, e.cluster, 1)
	e.restart(t, often)
	e.awaitResyncs(t, e.cluster, 1)

	assert.Equal(t, pids, e.pids(t, e.members, etcdUnit, exporterUnit))
	assert.Equal(t, marks, touched(), "an upload or a run would have changed these")
	assert.Equal(t, events, e.events(t, ""))
	assert.Equal(t, 1, e.get(t, "etcd", "kv").Metadata.Generation)
}

func (e *example) requireKeptKey(t *testing.T) {
	eventually(t, func(c *assert.CollectT) {
		for _, host := range e.members {
			value, err := e.etcdctl(c, only(host.IP()), "get", "kept", "--print-value-only")
			require.NoError(c, err)
			require.Equal(c, "since the start", value)
		}
	})
}

func (e *example) survivesPowerCut(t *testing.T) {
	e.kill(t)
	e.each(t, e.members, (*lab.Host).Stop)
	e.each(t, e.members, (*lab.Host).Start)
	e.requireKeptKey(t)
	eventually(t, func(c *assert.CollectT) {
		for _, host := range e.members {
			assert.True(c, e.accepts(e.Dial, host, 9100))
		}
	})
	pids := e.pids(t, e.members, etcdUnit, exporterUnit)
	steps := len(e.steps(0))
	e.serve(t, often)
	e.awaitResyncs(t, e.cluster, 1)
	e.restart(t)
	assert.Equal(t, pids, e.pids(t, e.members, etcdUnit, exporterUnit))
	assert.Empty(t, e.steps(steps), "the hosts came back by themselves")
}

func (e *example) sentNothingOut(t *testing.T) {
	strays := func() int {
		count, err := e.Strays(e.ctx)
		require.NoError(t, err)
		return count
	}
	require.Zero(t, strays())

	// The counter does see both kinds of attempt.
	e.sh(t, e.spare, "! getent hosts packages.example")
	afterLookUp := strays()
	assert.Positive(t, afterLookUp)
	e.sh(t, e.spare, "! timeout 1 bash -c ': </dev/tcp/192.0.2.80/80'")
	assert.Greater(t, strays(), afterLookUp)
}

func (e *example) isClosedOutside(t *testing.T) {
	host := e.members[1]
	require.True(t, e.accepts(e.Outside().Dial, host, 22), "the outside client has a route")
	for _, port := range []int{2379, 2380, 2381, 9100} {
		assert.True(t, e.accepts(e.Dial, host, port), "port %d from the VPC", port)
		assert.False(t, e.accepts(e.Outside().Dial, host, port), "port %d from outside", port)
	}
}

func (e *example) losesAddon(t *testing.T) {
	pids := e.pids(t, e.members, etcdUnit)
	require.NoError(t, e.tryApply(etcdManifest("kv", 3)))
	assert.Equal(t, pids, e.pids(t, e.members, etcdUnit))
	status := e.get(t, "etcd", "kv").Status
	assert.Empty(t, status.Addons)
	assert.Empty(t, status.NodeExporterEndpoints)
	for _, host := range e.members {
		assert.False(t, e.accepts(e.Dial, host, 9100))
		assert.Empty(t, e.sh(t, host, "grep -l node_exporter /proc/[0-9]*/comm || true"))
		for _, line := range e.footprint(t, host) {
			// The addon's role is part of the playbooks, which every host has.
			if !strings.Contains(line, "/roles/addon_node_exporter") {
				require.NotRegexp(t, `node.exporter`, line)
			}
		}
	}
}

func (e *example) regainsAddon(t *testing.T) {
	pids := e.pids(t, e.members, etcdUnit)
	e.airlift(t, "apply", "-f", "../examples/etcd.yaml", "--wait")
	assert.Len(t, e.get(t, "etcd", "kv").Status.NodeExporterEndpoints, 3)
	assert.Equal(t, pids, e.pids(t, e.members, etcdUnit))
}

func (e *example) isDeleted(t *testing.T) {
	_, err := e.try("", airliftPath, "delete", "etcd", "kv")
	require.ErrorContains(t, err, "vm-1 (10.20.1.11), vm-2 (10.20.1.12), vm-3 (10.20.1.13); confirm with --yes")
	e.airlift(t, "delete", "etcd", "kv", "--yes", "--wait")
	for _, host := range e.members {
		e.assertFootprint(t, host, e.bare[host])
		assert.Empty(t, e.get(t, "machine", host.Name).Status.ClaimedBy)
	}
}

func (e *example) hasSuccessor(t *testing.T) {
	require.NoError(t, e.tryApply(etcdManifest("kv", 3, "etcdVersion: 3.7", `rootPassword: "it's {{ 7*7 }}: $(id)"`)))
	e.requireServing(t, 3)
	next := e.get(t, "etcd", "kv")
	assert.Equal(t, "3.7", next.Spec.EtcdVersion)
	assert.Equal(t, "3.7.4", next.Status.Instances[0].Version)
	assert.NotEqual(t, e.cluster.Status.CACert, next.Status.CACert)
	value, err := e.etcdctl(t, "", "get", "kept")
	require.NoError(t, err)
	assert.Empty(t, value)
}

func (e *example) isDeletedByManifest(t *testing.T) {
	args := []string{"delete", "--yes", "--wait", "-f", "../examples/machines.yaml"}
	if *longRun {
		args = append(args, "-f", "../examples/etcd.yaml")
	}
	e.airlift(t, args...)
	assert.Empty(t, e.airlift(t, "get", "vpc"))
	for _, host := range e.members {
		e.assertFootprint(t, host, e.bare[host])
	}
}
