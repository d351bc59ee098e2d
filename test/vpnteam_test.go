package test

import (
	"context"
	"encoding/json"
	"net"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/lab"
)

const (
	teamGate    = "{kind: FloatingIp, metadata: {name: gate}, spec: {address: " + firstAddress + "}}\n"
	staffAccess = "openVpnSettingsIds: [staff]"
)

// team is a server with the settings staff and the user ann.
type team struct {
	*site
	host *lab.Host
	zone *sync.Map
}

func newTeam(t testing.TB) *team {
	g := &team{site: newSite(t)}
	spec := vm(1)
	spec.Public = []lab.Public{{Address: netip.MustParseAddr(firstAddress)}}
	spec.Files = map[string]string{"/etc/resolv.conf": hubAsDNS}
	g.host = g.boot(t, spec)[0]
	g.zone = g.serveDNS(t)
	g.serveEcho(t, g.Router(""), allowedTarget, deniedTarget, unlistedTarget)
	g.serve(t, "--resync=5s")
	g.register(t, g.host)
	require.NoError(t, g.tryApply(teamGate+vpnServer("floatingIpId: gate")+
		vpnSettings("staff", "allowedIpV4Cidrs: [10.20.1.0/25]")+vpnUser("ann", staffAccess)))
	return g
}

func TestVpnForATeam(t *testing.T) {
	t.Parallel()
	g := newTeam(t)
	runStages(t, []stage{
		{"limits by protocol and port", g.limitsPorts},
		{"tells who was connected, also while the daemon was down", g.keepsHistory},
		{"admits as many devices as it is told", g.countsDevices},
		{"replaces a lost key", g.rekeys},
		{"serves a page, and a link for one download", g.servesPages},
		{"works on a narrow path", g.fitsThePath},
		{"takes a full tunnel's IPv6, whether the client has any or not", g.blocksIPv6},
		{"asks for a code", g.asksForCodes},
		{"upgrades its packages at a refresh, once dpkg is free", g.upgradesPackages},
		{"keeps its profiles under a name", long(g.usesHostname)},
		{"lets no IPv6 bypass a server that has none", long(g.blocksIPv6WithoutAny)},
		{"takes more than 1,024 connections over TCP", long(g.takesManyConnections)},
		{"opens the port to which sshd's socket moves", long(g.followsSSHSocket)},
	})
}

func (g *team) limitsPorts(t *testing.T) {
	services := func(more string) string {
		return vpnSettings("web", `allowedServices: [
			{address: `+allowedTarget+`, protocol: tcp, ports: [`+echoPort+`]},
			{address: `+hubInVpc+`, protocol: udp, ports: ["53"]},
			{address: 10.20.1.128/25, protocol: icmp},
			{address: `+g.host.IP()+`, protocol: tcp, ports: [443]},
			{address: wiki.example, protocol: tcp, ports: [5-9]}]`+more)
	}
	g.zone.Store("wiki.example", unlistedTarget)
	require.NoError(t, g.tryApply(services("")+vpnUser("guest", "openVpnSettingsIds: [web]")))
	guest := g.logOn(t, "guest")
	defer guest.hangUp()
	ended := guest.flow(t, allowedTarget)
	kept := guest.flow(t, unlistedTarget)
	assert.True(t, g.accepts(guest.Dial, g.host, 443))
	assert.False(t, g.accepts(guest.Dial, g.host, 22))
	assert.True(t, guest.resolves(t, "wiki.example"))
	assert.False(t, guest.reaches(hubInVpc), "only its UDP is allowed")
	assert.True(t, guest.pings(t, deniedTarget))
	assert.False(t, guest.reaches(deniedTarget))
	assert.False(t, guest.pings(t, allowedTarget))

	annsRules := hostNft + " --handle list chain inet airlift_vpn user_" + g.get(t, "open-vpn-user", "ann").key()
	before := g.sh(t, g.host, annsRules)
	narrower := services(`, deniedServices: [{address: 10.20.1.0/24, protocol: tcp, ports: [1-10]}]`)
	assert.Contains(t, g.plan(t, narrower), "open connections that are no longer allowed end")
	require.NoError(t, g.tryApply(narrower))
	assert.False(t, echoes(ended, shortWait))
	assert.True(t, echoes(kept, patience))
	assert.Equal(t, before, g.sh(t, g.host, annsRules), "another user's rules were loaded anew")

	listing, err := g.host.Network().Command(g.ctx, "nft", "list", "ruleset").CombinedOutput()
	require.NoError(t, err, "the distribution's own nft: %s", listing)
	assert.Contains(t, string(listing), "proto-dst")
}

