package test

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/etcdserverpb"

	"airlift.example/airlift/internal/lab"
)

// healing is a cluster of three in three racks, under a writer. Each host has a proxy in its environment, and the
// third calls its peers from another address than its own.
type healing struct {
	*site
	hosts   []*lab.Host
	traffic *traffic
	// seen counts the steps before the present stage.
	seen int
}

const (
	healingSpec = "spreadBy: rack"
	// hostPython is the one that Airlift has pushed.
	hostPython = "/opt/airlift/current/ansible/bin/python3"
	// The value of the key marker can be found in a member's files.
	soundValue, changedValue = "a-value-to-look-for", "a-value-now-changed"
)

func inRack(host *lab.Host, rack string) string {
	return strings.Replace(machineManifest(host), host.Name+"}", host.Name+", labels: {rack: "+rack+"}}", 1)
}

func newHealing(t *testing.T) *healing {
	h := &healing{site: newSite(t)}
	specs := []lab.HostSpec{vm(1), vm(2), vm(3)}
	for i := range specs {
		const proxy = "[Manager]\nDefaultEnvironment=HTTPS_PROXY=http://127.0.0.1:9 https_proxy=http://127.0.0.1:9\n"
		specs[i].Files = map[string]string{"/etc/systemd/system.conf.d/proxy.conf": proxy}
	}
	h.hosts = h.boot(t, specs...)
	h.serve(t, "--resync=4s")
	h.register(t)
	require.NoError(t, h.tryApply(inRack(h.hosts[0], "a")+inRack(h.hosts[1], "b")+inRack(h.hosts[2], "c")))
	return h
}

func (h *healing) callPeersFrom(t *testing.T, host *lab.Host, source string) {
	h.sh(t, host, "ip address add "+source+"/32 dev eth0")
	for _, peer := range []string{"10.20.1.11", "10.20.1.12"} {
		h.sh(t, host, "ip route replace "+peer+" dev eth0 src "+source)
	}
}

// withRole returns a host whose member has the role now.
func (h *healing) withRole(t *testing.T, role string) *lab.Host {
	var found *lab.Host
	eventually(t, func(c *assert.CollectT) {
		for _, host := range h.hosts {
			metrics, err := h.fetch("http://"+host.IP()+":2381/metrics", "", "")
			require.NoError(c, err)
			if strings.Contains(metrics, "etcd_server_is_leader 1") == (role == "leader") {
				found = host
			}
		}
		require.NotNil(c, found)
	})
	return found
}

// unseen does harm while the daemon is down, so that no pass sees half of it.
func (h *healing) unseen(t *testing.T, host *lab.Host, harm string) {
	h.kill(t)
	h.sh(t, host, harm)
	h.serve(t, "--resync=4s")
}

func whileStopped(script string) string {
	return "systemctl stop " + etcdUnit + "\n" + script + "\nsystemctl start --no-block " + etcdUnit
}

// awaitHealed waits for the step on the host, and then for three members that serve. It returns the stage's steps.
func (h *healing) awaitHealed(t *testing.T, step string, host *lab.Host) stepList {
	t.Helper()
	h.awaitStep(t, h.seen, step, host.Name)
	eventually(t, func(c *assert.CollectT) {
		status := h.get(c, "etcd", "kv").Status
		assert.Equal(c, reconciled, status.State, status.Message)
		for _, instance := range status.Instances {
			assert.Equal(c, "healthy", instance.Health)
		}
	})
	h.traffic.awaitWrites(t)
	return h.steps(h.seen)
}

func (h *healing) instanceOn(t *testing.T, host *lab.Host) instanceStatus {
	instances := h.get(t, "etcd", "kv").Status.Instances
	return instances[slices.IndexFunc(instances, func(i instanceStatus) bool { return i.Machine == host.Name })]
}

func (h *healing) failures(t *testing.T) (text string) {
	for _, e := range h.events(t, h.get(t, "etcd", "kv").key()) {
		if e.Type == "Failed" {
			text += e.Message + "\n"
		}
	}
	return text
}

