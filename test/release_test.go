package test

import (
	"encoding/json"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/lab"
	"airlift.example/airlift/internal/lab/postgres"
	"airlift.example/airlift/test/compat"
)

const (
	releaseListener = "127.0.0.1:8080"
	releaseVpn      = `
---
{kind: FloatingIp, metadata: {name: gate}, spec: {address: ` + firstAddress + `}}
---
{kind: OpenVpn, metadata: {name: gate}, spec: {vpcSubnetId: app, floatingIpId: gate}}
---
{kind: OpenVpnUserSettings, metadata: {name: staff}, spec: {allowedIpV4Cidrs: [10.20.1.0/25]}}
---
{kind: OpenVpnUser, metadata: {name: early}, spec: {openVpnId: gate, openVpnSettingsIds: [staff]}}
`
)

// releasedSite is a site that the last release has set up. Its clients keep what that release gave them: the
// command line, a token, etcd's credentials and a VPN profile.
type releasedSite struct {
	*site
	release compat.Build
	// today is the daemon's binary after the upgrade.
	today string
	// oldBundle and newBundle are flags of the daemon.
	oldBundle, newBundle []string

	member, server *lab.Host
	spares         []*lab.Host

	token, etcdEnv, profile, snapshot string
	laptop                            *laptop
	steady                            net.Conn
	// installed is what the release left on each host.
	installed []string
}

// TestUpgradeFromTheRelease uses only binaries, HTTP and the hosts, so no change to the daemon's inside affects it.
func TestUpgradeFromTheRelease(t *testing.T) {
	t.Parallel()
	requireLab(t)
	release := compat.Release(t)
	r := &releasedSite{site: newSite(t), release: release}
	r.detectRaces(t)
	r.today = r.program
	r.oldBundle = releaseBundle(t, release)
	r.newBundle = rebuiltBundle(t, "nftables")
	server := vm(2)
	server.Public = []lab.Public{{Address: netip.MustParseAddr(firstAddress)}}
	hosts := r.boot(t, vm(1), server, vm(3), vm(4))
	r.member, r.server, r.spares = hosts[0], hosts[1], hosts[2:]
	r.serveEcho(t, r.Router(""), allowedTarget)

	runStages(t, []stage{
		{"the release makes a cluster, a VPN with a user, a snapshot and a token", r.isSetUp},
		{"its state opens on PostgreSQL", r.opensOnPostgreSQL},
		{"its state opens with the old bundle", func(t *testing.T) {
			r.opens(t, r.oldBundle...)
			r.stop(t)
		}},
		{"its state opens with a new bundle", func(t *testing.T) { r.opens(t, r.newBundle...) }},
		{"the cluster grows", r.grows},
		{"the old snapshot restores", r.restores},
		{"the old profile works after a change of the server", r.acceptsOldProfile},
	})
}

// releaseBundle has the release build its own recipe. The layers that today's bundle shares with it are cached.
func releaseBundle(t *testing.T, release compat.Build) (flags []string) {
	t.Helper()
	dir := t.TempDir()
	for _, args := range []string{"bundle keygen --out key", "bundle build --key key --out bundle.tar --refresh-stale"} {
		cmd := exec.CommandContext(t.Context(), release.Program, strings.Fields(args)...)
		cmd.Dir = dir
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, string(out))
	}
	return []string{"--bundle", dir + "/bundle.tar", "--trust", dir + "/key.pub"}
}

// oldCLI runs the release's command line: at the socket until there is a token, and then over TCP.
func (r *releasedSite) oldCLI(t require.TestingT, stdin string, args ...string) string {
	command := []string{r.release.Program}
	if r.token != "" {
		command = []string{
			"no_proxy=*", "AIRLIFT_SERVER=http://" + releaseListener, "AIRLIFT_TOKEN=" + r.token, r.release.Program,
		}
	}
	out, err := r.try(stdin, "env", append(command, args...)...)
	require.NoError(t, err, "the release's airlift %s", strings.Join(args, " "))
	return out
}

