package test

import (
	"crypto/sha256"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/lab"
)

func (s *site) put(t require.TestingT, value string) {
	_, err := s.etcdctl(t, "", "put", "kept", value)
	require.NoError(t, err)
}

// kept returns what put has written, and the cluster's revision.
func (s *site) kept(t require.TestingT) (value string, revision int) {
	out, err := s.etcdctl(t, "", "get", "kept", "-w", "fields")
	require.NoError(t, err)
	found := regexp.MustCompile(`(?s)"Revision" : (\d+).*"Value" : "(.*?)"`).FindStringSubmatch(out)
	require.NotNil(t, found, out)
	revision, err = strconv.Atoi(found[1])
	require.NoError(t, err)
	return found[2], revision
}

// configureStage adds settings to the unit in which a restore runs etcd on loopback.
func (s *site) configureStage(t require.TestingT, host *lab.Host, settings string) {
	const dropIn = "/etc/systemd/system/airlift-etcd-restore.service.d"
	s.sh(t, host, "mkdir -p "+dropIn+"; echo '[Service]\n"+settings+"' >"+dropIn+"/test.conf; systemctl daemon-reload")
}

func TestSnapshotsAndRestores(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	hosts := s.boot(t, vm(1), vm(2), vm(3))
	s.serve(t)
	s.register(t, hosts...)
	require.NoError(t, s.tryApply(kv("abc")))
	first := s.get(t, "etcd", "kv")
	file := filepath.Join(s.dir, "exported.db")
	var id string
	var newest, restored int
	restores := func(t *testing.T, want string, past int, flags ...string) {
		s.airlift(t, append([]string{"etcd", "restore", "kv", "--yes", "--wait"}, flags...)...)
		restored++
		value, revision := s.kept(t)
		assert.Equal(t, want, value)
		assert.InDelta(t, past+1e9, revision, 1000)
		assert.Equal(t, first.Status.CACert, s.get(t, "etcd", "kv").Status.CACert)
		s.requireServing(t, 3)
	}

	runStages(t, []stage{
		{"a snapshot is encrypted, and etcdutl reads its export", func(t *testing.T) {
			s.put(t, "from-the-snapshot")
			id = s.airlift(t, "etcd", "snapshot", "kv", "--out", file)
			assert.Regexp(t, id+` +kv +\w+ +[\d.]+ MB +2 +3\.\d`, s.airlift(t, "etcd", "snapshots", "list"))
			_, err := s.try("", filepath.Join(s.dir, "bin", "etcdutl"), "snapshot", "status", file)
			require.NoError(t, err)
			_, err = s.try("", "grep", "-rq", "from-the-snapshot", file)
			require.NoError(t, err)
			_, err = s.try("", "grep", "-rq", "from-the-snapshot", s.stateDir())
			require.ErrorContains(t, err, "exit status 1")
		}},
		{"a damaged file and a missing confirmation stop nothing", func(t *testing.T) {
			pids := s.pids(t, hosts, etcdUnit)
			content, err := os.ReadFile(file)
			require.NoError(t, err)
			content[len(content)/2]++
			require.NoError(t, os.WriteFile(file+".bad", content, 0o600))
			_, err = s.try("", airliftPath, "etcd", "restore", "kv", "--from", file+".bad", "--yes", "--wait")
			require.ErrorContains(t, err, "damaged")
			_, err = s.try("", airliftPath, "etcd", "restore", "kv", "--from", id)
			require.ErrorContains(t, err, "--yes")
			assert.Equal(t, pids, s.pids(t, hosts, etcdUnit))
		}},
		{"a snapshot that was damaged in storage stops nothing", long(func(t *testing.T) {
			pids := s.pids(t, hosts, etcdUnit)
			rotten := s.airlift(t, "etcd", "snapshot", "kv")
			require.NoError(t, os.Truncate(filepath.Join(s.stateDir(), "snapshots", rotten+".age"), 9000))
			_, err := s.try("", airliftPath, "etcd", "restore", "kv", "--from", rotten, "--yes", "--wait")
			require.ErrorContains(t, err, "damaged")
			s.await(t, "etcd", "kv", reconciled, "")
			assert.Equal(t, pids, s.pids(t, hosts, etcdUnit))
		})},
		{"a whole file that is no database stops nothing", long(func(t *testing.T) {
			pids := s.pids(t, hosts, etcdUnit)
			content := make([]byte, 1<<15)
			hash := sha256.Sum256(content)
			require.NoError(t, os.WriteFile(file+".bad", append(content, hash[:]...), 0o600))
			_, err := s.try("", airliftPath, "etcd", "restore", "kv", "--from", file+".bad", "--yes", "--wait")
			require.ErrorContains(t, err, "etcdutl cannot read the snapshot")
			s.await(t, "etcd", "kv", reconciled, "")
			assert.Equal(t, pids, s.pids(t, hosts, etcdUnit))
		})},
		{"members that serve beyond Airlift's reach stop a restore", long(func(t *testing.T) {
			pids := s.pids(t, hosts, etcdUnit)
			s.kill(t)
			for _, host := range hosts[1:] {
				s.sh(t, host, "systemctl stop ssh")
			}
			s.serve(t)
			_, err := s.try("", airliftPath, "etcd", "restore", "kv", "--from", id, "--yes", "--wait")
			require.ErrorContains(t, err, "where Airlift cannot stop it")
			for _, host := range hosts[1:] {
				s.sh(t, host, "systemctl start ssh")
			}
			s.await(t, "etcd", "kv", reconciled, "")
			assert.Equal(t, pids, s.pids(t, hosts, etcdUnit))
		})},
		{"so do members that go out of reach while the data is staged", long(func(t *testing.T) {
			pids := s.pids(t, hosts, etcdUnit)
			s.configureStage(t, hosts[0],
				`ExecStartPre=+/bin/sh -c "touch /run/staging; until [ -e /run/go-on ]; do sleep 0.1; done"`)
			ended := make(chan error, 1)
			go func() {
				_, err := s.try("", airliftPath, "etcd", "restore", "kv", "--from", id, "--yes", "--wait")
				ended <- err
			}()
			eventually(t, func(c *assert.CollectT) { s.sh(c, hosts[0], "test -e /run/staging") })
			for _, host := range hosts[1:] {
				s.sh(t, host, hostNft+` 'add table inet cut; add chain inet cut input { type filter hook input priority -20; }
					add rule inet cut input tcp dport 22 reject with tcp reset'`)
			}
			s.sh(t, hosts[0], "touch /run/go-on")
			require.ErrorContains(t, <-ended, "where Airlift cannot stop it")
			for _, host := range hosts[1:] {
				s.sh(t, host, hostNft+" delete table inet cut")
			}
			s.await(t, "etcd", "kv", reconciled, "")
			assert.Equal(t, pids, s.pids(t, hosts, etcdUnit))
		})},
		{"a live cluster goes back to the snapshot, through a kill at each step", long(func(t *testing.T) {
			s.put(t, "later")
			_, past := s.kept(t)
			s.kill(t)
			s.killAtEachStep(t, "", "etcd", "restore", "kv", "--from", id, "--yes")
			s.restart(t)
			restored++
			value, revision := s.kept(t)
			assert.Equal(t, "from-the-snapshot", value)
			assert.Greater(t, revision, past)
			s.requireServing(t, 3)
		})},
		{"the survivor that started last is not taken for the newest", func(t *testing.T) {
			s.restart(t, "--resync=5s")
			s.lead(t, "c")
			s.airlift(t, "pause", "etcd", "kv")
			s.sh(t, hosts[1], "systemctl stop "+etcdUnit)
			s.put(t, "newest")
			_, newest = s.kept(t)
			s.each(t, hosts[:1], (*lab.Host).Stop)
			letGo := holdEtcd(s, t, hosts[2])
			s.sh(t, hosts[1], "systemctl start "+etcdUnit)
			eventually(t, func(c *assert.CollectT) {
				_, err := s.try("", airliftPath, "etcd", "restore", "kv", "--from-member", "b")
				assert.Regexp(c, `instance b, which is \d+ raft entr\w+ behind c \(c is the newest known`, err)
			})
			s.each(t, hosts[1:2], (*lab.Host).Stop)
			letGo()
			s.airlift(t, "resume", "etcd", "kv")
		}},
		{"its newer data outlives two lost hosts, and the copy calls no peer", func(t *testing.T) {
			// A group of its own tells the copy's packets from the member's.
			s.configureStage(t, hosts[2], "Group=nogroup\nSupplementaryGroups=airlift-etcd")
			s.sh(t, hosts[2], hostNft+` 'add table inet watch
				add chain inet watch output { type filter hook output priority 0; }
				add rule inet watch output meta skgid 65534 tcp dport 2380 counter
				add rule inet watch output meta skgid 65534 tcp dport 2384 counter'`)
			s.await(t, "etcd", "kv", reconciling, "airlift etcd restore kv --from-member c")
			s.addSpares(t, vm(4), vm(5))
			restores(t, "newest", newest, "--from-member", "c")
			counted := s.sh(t, hosts[2], hostNft+" list table inet watch")
			assert.Contains(t, counted, "dport 2380 counter packets 0 ")
			assert.Regexp(t, `dport 2384 counter packets [1-9]`, counted, "its calls went to the fence")
			kept := s.sh(t, hosts[2], "ls -d "+etcdData+"/member.before-*/wal | wc -l")
			assert.Equal(t, strconv.Itoa(restored), kept, "what each restore replaced is kept")
		}},
		{"old members that return serve no second cluster", func(t *testing.T) {
			s.airlift(t, "pause", "etcd", "kv")
			s.each(t, hosts[:2], (*lab.Host).Start)
			for _, host := range hosts[:2] {
				eventually(t, func(c *assert.CollectT) {
					s.sh(c, host, "journalctl -b -u "+etcdUnit+" | grep 'its cluster was restored'")
				})
				assert.False(t, s.accepts(s.Dial, host, 2379))
			}
			s.airlift(t, "resume", "etcd", "kv")
			eventually(t, func(c *assert.CollectT) {
				assert.Empty(c, s.get(c, "machine", "vm-1").Status.ClaimedBy)
				assert.Empty(c, s.get(c, "machine", "vm-2").Status.ClaimedBy)
			})
		}},
	})
}