func TestHealingAndMaintaining(t *testing.T) {
	t.Parallel()
	h := newHealing(t)
	stages := []stage{
		{"a source address outside the VPC fails the preflight", long(h.refusesAStraySource)},
		{"a proxy and another source address keep no cluster from forming", h.forms},
		{"files that root owns get their owner back", h.healsOwnership},
		{"a frozen leader is restarted", h.healsAFrozenLeader},
		{"a member with a corrupt WAL is rebuilt in its place", h.healsTheWAL},
		{"so is one with a corrupt database", long(h.healsTheDatabase)},
		{"so is one that serves a changed value", h.healsAChangedValue},
		{"the alarm CORRUPT is no lost quorum, and is cleared", long(h.clearsTheAlarm)},
		{"a member is rebuilt on request", long(h.rebuildsOnRequest)},
		{"a full disk is reported, and is no damage", h.reportsAFullDisk},
		{"a drained host is left alone, and a second is refused", h.drains},
		{"the hosts reboot in turn", long(h.reboots)},
		{"tuning rolls", long(h.tunes)},
		{"a member follows its host to a new address", h.followsAnAddress},
		{"a host that is gone is replaced from another rack", long(h.replacesAHost)},
		{"no write was lost", func(t *testing.T) { h.traffic.verify(t) }},
	}
	for i, s := range stages {
		stages[i].run = func(inner *testing.T) {
			h.seen = len(h.steps(0))
			s.run(inner)
			if h.traffic == nil && i > 0 {
				h.traffic = h.startTraffic(t, h.hosts)
			}
		}
	}
	runStages(t, stages)
}

func (h *healing) refusesAStraySource(t *testing.T) {
	h.callPeersFrom(t, h.hosts[2], "192.168.7.3")
	require.ErrorContains(t, h.tryApply(kv("abc", healingSpec)), "from the address 192.168.7.3, which is outside the VPC")
	assert.Empty(t, h.steps(0).named(stepPrepare))
}

func (h *healing) forms(t *testing.T) {
	h.callPeersFrom(t, h.hosts[2], "10.20.1.113")
	require.NoError(t, h.tryApply(kv("abc", healingSpec)))
	_, err := h.etcdctl(t, "", "put", "marker", soundValue)
	require.NoError(t, err)
	status := h.get(t, "etcd", "kv").Status
	for _, instance := range status.Instances {
		assert.Positive(t, instance.DBSizeBytes)
		assert.Positive(t, instance.FreeBytes)
		assert.False(t, instance.ObservedAt.IsZero())
	}
	assert.Regexp(t, `(?s)SIZE +LAG +FREE +SEEN.* MB +\d+ .*s ago`, h.airlift(t, "describe", "etcd", "kv"))
}

func (h *healing) healsOwnership(t *testing.T) {
	host := h.withRole(t, "follower")
	h.unseen(t, host, whileStopped("chown root: "+etcdData+"/member/snap/db "+etcdData+"/member/wal/*"))
	assert.Empty(t, h.awaitHealed(t, stepFixOwnership, host).named(stepRebuild))
}

func (h *healing) healsAFrozenLeader(t *testing.T) {
	host := h.withRole(t, "leader")
	h.sh(t, host, "kill -STOP "+h.pid(t, host, etcdUnit))
	assert.Equal(t, []string{stepRestartHung}, h.awaitHealed(t, stepRestartHung, host).names())
}

func (h *healing) requireRebuilt(t *testing.T, host *lab.Host, cause string) {
	t.Helper()
	steps := h.awaitHealed(t, stepRebuild, host)
	steps.assertInOrder(t, stepRebuild, stepRemove, stepAddLearner, stepPromote)
	assert.Len(t, steps.named(stepRebuild), 1)
	assert.Contains(t, h.failures(t), cause)
	assert.Equal(t, "member.removed", h.instanceOn(t, host).SetAside[0].Name)
	value, err := h.etcdctl(t, only(host.IP()), "get", "marker", "--print-value-only", "--consistency=s")
	require.NoError(t, err)
	assert.Equal(t, soundValue, value)
}

func (h *healing) healsTheWAL(t *testing.T) {
	host := h.withRole(t, "follower")
	h.unseen(t, host, whileStopped("for log in "+etcdData+"/member/wal/*.wal; do :; done\n"+
		"printf %064d 0 | dd of=$log bs=1 seek=4000 conv=notrunc"))
	h.requireRebuilt(t, host, "the WAL is corrupt")
}

func (h *healing) healsTheDatabase(t *testing.T) {
	host := h.withRole(t, "follower")
	h.unseen(t, host, whileStopped("db="+etcdData+"/member/snap/db\n"+
		"tr '\\0' x </dev/zero | dd of=$db bs=4096 seek=2 count=$(($(stat -c %s $db) / 4096 - 2)) "+
		"conv=notrunc iflag=fullblock"))
	h.requireRebuilt(t, host, "the database is corrupt")
}

