package test

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/lab"
)

// These are the stages of TestVpnForATeam about what lies between a user and the server.

func (s *site) at(t require.TestingT, place lab.Place, script string) string {
	out, err := place.Command(s.ctx, "sh", "-ec", script).CombinedOutput()
	require.NoError(t, err, "%s: %s", script, out)
	return strings.TrimSpace(string(out))
}

// address is the one from which the server sees the client.
func (l *laptop) address(t require.TestingT) string {
	return l.site.at(t, l.Place, `ip -o -4 address show eth0 | sed 's|.* inet \(.*\)/.*|\1|'`)
}

func (l *laptop) awaitConnections(t testing.TB, count int) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) { assert.Equal(c, count, strings.Count(l.log(), tunnelUp), l.log()) })
}

// transfer sends that many bytes to allowedTarget, and reads their echo.
func (l *laptop) transfer(t testing.TB, size int64) {
	t.Helper()
	conn := l.flow(t, allowedTarget)
	defer conn.Close()
	require.NoError(t, conn.SetDeadline(time.Now().Add(patience)))
	go func() { _, _ = conn.Write(make([]byte, size)) }()
	_, err := io.CopyN(io.Discard, conn, size)
	require.NoError(t, err)
}

// narrowPath drops what is larger, and all fragments, without a word. It counts only in the first of the hub's hooks,
// before the kernel has put fragments together.
const narrowPath = `nft -f - <<'END'
table ip narrow {
	counter dropped {}
	chain path {
		type filter hook prerouting priority -450
		ip saddr != %[1]s ip daddr != %[1]s return
		ip frag-off & 0x3fff != 0 counter name dropped drop
		ip length > %[2]d counter name dropped drop
	}
}
END`

func (g *team) fitsThePath(t *testing.T) {
	fits := func(t *testing.T, size int, options ...string) {
		hub := g.Router("")
		place, err := g.Client(g.ctx, "ann")
		require.NoError(t, err)
		g.at(t, hub, fmt.Sprintf(narrowPath, (&laptop{Place: place, site: g.site}).address(t), size))
		defer g.at(t, hub, "nft delete table ip narrow")
		l := g.dialIn(t, "ann", g.airlift(t, "vpn", "profile", "ann"), options...)
		defer l.hangUp()
		l.transfer(t, 1<<20)
		assert.Contains(t, g.at(t, hub, "nft list counter ip narrow dropped"), "packets 0 ")

		conn, err := place.Dial(g.ctx, "udp", firstAddress+":9")
		require.NoError(t, err)
		defer conn.Close()
		_, err = conn.Write(make([]byte, size))
		require.NoError(t, err)
		assert.Contains(t, g.at(t, hub, "nft list counter ip narrow dropped"), "packets 1 ", "the path is not narrow")
	}
	fits(t, 1360)
	t.Run("with a client that ignores the server's MTU", long(func(t *testing.T) {
		fits(t, 1360, "--pull-filter", "ignore", "tun-mtu")
	}))
	t.Run("and a narrower one with mtu", long(func(t *testing.T) {
		require.NoError(t, g.tryApply(vpnServer("floatingIpId: gate, mtu: 1280")))
		fits(t, 1280)
	}))
}

func (g *team) blocksIPv6(t *testing.T) {
	require.NoError(t, g.tryApply(vpnSettings("all", "allowedIpV4Cidrs: [0.0.0.0/0]")+
		vpnUser("roamer", "openVpnSettingsIds: [all]")))
	profile := g.airlift(t, "vpn", "profile", "roamer")
	place, err := g.Client(g.ctx, "no-ipv6")
	require.NoError(t, err)
	g.at(t, place, "for all in all default; do echo 1 >/proc/sys/net/ipv6/conf/$all/disable_ipv6; done")
	l := g.dialIn(t, "no-ipv6", profile)
	l.flow(t, unlistedTarget)
	l.hangUp()
	g.assertIPv6EndsInTheTunnel(t, profile)
	// As from NetworkManager, or with a profile of the first release.
	g.assertIPv6EndsInTheTunnel(t, strings.Replace(profile, "setenv ", "#", 1))
}

func (g *team) assertIPv6EndsInTheTunnel(t *testing.T, profile string) {
	place, err := g.Client(g.ctx, "dual-stack")
	require.NoError(t, err)
	g.at(t, place, "ip address replace 2001:db8:1::2/64 dev eth0 nodad; ip route replace default via 2001:db8:1::1")
	l := g.dialIn(t, "dual-stack", profile)
	defer l.hangUp()
	l.flow(t, unlistedTarget)
	assert.Contains(t, g.at(t, place, "ip route get 2001:db8:2::1"), "dev tun0")
	_, err = l.open("2001:db8:2::1")
	assert.ErrorContains(t, err, "unreachable", "a program falls back to IPv4 at once")
}

func (g *team) blocksIPv6WithoutAny(t *testing.T) {
	g.at(t, g.host.Network(), "for all in all default; do echo 1 >/proc/sys/net/ipv6/conf/$all/disable_ipv6; done")
	require.NoError(t, g.tryApply(vpnSettings("all", `allowedIpV4Cidrs: [0.0.0.0/0], allowedIpV6Cidrs: ["::/0"]`)))
	g.airlift(t, "refresh", "open-vpn", "gate", "--wait")
	g.sh(t, g.host, "! grep ifconfig-ipv6 /etc/airlift-openvpn/server.conf")
	g.assertIPv6EndsInTheTunnel(t, g.airlift(t, "vpn", "profile", "roamer"))
}

func (g *team) takesManyConnections(t *testing.T) {
	const others = 1100
	require.NoError(t, g.tryApply(vpnServer("floatingIpId: gate, protocol: tcp")))
	for range others {
		conn, err := g.Outside().Dial(g.ctx, "tcp", firstAddress+":1194")
		require.NoError(t, err)
		defer conn.Close()
	}
	l := g.logOn(t, "ann")
	defer l.hangUp()
	l.flow(t, allowedTarget)
	g.sh(t, g.host, fmt.Sprintf("[ $(ls /proc/%s/fd | wc -l) -gt 1024 ]", g.pid(t, g.host, vpnUnit)))
}

func (g *team) followsSSHSocket(t *testing.T) {
	g.kill(t)
	g.sh(t, g.host, `systemctl disable --quiet ssh.service; systemctl enable --quiet ssh.socket
		mkdir -p /etc/systemd/system/ssh.socket.d
		printf '[Socket]\nListenStream=\nListenStream=2300\n' >/etc/systemd/system/ssh.socket.d/port.conf`)
	require.NoError(t, g.host.Stop(g.ctx))
	g.host.SSHPort = 2300
	require.NoError(t, g.host.Start(g.ctx), "it waits for sshd's greeting")
	assert.Contains(t, g.sh(t, g.host, "ufw status"), "2300/tcp")
}
