package test

import (
	"fmt"
	"net/netip"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pquerna/otp/totp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/lab"
	"airlift.example/airlift/internal/pki"
)

// These are the stages of TestVpnForATeam that begin with a link.

const asBrowser = "Accept: text/html"

// fetch returns the headers and the body, from outside. It trusts the server's CA alone.
func (g *team) fetch(t testing.TB, url string, options ...string) string {
	t.Helper()
	authority := g.writeFile(t, "vpn-ca.pem", g.get(t, "open-vpn", "gate").Status.CACert)
	arguments := []string{"--silent", "--show-error", "--include", "--noproxy", "*", "--cacert", authority, url}
	out, err := g.Outside().Command(g.ctx, "curl", append(arguments, options...)...).CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}

func (g *team) servesPages(t *testing.T) {
	const name = "Zoë <b>&\r\nX: 1"
	require.NoError(t, g.tryApply(vpnUser(name, staffAccess)))
	profile := g.airlift(t, "vpn", "profile", name)
	link := g.airlift(t, "vpn", "link", name)
	page := g.fetch(t, link, "--header", asBrowser)
	assert.Contains(t, page, "VPN access for Zoë &lt;b&gt;&amp;")
	assert.Contains(t, page, "nmcli connection modify Zoë-b-X-1 ipv4.never-default yes")
	assert.NotContains(t, page, "PRIVATE KEY")
	download := g.fetch(t, link+"?download", "--header", asBrowser)
	assert.Contains(t, download, "Content-Disposition: attachment; filename*=utf-8''Zo%C3%AB-b-X-1.ovpn\r\n")
	assert.Contains(t, download, profile)

	once := g.airlift(t, "vpn", "link", "ann", "--once")
	assert.Contains(t, g.fetch(t, once), "You can download it only once", "a preview")
	assert.Regexp(t, `(?s)filename=ann.ovpn.*PRIVATE KEY`, g.fetch(t, once+"?download"))
	assert.Regexp(t, `(?s)^HTTP/1.1 404 .*has been used`, g.fetch(t, once+"?download"))

	from, until := pki.Validity(g.sh(t, g.host, "cat /etc/airlift-openvpn/keys/links.pem"))
	assert.Equal(t, 825*24*time.Hour, until.Sub(from)+time.Second, "both ends count")
}

// enrol returns the secret on the user's page.
func (g *team) enrol(t testing.TB, user string) string {
	page := g.fetch(t, g.airlift(t, "vpn", "link", user), "--header", asBrowser)
	require.Contains(t, page, `<img src="data:image/png;base64,`)
	return regexp.MustCompile(`id="secret">(\w+)<`).FindStringSubmatch(page)[1]
}

func codeAt(t testing.TB, secret string, at time.Time) string {
	code, err := totp.GenerateCode(secret, at)
	require.NoError(t, err)
	return code
}