func (h *healing) healsAChangedValue(t *testing.T) {
	host := h.withRole(t, "follower")
	h.kill(t)
	h.sh(t, host, whileStopped(fmt.Sprintf(`%s -c '
with open("%s/member/snap/db", "r+b") as db:
    data = db.read().replace(b"%s", b"%s")
    db.seek(0)
    db.write(data)'`, hostPython, etcdData, soundValue, changedValue)))
	eventually(t, func(c *assert.CollectT) {
		value, _ := h.etcdctl(c, only(host.IP()), "get", "marker", "--print-value-only")
		assert.Equal(c, changedValue, value)
	})
	h.serve(t, "--resync=4s")
	h.requireRebuilt(t, host, "its data differs from that of the majority")
}

func (h *healing) clearsTheAlarm(t *testing.T) {
	h.airlift(t, "pause", "etcd", "kv")
	alarm := &etcdserverpb.AlarmRequest{Action: etcdserverpb.AlarmRequest_ACTIVATE, Alarm: etcdserverpb.AlarmType_CORRUPT}
	eventually(t, func(c *assert.CollectT) {
		ctx, cancel := context.WithTimeout(h.ctx, 10*time.Second)
		defer cancel()
		_, err := etcdserverpb.NewMaintenanceClient(h.traffic.ActiveConnection()).Alarm(ctx, alarm)
		assert.NoError(c, err)
	})
	paused := h.await(t, "etcd", "kv", reconciling, "before clearing the alarm CORRUPT")
	for _, instance := range paused.Status.Instances {
		assert.Equal(t, "healthy", instance.Health)
	}
	h.airlift(t, "resume", "etcd", "kv")
	h.awaitStep(t, h.seen, stepClearCorruptAlarm, "vm-")
	h.traffic.awaitWrites(t)
	assert.NotContains(t, h.failures(t), "has a quorum")
}

func (h *healing) rebuildsOnRequest(t *testing.T) {
	host := h.withRole(t, "leader")
	h.airlift(t, "etcd", "rebuild", "kv", h.instanceOn(t, host).ID, "--wait")
	h.requireRebuilt(t, host, "")
	h.steps(h.seen).assertInOrder(t, stepTransferLeadership, stepRemove)
}

func (h *healing) reportsAFullDisk(t *testing.T) {
	host := h.withRole(t, "follower")
	const disk = "/var/lib/airlift-etcd"
	h.unseen(t, host, whileStopped("cp -a "+disk+" /root/kept; mount -t tmpfs -o size=200M,mode=755 disk "+disk+"\n"+
		"cp -a /root/kept/. "+disk+"; rm -r "+etcdData+"/member.removed || true\n"+
		"cat /dev/zero >"+disk+"/ballast || true"))
	assert.Contains(t, h.awaitCondition(t, "DiskFull"), host.Name+": disk full")
	h.airlift(t, "etcd", "snapshot", "kv")
	assert.Contains(t, h.get(t, "etcd", "kv").Status.Message, "disk full")

	h.sh(t, host, "rm "+disk+"/ballast")
	h.await(t, "etcd", "kv", reconciled, "")
	assert.Contains(t, h.awaitCondition(t, "LowDisk"), host.Name)
	assert.Empty(t, h.steps(h.seen).named(stepRebuild, stepRemove))

	h.unseen(t, host, whileStopped("rm -r /root/kept; cp -a "+disk+" /root/kept; umount -l "+disk+"\n"+
		"rm -r "+disk+"; mv /root/kept "+disk))
	eventually(t, func(c *assert.CollectT) {
		status := h.get(c, "etcd", "kv").Status
		assert.Equal(c, reconciled, status.State)
		assert.Empty(c, status.Warnings)
	})
}

func (h *healing) drains(t *testing.T) {
	host := h.withRole(t, "leader")
	other := h.withRole(t, "follower")
	assert.Equal(t, `Machine "`+host.Name+`" drained`, h.airlift(t, "machine", "drain", host.Name))
	assert.Equal(t, []string{stepTransferLeadership, stepDrain}, h.steps(h.seen).names())
	assert.Contains(t, h.airlift(t, "get", "machines"), "(drained)")
	_, err := h.try("", airliftPath, "machine", "drain", other.Name)
	require.ErrorContains(t, err, "the rest would have no quorum")
	assert.Contains(t, h.awaitCondition(t, "Drained"), host.Name)
	assert.Equal(t, "0", h.pid(t, host, etcdUnit))
	h.sh(t, host, "! systemctl is-enabled "+etcdUnit)
	h.traffic.awaitWrites(t)

	h.airlift(t, "machine", "undrain", host.Name, "--wait")
	_, err = h.etcdctl(t, only(host.IP()), "get", "marker")
	require.NoError(t, err)
	h.sh(t, host, "systemctl is-enabled "+etcdUnit)
	assert.Empty(t, h.steps(h.seen).named(stepPrepare))
}

