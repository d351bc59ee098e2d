package test

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/lab"
	"airlift.example/airlift/internal/pki/pkitest"
)

const (
	allowedTarget, deniedTarget, unlistedTarget = "10.20.1.50", "10.20.1.200", "10.20.9.9"
	firstAddress, secondAddress                 = "203.0.113.10", "203.0.113.20"
	vpnUnit                                     = "airlift-openvpn.service"
)

const countRevoked = "openssl crl -in /var/lib/airlift-openvpn/crl.pem -text | grep -c 'Serial Number'"

func vpnUser(name, fields string) string {
	return fmt.Sprintf("---\n{kind: OpenVpnUser, metadata: {name: %q}, spec: {openVpnId: gate, %s}}\n", name, fields)
}

func vpnSettings(name, fields string) string {
	return fmt.Sprintf("---\n{kind: OpenVpnUserSettings, metadata: {name: %s}, spec: {%s}}\n", name, fields)
}

func vpnServer(fields string) string {
	return "---\n{kind: OpenVpn, metadata: {name: gate}, spec: {vpcSubnetId: app, " + fields + "}}\n"
}

// gate is the server of examples/openvpn.yaml. Its user laptop-1 stays connected while others come and go.
type gate struct {
	*site
	host   *lab.Host
	zone   *sync.Map
	first  *laptop
	steady net.Conn
}

func TestVpn(t *testing.T) {
	t.Parallel()
	g := &gate{site: newSite(t)}
	spec := vm(2)
	spec.Public = []lab.Public{{Address: netip.MustParseAddr(firstAddress)}}
	spec.Files = map[string]string{"/etc/resolv.conf": hubAsDNS}
	hosts := g.boot(t, vm(1), spec)
	g.host = hosts[1]
	g.zone = g.serveDNS(t)
	g.serveEcho(t, g.Router(""), allowedTarget, deniedTarget, unlistedTarget, "10.20.8.1", "10.20.8.2", "10.20.8.3")
	g.serveEcho(t, g.Outside())
	g.serve(t)
	g.register(t, hosts...)

	runStages(t, []stage{
		{"is installed with no internet", g.isInstalled},
		{"routes only what is allowed", g.routesOnlyWhatIsAllowed},
		{"lets a user write to a private cluster", g.reachesEtcd},
		{"narrows, widens and denies", g.changesAccess},
		{"follows domains", g.followsDomains},
		{"serves a link that the site's root vouches for", g.usesSiteAuthority},
		{"serves a link until it expires", g.servesLinks},
		{"cuts off a deleted user, also while paused", g.revokes},
		{"disables and expires", g.endsAccess},
		{"signs many users in one run", g.signsManyAtOnce},
		{"disturbed nobody", g.disturbedNobody},
		{"moves to another floating IP", g.moves},
		{"survives a reboot", g.survivesReboot},
		{"opens the ports to which sshd moves", long(g.followsSSHPorts)},
		{"is rebuilt for the old profiles", long(g.isRebuilt)},
		{"renews what is about to expire", g.renews},
		{"has no public entry without a floating IP", long(g.closes)},
	})
}

