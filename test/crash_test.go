package test

import (
	"context"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/lab"
)

// watchForOpenDoor keeps trying to write without a login, and returns how often that worked and how often etcd refused.
func (s *site) watchForOpenDoor(hosts []*lab.Host) (stop func() (written, refused int)) {
	ctx, cancel := context.WithTimeout(s.ctx, patience)
	var written, refused atomic.Int32
	var watchers sync.WaitGroup
	for _, host := range hosts {
		watchers.Go(func() {
			for last := false; !last; <-time.After(50 * time.Millisecond) {
				last = ctx.Err() != nil
				if _, err := s.fetch("https://"+host.IP()+":2379/v3/kv/put", "", `{"key": "ZG9vcg=="}`); err == nil {
					written.Add(1)
				} else if strings.Contains(err.Error(), "user name is empty") {
					refused.Add(1)
				}
			}
		})
	}
	return func() (int, int) {
		cancel()
		watchers.Wait()
		return int(written.Load()), int(refused.Load())
	}
}

func TestKillDuringCreateAndDelete(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	hosts := s.boot(t, vm(1), vm(2), vm(3))
	bare := s.footprint(t, hosts[0])
	s.serve(t)
	s.register(t, hosts...)

	for _, point := range []moment{
		{}, // right after the acknowledgement
		{stepPrepare, "uploading etcd"},
		{stepPrepare, "Write the member's certificates"},
		{step: stepBootstrap},
		{text: "waiting for etcd to answer"},
		{step: stepEnableAuth},
		{step: stepOpenClientPort},
	} {
		passed := t.Run("at "+point.String(), func(t *testing.T) {
			if point.step != stepEnableAuth {
				requireLong(t)
			}
			stopWatching := s.watchForOpenDoor(hosts)
			defer stopWatching()
			submit := func() { s.submit(t, etcdManifest("kv", 3)) }
			if point == (moment{}) {
				submit()
				s.kill(t)
			} else {
				s.killAt(t, point, submit)
			}
			s.serve(t)
			cluster := s.await(t, "etcd", "kv", reconciled, "")
			assert.Equal(t, reconciled, cluster.Status.LastChangeRequest.State)
			written, refused := stopWatching()
			assert.Zero(t, written, "writes without a login")
			assert.Positive(t, refused)
			s.requireServing(t, 3)

			s.killAt(t, moment{step: stepDelete}, func() { s.airlift(t, "delete", "etcd", "kv", "--yes") })
			s.serve(t)
			eventually(t, func(c *assert.CollectT) { assert.Empty(c, s.airlift(c, "get", "etcd")) })
			s.assertFootprint(t, hosts[0], bare)
		})
		if !passed {
			return
		}
	}
}

// The daemon is kept from turning authentication on, so the window stays open for as long as the test looks.
func TestClientPortIsClosedUntilAuthenticationIsOn(t *testing.T) {
	requireLong(t)
	t.Parallel()
	s := newSite(t)
	stuck := vm(3)
	const dropIn = "/etc/systemd/system/" + etcdUnit + ".d/hold.conf"
	stuck.Files = map[string]string{dropIn: "[Service]\nExecCondition=/bin/test -e /go\n"}
	hosts := s.boot(t, vm(1), vm(2), stuck)
	s.serve(t)
	s.register(t, hosts...)

	s.killAt(t, moment{text: "etcd is healthy"}, func() { s.submit(t, etcdManifest("kv", 3)) })
	assertClosed := func() {
		t.Helper()
		for _, host := range hosts[:2] {
			eventually(t, func(c *assert.CollectT) { s.sh(c, host, "bash -c ': </dev/tcp/"+host.IP()+"/2379'") })
			assert.False(t, s.accepts(s.Dial, host, 2379))
		}
	}
	assertClosed()
	s.each(t, hosts[:2], (*lab.Host).Stop)
	s.each(t, hosts[:2], (*lab.Host).Start)
	assertClosed()

	s.sh(t, hosts[2], "touch /go")
	s.serve(t)
	s.await(t, "etcd", "kv", reconciled, "")
	s.requireServing(t, 3)
}

func TestOldCopyOfTheStoreStopsWork(t *testing.T) {
	t.Parallel()
	s, host := newLoneMember(t)
	s.kill(t)
	backup := s.stateDir() + ".backup"
	_, err := s.try("", "cp", "-a", s.stateDir(), backup)
	require.NoError(t, err)
	s.serve(t)
	require.NoError(t, s.tryApply(etcdManifest("kv", 1, "addons: [{name: node_exporter, version: 1.12.1}]")))
	pids := s.pids(t, []*lab.Host{host}, etcdUnit, exporterUnit)

	s.kill(t)
	require.NoError(t, os.RemoveAll(s.stateDir()))
	require.NoError(t, os.Rename(backup, s.stateDir()))
	s.serve(t, often)
	s.await(t, "etcd", "kv", unableToReconcile, "the host is ahead of the store (generation 2")

	// Neither restarts nor a spec of a later generation let the store catch up.
	s.kill(t)
	s.serve(t)
	require.ErrorContains(t, s.tryApply(etcdManifest("kv", 1, "machineSelector: {any: change}")),
		"(generation 2 and epoch 2, against 2 and 1)")
	assert.Equal(t, pids, s.pids(t, []*lab.Host{host}, etcdUnit, exporterUnit))

	s.airlift(t, strings.Fields(strings.Split(s.get(t, "etcd", "kv").Status.Message, "`")[1])[1:]...)
	s.await(t, "etcd", "kv", reconciled, "")
	assert.Equal(t, pids[0], s.pid(t, host, etcdUnit))
	assert.Equal(t, "0", s.pid(t, host, exporterUnit), "the accepted store's spec has no addon")
}
