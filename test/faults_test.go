package test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/lab"
)

// newTrio returns a site with five hosts, the first three of which run kv as a, b and c.
func newTrio(t *testing.T) (*site, []*lab.Host) {
	t.Helper()
	s := newSite(t)
	hosts := s.boot(t, vm(1), vm(2), vm(3), vm(4), vm(5))
	s.serve(t)
	s.register(t, hosts...)
	require.NoError(t, s.tryApply(kv("abc")))
	return s, hosts
}

// members returns etcd's own list, as the host's member tells it.
func (s *site) members(t require.TestingT, host *lab.Host) []string {
	out, err := s.etcdctl(t, only(host.IP()), "member", "list")
	require.NoError(t, err)
	return strings.Split(out, "\n")
}

func holdEtcd(s *site, t testing.TB, host *lab.Host) (letGo func()) {
	const dropIn = "/etc/systemd/system/" + etcdUnit + ".d"
	s.sh(t, host, "mkdir -p "+dropIn+"; printf '[Service]\\nExecStartPre=/bin/false\\n' >"+dropIn+
		"/hold.conf; systemctl daemon-reload; systemctl stop "+etcdUnit+" || true")
	return func() { s.sh(t, host, "rm -r "+dropIn+"; systemctl daemon-reload") }
}

func TestLostDisksAndDeadHosts(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	hosts := s.boot(t, vm(1), vm(2), vm(3), vm(4))
	bare := s.footprint(t, hosts[1])
	s.serve(t)
	s.register(t, hosts...)
	require.NoError(t, s.tryApply(kv("a")))
	require.NoError(t, s.tryApply(kv("abc")))
	s.restart(t, "--resync=5s")
	clients := s.startTraffic(t, hosts)
	rejoins := func(t *testing.T, host *lab.Host, damage func()) {
		before := s.members(t, host)
		steps := len(s.steps(0))
		damage()
		s.awaitStep(t, steps, stepOpenClientPort, host.Name)
		s.await(t, "etcd", "kv", reconciled, "")
		s.requireServing(t, 3)
		added := slices.DeleteFunc(s.members(t, host), func(line string) bool { return slices.Contains(before, line) })
		assert.Len(t, added, 1, "it has a new member id")
	}

	runStages(t, []stage{
		{"the founder's disk is wiped", func(t *testing.T) {
			stopWatching := s.watchForOpenDoor(hosts[:1])
			rejoins(t, hosts[0], func() { require.NoError(t, hosts[0].Wipe(s.ctx, false)) })
			written, refused := stopWatching()
			assert.Zero(t, written, "writes without a login")
			assert.Positive(t, refused)
			s.assertBootstrappedOnce(t)
		}},
		{"the leader's files are deleted while it runs", long(func(t *testing.T) {
			s.lead(t, "b")
			rejoins(t, hosts[1], func() { s.sh(t, hosts[1], "rm -r "+etcdData+"/member") })
		})},
		{"a member is removed by hand", long(func(t *testing.T) {
			rejoins(t, hosts[2], func() {
				line := containing(s.members(t, hosts[0]), ", c, ")[0]
				eventually(t, func(c *assert.CollectT) {
					_, err := s.etcdctl(c, only(hosts[0].IP()), "member", "remove", strings.Split(line, ",")[0])
					assert.NoError(c, err)
				})
			})
			s.sh(t, hosts[2], "test -s "+etcdData+"/member.removed/snap/db")
		})},
		{"a dead host stays a member until it is replaced", func(t *testing.T) {
			require.NoError(t, hosts[1].Stop(s.ctx))
			s.await(t, "etcd", "kv", reconciling, "(if the host is lost for good: `airlift etcd replace kv b`)")
			assert.Len(t, s.members(t, hosts[0]), 3)
			assert.Regexp(t, `b +vm-2 +10.20.1.12 +follower +unknown`, s.airlift(t, "describe", "etcd", "kv"))

			s.airlift(t, "etcd", "replace", "kv", "B", "--wait")
			assert.Equal(t, "vm-4", s.hostOf(t, "b").Name)
			s.requireServing(t, 3)
		}},
		{"its VM is not reused until it has been cleaned", func(t *testing.T) {
			_, err := s.try("", airliftPath, "etcd", "replace", "kv", "a")
			assert.ErrorContains(t, err, "has nowhere to go: too few free Machines")
			require.NoError(t, hosts[1].Start(s.ctx))
			eventually(t, func(c *assert.CollectT) { assert.Empty(c, s.get(c, "machine", "vm-2").Status.ClaimedBy) })
			s.await(t, "machine", "vm-2", reconciled, "")
			s.assertFootprint(t, hosts[1], bare)
		}},
		{"a live member is replaced, by adding first", long(func(t *testing.T) {
			steps := len(s.steps(0))
			s.airlift(t, "etcd", "replace", "kv", "a", "--wait")
			changes := s.steps(steps)
			changes.assertInOrder(t, stepPromote, stepRemove)
			assert.NotEmpty(t, changes.named(stepPromote).on("instance a on vm-2"))
			assert.NotEmpty(t, changes.named(stepRemove).on("instance a on vm-1"))
			s.requireServing(t, 3)
		})},
	})
	clients.verify(t)
}

