package test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestInspectionFindsWhatKeepsSizeAndTime(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	host := s.boot(t, vm(1))[0]
	connection := s.connect(t, host, "root")
	run := playbookRun(t, openBundle(t, bundlePath), `[
		{airlift.host.files: {directories: [{path: /etc/thing, mode: "0755"}], files: [
			{path: /etc/thing/own, mode: "0600", content: "same"},
			{path: /etc/thing/state.sh, mode: "0600", content: "cat /etc/unwatched || true"},
			{path: /etc/thing/rules, mode: "0600", content: "table inet thing { chain own { accept; }; }\n"},
			{path: /etc/systemd/system/thing.service, mode: "0644",
				content: "[Service]\nExecStart=sleep infinity\n[Install]\nWantedBy=multi-user.target\n"}]}},
		{airlift.host.firewall: {table: thing, rules: /etc/thing/rules}},
		{airlift.host.script: {path: /etc/thing/state.sh}},
		{airlift.host.unit: {name: thing.service, state: started}}]`, nil)
	require.NoError(t, connection.Converge(s.ctx, owner(), run))
	drift := func() []string {
		found, err := connection.Inspect(s.ctx, owner(), "")
		require.NoError(t, err)
		require.NotEmpty(t, found.Inputs)
		return found.Drift
	}

	// The wrapper notes each call that names a file.
	s.sh(
		t,
		host,
		`printf '#!/bin/sh\n[ $# = 0 ] || echo >>/hashed\nexec /usr/bin/sha256sum "$@"\n' >/usr/local/bin/sha256sum
		chmod +x /usr/local/bin/sha256sum`,
	)
	assert.Empty(t, drift())
	s.sh(t, host, "rm /hashed")
	assert.Empty(t, drift())
	s.sh(t, host, "test ! -e /hashed")

	const nft = "/opt/airlift/current/nftables/bin/nft"
	overwrite := func(path, letter string) string {
		return "touch -r " + path + " /time; printf " + letter + " | dd status=none conv=notrunc of=" + path +
			"; touch -r /time " + path
	}
	const library = "/opt/airlift/current/nftables/lib/libc.so.6"
	for _, c := range []struct{ change, undo, want string }{
		{overwrite("/etc/thing/own", "n"), overwrite("/etc/thing/own", "s"), "file /etc/thing/own was changed"},
		{"cp " + library + " /libc; echo >>" + library, "cat /libc >" + library, "layer nftables is damaged"},
		{"chown daemon /etc/thing", "chown root /etc/thing", "directory /etc/thing was changed"},
		{"systemctl stop thing", "systemctl start thing", "thing.service is not running"},
		{"systemctl disable thing", "systemctl enable thing", "unit thing.service is disabled"},
		{nft + " flush chain inet thing own", nft + " -f /etc/thing/rules", "table thing was changed"},
		{"echo new >/etc/unwatched", "rm /etc/unwatched", "what /etc/thing/state.sh manages was changed"},
	} {
		s.sh(t, host, c.change)
		assert.Equal(t, []string{c.want}, drift())
		assert.Equal(t, []string{c.want}, drift(), "it stays until it is mended")
		s.sh(t, host, c.undo)
		assert.Empty(t, drift(), c.undo)
	}
}

func TestFaultsAreNoticedBetweenResyncs(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	host := s.boot(t, vm(1))[0]
	s.serve(t, "--resync=1000h")
	s.register(t, host)
	require.NoError(t, s.tryApply(kv("a")))
	pid := func(t require.TestingT) string {
		return s.sh(t, host, "systemctl show --value -p MainPID airlift-etcd")
	}
	for _, fault := range []string{"stop", "kill --signal=STOP"} {
		before := pid(t)
		s.sh(t, host, "systemctl "+fault+" airlift-etcd")
		eventually(t, func(c *assert.CollectT) { assert.NotContains(c, []string{before, "0"}, pid(c)) })
		s.await(t, "etcd", "kv", reconciled, "")
	}
	events := s.airlift(t, "events", "etcd", "kv")
	assert.Contains(t, events, "etcd has stopped")
	assert.Contains(t, events, "etcd gives no answer")
}
