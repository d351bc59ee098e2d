package test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/lab"
)

// gateAt describes the server gate at the host's public address.
func gateAt(host *lab.Host) string {
	return "{kind: FloatingIp, metadata: {name: gate}, spec: {address: " + host.PublicIP() + "}}\n" +
		vpnServer("floatingIpId: gate")
}

// gateForOne adds a user who reaches the subnet app and one name.
func gateForOne(host *lab.Host) string {
	return gateAt(host) + vpnSettings("staff", "allowedIpV4Cidrs: [10.20.1.0/24], allowedDomains: [wiki.test]") +
		vpnUser("one", "openVpnSettingsIds: [staff]")
}

// system is a stand-in for one on which the stock bundle has no packages.
type system struct {
	spec lab.HostSpec
	// setUp makes the host more like the real system, and rules prints its firewall.
	setUp, rules string
	// hasFirewall says that it has one of its own, which lets in port 7.
	hasFirewall bool
}

func TestBothServicesWithFirewalldAndWithoutApt(t *testing.T) {
	t.Parallel()
	// The drop-in makes firewalld start later at boot than a server that does not wait for it.
	testBothServices(t, system{
		spec: withFirewalld(publicVM(1, true)),
		setUp: `firewall-cmd --permanent --add-port=7/tcp; firewall-cmd --add-port=7/tcp
			mkdir /etc/systemd/system/firewalld.service.d
			printf '[Service]\nExecStartPre=/bin/sleep 3\n' >/etc/systemd/system/firewalld.service.d/late.conf
			rm /etc/os-release; printf 'ID=rocky\nVERSION_ID=9.6\n' >/etc/os-release
			rm /usr/bin/apt* /usr/bin/dpkg* /usr/bin/*awk /usr/bin/sed /usr/bin/grep`,
		rules:       firewalldRules,
		hasFirewall: true,
	})
}

func TestBothServicesOnAStandInForUbuntu2204(t *testing.T) {
	requireLong(t)
	t.Parallel()
	spec := publicVM(1, false)
	spec.Suite = "bullseye"
	testBothServices(t, system{spec: spec, setUp: "mkdir /srv/opt; rmdir /opt; ln -s srv/opt /opt", rules: "true"})
}

func TestBothServicesOnAStandInForUbuntu2604(t *testing.T) {
	requireLong(t)
	t.Parallel()
	spec := publicVM(1, true)
	spec.Suite = "forky"
	spec.Packages = []string{"sudo-rs", "rust-coreutils", "ufw"}
	testBothServices(t, system{
		spec: spec,
		setUp: `ufw allow 22/tcp; ufw allow 7/tcp; ufw --force enable
			ln -s /usr/bin/sudo-rs /usr/local/bin/sudo; ln -s /usr/lib/cargo/bin/coreutils/* /usr/local/bin
			/usr/local/bin/sudo --version | grep sudo-rs; /usr/local/bin/stat --version | grep uutils`,
		rules:       "ufw show added",
		hasFirewall: true,
	})
}

func testBothServices(t *testing.T, on system) {
	s := newSite(t)
	on.spec.Files = map[string]string{"/etc/resolv.conf": hubAsDNS}
	host := s.boot(t, on.spec)[0]
	s.sh(t, host, on.setUp)
	const named = "10.20.9.9"
	s.serveEcho(t, s.Router(""), allowedTarget, named)
	s.serveEcho(t, host.Network())
	s.serveDNS(t).Store("wiki.test", named)
	s.serve(t)
	s.register(t)
	require.NoError(t, s.tryApply(strings.Replace(machineManifest(host), "ssh: {", "ssh: {user: admin, ", 1)))
	settings := on.rules + "; cat /proc/sys/net/ipv4/ip_forward; ls /etc/systemd/system/airlift* 2>&1 || true"
	before := s.sh(t, host, settings)
	assertServes := func(t *testing.T) {
		l := s.logOn(t, "one")
		defer l.hangUp()
		l.flow(t, allowedTarget)
		l.flow(t, named)
		l.assertShutOut(t, "10.20.2.1")
		assert.Equal(t, on.hasFirewall, s.accepts(s.Dial, host, 7), "only the host's own firewall lets that in")
	}

	runStages(t, []stage{
		{"a VPN server runs from its layer", func(t *testing.T) {
			assert.Contains(t, s.airlift(t, "check"), "fit for Etcd, fit for OpenVpn")
			require.NoError(t, s.tryApply(gateForOne(host)))
			assert.Empty(t, s.get(t, "open-vpn", "gate").Status.Warnings)
			s.sh(t, host, "test ! -e /usr/sbin/openvpn; ! systemctl is-active airlift-ufw-rollback.timer")
			assertServes(t)
			link := regexp.MustCompile(`https://\S+`).FindString(s.airlift(t, "vpn", "link", "one"))
			profile, err := s.fetch(strings.Replace(link, host.PublicIP(), host.IP(), 1), "", "")
			require.NoError(t, err)
			assert.Contains(t, profile, "<tls-crypt>")
		}},
		{"it comes back after a boot without the daemon, with sshd on another port", long(func(t *testing.T) {
			s.airlift(t, "pause", "open-vpn", "gate")
			s.sh(t, host, "echo 'Port 2222' >/etc/ssh/sshd_config.d/more.conf")
			require.NoError(t, host.Stop(s.ctx))
			require.NoError(t, host.Start(s.ctx))
			s.serveEcho(t, host.Network())
			assertServes(t)
			assert.Equal(t, !on.hasFirewall, s.accepts(s.Dial, host, 2222))
			assert.NotContains(t, s.sh(t, host, "journalctl --boot --unit=airlift-firewall-guard"), "restored",
				"the rules were wrong when the server started")
			s.airlift(t, "resume", "open-vpn", "gate")
			s.await(t, "open-vpn", "gate", reconciled, "")
		})},
		{"a delete gives the firewall back", func(t *testing.T) {
			_, err := s.try(gateForOne(host), airliftPath, "delete", "-f", "-", "--wait")
			require.NoError(t, err)
			assert.Equal(t, before, s.sh(t, host, settings))
			rules, err := host.Ruleset(s.ctx)
			require.NoError(t, err)
			assert.NotContains(t, rules, "airlift")
		}},
		{"a cluster runs there too", func(t *testing.T) {
			require.NoError(t, s.tryApply(kv("a", withExporter)))
			s.requireServing(t, 1)
			assert.True(t, s.accepts(s.Dial, host, 9100))
			assert.Empty(t, containing(strings.Split(s.log(), "\n"), "Drift"))
		}},
	})
}