func (r *releasedSite) oldApply(t require.TestingT, manifest string) string {
	return r.oldCLI(t, manifest, "apply", "-f", "-", "--wait")
}

// oldEtcdctl uses the CA and the password that the release printed.
func (r *releasedSite) oldEtcdctl(t require.TestingT, host *lab.Host, args string) string {
	script := r.etcdEnv + "\nexport ETCDCTL_DIAL_TIMEOUT=30s ETCDCTL_COMMAND_TIMEOUT=30s " + only(host.IP()) +
		"\n" + r.dir + "/bin/etcdctl " + args
	out, err := r.try(script, "sh", "-e")
	require.NoError(t, err)
	return out
}

func (r *releasedSite) start(t *testing.T, program string, flags ...string) {
	t.Helper()
	r.program = program
	r.startDaemon(t, io.Discard, append([]string{"--listen", releaseListener}, flags...)...)
	eventually(t, func(c *assert.CollectT) { r.ask(c, "/readyz") })
}

// running lists Airlift's processes on the two hosts, and its files with the time of their last change.
func (r *releasedSite) running(t *testing.T) (lines []string) {
	for _, host := range []*lab.Host{r.member, r.server} {
		out := r.sh(t, host, `
			units=$(systemctl list-units --plain --no-legend --state=running 'airlift*.service' | cut -d' ' -f1)
			test -n "$units"
			systemctl show -p Id -p MainPID -p InvocationID $units
			stat -c '%n %i %z' `+receiptFile+` /opt/airlift/*/* /etc/airlift-*/*`)
		lines = append(lines, strings.Split(out, "\n")...)
	}
	return lines
}

func (r *releasedSite) isSetUp(t *testing.T) {
	r.start(t, r.release.Program, r.oldBundle...)
	r.oldCLI(t, "", "ssh-key", "add", "ops", r.KeyFile())
	r.oldCLI(t, "", "bundle", "extract", r.oldBundle[1], "etcd-tools", "--trust", r.oldBundle[3], "--out", r.dir)
	r.token = r.oldCLI(t, "", "token", "create")
	r.oldApply(t, network+machineManifest(r.member)+machineManifest(r.server))
	r.oldApply(t, kv("a")+releaseVpn)

	r.etcdEnv = r.oldCLI(t, "", "etcd", "env", "kv")
	r.oldEtcdctl(t, r.member, "put kept before-the-snapshot")
	r.snapshot = r.oldCLI(t, "", "etcd", "snapshot", "kv")
	r.oldEtcdctl(t, r.member, "put kept after-the-snapshot")
	r.profile = r.oldCLI(t, "", "vpn", "profile", "early")
	r.laptop = r.dialIn(t, "early", r.profile)
	r.laptop.await(t, tunnelUp)
	r.steady = r.laptop.flow(t, allowedTarget)
	r.stop(t)
	r.installed = r.running(t)
}

// opens starts today's daemon, and leaves it running.
func (r *releasedSite) opens(t *testing.T, flags ...string) {
	r.start(t, r.today, flags...)
	r.awaitPasses(t, "Etcd", 1)
	r.awaitPasses(t, "OpenVpn", 1)
	for _, kind := range []string{"machine", "etcd", "open-vpn", "open-vpn-user"} {
		r.awaitReconciled(t, kind)
	}
	assert.Equal(t, r.etcdEnv, r.oldCLI(t, "", "etcd", "env", "kv"))
	assert.Equal(t, r.profile, r.oldCLI(t, "", "vpn", "profile", "early"))
	assert.Contains(t, r.oldCLI(t, "", "etcd", "snapshots", "list", "kv"), r.snapshot)
	assert.Regexp(t, `a +vm-1 +10.20.1.11 +leader +healthy`, r.oldCLI(t, "", "describe", "etcd", "kv"))
	assert.Equal(t, 5, strings.Count(r.oldApply(t, kv("a")+releaseVpn), "unchanged"))

	assert.Equal(t, r.installed, r.running(t), "a host was changed")
	assert.True(t, echoes(r.steady, patience))
	assert.Equal(t, 1, strings.Count(r.laptop.log(), tunnelUp), "the user had to reconnect")
}

