package test

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"airlift.example/airlift/internal/lab"
)

const (
	// largeMiB is the size of the database, in values of 1 MiB.
	largeMiB = 2048
	// At slowLink, in bytes a second, a transfer takes longer than two resyncs and a repair.
	slowLink = 25e6
	// longPatience bounds a wait for a whole transfer.
	longPatience = 20 * time.Minute
	largeSpec    = "quotaGiB: 6, backup: {disabled: true}"
)

// large is a cluster with a database of real size, whose daemon has a slow link to each host.
type large struct {
	*site
	hosts  []*lab.Host
	client *clientv3.Client
	lease  clientv3.LeaseID
}

// This one is not parallel: it takes both cores and much memory, and others would cost its lease its keep-alives.
func TestDatabaseOfRealSize(t *testing.T) {
	requireLong(t)
	l := &large{site: newSite(t)}
	l.hosts = l.boot(t, vm(1), vm(2), vm(3))
	l.serve(t)
	l.register(t, l.hosts...)
	require.NoError(t, l.tryApply(kv("a", largeSpec)))
	l.client = rootClient(t, l.Router(""), l.get(t, "etcd", "kv"), l.hosts[0].IP(), l.hosts[1].IP(), l.hosts[2].IP())
	l.fill(t)
	l.holdLease(t)
	var id string

	runStages(t, []stage{
		{"learners that catch up are progress", func(t *testing.T) {
			for _, host := range l.hosts[1:] {
				require.NoError(t, host.Throttle(l.ctx, 2*slowLink))
			}
			l.submit(t, kv("abc", largeSpec))
			l.awaitLong(t, func(c *assert.CollectT, status objectStatus) {
				assert.Regexp(c, `to catch up: [\d.]+ MB of 2\d{3}\.\d MB, about \d+ \w+ left`, status.Message)
			})
			l.awaitRest(t)
			assert.NotContains(t, l.log(), "level=WARN")
			l.requireLease(t)
		}},
		{"a snapshot runs beside repair, and does not hold its source", func(t *testing.T) {
			for _, host := range l.hosts {
				require.NoError(t, host.ThrottleRouter(l.ctx, slowLink))
			}
			_, err := l.request("POST", apiPrefix+"/etcd/"+l.get(t, "etcd", "kv").key()+"/snapshot", "")
			require.NoError(t, err)
			source := l.repairDuring(t, stepSnapshot)
			// It is sent from a copy on the host, which is unlinked already.
			eventually(t, func(c *assert.CollectT) { l.sh(c, source, "ls -l /proc/[0-9]*/fd/ | grep 'saving.*/db (deleted)'") })
			l.awaitRest(t)
			id = regexp.MustCompile(`(?m)^(\w{26}) +kv .* 2\d{3}\.\d MB`).
				FindStringSubmatch(l.airlift(t, "etcd", "snapshots", "list"))[1]
			l.requireLease(t)
		}},
		{"each member is defragmented", func(t *testing.T) {
			deleted, err := l.client.Delete(l.ctx, "large/0", clientv3.WithRange("large/1100"))
			require.NoError(t, err)
			_, err = l.client.Compact(l.ctx, deleted.Header.Revision, clientv3.WithCompactPhysical())
			require.NoError(t, err)
			l.awaitLong(t, func(c *assert.CollectT, status objectStatus) {
				for _, instance := range status.Instances {
					assert.Less(c, instance.DBSizeBytes, int64(largeMiB<<20/2))
				}
			})
			l.awaitRest(t)
			assert.Len(t, l.steps(0).named(stepDefragment), 3)
			l.requireLease(t)
		}},
		{"a restore's upload runs beside repair", func(t *testing.T) {
			l.airlift(t, "etcd", "restore", "kv", "--from", id, "--yes")
			l.repairDuring(t, stepUploadSnapshot)
			l.awaitLong(t, func(c *assert.CollectT, _ objectStatus) { assert.NotEmpty(c, l.steps(0).named(stepStageRestore)) })
			l.awaitRest(t)
			count, err := l.etcdctl(t, "", "get", "large/", "--prefix", "--count-only", "-w", "fields")
			require.NoError(t, err)
			assert.Contains(t, count, fmt.Sprint(`"Count" : `, largeMiB))
			assert.NotContains(t, l.log(), "state="+unableToReconcile)
		}},
		{"the daemon has stayed small", func(t *testing.T) {
			status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", l.daemon.Process.Pid))
			require.NoError(t, err)
			require.Contains(t, string(status), "Name:\tairlift\n")
			peak, err := strconv.Atoi(regexp.MustCompile(`VmHWM:\s+(\d+) kB`).FindStringSubmatch(string(status))[1])
			require.NoError(t, err)
			t.Logf("the daemon's peak: %d MB", peak*1024/1e6)
			assert.Less(t, peak*1024, int(150e6))
		}},
	})
}

