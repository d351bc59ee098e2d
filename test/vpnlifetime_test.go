package test

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/lab"
)

// These are the stages of TestVpn that change the server or its host.

func (g *gate) moves(t *testing.T) {
	require.NoError(t, g.host.Attach(g.ctx, lab.Public{Address: netip.MustParseAddr(secondAddress), NAT: true}))
	stopWatching := g.watchFromOutside(t, []*lab.Host{g.host}, 80, 9100)
	require.NoError(t, g.tryApply("{kind: FloatingIp, metadata: {name: second}, spec: {address: "+secondAddress+"}}\n"+
		vpnServer("floatingIpId: second, "+withExporter)))
	assert.Equal(t, []string{"10.20.1.12:9100"}, g.get(t, "open-vpn", "gate").Status.NodeExporterEndpoints)
	assert.True(t, g.accepts(g.Dial, g.host, 9100))
	assert.False(t, g.acceptsAt(g.Outside().Dial, secondAddress+":9100"))
	assert.Empty(t, stopWatching())

	everyone := g.airlift(t, "get", "open-vpn-user", "-o", "json", "--show-secrets")
	assert.Equal(t, strings.Count(everyone, `"kind"`), strings.Count(everyone, "remote "+secondAddress+" 1194 udp"))
	assert.False(t, g.acceptsAt(g.Outside().Dial, firstAddress+":443"))
	g.assertServes(t)
}

func (g *gate) assertServes(t *testing.T) {
	t.Helper()
	l := g.logOn(t, "laptop-1")
	defer l.hangUp()
	l.flow(t, allowedTarget)
	l.assertShutOut(t, deniedTarget)
	out, err := g.download(t, g.airlift(t, "vpn", "link", "laptop-1"))
	assert.NoError(t, err, out)
}

func (g *gate) survivesReboot(t *testing.T) {
	profile := g.airlift(t, "vpn", "profile", "laptop-1")
	steps := len(g.steps(0))
	g.kill(t)
	g.each(t, []*lab.Host{g.host}, (*lab.Host).Stop)
	g.each(t, []*lab.Host{g.host}, (*lab.Host).Start)
	l := g.dialIn(t, "laptop-1", profile)
	defer l.hangUp()
	l.flow(t, allowedTarget)
	l.assertShutOut(t, deniedTarget)
	assert.False(t, g.acceptsAt(g.Outside().Dial, secondAddress+":9100"))
	assert.True(t, g.acceptsAt(g.Outside().Dial, secondAddress+":443"))

	g.serve(t, "--resync=5s")
	g.awaitPasses(t, "OpenVpn", 1)
	g.await(t, "open-vpn", "gate", reconciled, "")
	assert.Empty(t, g.steps(steps), "the host came back by itself")
}

// followsSSHPorts changes ufw's rules, so the daemon sees drift afterwards and runs the playbook once.
func (g *gate) followsSSHPorts(t *testing.T) {
	g.kill(t)
	g.sh(t, g.host, "echo Port 2201 >/etc/ssh/sshd_config.d/now.conf; systemctl reload ssh")
	eventually(t, func(c *assert.CollectT) { assert.True(c, g.accepts(g.Dial, g.host, 2201), "sshd's new port is open") })
	g.sh(t, g.host, "echo Port 2200 >/etc/ssh/sshd_config.d/later.conf")
	require.NoError(t, g.host.Stop(g.ctx))
	require.NoError(t, g.host.Start(g.ctx))
	eventually(t, func(c *assert.CollectT) { assert.True(c, g.accepts(g.Dial, g.host, 2200), "sshd's new port is open") })

	g.serve(t, "--resync=5s")
	g.awaitPasses(t, "OpenVpn", 1)
	g.await(t, "open-vpn", "gate", reconciled, "")
	assert.True(t, g.accepts(g.Dial, g.host, 2200))
}

func (g *gate) isRebuilt(t *testing.T) {
	profile := g.airlift(t, "vpn", "profile", "laptop-1")
	require.NoError(t, g.host.Wipe(g.ctx, false))
	l := g.dialIn(t, "laptop-1", profile)
	defer l.hangUp()
	l.flow(t, allowedTarget)
	g.await(t, "open-vpn", "gate", reconciled, "")
	assert.Equal(t, profile, g.airlift(t, "vpn", "profile", "laptop-1"))
	assert.Equal(t, "2", g.sh(t, g.host, countRevoked))
}

func (g *gate) renews(t *testing.T) {
	const lasting = `openssl x509 -in /etc/airlift-openvpn/keys/server.pem -noout -checkend 31536000 &&
		next=$(openssl crl -in /var/lib/airlift-openvpn/crl.pem -noout -nextupdate | cut -d= -f2) &&
		[ "$(date +%s -d "$next")" -gt "$(date +%s -d '1 year')" ]`
	id := g.get(t, "open-vpn", "gate").key()
	steps := len(g.steps(0))
	g.kill(t)
	g.editRecord(t, id, func(record map[string]any) {
		authority := authorityOf(t, record)
		record["crl"] = authority.ageingCRL(t)
		for _, key := range record["serverKeys"].(map[string]any) {
			key.(map[string]any)["certificate"] = authority.age(t, key, time.Hour)
		}
	})
	g.serve(t, "--resync=5s")
	g.awaitStep(t, steps, stepIssue, "the server's certificates and the CRL")
	g.awaitStep(t, steps, stepStartOpenVPN, g.host.Name)
	g.await(t, "open-vpn", "gate", reconciled, "")
	g.sh(t, g.host, lasting)
	assert.Equal(t, "2", g.sh(t, g.host, countRevoked))
	g.assertServes(t)
}

func (g *gate) closes(t *testing.T) {
	l := g.logOn(t, "laptop-1")
	defer l.hangUp()
	flow := l.flow(t, allowedTarget)
	require.NoError(t, g.tryApply(vpnServer("")))
	assert.False(t, echoes(flow, shortWait))
	assert.Empty(t, g.get(t, "open-vpn", "gate").Status.Addons)
	assert.Equal(t, "0.0.0.0:1194", g.sh(t, g.host, "ss -Hlntu not sport = :22 | tr -s ' ' | cut -d' ' -f5"))
	assert.Contains(t, g.airlift(t, "vpn", "profile", "laptop-1"), "remote 10.20.1.12 1194")
	_, err := g.try("", airliftPath, "vpn", "link", "laptop-1")
	assert.ErrorContains(t, err, "has no floating IP")
	l.await(t, "TLS key negotiation failed")
	assert.Equal(t, 1, strings.Count(l.log(), "Initial packet from"))
}
