package test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/lab"
)

const (
	hostNft   = "/opt/airlift/current/nftables/bin/nft"
	guardUnit = "airlift-firewall-guard.service"
)

// assertRestored does each damage in turn, and waits until listing prints what it did before. The daemon must be down.
func (s *site) assertRestored(t *testing.T, host *lab.Host, listing string, damages ...string) {
	t.Helper()
	want := s.sh(t, host, listing)
	for _, damage := range damages {
		// Stopped, the guard and the keeper cannot repair the damage before it is seen.
		const signal = "systemctl kill '*firewall-guard*' '*vpn-keeper*' --kill-who=main --signal="
		s.sh(t, host, signal+"STOP; "+damage)
		damaged, _ := host.Shell(s.ctx, listing) // it fails if a table is gone
		require.NotEqual(t, want, damaged, damage)
		s.sh(t, host, signal+"CONT")
		eventually(t, func(c *assert.CollectT) { assert.Equal(c, want, s.sh(c, host, listing), damage) })
	}
}

func TestVpnGivesTheFirewallBack(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	host := s.boot(t, publicVM(1, true))[0]
	s.installPackages(t, host, "ufw")
	s.serve(t)
	s.register(t, host)

	const denyByDefault = `for tool in iptables ip6tables; do
			$tool -N own; $tool -A own -p tcp --dport 22 -m comment --comment 'the way in' -j ACCEPT
			$tool -A INPUT -i lo -j ACCEPT; $tool -A INPUT -j own; $tool -P INPUT DROP; $tool -P FORWARD DROP
		done`
	const tables = "iptables -S; ip6tables -S"
	const settings = tables + `; ufw show added; cat /etc/default/ufw /etc/ufw/ufw.conf; systemctl is-enabled ufw || true
		cd /proc/sys/net
		grep . ipv4/ip_forward ipv4/icmp_echo_ignore_all ipv[46]/conf/*/forwarding ipv[46]/conf/all/accept_r*`
	const ours = "(" + tables + ") | grep -e ufw -e ^-P; " + hostNft + " list table inet airlift_vpn"
	address := "{kind: FloatingIp, metadata: {name: gate}, spec: {address: " + host.PublicIP() + "}}\n"
	create := func(t *testing.T) { require.NoError(t, s.tryApply(address+vpnServer("floatingIpId: gate"))) }
	remove := func(t *testing.T) { s.airlift(t, "delete", "open-vpn", "gate", "--wait") }

	runStages(t, []stage{
		{"plain iptables, and a ufw that is off and has settings of its own", func(t *testing.T) {
			s.sh(t, host, denyByDefault+`; ip6tables -P OUTPUT DROP; systemctl disable ufw
				ufw limit 22/tcp comment 'not so fast'; ufw default allow routed
				sed -i s/^MANAGE_BUILTINS=no/MANAGE_BUILTINS=yes/ /etc/default/ufw
				cd /proc/sys/net/ipv4; echo 1 >icmp_echo_ignore_all; echo 0 >conf/all/accept_redirects`)
			before := s.sh(t, host, settings)
			ownTables := s.sh(t, host, tables)
			create(t)
			assert.Contains(t, s.sh(t, host, tables), "-A INPUT -j own")

			s.kill(t)
			s.sh(t, host, "sh /etc/airlift-openvpn/ufw.sh rollback")
			assert.Equal(t, ownTables, s.sh(t, host, tables), "after the rollback")
			s.serve(t, often)
			eventually(t, func(c *assert.CollectT) {
				s.sh(c, host,
					"iptables -S ufw-user-input; test -e "+receiptFile+"; ! systemctl is-active airlift-ufw-rollback.timer")
			})
			s.await(t, "open-vpn", "gate", reconciled, "")

			// The flush takes the host's own rules as well. Without them its policy would now lock everyone out.
			s.kill(t)
			s.assertRestored(t, host, ours,
				hostNft+" flush ruleset", hostNft+" flush chain inet airlift_vpn judge", "iptables -F", "ip6tables -F")
			s.serve(t)
			remove(t)
			assert.Equal(t, before, s.sh(t, host, settings))
		}},
		{"a host whose policies were not recorded, on the legacy back end", long(func(t *testing.T) {
			require.NoError(t, host.LoadRules(s.ctx, "flush ruleset\n"))
			s.sh(t, host, `for tool in iptables ip6tables; do update-alternatives --set $tool /usr/sbin/$tool-legacy; done
				sed -i s/^MANAGE_BUILTINS=yes/MANAGE_BUILTINS=no/ /etc/default/ufw; `+denyByDefault)
			before := s.sh(t, host, tables)
			create(t)
			s.kill(t)
			s.assertRestored(t, host, ours, "iptables -P INPUT ACCEPT")
			// As the first release left a host: less of a record, and an undo that opens everything.
			s.sh(t, host, "cd /var/lib/airlift-openvpn/before; rm iptables ip6tables sysctls")
			s.serve(t)
			s.airlift(t, "pause", "open-vpn", "gate")
			s.sh(t, host, `echo '[ "$1" != undo ] || ufw disable' >/etc/airlift-openvpn/ufw.sh`)
			s.airlift(t, "delete", "open-vpn", "gate")
			s.airlift(t, "resume", "--all")
			eventually(t, func(c *assert.CollectT) { assert.Empty(c, s.get(c, "machine", "vm-1").Status.ClaimedBy) })
			assert.Equal(t, before, s.sh(t, host, tables))
		})},
		{"a ufw that is on", long(func(t *testing.T) {
			s.sh(t, host, "ufw allow 22/tcp; ufw deny in on airlift0; ufw --force enable")
			before := s.sh(t, host, settings)
			create(t)
			remove(t)
			assert.Equal(t, before, s.sh(t, host, settings))
		})},
	})
}