// fill ends with many small writes. etcd then drops the large ones from its log, and learners get a snapshot.
func (l *large) fill(t *testing.T) {
	value := make([]byte, 1<<20)
	_, _ = rand.Read(value) // it never fails
	for n := range largeMiB {
		_, err := l.client.Put(l.ctx, fmt.Sprintf("large/%04d", n), string(value))
		require.NoError(t, err)
	}
	for range 10000 {
		_, err := l.client.Put(l.ctx, "small", "")
		require.NoError(t, err)
	}
}

// holdLease takes one of Patroni's default length.
func (l *large) holdLease(t *testing.T) {
	granted, err := l.client.Grant(l.ctx, 30)
	require.NoError(t, err)
	l.lease = granted.ID
	answers, err := l.client.KeepAlive(l.ctx, l.lease)
	require.NoError(t, err)
	go func() {
		for range answers { //nolint:revive // they need only be read
		}
	}()
}

func (l *large) requireLease(t *testing.T) {
	ctx, cancel := context.WithTimeout(l.ctx, patience)
	defer cancel()
	left, err := l.client.TimeToLive(ctx, l.lease)
	require.NoError(t, err)
	require.Positive(t, left.TTL, "the lease has expired")
}

func (l *large) awaitLong(t *testing.T, holds func(*assert.CollectT, objectStatus)) {
	t.Helper()
	check := func(c *assert.CollectT) { holds(c, l.get(c, "etcd", "kv").Status) }
	require.EventuallyWithT(t, check, longPatience, time.Second)
}

func (l *large) awaitRest(t *testing.T) {
	t.Helper()
	l.awaitLong(t, func(c *assert.CollectT, status objectStatus) {
		assert.Equal(c, reconciled, status.State, status.Message)
		assert.Nil(c, status.Transfer)
		assert.Len(c, status.Instances, 3)
	})
}

// repairDuring stops a member while the snapshot is on the link, and returns the host at the link's end. The member
// must be started by the first pass that sees it stopped, and serve before the transfer is over.
func (l *large) repairDuring(t *testing.T, step string) (end *lab.Host) {
	t.Helper()
	l.awaitLong(t, func(c *assert.CollectT, status objectStatus) {
		require.NotNil(c, status.Transfer)
		assert.Equal(c, step, status.Transfer.Step)
	})
	status := l.get(t, "etcd", "kv").Status
	var stopped *lab.Host
	for i, instance := range status.Instances {
		if instance.Machine == status.Transfer.Machine {
			end = l.hosts[i]
		} else {
			stopped = l.hosts[i]
		}
	}
	l.sh(t, stopped, "systemctl stop "+etcdUnit)
	began := time.Now()
	eventually(t, func(c *assert.CollectT) {
		health, err := l.fetch("http://"+stopped.IP()+":2381/health", "", "")
		require.NoError(c, err)
		assert.Contains(c, health, "true")
	})
	t.Logf("%s was back after %s, at a resync of 15 s", stopped.Name, time.Since(began).Round(time.Second))
	require.NotNil(t, l.get(t, "etcd", "kv").Status.Transfer, "the transfer is still under way")
	return end
}
