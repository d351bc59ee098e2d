package test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/lab"
	"airlift.example/airlift/internal/sim/contract"
)

func TestVpnOnOtherHosts(t *testing.T) {
	requireLong(t)
	t.Parallel()
	s := newSite(t)
	trixie := publicVM(2, true)
	trixie.Suite = "trixie"
	trixie.SSHPort = 2222
	hosts := s.boot(t, vm(1), trixie)
	s.sh(t, hosts[0], newerLibrary)
	host := hosts[1]
	require.NoError(t, host.LoadRules(s.ctx, strings.Replace(ownRules, "dport 22", "dport 2222", 1)))
	s.serveEcho(t, s.Router(""), allowedTarget)
	s.serve(t, "--resync", "5s")
	s.register(t, hosts[0])
	bare := s.footprint(t, hosts[0])
	manifest := "{kind: FloatingIp, metadata: {name: gate}, spec: {address: " + host.PublicIP() + "}}\n" +
		vpnServer("floatingIpId: gate, protocol: tcp, port: 443, tunnelCidr: 192.168.77.0/29, dnsServers: [10.20.1.1, "+
			"10.20.9.9]") +
		vpnSettings("staff", "allowedIpV4Cidrs: [10.20.1.0/24]") + vpnUser("one", "openVpnSettingsIds: [staff]")

	runStages(t, []stage{
		{"a host whose apt cannot install the server is refused before any change", func(t *testing.T) {
			require.ErrorContains(t, s.tryApply(manifest),
				"vm-1 (10.20.1.11): apt cannot install the server from the bundle")
			assert.Empty(t, s.get(t, "machine", "vm-1").Status.ClaimedBy)
			s.assertFootprint(t, hosts[0], bare)
		}},
		{"Debian 13, through sudo on another port, behind rules of its own, while dpkg is locked", func(t *testing.T) {
			holder := s.lockDpkg(t, host)
			require.NoError(t, s.tryApply(strings.Replace(machineManifest(host), "ssh: {", "ssh: {user: admin, ", 1)))
			// The state is from the shortage before, and only a success ends it.
			s.await(t, "open-vpn", "gate", unableToReconcile, holder)
			s.sh(t, host, "systemctl stop feeder")
			s.await(t, "open-vpn", "gate", reconciled, "")
			s.await(t, "open-vpn-user", "one", reconciled, "")

			l := s.logOn(t, "one")
			defer l.hangUp()
			l.flow(t, allowedTarget)
			assert.Regexp(t, "PUSH_REPLY.*dhcp-option DNS 10.20.1.1,", l.log())
			assert.NotContains(t, l.log(), "10.20.9.9", "a resolver that the user cannot reach")
			assert.Contains(t, s.airlift(t, "vpn", "link", "one"), ":8443/")
			assert.True(t, s.accepts(s.Dial, host, 2222))
		}},
		{"sudo that logs its input is a warning", func(t *testing.T) {
			s.sh(t, host, "echo 'Defaults log_input' >/etc/sudoers.d/zz")
			assert.Contains(t, s.airlift(t, "check", "vm-2"), "with a warning")
			eventually(t, func(c *assert.CollectT) {
				assert.Regexp(c, `vm-2 +Reconciled .*sudo logs the input`, s.airlift(c, "get", "machines"))
				assert.Regexp(c, `Reconciled .*vm-2 \(10.20.1.12\): sudo logs the input`, s.airlift(c, "get", "open-vpn"))
			})
			s.sh(t, host, "rm -r /etc/sudoers.d/zz /var/log/sudo-io")
			eventually(t, func(c *assert.CollectT) { assert.Empty(c, s.get(c, "open-vpn", "gate").Status.Warnings) })
		}},
		{"a full tunnel fails only the user for whom there is no room", func(t *testing.T) {
			require.NoError(t, s.tryApply(vpnUser("two", "")+vpnUser("three", "")+vpnUser("four", "")))
			require.ErrorContains(t, s.tryApply(vpnUser("five", "")), "tunnelCidr has no address left")
			s.airlift(t, "delete", "open-vpn-user", "two", "--wait")
			s.await(t, "open-vpn-user", "five", reconciled, "")
		}},
		{"a tunnel that would lock the daemon out is refused", func(t *testing.T) {
			require.NoError(t, s.Command(s.ctx, "sh", "-ec",
				"ip address add 192.168.78.9 dev lo; ip route add "+host.IP()+" dev br0a140100 src 192.168.78.9").Run())
			s.kill(t)
			s.serve(t, "--resync", "5s")
			require.ErrorContains(t, s.tryApply(strings.Replace(manifest, "192.168.77.0/29", "192.168.78.0/24", 1)),
				"Airlift logs in from 192.168.78.9")
			require.NoError(t, s.tryApply(manifest))
			require.NoError(t, s.Command(s.ctx, "ip", "route", "delete", host.IP()).Run())
		}},
		{"a flushed firewall comes back", func(t *testing.T) {
			s.sh(t, host, "/opt/airlift/current/nftables/bin/nft flush ruleset")
			eventually(t, func(c *assert.CollectT) {
				s.sh(c, host, "iptables -S INPUT | grep -x -e '-P INPUT DROP'; "+
					"/opt/airlift/current/nftables/bin/nft list table inet airlift_vpn")
			})
			s.await(t, "open-vpn", "gate", reconciled, "")
		}},
		{"a replace is refused if no Machine is fit", func(t *testing.T) { s.replaceIsRefused(t, host) }},
		{"a successor that turns out unfit is given back", func(t *testing.T) { s.replaceIsCalledOff(t, host, hosts[0]) }},
		{"the server stays until its successor works", func(t *testing.T) { s.replaceOutlastsFaults(t, host, hosts[0]) }},
		{"a released host is fit for a cluster", func(t *testing.T) {
			_, err := s.try(manifest+vpnUser("three", "")+vpnUser("four", ""), airliftPath, "delete", "-f", "-", "--wait")
			require.NoError(t, err)
			assert.Empty(t, s.get(t, "machine", "vm-2").Status.ClaimedBy)
			for _, line := range s.footprint(t, host) {
				assert.NotContains(t, line, "airlift")
			}
			assert.Equal(t, "Status: inactive\n0", s.sh(t, host, "ufw status; cat /proc/sys/net/ipv4/ip_forward"))
			assert.NotContains(t, s.sh(t, host, "ufw show added"), "allow")
			s.airlift(t, "delete", "machine", "vm-1", "--wait")
			require.NoError(t, s.tryApply(kv("a")))
			s.requireServing(t, 1)
		}},
	})
}