func (g *gate) isInstalled(t *testing.T) {
	const apt = "find /etc/apt /var/lib/apt/lists /var/cache/apt -type f -exec sha256sum {} + | sort"
	sources := g.sh(t, g.host, apt)
	packages := g.sh(t, g.host, "dpkg-query --show")
	example, err := os.ReadFile("../examples/openvpn.yaml")
	require.NoError(t, err)
	planned, err := g.try(string(example), airliftPath, "plan", "-f", "-")
	require.NoError(t, err)
	assert.Contains(t, planned, "vm-2 (10.20.1.12)", "the Machine with the floating IP goes first")
	require.NoError(t, g.tryApply(string(example)+"---\n"+kv("a")))
	require.NotEmpty(t, numberedSteps(planned), planned)
	assert.Subset(t, g.steps(0).texts(), numberedSteps(planned))

	assert.Equal(t, sources, g.sh(t, g.host, apt))
	assert.Subset(t, strings.Split(g.sh(t, g.host, "dpkg-query --show"), "\n"), strings.Split(packages, "\n"),
		"nothing is removed or changed")
	assert.NotContains(t, g.sh(t, g.host, "journalctl -o cat -u nginx -u openvpn"), "Start")
	assert.Equal(t, "0.0.0.0:1194\n0.0.0.0:443",
		g.sh(t, g.host, "ss -Hlntu not sport = :22 | tr -s ' ' | cut -d' ' -f5 | sort"))
	assert.Regexp(t, `Status: active[\s\S]*deny \(incoming\), allow \(outgoing\), deny \(routed\)`,
		g.sh(t, g.host, "ufw status verbose"))
	assert.Empty(t, g.sh(t, g.host, "systemctl list-units --plain --no-legend 'airlift-ufw*'"),
		"the rollback is called off")
	assert.NotContains(t, g.sh(t, g.host, "journalctl --no-pager"), "Failed to open /run/systemd/transient")
	assert.Regexp(t, `^(airlift-\S+\s*){3}$`,
		g.sh(t, g.host, "for unit in openvpn vpn-links vpn-keeper; "+
			"do grep ^Uid /proc/$(systemctl show --value -p MainPID airlift-$unit)/status | cut -f2 | xargs id -nu; done"))
	assert.Equal(t, "/etc/airlift-openvpn/keys/links.pem\n/etc/airlift-openvpn/keys/server.pem",
		g.sh(t, g.host, "grep -rls -e '-BEGIN EC PRIVATE KEY-' /etc /run /tmp /var/lib /var/log /var/tmp | sort"),
		"neither the CA's key nor a user's")

	user := g.get(t, "open-vpn-user", "laptop-1")
	key := regexp.MustCompile(`PRIVATE KEY-----\n(.*)`).FindStringSubmatch(user.Status.Config)[1]
	visible := g.log() + g.airlift(t, "get", "open-vpn-user", "-o", "yaml") +
		g.airlift(t, "describe", "open-vpn-user", "laptop-1") + fmt.Sprint(g.events(t, ""))
	stored, err := g.try("", "sh", "-c", "cat "+g.stateDir()+"/airlift.db*")
	require.NoError(t, err)
	assert.NotContains(t, visible+stored, key)
	g.first = g.logOn(t, "laptop-1")
	assert.Contains(t, g.sh(t, g.host, "journalctl -o cat -u "+vpnUnit), "CN="+user.key())
	assert.Contains(t, g.first.log(), "TLSv1.3")
}

func (g *gate) routesOnlyWhatIsAllowed(t *testing.T) {
	g.steady = g.first.flow(t, allowedTarget)
	assert.True(t, g.first.pings(t, allowedTarget))
	require.NoError(t, g.tryApply(vpnUser("nobody", "")))
	nobody := g.logOn(t, "nobody")
	defer nobody.hangUp()
	g.serveEcho(t, nobody.Place)
	g.serveEcho(t, g.first.Place)
	g.first.assertShutOut(t, deniedTarget, unlistedTarget, lab.OutsideAddress, "10.213.0.1",
		g.get(t, "open-vpn-user", "nobody").Status.TunnelIPv4)
	firstInTunnel := g.get(t, "open-vpn-user", "laptop-1").Status.TunnelIPv4
	nobody.assertShutOut(t, allowedTarget, g.host.IP(), "10.213.0.1", firstInTunnel)
	assert.False(t, g.accepts(nobody.Dial, g.host, 22))
	assert.True(t, g.accepts(g.first.Dial, g.host, 22), "the server's address is among those allowed")

	require.NoError(t, g.Command(g.ctx, "ip", "route", "add", "10.213.0.0/20", "via", g.host.IP()).Run())
	assert.False(t, g.acceptsAt(g.Dial, firstInTunnel+":"+echoPort), "the VPC cannot open a connection to a user")
	require.NoError(t, g.Command(g.ctx, "ip", "route", "delete", "10.213.0.0/20").Run())
}

