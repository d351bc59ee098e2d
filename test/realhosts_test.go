package test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/lab"
)

// ownRules lets in SSH alone, and shuts one neighbour out by name.
const ownRules = `table inet own {
	chain INPUT {
		type filter hook input priority filter; policy accept;
		iif "lo" accept
		ct state established,related accept
		log prefix "would drop " level debug
		meta l4proto udp drop
		ip saddr 10.20.1.66 drop
		tcp dport 22 accept comment "airlift"
		meta l4proto tcp reject with tcp reset
		reject
	}
	chain forward {
		type filter hook forward priority filter; policy drop;
	}
}
`

// onHost is sh with an input.
func (s *site) onHost(t testing.TB, host *lab.Host, stdin, script string) {
	t.Helper()
	cmd, err := host.Command(s.ctx, "sh", "-ec", script)
	require.NoError(t, err)
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, string(out))
}

// installPackages gives a Debian 12 host some of the bundle's packages for VPN servers, as its operator would.
func (s *site) installPackages(t testing.TB, host *lab.Host, packages string) {
	t.Helper()
	layer, err := openBundle(t, bundlePath).LayerFor("openvpn", "", runtime.GOARCH, "debian-12")
	require.NoError(t, err)
	cmd, err := host.Command(s.ctx, "sh", "-ec", `mkdir /srv/apt; tar -xzC /srv/apt; rm -f /etc/apt/sources.list.d/*
		echo 'deb [trusted=yes] file:/srv/apt ./' >/etc/apt/sources.list; apt-get -q update
		DEBIAN_FRONTEND=noninteractive apt-get -qy -o Dpkg::Options::=--force-unsafe-io \
			install --no-install-recommends `+packages)
	require.NoError(t, err)
	cmd.Stdin = layer.Reader()
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, string(out))
}

// newKey makes a key that only this host accepts, in place of the lab's.
func (s *site) newKey(t testing.TB, host *lab.Host, passphrase string) (path string) {
	t.Helper()
	path = filepath.Join(s.dir, host.Name+".key")
	_, err := s.try("", "ssh-keygen", "-q", "-t", "ed25519", "-N", passphrase, "-f", path)
	require.NoError(t, err)
	public, err := os.ReadFile(path + ".pub")
	require.NoError(t, err)
	s.sh(t, host, fmt.Sprintf("echo '%s' >/etc/ssh/authorized_keys", public))
	return path
}

func withSSH(host *lab.Host, fields string) string {
	return fmt.Sprintf("---\n{kind: Machine, metadata: {name: %s}, spec: {vpcSubnetId: app, privateIpv4: %s, "+
		"ssh: {%s}}}\n", host.Name, host.IP(), fields)
}