func (h *healing) reboots(t *testing.T) {
	boots := func() (ids []string) {
		for _, host := range h.hosts {
			ids = append(ids, h.sh(t, host, "cat /proc/sys/kernel/random/boot_id"))
		}
		return ids
	}
	before := boots()
	failures := h.failures(t)
	h.airlift(t, "etcd", "restart", "kv", "--reboot", "--wait")
	for _, id := range boots() {
		assert.NotContains(t, before, id)
	}
	steps := h.steps(h.seen).named(stepReboot, stepTransferLeadership).names()
	assert.Equal(t, []string{stepReboot, stepReboot, stepTransferLeadership, stepReboot}, steps)
	assert.Equal(t, failures, h.failures(t), "a host that reboots is no fault")
	h.traffic.awaitWrites(t)
}

func (h *healing) tunes(t *testing.T) {
	const tuning = "tuning: {heartbeatInterval: 150ms, electionTimeout: 1.5s, historyRetention: 90m, maxRequestKiB: 64}"
	require.NoError(t, h.tryApply(kv("abc", healingSpec, tuning)))
	assert.Len(t, h.steps(h.seen).named(stepRestart), 3)
	_, err := h.etcdctl(t, "", "put", "large", strings.Repeat("x", 100<<10))
	require.ErrorContains(t, err, "request is too large")
	tuned := []string{`"heartbeat-interval":"150ms"`, `"election-timeout":"1.5s"`, `-retention":"1h30m0s"`}
	for _, setting := range tuned {
		h.sh(t, h.hosts[0], "journalctl -u "+etcdUnit+" | grep -F -e '"+setting+"'")
	}
	require.NoError(t, h.tryApply(kv("abc", healingSpec)))
}

func (h *healing) followsAnAddress(t *testing.T) {
	host := h.hosts[1]
	identity := h.sh(t, host, "cat /var/lib/airlift-etcd/member-id")
	h.sh(t, host, "ip address del 10.20.1.12/24 dev eth0; ip address add 10.20.1.42/24 dev eth0")
	moved := *host
	moved.Address = netip.MustParsePrefix("10.20.1.42/24")
	require.NoError(t, h.tryApply(inRack(&moved, "b")))
	assert.Empty(t, h.awaitHealed(t, stepUpdatePeerURL, host).named(stepRemove))
	assert.Equal(t, "10.20.1.42", h.instanceOn(t, host).PrivateIPv4)
	members, err := h.etcdctl(t, only("10.20.1.42"), "member", "list")
	require.NoError(t, err)
	assert.Contains(t, members, identity+", started, b, https://10.20.1.42:2380, https://10.20.1.42:2379")
}

func (h *healing) replacesAHost(t *testing.T) {
	spares := h.boot(t, vm(4), vm(5))
	require.NoError(t, h.tryApply(inRack(spares[0], "a")+inRack(spares[1], "c")))
	require.NoError(t, h.tryApply(kv("abc", healingSpec, "autoReplaceAfter: 30s")))
	h.each(t, h.hosts[2:], (*lab.Host).Stop)
	h.awaitHealed(t, stepAutoReplace, h.hosts[2])
	assert.Equal(t, "c", h.instanceOn(t, spares[1]).ID)
}

// BenchmarkRollingReboot reports the longest time for which a writer got no acknowledgement.
func BenchmarkRollingReboot(b *testing.B) {
	s := newSite(b)
	hosts := s.boot(b, vm(1), vm(2), vm(3))
	s.serve(b)
	s.register(b, hosts...)
	require.NoError(b, s.tryApply(kv("abc")))
	var pauses []time.Duration
	for b.Loop() {
		writer := s.startTraffic(b, hosts)
		s.airlift(b, "etcd", "restart", "kv", "--reboot", "--wait")
		writer.verify(b)
		pauses = append(pauses, writer.longestPause)
	}
	slices.Sort(pauses)
	b.ReportMetric(pauses[len(pauses)/2].Seconds(), "median-pause-s")
	b.ReportMetric(slices.Max(pauses).Seconds(), "longest-pause-s")
}
