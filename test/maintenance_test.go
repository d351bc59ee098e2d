package test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/lab"
)

// foreignSnapshot returns a file from an etcd of its own, with the accounts root and app.
func (s *site) foreignSnapshot(t *testing.T, version string) string {
	s.airlift(t, "bundle", "extract", bundlePath, "etcd@"+version, "--trust", trustPath, "--out", s.dir+"/foreign")
	foreign := s.Command(s.ctx, s.dir+"/foreign/bin/etcd", "--data-dir", s.dir+"/foreign/data")
	require.NoError(t, foreign.Start())
	defer func() {
		_ = foreign.Process.Kill()
		_ = foreign.Wait()
	}()
	run := func(t require.TestingT, command string) {
		_, err := s.try("", s.dir+"/bin/etcdctl", strings.Fields("--dial-timeout 30s --command-timeout 30s "+command)...)
		require.NoError(t, err)
	}
	eventually(t, func(c *assert.CollectT) { run(c, "put kept theirs") })
	for _, command := range []string{
		"user add root:forgotten", "user add app:own", "auth enable",
		"--user root:forgotten snapshot save " + s.dir + "/foreign.db",
	} {
		run(t, command)
	}
	return s.dir + "/foreign.db"
}

func TestMovingInAndMaintenance(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	hosts := s.boot(t, vm(1), vm(2))
	host := hosts[0]
	s.serve(t, "--resync=5s")
	s.register(t, host)
	const version = "etcdVersion: '3.6'"
	require.NoError(t, s.tryApply(kv("a", version)))
	s.put(t, "ours")
	var id string
	holdsTheirs := func(t *testing.T) {
		value, _ := s.kept(t)
		assert.Equal(t, "theirs", value)
	}
	withVolume := func(host *lab.Host) string {
		return strings.Replace(machineManifest(host), "spec: {", "spec: {volumeSizeGiB: 20, ", 1)
	}

	runStages(t, []stage{
		{"a snapshot of an etcd that Airlift never managed restores, with its accounts", func(t *testing.T) {
			s.airlift(t, "etcd", "restore", "kv", "--from", s.foreignSnapshot(t, s.versions(t)[0]), "--yes", "--wait")
			holdsTheirs(t)
			_, err := s.etcdctl(t, "unset ETCDCTL_USER ETCDCTL_PASSWORD", "get", "kept")
			require.ErrorContains(t, err, "user name is empty")
			reply, err := s.fetch("https://"+host.IP()+":2379/v3/auth/authenticate", s.get(t, "etcd", "kv").Status.CACert,
				`{"name": "app", "password": "own"}`)
			require.NoError(t, err)
			assert.Contains(t, reply, `"token"`)
		}},
		{"snapshots follow the schedule, and old ones are pruned", func(t *testing.T) {
			require.NoError(t, s.tryApply(kv("a", version, "backup: {interval: 1s, keep: 2}")))
			scheduled := func(t require.TestingT) (ids []string) {
				list := s.airlift(t, "etcd", "snapshots", "list", "kv")
				for _, line := range containing(strings.Split(list, "\n"), "scheduled") {
					ids = append(ids, strings.Fields(line)[0])
				}
				return ids
			}
			earlier := scheduled(t)
			require.NotEmpty(t, earlier)
			eventually(t, func(c *assert.CollectT) {
				kept := scheduled(c)
				assert.NotContains(c, kept, earlier[0])
				assert.Len(c, kept, 2)
			})
			require.NoError(t, s.tryApply(kv("a", version, "backup: {disabled: true}")))
			id = scheduled(t)[0]
		}},
		{"the password changes", func(t *testing.T) {
			former := s.get(t, "etcd", "kv").Spec.RootPassword
			require.NoError(t, s.tryApply(kv("a", version, "backup: {disabled: true}", "rootPassword: another-password")))
			holdsTheirs(t)
			_, err := s.etcdctl(t, "ETCDCTL_USER=root:"+former+"; unset ETCDCTL_PASSWORD", "get", "kept")
			require.ErrorContains(t, err, "authentication failed")
		}},
		{"a full database is made to take writes again", func(t *testing.T) {
			client := rootClient(t, s.Router(""), s.get(t, "etcd", "kv"), host.IP())
			s.airlift(t, "pause", "etcd", "kv")
			for range 40 {
				_, err := client.Put(s.ctx, "ballast", strings.Repeat("x", 1<<20))
				require.NoError(t, err)
			}
			s.sh(t, host, "sed -i 's/^ETCD_QUOTA_BACKEND_BYTES=.*/ETCD_QUOTA_BACKEND_BYTES=30000000/' "+etcdConfig+
				"; systemctl restart "+etcdUnit)
			eventually(t, func(c *assert.CollectT) {
				_, err := s.etcdctl(c, "", "put", "more", "")
				assert.ErrorContains(c, err, "database space exceeded")
			})
			eventually(t, func(c *assert.CollectT) { assert.Contains(c, s.airlift(c, "describe", "etcd", "kv"), "NOSPACE") })
			s.airlift(t, "resume", "etcd", "kv")
			eventually(t, func(c *assert.CollectT) {
				s.put(c, "roomy")
				s.sh(c, host, "test $(stat -c %s "+etcdData+"/member/snap/db) -lt 20000000")
			})
			s.await(t, "etcd", "kv", reconciled, "")
		}},
		{"a larger volume moves the instance, and a smaller one is refused", func(t *testing.T) {
			require.NoError(t, s.tryApply(withVolume(hosts[1])))
			require.NoError(t, s.tryApply(kv("a", version, "volumeSizeGiB: 20")))
			assert.Equal(t, "vm-2", s.get(t, "etcd", "kv").Status.Instances[0].Machine)
			value, _ := s.kept(t)
			assert.Equal(t, "roomy", value)
			require.ErrorContains(t, s.tryApply(kv("a", version, "volumeSizeGiB: 10")), "cannot shrink")
		}},
		{"a cluster that has lost all its hosts is restored on others", long(func(t *testing.T) {
			require.NoError(t, s.tryApply(withVolume(host)))
			s.each(t, hosts[1:], (*lab.Host).Stop)
			s.airlift(t, "etcd", "restore", "kv", "--from", id, "--yes", "--wait")
			holdsTheirs(t)

			// No former peer is left to tell the old member, so the daemon must.
			s.each(t, hosts[1:], (*lab.Host).Start)
			eventually(t, func(c *assert.CollectT) { assert.Empty(c, s.get(c, "machine", "vm-2").Status.ClaimedBy) })
			assert.False(t, s.accepts(s.Dial, hosts[1], 2379))
		})},
		{"a restore overtakes one that has begun", long(func(t *testing.T) {
			s.put(t, "wanted")
			wanted := s.airlift(t, "etcd", "snapshot", "kv")
			steps := len(s.steps(0))
			s.airlift(t, "etcd", "restore", "kv", "--from", id, "--yes")
			s.awaitStep(t, steps, stepStageRestore, "vm-")
			s.airlift(t, "etcd", "restore", "kv", "--from", wanted, "--yes", "--wait")
			value, _ := s.kept(t)
			assert.Equal(t, "wanted", value)
		})},
		{"a snapshot outlives its cluster, and restores into one that takes certificates", func(t *testing.T) {
			s.airlift(t, "delete", "etcd", "kv", "--yes", "--wait")
			s.sh(t, host, "mkdir /mnt/disk; mount -t tmpfs disk /mnt/disk")
			spec := kv("a", "etcdVersion: '3.7', clientAuth: certificate, dataDir: /mnt/disk/etcd, quotaGiB: 3",
				"extraSans: [etcd.example.net], allowedClientCidrs: ["+lab.OutsideAddress+"/32]")

			// The pool calls both hosts fit. Each is tried once, and again after the next request.
			for _, each := range hosts {
				s.sh(t, each, "mkdir -p /mnt/disk/etcd; touch /mnt/disk/etcd/theirs")
			}
			s.await(t, "machine", "vm-2", reconciled, "")
			steps := len(s.steps(0))
			require.ErrorContains(t, s.tryApply(spec), "vm-2 (10.20.1.12): /mnt/disk/etcd is not empty")
			assert.Len(t, s.steps(steps).named(stepGiveBack), 1)
			assert.Empty(t, s.get(t, "machine", "vm-1").Status.ClaimedBy)
			s.sh(t, host, "rm /mnt/disk/etcd/theirs")
			require.NoError(t, s.tryApply(spec))
			assert.Empty(t, s.get(t, "machine", "vm-2").Status.ClaimedBy)
			s.sh(t, hosts[1], "test -e /mnt/disk/etcd/theirs")

			s.airlift(t, "etcd", "restore", "kv", "--from", id, "--yes", "--wait")
			holdsTheirs(t)
			s.sh(t, host, "test -e /mnt/disk/etcd/member/snap/db")
		}},
		{"a client from an allowed network gets in with kubeadm's files, and none without", func(t *testing.T) {
			s.airlift(t, "etcd", "client-cert", "kv", "--out", s.dir+"/pki")
			curl := []string{"-sSf", "-m", "20", "--cacert", s.dir + "/pki/ca.crt", "--noproxy", "*",
				"--resolve", "etcd.example.net:2379:" + host.IP(), "https://etcd.example.net:2379/health"}
			require.Error(t, s.Outside().Command(s.ctx, "curl", curl...).Run())
			health, err := s.Outside().Command(s.ctx, "curl",
				append(curl, "--cert", s.dir+"/pki/apiserver-etcd-client.crt", "--key",
					s.dir+"/pki/apiserver-etcd-client.key")...).CombinedOutput()
			require.NoError(t, err, string(health))
			assert.Contains(t, string(health), `"health":"true"`)

			metrics, err := s.fetch("http://"+host.IP()+":2381/metrics", "", "")
			require.NoError(t, err)
			assert.Contains(t, metrics, "etcd_server_quota_backend_bytes 3.221225472e+09")
			assert.False(t, s.accepts(s.Outside().Dial, host, 2381))
		}},
		{"etcd does not start without its mount", long(func(t *testing.T) {
			s.sh(t, host, "mkdir /mnt/aside; mount --bind /mnt/disk /mnt/aside; umount -l /mnt/disk; systemctl stop "+etcdUnit)
			s.await(t, "etcd", "kv", reconciling, "nothing is mounted at /mnt/disk")
			assert.Empty(t, s.sh(t, host, "ls /mnt/disk"))
			s.sh(t, host, "mount --bind /mnt/aside /mnt/disk")
			s.await(t, "etcd", "kv", reconciled, "")
			s.requireServing(t, 1)
		})},
	})
}
