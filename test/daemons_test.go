package test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/lab"
	"airlift.example/airlift/internal/lab/postgres"
)

// stop is SIGTERM, after which the daemon must end with success.
func (s *site) stop(t testing.TB) {
	t.Helper()
	require.NoError(t, s.daemon.Process.Signal(syscall.SIGTERM))
	require.NoError(t, s.daemon.Wait())
	assert.NoFileExists(t, s.socket())
}

// beside returns the site as a second daemon in it sees it, with a directory and a log of its own.
func (s *site) beside(t testing.TB) *site {
	other := &site{Lab: s.Lab, ctx: s.ctx, dir: s.dir + "2"}
	require.NoError(t, os.Mkdir(other.dir, 0o700))
	t.Cleanup(func() { other.checkLog(t) })
	return other
}

func (s *site) epochOn(t require.TestingT, host *lab.Host) int {
	epoch, err := strconv.Atoi(strings.Fields(s.sh(t, host, "cat "+ownerFile))[4])
	require.NoError(t, err)
	return epoch
}

func TestTwoDaemonsOnPostgreSQL(t *testing.T) {
	t.Parallel()
	first, founder := newLoneMember(t)
	hosts := append([]*lab.Host{founder}, first.addSpares(t, vm(2), vm(3))...)
	second := first.beside(t)
	bare := first.footprint(t, hosts[1])
	clients := first.startTraffic(t, hosts)
	pids := first.pids(t, hosts[:1], etcdUnit)
	urlFile := filepath.Join(first.dir, "database-url")
	require.NoError(t, os.WriteFile(urlFile, []byte(postgres.For(t).Database(t, "site")+"\n"), 0o600))
	flags := []string{"--database-url-file", urlFile, "--lease", "6s", "--key-file", first.stateDir() + "/secret.key",
		"--snapshot-dir", first.stateDir() + "/snapshots"}
	awaitBoth := func(t *testing.T) {
		eventually(t, func(c *assert.CollectT) {
			for _, s := range []*site{first, second} {
				assert.Contains(c, s.ask(c, "/metrics"), "\nairlift_daemons 2\n")
			}
		})
	}
	// grow returns once the first new member has been added, and is being started.
	grow := func(t *testing.T) (owner, other *site) {
		before := map[*site]int{first: len(first.steps(0)), second: len(second.steps(0))}
		first.submit(t, kv("abc"))
		soon(t, func(c *assert.CollectT) {
			owner, other = first, second
			if len(first.steps(before[first]).named(stepStartLearner)) == 0 {
				owner, other = second, first
			}
			assert.NotEmpty(c, owner.steps(before[owner]).named(stepStartLearner))
		})
		return owner, other
	}
	finishes := func(t *testing.T, other *site, steps, epoch int) {
		other.await(t, "etcd", "kv", reconciled, "")
		assert.NotEmpty(t, other.steps(steps).named(stepPromote).on("instance c"))
		other.requireServing(t, 3)
		for _, host := range hosts {
			assert.Greater(t, other.epochOn(t, host), epoch)
		}
	}

	runStages(t, []stage{
		{"the state moves from SQLite, and both serve it", func(t *testing.T) {
			before := first.airlift(t, "etcd", "env", "kv")
			first.stop(t)
			assert.Contains(t, first.airlift(t, "migrate", "--state-dir", first.stateDir(), "--database-url-file", urlFile),
				"moved 11 resources")
			first.serve(t, flags...)
			eventually(t, func(c *assert.CollectT) { first.ask(c, "/readyz") })
			assert.Equal(t, before, first.airlift(t, "etcd", "env", "kv"))

			alone := append([]string{"serve", "--state-dir", second.stateDir(), "--bundle", bundlePath, "--trust", trustPath},
				flags...)
			_, err := second.try("", airliftPath, alone[:len(alone)-4]...)
			require.ErrorContains(t, err, "copy it from another daemon")
			require.NoError(t, os.MkdirAll(second.stateDir()+"/snapshots", 0o700))
			require.NoError(t, os.WriteFile(second.stateDir()+"/snapshots/.shared", []byte("of an earlier time\n"), 0o600))
			_, err = second.try("", airliftPath, alone[:len(alone)-2]...)
			require.ErrorContains(t, err, "is not the snapshot directory of the other daemons")
			second.serve(t, flags...)
			awaitBoth(t)
			id := second.airlift(t, "etcd", "snapshot", "kv")
			assert.Contains(t, first.airlift(t, "etcd", "snapshots", "list"), id)
		}},
		{"the owner is killed in the middle of a grow", func(t *testing.T) {
			owner, other := grow(t)
			steps := len(other.steps(0))
			epoch := owner.epochOn(t, hosts[1])
			owner.kill(t)
			finishes(t, other, steps, epoch)
			require.NoError(t, other.tryApply(kv("a")))
			owner.serve(t, flags...)
			awaitBoth(t)
		}},
		{"the owner is frozen in the middle of a grow, and wakes up when that has been undone", long(func(t *testing.T) {
			owner, other := grow(t)
			steps := len(other.steps(0))
			epoch := owner.epochOn(t, hosts[1])
			require.NoError(t, owner.daemon.Process.Signal(syscall.SIGSTOP))
			// Its ends of the connections stay open until a host closes them.
			const connections = "ss -Htnp state established dport = :22 | grep -c pid=$0, || true"
			count := func() string {
				out, err := owner.try("", "sh", "-c", connections, strconv.Itoa(owner.daemon.Process.Pid))
				require.NoError(t, err)
				return out
			}
			assert.Equal(t, "3", count())
			finishes(t, other, steps, epoch)
			assert.Equal(t, "0", count())

			require.NoError(t, other.tryApply(kv("a")))
			members := other.members(t, hosts[0])
			ownSteps := len(owner.steps(0))
			require.NoError(t, owner.daemon.Process.Signal(syscall.SIGCONT))
			awaitBoth(t)
			other.stop(t)
			owner.awaitResyncs(t, owner.get(t, "etcd", "kv"), 2)
			assert.Empty(t, owner.steps(ownSteps))
			assert.Equal(t, members, owner.members(t, hosts[0]))
			owner.assertFootprint(t, hosts[1], bare)
			owner.await(t, "etcd", "kv", reconciled, "")
			other.serve(t, flags...)
			awaitBoth(t)
		})},
		{"no daemon stays logged in to a deleted Machine", func(t *testing.T) {
			first.airlift(t, "delete", "machine", "vm-3", "--wait")
			eventually(t, func(c *assert.CollectT) {
				assert.Empty(c, first.sh(c, hosts[2], "ss -Htn state established sport = :22"))
			})
			first.stop(t)
			second.stop(t)
		}},
	})
	assert.Equal(t, pids, first.pids(t, hosts[:1], etcdUnit))
	clients.verify(t)
}