func (s *site) plan(t testing.TB, manifest string) string {
	planned, err := s.try(manifest, airliftPath, "plan", "-f", "-")
	require.NoError(t, err)
	return planned
}

// resolves asks the hub, through the tunnel.
func (l *laptop) resolves(t testing.TB, name string) bool {
	t.Helper()
	resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return l.Dial(ctx, "udp", hubInVpc+":53")
	}}
	addresses, _ := resolver.LookupIP(l.site.ctx, "ip4", name+".")
	return len(addresses) > 0
}

type vpnSession struct {
	User, State, Source, Reason string
	Began, Ended                time.Time
	BytesReceived, BytesSent    int64
}

// sessions returns the oldest first.
func (s *site) sessions(t require.TestingT, user string) []vpnSession {
	var list struct{ Sessions []vpnSession }
	require.NoError(t, json.Unmarshal([]byte(s.airlift(t, "vpn", "sessions", "--user", user, "-o", "json")), &list))
	return list.Sessions
}

func (s *site) awaitSessions(t *testing.T, user string, reasons ...string) (all []vpnSession) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) {
		all = s.sessions(c, user)
		var found []string
		for _, each := range all {
			found = append(found, strings.TrimSuffix(each.State+": "+each.Reason, ": "))
		}
		assert.ElementsMatch(c, reasons, found)
	})
	return all
}

func (g *team) keepsHistory(t *testing.T) {
	const megabyte = 1 << 20
	require.NoError(t, g.tryApply(vpnUser("bob", staffAccess)))
	profile := g.airlift(t, "vpn", "profile", "bob")
	id := g.get(t, "open-vpn-user", "bob").key()
	assert.Regexp(t, `bob .* never`, g.airlift(t, "get", "open-vpn-user", "bob"))

	g.kill(t)
	unseen := g.dialIn(t, "bob", profile)
	unseen.transfer(t, megabyte)
	unseen.hangUp()
	eventually(t, func(c *assert.CollectT) {
		g.sh(c, g.host, "grep -q '"+id+".*disconnected' /var/lib/airlift-openvpn/keeper/history/*-sessions-*")
	})
	bob := g.dialIn(t, "bob", profile)
	defer bob.hangUp()
	bob.transfer(t, 2*megabyte)
	g.serve(t, "--resync=5s")

	past := g.awaitSessions(t, "bob", "ended: disconnected", "connected")[0]
	assert.Equal(t, bob.address(t), past.Source)
	assert.Greater(t, min(past.BytesReceived, past.BytesSent), int64(megabyte))
	assert.True(t, past.Ended.After(past.Began))
	eventually(t, func(c *assert.CollectT) {
		assert.Regexp(c, `bob +gate +`+bob.address(c)+` +10.213.0.\d+ .* 2.\d MB +2.\d MB +connected`,
			g.airlift(c, "vpn", "sessions", "gate"))
		assert.Equal(c, 1, g.get(c, "open-vpn", "gate").Status.ConnectedUsers)
	})
	status := g.get(t, "open-vpn-user", "bob").Status
	assert.True(t, status.Connected)
	assert.Equal(t, bob.address(t), status.Source)
	assert.WithinDuration(t, time.Now(), status.LastSeen, patience)

	g.airlift(t, "delete", "open-vpn-user", "bob", "--wait")
	bob.hangUp()
	g.assertRevoked(t, "bob", profile)
}

// assertRevoked tries the profile anew, since a client that came back before the CRL did has given up.
func (g *team) assertRevoked(t *testing.T, user, profile string) {
	again := g.dialIn(t, "thief", profile)
	defer again.hangUp()
	eventually(t, func(c *assert.CollectT) {
		table := g.airlift(c, "vpn", "sessions", "--user", user)
		assert.Regexp(c, user+` .* access ended`, table)
		assert.Regexp(c, user+` +gate +`+again.address(c)+` .*refused.*: certificate revoked`, table)
	})
	assert.NotContains(t, again.log(), tunnelUp)
}

