package test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/lab"
)

func TestPool(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	hosts := s.boot(t, vm(1), vm(2), vm(3))
	bare := s.footprint(t, hosts[1])
	// No resync comes to the rescue here.
	s.serve(t, "--resync", "1h")
	s.register(t, hosts[:2]...)

	require.ErrorContains(t, s.tryApply(etcdManifest("kv", 3)),
		`UnableToReconcile: too few free Machines in subnet "app": 3 needed, 2 free; register 1 more Machine`)
	assert.Empty(t, s.get(t, "machine", "vm-1").Status.ClaimedBy)
	s.submit(t, machineManifest(hosts[2]))
	s.await(t, "etcd", "kv", reconciled, "")
	s.requireServing(t, 3)
	_, err := s.try("", airliftPath, "delete", "machine", "vm-1", "--abandon")
	assert.ErrorContains(t, err, `Machine "vm-1" is claimed for Etcd "kv", instance a`)

	// Dead hosts do not hold up a delete, and are not handed out again while they hold data.
	s.each(t, hosts[1:], (*lab.Host).Stop)
	s.airlift(t, "delete", "etcd", "kv", "--yes", "--wait")
	assert.Empty(t, s.get(t, "machine", "vm-1").Status.ClaimedBy)
	require.ErrorContains(t, s.tryApply(etcdManifest("next", 3)), "3 needed, 1 free (vm-2 is claimed, vm-3 is claimed)")
	s.airlift(t, "delete", "etcd", "next", "--yes", "--wait")

	_, err = s.try("", airliftPath, "delete", "machine", "vm-3")
	require.ErrorContains(t, err, "delete it with --abandon")
	s.airlift(t, "delete", "machine", "vm-3", "--abandon", "--wait")

	s.restart(t, often)
	s.each(t, hosts[1:], (*lab.Host).Start)
	eventually(t, func(c *assert.CollectT) { assert.Empty(c, s.get(c, "machine", "vm-2").Status.ClaimedBy) })
	s.await(t, "machine", "vm-2", reconciled, "")
	s.assertFootprint(t, hosts[1], bare)

	t.Run("the abandoned host", long(func(t *testing.T) { s.takesOverAbandonedHost(t, hosts, bare) }))
}

// takesOverAbandonedHost starts from a third host that still belongs to an old cluster, whose data nothing may touch.
func (s *site) takesOverAbandonedHost(t *testing.T, hosts []*lab.Host, bare []string) {
	data := s.sh(t, hosts[2], "ls "+etcdData+"/member/wal/*.wal")
	require.ErrorContains(t, s.tryApply(machineManifest(hosts[2])+"---\n"+etcdManifest("next", 3)),
		"vm-3 (10.20.1.13): the host has another owner")
	s.assertFootprint(t, hosts[1], bare)
	s.airlift(t, "delete", "etcd", "next", "--yes", "--wait")
	s.sh(t, hosts[2], "rm "+ownerFile)
	require.ErrorContains(t, s.tryApply(etcdManifest("next", 3)),
		"vm-3 (10.20.1.13): the host has a member of another cluster")
	s.airlift(t, "delete", "etcd", "next", "--yes", "--wait")
	assert.Equal(t, data, s.sh(t, hosts[2], "ls "+etcdData+"/member/wal/*.wal"))

	// Taken over as the messages say, it serves a new cluster, here from a disk of its own.
	s.sh(t, hosts[2], "systemctl stop "+etcdUnit+"; mv /var/lib/airlift-etcd /root; mkdir -p "+etcdData+
		"; mount -t tmpfs tmpfs "+etcdData)
	require.NoError(t, s.tryApply(etcdManifest("kv", 3)))
	s.requireServing(t, 3)
	s.airlift(t, "delete", "etcd", "kv", "--yes", "--wait")
	assert.Empty(t, s.get(t, "machine", "vm-3").Status.ClaimedBy)
	assert.Equal(t, etcdData, s.sh(t, hosts[2], "find /var/lib/airlift-etcd -mindepth 1"))
}