func TestOneClusterOnUnusualHosts(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	trixie := vm(1)
	trixie.Suite = "trixie"
	trixie.SSHPort = 2222
	hosts := s.boot(t, trixie, vm(2), vm(3), vm(4), vm(5))
	spartan, withUfw, withNft, slow := hosts[1], hosts[2], hosts[3], hosts[4]
	// This comes first, while the host still accepts the lab's key.
	t.Run("Debian 13's sudo is noticed if it logs", long(func(t *testing.T) { s.assertSudoLogIsNoticed(t, hosts[0]) }))

	const passphrase, lateAddress = "open sesame 42", "10.20.1.114"
	s.passwords.Store(passphrase, true)
	locked := s.newKey(t, hosts[0], passphrase)
	held := s.newKey(t, spartan, "")
	socket := filepath.Join(s.dir, "agent.sock")
	s.sh(t, spartan, `ssh-keygen -q -t rsa -N '' -f /etc/ssh/only_rsa
		sed -i 's,^HostKey.*,HostKey /etc/ssh/only_rsa,' /etc/ssh/sshd_config.d/lab.conf
		for dir in /tmp /var/tmp; do mount -t tmpfs -o noexec tmpfs $dir; done
		rm -rf /usr/lib/locale /etc/default/locale; sed -i '1i umask 077' /root/.bashrc; systemctl restart ssh`)
	require.NoError(t, spartan.Start(s.ctx))
	s.installPackages(t, withUfw, "ufw")
	s.sh(t, withUfw, "ufw allow from 10.20.0.0/16 to any port 22 proto tcp comment airlift; "+
		"ufw deny from 10.20.1.66; ufw --force enable")
	const python = "find /usr/bin/python* /usr/lib/python* /usr/local/lib -printf '%p %s %T@\n' | sort | sha256sum; " +
		"python3 --version"
	ownPython := s.sh(t, withUfw, python)
	ownUfw := s.sh(t, withUfw, "ufw show added")
	// The bundle's nft stands in for the host's own, which it would load its rules with at boot.
	s.onHost(t, withNft, ownRules, `cat >/etc/nftables.conf; ip address add `+lateAddress+`/24 dev eth0
		printf '%s\n' '[Service]' Type=oneshot RemainAfterExit=yes 'ExecStart=`+hostNft+` -f /etc/nftables.conf' \
			'[Install]' WantedBy=multi-user.target >/etc/systemd/system/nftables.service
		systemctl enable nftables`)
	require.NoError(t, withNft.LoadRules(s.ctx, ownRules))
	ownNft, err := withNft.Ruleset(s.ctx)
	require.NoError(t, err)
	require.NoError(t, slow.Throttle(s.ctx, 2e6))

	s.serve(t, "--ssh-agent", socket)
	s.register(t, withUfw, slow)
	runStages(t, []stage{
		{"a key with a passphrase, through sudo on another port", func(t *testing.T) {
			_, err := s.try("wrong", airliftPath, "ssh-key", "add", "locked", locked, "--passphrase-file", "-")
			require.ErrorContains(t, err, "does not open with that passphrase")
			_, err = s.try(passphrase+"\n", airliftPath, "ssh-key", "add", "locked", locked, "--passphrase-file", "-")
			require.NoError(t, err)
			require.NoError(t,
				s.tryApply(withSSH(hosts[0], "address: '"+hosts[0].SSHAddress()+"', user: admin, privateKeyId: locked")))
		}},
		{"a key in an ssh-agent, and only an RSA host key", func(t *testing.T) {
			s.airlift(t, "ssh-key", "add", "held", held+".pub", "--agent")
			require.ErrorContains(t, s.tryApply(withSSH(spartan, "privateKeyId: held")), "cannot reach the ssh-agent")
			require.NoError(t, s.Command(s.ctx, "ssh-agent", "-D", "-a", socket).Start())
			s.await(t, "machine", "vm-2", unableToReconcile, "the ssh-agent does not hold the key SHA256:")
			_, err := s.try("", "env", "SSH_AUTH_SOCK="+socket, "ssh-add", held)
			require.NoError(t, err)
			assert.Contains(t, s.await(t, "machine", "vm-2", reconciled, "").Status.HostKey, "ssh-rsa ")
		}},
		{"an SSH address that is not the private one", func(t *testing.T) {
			require.NoError(t, s.tryApply(strings.Replace(machineManifest(withNft), withNft.IP(), lateAddress, 1)))
			assert.Regexp(t, `vm-1 +10.20.1.11 +Debian GNU/Linux 13 \(trixie\) +\w+ +\+0.0s +fit for Etcd, fit for OpenVpn`,
				s.airlift(t, "check"))
		}},
		{"a slow link is cut in the middle of an upload", func(t *testing.T) {
			s.submit(t, kv("abcde", withExporter))
			eventually(t, func(c *assert.CollectT) {
				s.sh(c, slow, "find /opt/airlift/incoming -name ansible -size +1M | grep .")
			})
			require.NoError(t, slow.Cut(s.ctx))
			eventually(t, func(c *assert.CollectT) { assert.Regexp(c, `vm-5 \(10.20.1.15\): .*upload ansible`, s.log()) })
			require.NoError(t, slow.Throttle(s.ctx, 1e9))
			require.NoError(t, slow.Reconnect(s.ctx))
			s.await(t, "etcd", "kv", reconciled, "")
			s.sh(t, slow, "test ! -e /opt/airlift/incoming")
		}},
		{"all serve, through their own firewalls", func(t *testing.T) {
			s.requireServing(t, 5)
			endpoints := s.get(t, "etcd", "kv").Status.NodeExporterEndpoints
			require.Len(t, endpoints, 5)
			for _, endpoint := range endpoints {
				assert.True(t, s.acceptsAt(s.Dial, endpoint), endpoint)
				assert.False(t, s.acceptsAt(s.Outside().Dial, endpoint), endpoint)
			}
			assert.Contains(t, s.sh(t, withUfw, "ufw show added"), ownUfw)
			rules, err := withNft.Ruleset(s.ctx)
			require.NoError(t, err)
			const opening = `\s+ip saddr 10.20.0.0/16 tcp dport \d+ accept comment "managed-by-airlift"`
			assert.Regexp(t, `10.20.1.66 drop\s+tcp dport 22 .*(`+opening+`){4}\s+.*reject with tcp reset`, rules)
			assert.Equal(t, ownPython, s.sh(t, withUfw, python))
		}},
		{"a reloaded firewall is opened again", func(t *testing.T) {
			s.airlift(t, "pause", "etcd", "kv")
			require.NoError(t, withNft.LoadRules(s.ctx, "flush ruleset\n"+ownRules))
			eventually(t, func(c *assert.CollectT) { assert.True(c, s.acceptsAt(s.Dial, lateAddress+":2379")) })
			s.sh(t, withNft, hostNft+" list table inet airlift_etcd")
			s.airlift(t, "resume", "etcd", "kv")
			s.await(t, "etcd", "kv", reconciled, "")
		}},
		{"the private address appears late at a boot without the daemon", long(func(t *testing.T) {
			s.kill(t)
			require.NoError(t, withNft.Stop(s.ctx))
			require.NoError(t, withNft.Start(s.ctx))
			eventually(t, func(c *assert.CollectT) {
				s.sh(c, withNft, "journalctl -b -u "+etcdUnit+" | grep 'cannot assign requested address'")
			})
			s.sh(t, withNft, "systemctl is-active nftables; ip address add "+lateAddress+"/24 dev eth0")
			eventually(t, func(c *assert.CollectT) {
				_, err := s.etcdctl(c, only(lateAddress), "put", "late", "")
				assert.NoError(c, err)
				assert.True(c, s.acceptsAt(s.Dial, lateAddress+":9100"))
			})
			s.serve(t, "--ssh-agent", socket)
		})},
		{"a delete leaves the firewalls as they were", func(t *testing.T) {
			s.airlift(t, "delete", "etcd", "kv", "--yes", "--wait")
			rules, err := withNft.Ruleset(s.ctx)
			require.NoError(t, err)
			assert.Equal(t, ownNft, rules)
			assert.Equal(t, ownUfw, s.sh(t, withUfw, "ufw show added"))
			assert.Equal(t, ownPython, s.sh(t, withUfw, python))
		}},
	})
}