func TestVpnFromAHostingCommand(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.serveEcho(t, s.Router(""), allowedTarget)
	s.serve(t, "--hosting-command", fmt.Sprintf("%s --lab %s hosting --ssh-key ops", absolute(t, labPath), s.Name))
	s.register(t)
	addresses := "[{kind: FloatingIp, metadata: {name: gate}}, {kind: FloatingIp, metadata: {name: spare}}]\n"
	users := vpnSettings("staff", "allowedIpV4Cidrs: [10.20.1.0/24]") + vpnUser("one", "openVpnSettingsIds: [staff]")
	require.NoError(t, s.tryApply(addresses+vpnServer("floatingIpId: gate")+users))
	assertServesAt := func(t *testing.T, name string) *lab.Host {
		l := s.logOn(t, "one")
		defer l.hangUp()
		l.flow(t, allowedTarget)
		hosts, err := s.Hosts()
		require.NoError(t, err)
		require.Len(t, hosts, 1)
		require.Len(t, hosts[0].Public, 1)
		assert.Equal(t, s.get(t, "floating-ip", name).Status.PublicIPv4, hosts[0].PublicIP())
		return hosts[0]
	}
	host := assertServesAt(t, "gate")
	taken := s.steps(0).named(contract.StepsOfANewVPN()...).names()
	assert.Equal(t, contract.StepsOfANewVPN(), slices.Compact(taken), "the same as in the simulation")

	// The address moves only once the new VM works, and the old VM goes last.
	steps := len(s.steps(0))
	s.airlift(t, "vpn", "replace", "gate", "--wait")
	s.steps(steps).assertInOrder(t, stepStartOpenVPN, stepDetachAddress, stepAttachAddress, stepReleaseRetired)
	moved := assertServesAt(t, "gate")
	assert.NotEqual(t, host.Name, moved.Name)
	host = moved

	t.Run("the VM is lost and the address changes, both at once", long(func(t *testing.T) {
		require.NoError(t, host.Remove(s.ctx))
		require.NoError(t, s.tryApply(vpnServer("floatingIpId: spare")))
		assert.NotEqual(t, host.Name, assertServesAt(t, "spare").Name)
	}))

	_, err := s.try(addresses+vpnServer("")+users, airliftPath, "delete", "-f", "-", "--wait")
	require.NoError(t, err)
	allocated, err := os.ReadFile(s.Dir() + "/floating.json")
	require.NoError(t, err)
	assert.Equal(t, "{}", string(allocated))
}