func TestHostingCommand(t *testing.T) {
	requireLong(t)
	t.Parallel()
	s := newSite(t)
	flags := []string{"--resync", "10s", "--hosting-command",
		fmt.Sprintf("%s --lab %s hosting --ssh-key ops", absolute(t, labPath), s.Name)}
	s.serve(t, flags...)
	s.register(t)
	hosts := func() []*lab.Host {
		all, err := s.Hosts()
		require.NoError(t, err)
		return all
	}

	for _, size := range []int{5, 7} {
		s.submit(t,
			etcdManifest("kv", size, "vmOfferId: small", "volumeSizeGiB: 10", fmt.Sprint("createPublicIpv4: ", size == 5)))
		// Killed while the command is at work, the daemon must ask for the same VMs again.
		eventually(t, func(c *assert.CollectT) { assert.NotEmpty(c, hosts()) })
		s.kill(t)
		s.serve(t, flags...)
		s.await(t, "etcd", "kv", reconciled, "")
		s.requireServing(t, size)
		assert.Len(t, hosts(), size)
		assert.Len(t, strings.Split(s.airlift(t, "get", "machines"), "\n"), 1+size)
		assert.Equal(t, "small", s.get(t, "machine", "kv-a").Spec.VMOfferID)

		if size == 5 {
			lost, err := s.Host(s.get(t, "machine", "kv-b").key())
			require.NoError(t, err)
			require.NoError(t, lost.Remove(s.ctx))
			s.await(t, "etcd", "kv", unableToReconcile, "the hosting command says that this VM is gone")
			s.airlift(t, "etcd", "replace", "kv", "b", "--wait")
			s.requireServing(t, size)
			assert.Len(t, hosts(), size)
			assert.NotEqual(t, lost.Name, s.get(t, "machine", "kv-b").key())
			assert.NotEmpty(t, s.get(t, "etcd", "kv").Status.Instances[1].PublicIPv4)
		}
		s.airlift(t, "delete", "etcd", "kv", "--yes", "--wait")
		assert.Empty(t, hosts())
		assert.Empty(t, s.airlift(t, "get", "machines"))
	}
}

func TestHostKeys(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	host := s.boot(t, vm(1))[0]
	s.serve(t)
	s.register(t, host)
	first, err := host.HostKey()
	require.NoError(t, err)
	assert.Equal(t, first, s.get(t, "machine", "vm-1").Status.HostKey)

	s.kill(t)
	require.NoError(t, host.Wipe(s.ctx, true))
	bare := s.footprint(t, host)
	s.serve(t, often)
	s.await(t, "machine", "vm-1", unableToReconcile, "the host key has changed")
	require.ErrorContains(t, s.tryApply(etcdManifest("kv", 1)), "vm-1 (10.20.1.11): the host key has changed")
	withKey := func(key string) string {
		return strings.Replace(machineManifest(host), "ssh: {", fmt.Sprintf("ssh: {hostKey: %q, ", key), 1)
	}
	require.ErrorContains(t, s.tryApply(withKey(first)), "the host key has changed")
	assert.NotContains(t, s.sh(t, host, "journalctl -u ssh -o cat"), "Accepted publickey")
	s.assertFootprint(t, host, bare)

	second, err := host.HostKey()
	require.NoError(t, err)
	require.NoError(t, s.tryApply(withKey(second)))
	s.await(t, "etcd", "kv", reconciled, "")
}

func TestClusterBehindJumpHostAndStrictSSHD(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	strict := vm(1)
	strict.Files = map[string]string{
		"/etc/ssh/sshd_config": "Include /etc/ssh/sshd_config.d/*.conf\nUsePAM yes\nAllowTcpForwarding no\n" +
			"AllowUsers admin@10.20.1.12\n",
		"/etc/sudoers.d/strict": "Defaults umask=0077\n",
	}
	hosts := s.boot(t, strict, vm(2))
	s.sh(t, hosts[0], "chsh -s /bin/bash admin; echo 'umask 077; printf Welcome' >~admin/.bashrc")
	s.serve(t, often)
	s.register(t)
	require.NoError(t, s.tryApply(`
kind: Machine
metadata: {name: vm-1}
spec:
  vpcSubnetId: app
  privateIpv4: 10.20.1.11
  ssh: {user: admin, privateKeyId: ops, jump: [{address: 10.20.1.12, privateKeyId: ops}]}
---
`+etcdManifest("kv", 1, "addons: [{name: node_exporter, version: 1.12.1}]")))
	s.requireServing(t, 1)
	sshd := s.sh(t, hosts[0], "journalctl -u ssh -o cat")
	assert.Contains(t, sshd, "refused local port forward")
	assert.Contains(t, sshd, "subsystem not found")

	t.Run("a frozen etcd", long(func(t *testing.T) { s.relaysEnd(t, hosts[0]) }))
}

// relaysEnd freezes etcd, which then accepts connections and never answers, as one without a quorum does.
func (s *site) relaysEnd(t *testing.T, host *lab.Host) {
	// Unless the cluster is paused, Airlift restarts a frozen etcd, which would end the relays too.
	s.airlift(t, "pause", "etcd", "kv")
	s.sh(t, host, "systemctl kill --signal=STOP "+etcdUnit)
	eventually(t, func(c *assert.CollectT) {
		assert.Equal(c, "unhealthy", s.get(c, "etcd", "kv").Status.Instances[0].Health)
	})
	eventually(t, func(c *assert.CollectT) {
		assert.Empty(c, s.sh(c, host, "grep -l 'relay[.]py' /proc/[0-9]*/cmdline || true"), "relays end with their probes")
	})
	s.sh(t, host, "systemctl kill --signal=CONT "+etcdUnit)
	s.airlift(t, "resume", "etcd", "kv")
	s.await(t, "etcd", "kv", reconciled, "")
}
