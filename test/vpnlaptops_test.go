package test

import (
	"html"
	"net/netip"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/security"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/lab"
)

// desktop is a Linux laptop outside the VPC, whose user follows the page of a link.
type desktop struct {
	*team
	computer *lab.Host
}

func TestVpnWithDesktopClients(t *testing.T) {
	requireLong(t)
	t.Parallel()
	g := newTeam(t)
	g.serveEcho(t, g.Outside())
	require.NoError(t, g.tryApply(vpnSettings("all", "allowedIpV4Cidrs: [0.0.0.0/0]")+
		vpnUser("roamer", "openVpnSettingsIds: [all]")))
	d := desktop{g, g.boot(t, lab.HostSpec{
		Name: "laptop", Vpc: "home", Address: netip.MustParsePrefix("192.168.1.11/24"), Suite: "trixie",
		Public:   []lab.Public{{NAT: true}},
		Packages: []string{"network-manager-openvpn", "openvpn3-client", "polkitd"},
	})[0]}
	defer func() {
		if t.Failed() {
			t.Log(g.sh(t, d.computer, "journalctl --no-pager --output=cat --lines=60"))
		}
	}()
	// OpenVPN 3 drops root first. The node that the lab binds may be root's alone, so the laptop gets its own.
	g.sh(t, d.computer, "umount /dev/net/tun; rm /dev/net/tun; mknod -m 666 /dev/net/tun c 10 200")
	// NetworkManager starts a VPN only on top of a connection of its own.
	g.sh(t, d.computer, `nmcli device set eth0 managed yes
		nmcli connection add type ethernet ifname eth0 con-name home ipv4.method manual ipv4.addresses 192.168.1.11/24 \
			ipv4.gateway 192.168.1.1 ipv6.method manual ipv6.addresses 2001:db8:1::2/64 ipv6.gateway 2001:db8:1::1
		nmcli connection up home`)

	runStages(t, []stage{
		{"NetworkManager keeps the internet on a split tunnel", func(t *testing.T) {
			d.follow(t, "ann", "networkmanager")
			d.assertSplitTunnel(t)
			g.sh(t, d.computer, "nmcli connection delete ann")
		}},
		{"NetworkManager leaks no IPv6 past a full tunnel", func(t *testing.T) {
			d.follow(t, "roamer", "networkmanager")
			d.assertFullTunnel(t)
			g.sh(t, d.computer, "nmcli connection delete roamer")
		}},
		{"OpenVPN 3 takes a split tunnel that holds the server's own address", func(t *testing.T) {
			require.NoError(t, g.tryApply(vpnSettings("staff", "allowedIpV4Cidrs: [10.20.1.0/25, 203.0.113.0/24]")))
			d.follow(t, "ann", "openvpn3")
			d.assertSplitTunnel(t)
			assert.Contains(t, d.route(t, secondAddress), "dev tun")
			g.sh(t, d.computer, "openvpn3 session-manage --disconnect --config ann.ovpn")
		}},
		{"OpenVPN 3 leaks no IPv6 past a full tunnel", func(t *testing.T) {
			d.follow(t, "roamer", "openvpn3")
			d.assertFullTunnel(t)
			g.sh(t, d.computer, "openvpn3 session-manage --disconnect --config roamer.ovpn")
		}},
		{"both ask for a code, and reconnect without one", d.answersForCodes},
		{"a browser shows the page, and saves the profile under the user's name", d.browses},
	})
}

// follow downloads the user's profile, and runs the commands that the page gives for a client, with any answers.
func (d desktop) follow(t *testing.T, user, client string, answers ...string) {
	page := d.fetch(t, d.airlift(t, "vpn", "link", user), "--header", asBrowser)
	commands := regexp.MustCompile(`(?s)<pre id="` + client + `">(.*?)</pre>`).FindStringSubmatch(page)[1]
	d.sh(t, d.computer, "cat >"+user+".ovpn <<'END'\n"+d.airlift(t, "vpn", "profile", user)+"\nEND\n"+
		"{\n"+html.UnescapeString(commands)+"\n} <<'END'\n"+strings.Join(answers, "\n")+"\nEND\n")
}

func (d desktop) client() *laptop { return &laptop{Place: d.computer.Network(), site: d.site} }

func (d desktop) route(t *testing.T, address string) string {
	return d.sh(t, d.computer, "ip route get "+address+" 2>&1 || true")
}

func (d desktop) assertSplitTunnel(t *testing.T) {
	d.client().transfer(t, 1<<20)
	assert.True(t, d.client().reaches(lab.OutsideAddress), "the internet")
	assert.Contains(t, d.route(t, "2001:db8:2::1"), "dev eth0")
}

func (d desktop) assertFullTunnel(t *testing.T) {
	d.client().flow(t, unlistedTarget)
	assert.Contains(t, d.route(t, lab.OutsideAddress), "dev tun")
	assert.NotContains(t, d.route(t, "2001:db8:2::1"), "dev eth0")
}

func (d desktop) answersForCodes(t *testing.T) {
	require.NoError(t, d.tryApply(vpnServer("floatingIpId: gate, requireTotp: true")))
	reconnects := func(user string) {
		d.client().flow(t, allowedTarget)
		restarted := time.Now()
		d.sh(t, d.host, "systemctl restart "+vpnUnit)
		eventually(t, func(c *assert.CollectT) {
			all := d.sessions(c, user)
			last := all[len(all)-1]
			assert.True(c, last.State == "connected" && last.Began.After(restarted), "%v", all)
		})
		d.client().flow(t, allowedTarget)
	}
	d.follow(t, "ann", "networkmanager", codeAt(t, d.enrol(t, "ann"), time.Now()))
	reconnects("ann")
	d.sh(t, d.computer, "nmcli connection delete ann")
	d.follow(t, "roamer", "openvpn3", "me", codeAt(t, d.enrol(t, "roamer"), time.Now()))
	reconnects("roamer")
}

func (d desktop) browses(t *testing.T) {
	b := d.openBrowser(t)
	// As a user does who clicks through the warning.
	ignoring := security.SetIgnoreCertificateErrorsParams{Ignore: true}
	_, err := chromedp.Call(b.ctx, security.SetIgnoreCertificateErrors, ignoring)
	require.NoError(t, err)
	link := d.airlift(t, "vpn", "link", "ann", "--once")
	b.open(t, link)
	assert.Equal(t, "264", b.evaluate(t, "document.images[0].naturalWidth"), "the QR code")
	b.click(t, "Linux with NetworkManager")
	b.look(t, "vpn-link")
	b.click(t, "Download ann.ovpn")
	eventually(t, func(c *assert.CollectT) { assert.FileExists(c, b.downloads+"/ann.ovpn") })
	b.open(t, link)
	b.see(t, "has been used")
}