func (g *gate) reachesEtcd(t *testing.T) {
	_, err := rootClient(t, g.first.Place, g.get(t, "etcd", "kv"), "10.20.1.11").Put(g.ctx, "through", "the tunnel")
	require.NoError(t, err)
	value, err := g.etcdctl(t, "", "get", "through", "--print-value-only")
	require.NoError(t, err)
	assert.Equal(t, "the tunnel", value)
}

func (g *gate) changesAccess(t *testing.T) {
	require.NoError(t,
		g.Command(g.ctx, "sh", "-ec", "for n in 1 2; do ip address add fd20::$n/64 dev br0a140100 nodad; done").Run())
	g.sh(t, g.host, "ip address add fd20::12/64 dev eth0 nodad")
	require.NoError(t, g.tryApply(vpnSettings("all",
		`allowedIpV4Cidrs: [0.0.0.0/0], allowedIpV6Cidrs: ["fd20::/64"], deniedIpV6Cidrs: ["fd20::2/128"]`)+
		vpnSettings("guard", "")+vpnUser("roamer", "openVpnSettingsIds: [all, guard, staff]")))
	roamer := g.logOn(t, "roamer")
	defer roamer.hangUp()
	kept := roamer.flow(t, lab.OutsideAddress)
	ended := roamer.flow(t, unlistedTarget)
	roamer.flow(t, "fd20::1")
	roamer.assertShutOut(t, "fd20::2", deniedTarget, g.get(t, "open-vpn-user", "laptop-1").Status.TunnelIPv4)

	require.NoError(t, g.tryApply(vpnSettings("guard", "deniedIpV4Cidrs: [10.20.9.0/24]")))
	assert.False(t, echoes(ended, shortWait), "an open flow ends")
	assert.True(t, echoes(kept, patience))

	require.NoError(t, g.tryApply(vpnSettings("all", "allowedIpV4Cidrs: [10.20.8.0/24]")))
	assert.False(t, echoes(kept, shortWait))
	eventually(t, func(c *assert.CollectT) {
		assert.Equal(c, 2, strings.Count(roamer.log(), tunnelUp), "it reconnects for its routes")
	})
	roamer.flow(t, "10.20.8.1")
}

func (g *gate) followsDomains(t *testing.T) {
	g.zone.Store("git.example", "10.20.8.1")
	g.zone.Store("vault.example", allowedTarget)
	require.NoError(t,
		g.tryApply(vpnSettings("named", "allowedDomains: [Git.Example, typo.example], deniedDomains: [vault.example]")+
			vpnUser("reader", "openVpnSettingsIds: [named, staff]")))
	assert.Equal(t, []string{"typo.example"}, g.get(t, "open-vpn-user", "reader").Status.UnresolvedDomains)
	reader := g.logOn(t, "reader")
	defer reader.hangUp()
	before := reader.flow(t, "10.20.8.1")
	assert.False(t, reader.reaches(allowedTarget))

	g.zone.Store("git.example", "10.20.8.2")
	g.zone.Delete("vault.example")
	reader.flow(t, "10.20.8.2")
	assert.False(t, echoes(before, shortWait))
	eventually(t, func(c *assert.CollectT) {
		assert.Equal(c, []string{"typo.example", "vault.example"}, g.get(c, "open-vpn", "gate").Status.UnresolvedDomains)
	})
	reader.assertShutOut(t, "10.20.8.1", "10.20.8.3", allowedTarget)
}

// download fetches from outside, and trusts the server's CA alone.
func (g *gate) download(t require.TestingT, url string) (string, error) {
	path := g.dir + "/vpn-ca.pem"
	require.NoError(t, os.WriteFile(path, []byte(g.get(t, "open-vpn", "gate").Status.CACert), 0o600))
	out, err := g.Outside().Command(g.ctx, "curl", "--fail", "--silent", "--show-error", "--noproxy", "*", "--max-time",
		"20", "--path-as-is", "--cacert", path, url).CombinedOutput()
	return strings.TrimSpace(string(out)), err
}