func (g *team) asksForCodes(t *testing.T) {
	former := g.logOn(t, "ann")
	defer former.hangUp()
	server := vpnServer("floatingIpId: gate, requireTotp: true")
	assert.Regexp(t, `(?s)this ends all sessions.*each user needs a new link`, g.plan(t, server))
	require.NoError(t, g.tryApply(server))
	former.await(t, "This server asks for a code")

	secret := g.enrol(t, "ann")
	profile := g.airlift(t, "vpn", "profile", "ann")
	require.Contains(t, profile, "\nauth-user-pass\n")
	logIn := func(device, code string) *laptop {
		// The keys are renegotiated every few seconds, each time with a login.
		l := g.dialIn(t, device, profile, "--auth-user-pass", g.writeFile(t, device+".auth", "me\n"+code+"\n"),
			"--reneg-sec", "3")
		t.Cleanup(l.hangUp)
		return l
	}
	g.kill(t)
	code := codeAt(t, secret, time.Now())
	ann := logIn("ann", code)
	ann.flow(t, allowedTarget)
	logIn("thief", code).await(t, "That code has been used")
	eventually(t, func(c *assert.CollectT) { assert.GreaterOrEqual(c, strings.Count(ann.log(), "TLS: soft reset"), 2) })

	// All that the client could offer in place of its token is the code that it has used.
	require.NoError(t, ann.process.Process.Signal(syscall.SIGUSR1))
	ann.awaitConnections(t, 2)
	g.sh(t, g.host, "systemctl restart airlift-vpn-keeper airlift-openvpn")
	ann.awaitConnections(t, 3)
	flow := ann.flow(t, allowedTarget)
	assert.NotContains(t, ann.log(), "AUTH_FAILED")

	var guesses []*laptop
	for n := range 5 {
		guesses = append(guesses, logIn(fmt.Sprint("guess-", n), fmt.Sprint("12345", n)))
	}
	for _, guess := range guesses {
		guess.await(t, "Wrong code")
	}
	logIn("thief", codeAt(t, secret, time.Now().Add(30*time.Second))).await(t, "Too many wrong codes")
	assert.True(t, echoes(flow, patience), "guesses end no session")

	g.serve(t, "--resync=5s")
	assert.Regexp(t, `ann .* refused: code used before`, g.airlift(t, "vpn", "sessions"))
	assert.NotContains(t, g.log()+g.sh(t, g.host, "journalctl --no-pager"), secret)
	assert.NotRegexp(t, `SESS_ID_\d`, g.sh(t, g.host, "journalctl --no-pager"))
	g.warnsOfItsClock(t)
	require.NoError(t, g.tryApply(vpnServer("floatingIpId: gate")))
}

// warnsOfItsClock replaces date, since hosts share this machine's clock.
func (g *team) warnsOfItsClock(t *testing.T) {
	const warning = `clock is off by about [12]m\d+s, so users' TOTP codes may be refused`
	g.sh(t, g.host, `printf '%s\n' '#!/bin/sh' 'exec /bin/date -d "2 minutes ago" "$@"' >/usr/local/bin/date
		chmod +x /usr/local/bin/date`)
	defer g.sh(t, g.host, "rm /usr/local/bin/date")
	checked, err := g.try("", "sh", "-c", `"$0" check vm-1 2>&1`, airliftPath)
	require.NoError(t, err)
	assert.Regexp(t, warning, checked)
	eventually(t, func(c *assert.CollectT) { assert.Regexp(c, warning, g.airlift(c, "get", "open-vpn")) })
}

func (g *team) usesHostname(t *testing.T) {
	require.NoError(t, g.tryApply(vpnServer("floatingIpId: gate, publicHostname: VPN.example")))
	profile := g.airlift(t, "vpn", "profile", "ann")
	require.Contains(t, profile, "remote vpn.example 1194 udp")

	require.NoError(t, g.host.Attach(g.ctx, lab.Public{Address: netip.MustParseAddr(secondAddress), NAT: true}))
	moved := "{kind: FloatingIp, metadata: {name: second}, spec: {address: " + secondAddress + "}}\n" +
		vpnServer("floatingIpId: second, publicHostname: vpn.example")
	assert.Contains(t, g.plan(t, moved), "the profiles stay good once vpn.example leads to the new address")
	require.NoError(t, g.tryApply(moved))
	assert.Equal(t, profile, g.airlift(t, "vpn", "profile", "ann"))
	link := g.airlift(t, "vpn", "link", "ann")
	require.Contains(t, link, "https://vpn.example/")
	assert.Contains(t, g.fetch(t, link, "--resolve", "vpn.example:443:"+secondAddress), profile)

	// The client gets a hosts file of its own, in a mount namespace.
	place, err := g.Client(g.ctx, "named")
	require.NoError(t, err)
	l := &laptop{Place: place, site: g.site, logFile: g.writeFile(t, "named.log", "")}
	l.process = place.Command(g.ctx, "unshare", "--mount", "sh", "-ec",
		`mount --bind "$0" /etc/hosts; exec openvpn --config "$1" --log-append "$2"`,
		g.writeFile(t, "hosts", secondAddress+" vpn.example\n"), g.writeFile(t, "named.ovpn", profile), l.logFile)
	require.NoError(t, l.process.Start())
	defer l.hangUp()
	l.flow(t, allowedTarget)
	require.NoError(t, g.tryApply(vpnServer("floatingIpId: gate")))
}