func TestVpnBesideOtherSoftware(t *testing.T) {
	requireLong(t)
	t.Parallel()
	s := newSite(t)
	host := s.boot(t, withIptables(publicVM(1, false)))[0]
	s.serveEcho(t, s.Router(""), allowedTarget)
	s.serve(t, often)
	s.register(t, host)
	refused := func(t *testing.T, want string) {
		before := s.footprint(t, host)
		_, err := s.try("", airliftPath, "check", "--for", "openvpn")
		assert.Regexp(t, want, err)
		assert.Regexp(t, want, s.tryApply(gateAt(host)))
		s.airlift(t, "delete", "open-vpn", "gate", "--wait")
		s.assertFootprint(t, host, before)
	}
	container := s.addContainer(t, host)

	runStages(t, []stage{
		{"a package that ufw would remove is named", func(t *testing.T) {
			refused(t, `without removing .*iptables-persistent`)
			s.sh(t, host, "DEBIAN_FRONTEND=noninteractive dpkg --purge iptables-persistent netfilter-persistent")
		}},
		{"so is a newer library that cannot be matched", func(t *testing.T) {
			s.sh(t, host, newerLibrary)
			refused(t, `Depends: libpython3.11-minimal \(= \S+\) but 99`)
			s.sh(t, host, "dpkg --purge libpython3.11-minimal")
		}},
		{"APT::Default-Release is no obstacle, and containers keep their network", func(t *testing.T) {
			s.sh(t, host, `echo 'APT::Default-Release "bookworm";' >/etc/apt/apt.conf.d/release`)
			container.flow(t, allowedTarget)
			s.airlift(t, "check")
			require.NoError(t, s.tryApply(gateForOne(host)))
			container.flow(t, allowedTarget)
			l := s.logOn(t, "one")
			defer l.hangUp()
			l.flow(t, allowedTarget)
			l.assertShutOut(t, "172.17.0.2")
		}},
	})
}

// newerLibrary installs one whose version the bundle's Python cannot match.
const newerLibrary = `mkdir -p /root/newer/DEBIAN
	printf '%s\n' 'Package: libpython3.11-minimal' 'Version: 99' "Architecture: $(dpkg --print-architecture)" \
		'Maintainer: test' 'Description: test' >/root/newer/DEBIAN/control
	dpkg-deb --build /root/newer; dpkg --install /root/newer.deb`

// addContainer stands in for Docker with a network behind a bridge, which the host forwards and masquerades.
func (s *site) addContainer(t *testing.T, host *lab.Host) *laptop {
	place, err := s.Client(s.ctx, "container")
	require.NoError(t, err)
	s.at(t, place, "ip route del default; ip link add inner type veth peer name outer netns "+host.Network().Namespace()+`
		ip address add 172.17.0.2/16 dev inner; ip link set inner up; ip route add default via 172.17.0.1`)
	s.sh(t, host, `ip link add docker0 type bridge; ip address add 172.17.0.1/16 dev docker0
		ip link set outer master docker0 up; ip link set docker0 up; echo 1 >/proc/sys/net/ipv4/ip_forward
		iptables -t nat -A POSTROUTING -s 172.17.0.0/16 ! -o docker0 -j MASQUERADE`)
	s.serveEcho(t, place)
	return &laptop{Place: place, site: s}
}