func (g *gate) assertNotFound(t require.TestingT, url string) {
	out, _ := g.download(t, url)
	assert.Contains(t, out, "404", url)
}

func (g *gate) usesSiteAuthority(t *testing.T) {
	root := pkitest.Root(t, "Example root")
	profile := g.airlift(t, "vpn", "profile", "nobody")
	require.NoError(t, g.tryApply(authorityManifest("corp", root.Issue(t, "Issuer"))+
		vpnServer("floatingIpId: gate, certificateAuthorityId: corp")))
	link := g.airlift(t, "vpn", "link", "nobody")
	rootFile := g.writeFile(t, "root.pem", root.Certificate)
	out, err := g.Outside().Command(g.ctx, "curl", "-sS", "--fail", "--cacert", rootFile, link).CombinedOutput()
	require.NoError(t, err, "%s", out)
	assert.Equal(t, profile, strings.TrimSpace(string(out)), "profiles stay on the server's own CA")
	g.sh(t, g.host, "find /var/lib/airlift-openvpn/links -type f -delete")
	require.NoError(t, g.tryApply(vpnServer("floatingIpId: gate")))
}

func (g *gate) servesLinks(t *testing.T) {
	link := g.airlift(t, "vpn", "link", "nobody")
	require.Regexp(t, `^https://203.0.113.10/\w{26}/\d+-\w{26}\.ovpn$`, link)
	profile, err := g.download(t, link)
	require.NoError(t, err, profile)
	assert.Equal(t, g.airlift(t, "vpn", "profile", "nobody"), profile)
	directory := link[:strings.LastIndex(link, "/")+1]
	for _, url := range []string{"https://" + firstAddress + "/", directory, directory + "../../access.json",
		link[:len(link)-8] + "AAA.ovpn"} {
		out, err := g.download(t, url)
		assert.Error(t, err, out)
	}

	// nginx ends a link by itself, even if the file is still there.
	brief := g.airlift(t, "vpn", "link", "nobody", "--ttl", "2s")
	g.sh(t, g.host, "systemctl kill --signal=STOP airlift-vpn-keeper")
	eventually(t, func(c *assert.CollectT) { g.assertNotFound(c, brief) })
	g.sh(t, g.host, "systemctl kill --signal=CONT airlift-vpn-keeper")
	eventually(t, func(c *assert.CollectT) {
		assert.Equal(c, "1", g.sh(c, g.host, "find /var/lib/airlift-openvpn/links -type f | wc -l"))
	})

	g.airlift(t, "delete", "open-vpn-user", "nobody", "--wait")
	g.assertNotFound(t, link)
}

func (g *gate) revokes(t *testing.T) {
	leaver := vpnUser("leaver", "openVpnSettingsIds: [staff]")
	require.NoError(t, g.tryApply(leaver))
	profile := g.airlift(t, "vpn", "profile", "leaver")
	id := g.get(t, "open-vpn-user", "leaver").key()
	old := g.logOn(t, "leaver")
	defer old.hangUp()
	flow := old.flow(t, allowedTarget)

	g.airlift(t, "pause", "open-vpn", "gate")
	g.submit(t, vpnUser("newcomer", ""))
	g.airlift(t, "delete", "open-vpn-user", "leaver", "--wait")
	assert.False(t, echoes(flow, shortWait))
	old.await(t, "server-pushed-connection-reset")
	g.await(t, "open-vpn-user", "newcomer", reconciling, `OpenVpn "gate", which is paused`)
	g.airlift(t, "resume", "open-vpn", "gate")
	g.await(t, "open-vpn-user", "newcomer", reconciled, "")

	// Even its id is used again, so that only the CRL stands in the old profile's way.
	require.NoError(t, g.tryApply(strings.Replace(leaver, "metadata: {", "metadata: {id: "+id+", ", 1)))
	assert.NotEqual(t, profile, g.airlift(t, "vpn", "profile", "leaver"))
	since := g.sh(t, g.host, "date +@%s.%N")
	again := g.dialIn(t, "thief", profile)
	defer again.hangUp()
	eventually(t, func(c *assert.CollectT) {
		assert.Contains(c, g.sh(c, g.host, "journalctl -o cat -u "+vpnUnit+" --since "+since), "certificate revoked: CN="+id)
	})
	assert.NotContains(t, again.log(), tunnelUp)
}