func (r *releasedSite) awaitReconciled(t *testing.T, kind string) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) {
		var page struct {
			Resources []struct {
				Status struct{ State, Message string }
			}
		}
		require.NoError(c, json.Unmarshal([]byte(r.ask(c, "/api/v1/"+kind+"/get-by-labels")), &page))
		require.NotEmpty(c, page.Resources)
		for _, found := range page.Resources {
			assert.Equal(c, "Reconciled", found.Status.State, "%s: %s", kind, found.Status.Message)
		}
	})
}

// opensOnPostgreSQL has the release move a copy of its state there.
func (r *releasedSite) opensOnPostgreSQL(t *testing.T) {
	moved, urlFile := filepath.Join(r.dir, "moved"), filepath.Join(r.dir, "database-url")
	require.NoError(t, os.CopyFS(moved, os.DirFS(r.stateDir())))
	require.NoError(t, os.WriteFile(urlFile, []byte(postgres.For(t).Database(t, "release")), 0o600))
	r.oldCLI(t, "", "migrate", "--state-dir", moved, "--database-url-file", urlFile)
	marks := map[*lab.Host]string{}
	for _, host := range []*lab.Host{r.member, r.server} {
		marks[host] = r.sh(t, host, "cat "+ownerFile)
	}

	require.NoError(t, os.Rename(r.stateDir()+"/airlift.db", r.dir+"/airlift.db"))
	r.opens(t, append([]string{"--database-url-file", urlFile}, r.newBundle...)...)
	r.stop(t)

	// A daemon on PostgreSQL raises the epoch on its hosts, which would shut out the store in SQLite.
	require.NoError(t, os.Rename(r.dir+"/airlift.db", r.stateDir()+"/airlift.db"))
	for host, mark := range marks {
		r.sh(t, host, "echo "+mark+" >"+ownerFile)
	}
}

// assertHolds reads through each member, and checks that they are one cluster of three voters.
func (r *releasedSite) assertHolds(t *testing.T, value string) {
	t.Helper()
	for _, host := range append([]*lab.Host{r.member}, r.spares...) {
		assert.Equal(t, value, r.oldEtcdctl(t, host, "get kept --print-value-only"), host.Name)
	}
	assert.Regexp(t, `^(\w+, started, .*, false\n?){3}$`, r.oldEtcdctl(t, r.member, "member list"))
}

func (r *releasedSite) grows(t *testing.T) {
	r.oldApply(t, machineManifest(r.spares[0])+machineManifest(r.spares[1]))
	r.oldApply(t, kv("abc"))
	r.assertHolds(t, "after-the-snapshot")
	r.sh(t, r.member, "test -e /opt/airlift/current/nftables/rebuilt")
}

func (r *releasedSite) restores(t *testing.T) {
	processes := containing(r.running(t), "MainPID")
	r.oldCLI(t, "", "etcd", "restore", "kv", "--from", r.snapshot, "--yes", "--wait")
	r.assertHolds(t, "before-the-snapshot")
	assert.NotEqual(t, processes, containing(r.running(t), "MainPID"), "the check for restarts misses this one")
}

func (r *releasedSite) acceptsOldProfile(t *testing.T) {
	r.laptop.hangUp()
	r.oldApply(t, vpnServer("floatingIpId: gate, machineSelector: {any: change}")+
		vpnUser("late", "openVpnSettingsIds: [staff]"))
	r.sh(t, r.server, "test -e /opt/airlift/current/nftables/rebuilt")
	for user, profile := range map[string]string{"early": r.profile, "late": r.oldCLI(t, "", "vpn", "profile", "late")} {
		l := r.dialIn(t, user, profile)
		l.await(t, tunnelUp)
		l.flow(t, allowedTarget)
		l.hangUp()
	}
}