func TestChangesThatCannotGoOn(t *testing.T) {
	requireLong(t)
	t.Parallel()
	s, hosts := newTrio(t)
	bare := s.footprint(t, hosts[4])
	clients := s.startTraffic(t, hosts)
	pids := s.pids(t, hosts[:2], etcdUnit)

	runStages(t, []stage{
		{"a joiner never starts, and the request is reversed", func(t *testing.T) {
			letGo := holdEtcd(s, t, hosts[4])
			s.submit(t, kv("abcde"))
			s.await(t, "etcd", "kv", reconciling, "vm-5 (10.20.1.15): starting the learner on it failed")
			const row = `e +vm-5 +10.20.1.15 +learner +\w+ +- +0.0 MB +- .* ago +joining`
			assert.Regexp(t, row, s.airlift(t, "describe", "etcd", "kv"))
			assert.NotContains(t, s.airlift(t, "etcd", "env", "kv"), hosts[4].IP())
			clients.awaitWrites(t)

			require.NoError(t, s.tryApply(kv("abc")))
			s.requireServing(t, 3)
			letGo()
			s.assertFootprint(t, hosts[4], bare)
		}},
		{"a shrink to an unhealthy member waits and says why", func(t *testing.T) {
			letGo := holdEtcd(s, t, hosts[2])
			s.submit(t, kv("c"))
			s.await(t, "etcd", "kv", reconciling,
				"waits: of the 2 voters that would remain, 2 must be healthy to keep the quorum; repair or replace instance c")
			assert.Len(t, s.members(t, hosts[0]), 3)
			clients.awaitWrites(t)

			s.submit(t, kv("abc"))
			letGo()
			s.await(t, "etcd", "kv", reconciled, "")
			assert.Equal(t, pids, s.pids(t, hosts[:2], etcdUnit))
		}},
		{"without a quorum the membership is left alone", func(t *testing.T) {
			before := s.members(t, hosts[0])
			steps := len(s.steps(0))
			s.each(t, hosts[1:3], (*lab.Host).Stop)
			s.submit(t, kv("a"))
			s.sh(t, hosts[0], "systemctl kill --signal=KILL "+etcdUnit+"; systemctl stop "+etcdUnit)
			s.await(t, "etcd", "kv", reconciling,
				"the membership is left as it is: bring back vm-2 (10.20.1.12), vm-3 (10.20.1.13) with the data")
			assert.NotEqual(t, "0", s.pid(t, hosts[0], etcdUnit), "what can be started is")
			assert.Empty(t, s.steps(steps).named(stepRemove, stepRelease))

			s.submit(t, kv("abc"))
			s.each(t, hosts[1:3], (*lab.Host).Start)
			s.await(t, "etcd", "kv", reconciled, "")
			assert.Equal(t, before, s.members(t, hosts[0]))
		}},
	})
	clients.verify(t)
}

func TestGrowThroughAPartitionAndAnOldStore(t *testing.T) {
	requireLong(t)
	t.Parallel()
	s, hosts := newTrio(t)
	clients := s.startTraffic(t, hosts)
	s.lead(t, "a")
	s.kill(t)
	backup := s.stateDir() + ".backup"
	_, err := s.try("", "cp", "-a", s.stateDir(), backup)
	require.NoError(t, err)
	s.serve(t)

	runStages(t, []stage{
		{"the leader is cut off while a learner joins", func(t *testing.T) {
			steps := len(s.steps(0))
			s.submit(t, kv("abcde"))
			s.awaitStep(t, steps, stepStartLearner, "vm-4")
			require.NoError(t, hosts[0].Cut(s.ctx))
			s.await(t, "etcd", "kv", reconciling, "vm-1 (10.20.1.11): ")
			clients.awaitWrites(t)
			require.NoError(t, hosts[0].Reconnect(s.ctx))
			s.await(t, "etcd", "kv", reconciled, "")
			s.requireServing(t, 5)
			assert.Empty(t, s.steps(steps).named(stepRemove))
		}},
		{"the store from before the grow removes no member", func(t *testing.T) {
			members := s.members(t, hosts[0])
			pids := s.pids(t, hosts, etcdUnit)
			s.kill(t)
			require.NoError(t, os.RemoveAll(s.stateDir()))
			require.NoError(t, os.Rename(backup, s.stateDir()))
			s.serve(t)
			s.await(t, "etcd", "kv", unableToReconcile, "the host is ahead of the store")
			s.airlift(t, "machine", "accept", "vm-1", "vm-2", "vm-3")
			s.await(t, "etcd", "kv", unableToReconcile,
				"at https://10.20.1.15:2380, which Airlift does not know and will not remove")
			assert.Equal(t, members, s.members(t, hosts[0]))

			// With the spec that has them, they are its members again.
			require.NoError(t, s.tryApply(kv("abcde")))
			assert.Equal(t, members, s.members(t, hosts[0]))
			assert.Equal(t, pids, s.pids(t, hosts, etcdUnit))
		}},
	})
	clients.verify(t)
}