func (g *gate) endsAccess(t *testing.T) {
	require.NoError(t, g.tryApply(vpnUser("temp", "openVpnSettingsIds: [staff]")))
	temp := g.logOn(t, "temp")
	flow := temp.flow(t, allowedTarget)
	require.NoError(t, g.tryApply(vpnUser("temp", "openVpnSettingsIds: [staff], disabled: true")))
	assert.False(t, echoes(flow, shortWait))
	temp.await(t, "AUTH_FAILED")
	temp.hangUp()

	require.NoError(t, g.tryApply(vpnUser("temp", "openVpnSettingsIds: [staff]")))
	temp = g.logOn(t, "temp")
	defer temp.hangUp()
	flow = temp.flow(t, allowedTarget)
	require.NoError(t, g.tryApply(vpnUser("temp",
		"openVpnSettingsIds: [staff], expiresAt: "+time.Now().Add(8*time.Second).Format(time.RFC3339))))
	g.kill(t)
	temp.await(t, "AUTH_FAILED")
	assert.False(t, echoes(flow, shortWait))
	g.serve(t, "--resync=5s")
	eventually(t, func(c *assert.CollectT) {
		assert.Equal(c, "expired", g.get(c, "open-vpn-user", "temp").Status.Access)
	})
	// The user is told before the same pass publishes the new access, and the next stage counts steps.
	g.awaitPasses(t, "OpenVpn", 1)
}

func (g *gate) signsManyAtOnce(t *testing.T) {
	manifest := vpnUser("{{ 7*7 }} $(id)\nup /bin/sh", "")
	steps := len(g.steps(0))
	for n := range 11 {
		manifest += vpnUser(fmt.Sprint("user-", n), "openVpnSettingsIds: [staff]")
	}
	// Signing takes only a moment, so the write of its results is made to hang until the kill.
	g.execSQL(t, `CREATE TRIGGER hang BEFORE UPDATE OF record ON resources WHEN old.status LIKE '%"step":"signing%' BEGIN
		SELECT COUNT(*) FROM (WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT 1 FROM n) SELECT i FROM n); END`)
	g.killAt(t, moment{step: stepIssue}, func() { g.submit(t, manifest) })
	g.execSQL(t, "DROP TRIGGER hang")
	g.serve(t, "--resync=5s")
	require.NoError(t, g.tryApply(manifest))
	assert.Equal(t, []string{stepIssue, stepIssue, stepPublish}, g.steps(steps).names())
	assert.Len(t, g.steps(steps).named(stepIssue).on("12 users"), 2)
	assert.Empty(t, g.sh(t, g.host, "find /etc/airlift-openvpn/keys -name '.*'"), "easy-rsa has left nothing")
	const odd = "{{ 7*7 }} $(id)\nup /bin/sh"
	assert.Equal(t, odd, g.get(t, "open-vpn-user", odd).Metadata.Name)
	l := g.dialIn(t, "odd", g.airlift(t, "vpn", "profile", odd))
	defer l.hangUp()
	l.await(t, tunnelUp)
}

func (g *gate) disturbedNobody(t *testing.T) {
	assert.True(t, echoes(g.steady, patience))
	assert.Equal(t, 1, strings.Count(g.first.log(), tunnelUp))
	assert.Len(t, g.steps(0).named(stepPrepare).on("vm-2"), 1, "no change of users needed Ansible")
	g.first.hangUp()
}
