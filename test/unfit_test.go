package test

import (
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// serveSilence accepts connections at the hub and never says a word.
func (s *site) serveSilence(t testing.TB) (address string) {
	t.Helper()
	var listener net.Listener
	require.NoError(t, s.Router("").Enter(func() (err error) {
		listener, err = new(net.ListenConfig).Listen(s.ctx, "tcp", hubInVpc+":0")
		return err
	}))
	t.Cleanup(func() { assert.NoError(t, listener.Close()) })
	return listener.Addr().String()
}

func TestUnfitHostsFailEarlyAndRecover(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	host := s.boot(t, vm(1))[0]
	// A program that merely has a service's name.
	s.sh(t, host, "for name in etcd openvpn; do cp /usr/bin/sleep /usr/local/bin/$name; done")
	s.serve(t, often)
	s.register(t)
	machine := withSSH(host, "user: admin, privateKeyId: ops")
	checkFails := func(t *testing.T, want string, args ...string) {
		before := s.footprint(t, host)
		table, err := s.try("", airliftPath, append([]string{"check"}, args...)...)
		assert.ErrorContains(t, err, want)
		assert.Regexp(t, `^MACHINE +ADDRESS +OS +ARCH +CLOCK +RESULT\nvm-1 +10.20.1.11 .*(failed|NOT fit)`, table)
		s.assertFootprint(t, host, before)
	}
	unfit := func(damage, repair, want string) func(*testing.T) {
		return func(t *testing.T) {
			s.sh(t, host, damage)
			err := s.tryApply(machine + "---\n" + kv("a"))
			assert.Regexp(t, `Machine "vm-1": UnableToReconcile: vm-1 \(10.20.1.11\): `+want, err)
			assert.Regexp(t, `Etcd "kv": UnableToReconcile: .*vm-1 \(10.20.1.11\): `+want, err)
			s.airlift(t, "delete", "etcd", "kv", "--yes", "--wait")
			checkFails(t, "vm-1 (10.20.1.11): "+want[:12])
			s.sh(t, host, repair)
			s.await(t, "machine", "vm-1", reconciled, "")
			s.airlift(t, "delete", "machine", "vm-1", "--wait")
		}
	}
	// Hosts share this machine's clock and processor, so the programs that tell of those are replaced.
	fake := func(program, script string) string {
		return "printf '%s\\n' '#!/bin/sh' '" + script + "' >/usr/local/bin/" + program + "; chmod +x /usr/local/bin/" +
			program
	}

	runStages(t, []stage{
		{"a wrong key", unfit(
			"mv /etc/ssh/authorized_keys /root/aside", "mv /root/aside /etc/ssh/authorized_keys",
			`sshd refuses the key SHA256:\S+ for user "admin"; add its public key`)},
		{"sudo that wants a password", long(unfit(
			"sed -i s/NOPASSWD/PASSWD/ /etc/sudoers.d/lab", "sed -i s/PASSWD/NOPASSWD/ /etc/sudoers.d/lab",
			`sudo asks user "admin" for a password; allow passwordless sudo`))},
		{"a full disk", long(unfit(
			"mount -t tmpfs -o size=1m tmpfs /opt", "umount /opt", `/opt/airlift has 1 MB free and needs \d+ MB; make room`))},
		{"a clock that is far off", long(unfit(
			fake("date", `exec /bin/date -d "3 days ago" "$@"`), "rm /usr/local/bin/date",
			`the host's clock is off by -7\dh.*; set it`))},
		{"an architecture that the bundle lacks", long(unfit(
			fake("uname", `[ $1 = -m ] && echo riscv64 || /bin/uname $1`), "rm /usr/local/bin/uname",
			`the bundle has no ansible .*riscv64`))},
		{"a private address that the host lacks", func(t *testing.T) {
			rename := strings.NewReplacer("vm-1", "twin", "privateIpv4: 10.20.1.11", "privateIpv4: 10.20.1.111")
			second := rename.Replace(machineManifest(host))
			require.ErrorContains(t, s.tryApply(second),
				"twin (10.20.1.111): the host does not have the address 10.20.1.111; correct the address")
			s.sh(t, host, "ip address add 10.20.1.111/24 dev eth0")
			s.await(t, "machine", "twin", reconciled, "")
		}},
		{"two Machines that are one host", func(t *testing.T) {
			const want = "vm-1 (10.20.1.11): it is the same host as twin (10.20.1.111); correct its addresses, or delete one"
			require.ErrorContains(t, s.tryApply(machine), want)
			checkFails(t, want, "vm-1")
			s.airlift(t, "delete", "machine", "twin", "--wait")
			s.await(t, "machine", "vm-1", reconciled, "")
		}},
		{"a host that accepts TCP and then hangs", long(func(t *testing.T) {
			s.airlift(t, "delete", "machine", "vm-1", "--wait")
			signal := "systemctl kill --kill-whom=main ssh --signal="
			s.sh(t, host, signal+"STOP")
			require.ErrorContains(t, s.tryApply(machine), "vm-1 (10.20.1.11): "+
				"10.20.1.11:22 accepts connections but did not finish the SSH handshake in time; check that sshd")
			s.sh(t, host, signal+"CONT")
			s.await(t, "machine", "vm-1", reconciled, "")
		})},
		{"an OpenVPN that is not ours, and its port", func(t *testing.T) {
			s.sh(t, host, `mkdir /etc/openvpn; echo theirs >/etc/openvpn/server.conf
				systemd-run --quiet --unit=theirs /usr/local/bin/openvpn infinity
				systemd-run --quiet --unit=squatter --socket-property=ListenDatagram=1194 /bin/true`)
			before := s.footprint(t, host)
			pid := s.pid(t, host, "theirs")
			want := "the host has an openvpn that is not Airlift's (process " + pid +
				", /etc/openvpn/server.conf), which is never touched; remove it"
			checkFails(t, "vm-1 (10.20.1.11), for OpenVpn: "+want)
			assert.Contains(t, s.airlift(t, "check", "--for", "etcd"), "fit for Etcd")
			assert.Regexp(t, `FIT FOR.*\nvm-1 .* Etcd .*not fit for OpenVpn: the host has an openvpn`,
				s.airlift(t, "get", "machines"))
			manifest := "{kind: FloatingIp, metadata: {name: gate}, spec: {address: " + firstAddress + "}}\n" +
				vpnServer("floatingIpId: gate")
			plan, err := s.try(manifest, airliftPath, "plan", "-f", "-")
			assert.Contains(t, plan, "vm-1 (10.20.1.11): "+want, err)
			err = s.tryApply(manifest)
			assert.Empty(t, s.get(t, "machine", "vm-1").Status.ClaimedBy)
			require.ErrorContains(t, err, "vm-1 (10.20.1.11): "+want)
			require.ErrorContains(t, err, "UDP port 1194 is in use")
			s.airlift(t, "delete", "open-vpn", "gate", "--wait")
			s.assertFootprint(t, host, before)
			assert.Equal(t, pid, s.pid(t, host, "theirs"))
			s.sh(t, host, "rm -r /etc/openvpn; systemctl stop theirs squatter.socket")
			s.airlift(t, "check")
		}},
		{"an etcd that is not ours", func(t *testing.T) {
			s.sh(t, host, `mkdir -p /var/lib/etcd/default/member; systemd-run --quiet --unit=theirs /usr/local/bin/etcd infinity
				systemd-run --quiet --unit=squatter --socket-property=ListenStream=2380 /bin/true`)
			before := s.footprint(t, host)
			pid := s.pid(t, host, "theirs")
			require.ErrorContains(t, s.tryApply(kv("a")),
				"vm-1 (10.20.1.11): the host has an etcd that is not Airlift's (process "+pid+
					", /var/lib/etcd/default/member), which is never touched")
			assert.Empty(t, s.get(t, "machine", "vm-1").Status.ClaimedBy, "its status called it fit")
			s.assertFootprint(t, host, before)
			assert.Equal(t, pid, s.pid(t, host, "theirs"))
			s.sh(t, host, "rm -r /var/lib/etcd; systemctl stop theirs")
		}},
		{"a port in use", func(t *testing.T) {
			s.await(t, "etcd", "kv", unableToReconcile,
				"vm-1 (10.20.1.11): port 2380 is in use by another program; stop that program")
			s.sh(t, host, "systemctl stop squatter.socket")
			s.await(t, "etcd", "kv", reconciled, "")
			s.requireServing(t, 1)
			assert.Contains(t, s.airlift(t, "check"), `ok, in use for Etcd "kv", instance a`)
		}},
	})
}