func (g *team) countsDevices(t *testing.T) {
	require.NoError(t, g.tryApply(vpnUser("cat", staffAccess)))
	profile := g.airlift(t, "vpn", "profile", "cat")
	connect := func(device string) *laptop {
		l := g.dialIn(t, device, profile, "--hand-window", "60")
		t.Cleanup(l.hangUp)
		l.flow(t, allowedTarget)
		return l
	}
	desktop := connect("desktop")
	phone := connect("phone")
	desktop.await(t, "This profile has connected from another device")
	eventually(t, func(c *assert.CollectT) {
		assert.Contains(c, g.airlift(c, "get", "open-vpn-user", "cat"), "so the one at "+desktop.address(c))
	})

	require.NoError(t, g.tryApply(vpnUser("cat", staffAccess+", maxDevices: 2")))
	assert.Empty(t, g.get(t, "open-vpn-user", "cat").Status.Conditions)
	first := phone.flow(t, allowedTarget)
	tablet := connect("tablet")
	tablet.assertShutOut(t, deniedTarget)
	assert.True(t, echoes(first, patience))
	assert.Equal(t, 1, strings.Count(phone.log(), tunnelUp))

	t.Run("one that comes back takes its own dead session's place", long(func(t *testing.T) {
		require.NoError(t, tablet.process.Process.Kill())
		connect("tablet")
		assert.True(t, echoes(first, patience))
		g.awaitSessions(t, "cat",
			"ended: displaced by another device", "ended: replaced by a new login", "connected", "connected")
	}))
}

func (g *team) rekeys(t *testing.T) {
	require.NoError(t, g.tryApply(vpnUser("dan", staffAccess)))
	before := g.get(t, "open-vpn-user", "dan")
	link := g.airlift(t, "vpn", "link", "dan")
	stolen := g.logOn(t, "dan")
	defer stolen.hangUp()
	flow := stolen.flow(t, allowedTarget)

	g.airlift(t, "vpn", "rekey", "dan", "--wait")
	assert.False(t, echoes(flow, shortWait))
	assert.Contains(t, g.fetch(t, link), "This link has expired")
	g.assertRevoked(t, "dan", before.Status.Config)
	after := g.get(t, "open-vpn-user", "dan")
	assert.Equal(t, before.Metadata, after.Metadata)
	assert.Equal(t, before.Status.TunnelIPv4, after.Status.TunnelIPv4)
	replacement := g.dialIn(t, "new-laptop", g.airlift(t, "vpn", "profile", "dan"))
	defer replacement.hangUp()
	replacement.flow(t, allowedTarget)
	assert.Equal(t, 1, strings.Count(stolen.log(), tunnelUp))
}

// lockDpkg holds the lock until the unit feeder is stopped, and returns how the status is to name it.
func (s *site) lockDpkg(t *testing.T, host *lab.Host) string {
	s.sh(t, host, `mkfifo /run/held; systemd-run --quiet --unit=holder sh -c 'exec dpkg --set-selections </run/held'
		systemd-run --quiet --unit=feeder sh -c 'exec sleep infinity >/run/held'`)
	holder := s.pid(t, host, "holder")
	// Asking dpkg would take the lock for a moment, and the holder gives up if it comes just then.
	eventually(t, func(c *assert.CollectT) {
		s.sh(c, host, `grep "WRITE `+holder+` .*:$(stat -c %i /var/lib/dpkg/lock-frontend) " /proc/locks`)
	})
	return "/var/lib/dpkg/lock-frontend, which process " + holder + " (dpkg) holds"
}

func (g *team) upgradesPackages(t *testing.T) {
	const version = "dpkg-query --show --showformat='${Version}' libssl3"
	const usingFormer = "for unit in openvpn vpn-links; do " +
		"grep -c 'libssl.*deleted' /proc/$(systemctl show --value -p MainPID airlift-$unit)/maps || true; done"
	current := g.sh(t, g.host, version)
	// The archive has only the newest version, so dpkg is told that the host has an older one.
	g.sh(t, g.host, `sed -i '/^Package: libssl3$/,/^$/s/^Version: .*/&~1/' /var/lib/dpkg/status`)
	eventually(t, func(c *assert.CollectT) {
		assert.Contains(c, g.airlift(c, "get", "open-vpn"), "newer packages are waiting in the bundle: libssl3;")
	})
	pid := g.pid(t, g.host, vpnUnit)

	holder := g.lockDpkg(t, g.host)
	g.airlift(t, "refresh", "open-vpn", "gate")
	g.await(t, "open-vpn", "gate", reconciling, holder)
	g.airlift(t, "delete", "open-vpn-user", "dan", "--wait")
	assert.Equal(t, current+"~1", g.sh(t, g.host, version))

	g.sh(t, g.host, "systemctl stop feeder")
	assert.Empty(t, g.await(t, "open-vpn", "gate", reconciled, "").Status.Warnings)
	assert.Equal(t, current, g.sh(t, g.host, version))
	assert.NotEqual(t, pid, g.pid(t, g.host, vpnUnit))
	assert.Equal(t, "0\n0", g.sh(t, g.host, usingFormer))
}
