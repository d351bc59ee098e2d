package test

import (
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/lab"
	"airlift.example/airlift/internal/pki"
	"airlift.example/airlift/test/compat"
)

// TestVpnFromTheRelease begins with a server whose easy-rsa has signed and revoked.
func TestVpnFromTheRelease(t *testing.T) {
	requireLong(t)
	t.Parallel()
	r := &releasedSite{site: newSite(t), release: compat.Release(t)}
	r.today = r.program
	bundle := releaseBundle(t, r.release)
	spec := vm(1)
	spec.Public = []lab.Public{{Address: netip.MustParseAddr(firstAddress)}}
	g := &team{site: r.site, host: r.boot(t, spec)[0]}
	r.serveEcho(t, r.Router(""), allowedTarget, deniedTarget)
	r.start(t, r.release.Program, bundle...)
	r.oldCLI(t, "", "ssh-key", "add", "ops", r.KeyFile())
	r.oldApply(t, network+machineManifest(g.host)+releaseVpn+vpnUser("leaver", "")+vpnUser("loser", staffAccess))
	profile := r.oldCLI(t, "", "vpn", "profile", "early")
	link := r.oldCLI(t, "", "vpn", "link", "early")
	r.oldCLI(t, "", "delete", "open-vpn-user", "leaver", "--wait")
	r.stop(t)
	const serverKey = "openssl pkey -in /etc/airlift-openvpn/keys/server.pem -pubout"
	const revoked = "openssl crl -in /var/lib/airlift-openvpn/crl.pem -text | grep 'Serial Number'"
	sentKey := r.sh(t, g.host, serverKey)
	leaversSerial := r.sh(t, g.host, revoked)
	r.start(t, r.today, bundle...)
	early := r.dialIn(t, "early", profile)
	defer early.hangUp()
	steady := early.flow(t, allowedTarget)

	runStages(t, []stage{
		{"the daemon signs and revokes for the host as it is", func(t *testing.T) {
			lost := r.logOn(t, "loser")
			defer lost.hangUp()
			flow := lost.flow(t, allowedTarget)
			r.airlift(t, "vpn", "rekey", "loser", "--wait")
			assert.False(t, echoes(flow, shortWait))
			assert.Equal(t, "2", r.sh(t, g.host, countRevoked))
			assert.Contains(t, r.sh(t, g.host, revoked), leaversSerial)
			found := r.dialIn(t, "found", r.airlift(t, "vpn", "profile", "loser"))
			defer found.hangUp()
			found.flow(t, allowedTarget)

			assert.Contains(t, g.fetch(t, r.airlift(t, "vpn", "link", "early")), profile)
			_, err := r.try("", airliftPath, "vpn", "link", "early", "--once")
			assert.ErrorContains(t, err, "`airlift refresh` changes that")
			assert.True(t, echoes(steady, patience))
			assert.Empty(t, r.steps(0).named(stepPrepare))
		}},
		{"a setting that its keeper cannot enforce brings it up to date", func(t *testing.T) {
			require.NoError(t, r.tryApply(vpnSettings("staff",
				"allowedServices: [{address: 10.20.1.0/25, protocol: tcp, ports: ["+echoPort+"]}]")))
			early.flow(t, allowedTarget)
			assert.False(t, early.pings(t, allowedTarget))
			assert.Contains(t, g.fetch(t, link), profile)
			assert.NotEqual(t, sentKey, r.sh(t, g.host, serverKey))
			from, until := pki.Validity(r.sh(t, g.host, "cat /etc/airlift-openvpn/keys/links.pem"))
			assert.Less(t, until.Sub(from), 825*24*time.Hour)
			eventually(t, func(c *assert.CollectT) { assert.True(c, r.get(c, "open-vpn-user", "early").Status.Connected) })
		}},
	})
}
