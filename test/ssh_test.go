package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/lab"
)

func (s *site) keygen(t *testing.T, args ...string) {
	t.Helper()
	_, err := s.try("", "ssh-keygen", append([]string{"-q"}, args...)...)
	require.NoError(t, err)
}

// keyPair returns the path of a new private key, and its public one.
func (s *site) keyPair(t *testing.T, name, kind string) (path, public string) {
	t.Helper()
	path = filepath.Join(s.dir, name)
	s.keygen(t, "-t", kind, "-N", "", "-f", path)
	return path, readLine(t, path+".pub")
}

func readLine(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return strings.TrimSpace(string(text))
}

// configureSshd replaces the settings of its last call.
func (s *site) configureSshd(t *testing.T, host *lab.Host, settings string) {
	t.Helper()
	s.onHost(
		t,
		host,
		settings+"\n",
		"cat >/etc/ssh/sshd_config.d/0-test.conf; systemctl reset-failed; systemctl restart ssh",
	)
	require.NoError(t, host.Start(s.ctx))
}

func TestHardenedLogins(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	host := s.boot(t, vm(1))[0]
	s.serve(t)
	s.register(t)
	const admin = "user: admin, privateKeyId: ops"
	require.NoError(t, s.tryApply(withSSH(host, admin)))
	checkPasses := func(t *testing.T, fields string) {
		s.submit(t, withSSH(host, fields))
		assert.Contains(t, s.airlift(t, "check", "--for", "etcd"), "fit for Etcd")
	}
	checkFails := func(t *testing.T, fields, want string) {
		s.submit(t, withSSH(host, fields))
		_, err := s.try("", airliftPath, "check", "--for", "etcd")
		assert.ErrorContains(t, err, want)
	}
	authority, authorityKey := s.keyPair(t, "ca", "ed25519")

	runStages(t, []stage{
		{"a user's certificate, and its expiry", func(t *testing.T) {
			key, _ := s.keyPair(t, "signed", "rsa")
			sign := func(validity string) {
				s.keygen(t, "-s", authority, "-I", "airlift", "-n", "root", "-V", validity, key+".pub")
				s.airlift(t, "ssh-key", "add", "signed", key)
			}
			s.onHost(t, host, authorityKey, "cat >/etc/ssh/user_ca.pub")
			s.configureSshd(t, host, "TrustedUserCAKeys /etc/ssh/user_ca.pub")
			sign("-1d:+52w")
			checkPasses(t, "privateKeyId: signed")
			assert.NotContains(t, s.airlift(t, "check"), "warning")

			sign("-52w:+1d")
			assert.Contains(t, s.airlift(t, "check"), "with a warning")
			assert.Contains(t, s.airlift(t, "get", "ssh-keys"), "its certificate expires at")
			eventually(t, func(c *assert.CollectT) {
				assert.Contains(c, s.airlift(c, "get", "machines"), "the SSH certificate for root@10.20.1.11:22 expires")
			})
			sign("-52w:-1d")
			checkFails(t, "privateKeyId: signed", "its certificate has expired")
		}},
		{"a host CA", func(t *testing.T) {
			trusting := fmt.Sprintf("%s, hostKey: '@cert-authority * %s'", admin, authorityKey)
			checkFails(t, trusting, "the host shows no host certificate")
			key, err := host.HostKey()
			require.NoError(t, err)
			path := filepath.Join(s.dir, "host")
			require.NoError(t, os.WriteFile(path+".pub", []byte(key), 0o600))
			certify := func(name string) {
				s.keygen(t, "-s", authority, "-h", "-I", "host", "-n", name, path+".pub")
				s.onHost(t, host, readLine(t, path+"-cert.pub"), "cat >/etc/ssh/host-cert.pub")
				s.configureSshd(t, host, "HostCertificate /etc/ssh/host-cert.pub")
			}
			certify("another")
			checkFails(t, trusting, `a certificate for ["another"], not for 10.20.1.11 or vm-1`)
			certify("vm-1")
			checkPasses(t, trusting)
			checkPasses(t, admin+", hostKey: '"+key+"'")
		}},
		{"only group16, or only group exchange", func(t *testing.T) {
			for _, exchange := range []string{"group16-sha512", "group-exchange-sha256"} {
				s.configureSshd(t, host, "KexAlgorithms diffie-hellman-"+exchange)
				checkPasses(t, admin)
			}
		}},
		{"no Ed25519", func(t *testing.T) {
			s.configureSshd(t, host, "PubkeyAcceptedAlgorithms ecdsa-sha2-nistp256,rsa-sha2-512")
			checkFails(t, admin, "as in FIPS mode, use an ECDSA or RSA key")
			key, public := s.keyPair(t, "fips", "ecdsa")
			s.onHost(t, host, "\n"+public, "cat >>/etc/ssh/authorized_keys")
			s.airlift(t, "ssh-key", "add", "fips", key)
			checkPasses(t, "privateKeyId: fips")
		}},
		{"UseDNS without a resolver", long(func(t *testing.T) {
			s.sh(t, host, "sed -i 's/timeout:1 attempts:1/timeout:12 attempts:2/' /etc/resolv.conf")
			require.NoError(t, host.LoadRules(s.ctx, "table inet own { chain in { type filter hook input priority 0; "+
				"meta l4proto icmp drop; }; }\n"))
			s.configureSshd(t, host, "UseDNS yes")
			checkPasses(t, "privateKeyId: fips")
		})},
		{"requiretty", func(t *testing.T) {
			s.configureSshd(t, host, "")
			s.sh(t, host, "echo 'Defaults requiretty' >/etc/sudoers.d/a")
			checkFails(t, admin, "end sudoers with 'Defaults:admin !requiretty'")
			s.sh(t, host, "echo 'Defaults:admin !requiretty' >/etc/sudoers.d/z")
			checkPasses(t, admin)
		}},
		{"an /opt from which no service could run", func(t *testing.T) {
			for _, c := range []struct{ damage, want, repair string }{
				{"chmod 750 /opt", "run 'chmod o+x /opt'", "chmod o+x /opt"},
				{"rmdir /opt; ln -s /srv/opt /opt", "/opt is a link to a directory that does not exist", "mkdir /srv/opt"},
				{"mount -t tmpfs -o noexec tmpfs /srv/opt", "is mounted noexec", "mount -o remount,exec /srv/opt"},
				{"ln -s /home/admin /opt/airlift", "which the services' sandboxes hide", "rm /opt/airlift"},
				{"mv /usr/bin/tar /root", "the host lacks tar; install", "mv /root/tar /usr/bin"},
			} {
				s.sh(t, host, c.damage)
				checkFails(t, admin, c.want)
				s.sh(t, host, c.repair)
			}
			checkPasses(t, admin)
		}},
	})
}

func TestManyMachinesBehindOneBastion(t *testing.T) {
	requireLong(t)
	t.Parallel()
	s := newSite(t)
	spec := vm(0)
	spec.Suite = "trixie" // whose sshd has PerSourcePenalties
	bastion := s.boot(t, spec)[0]
	var hosts []*lab.Host
	for n := 1; n <= 30; n += 3 {
		hosts = append(hosts, s.boot(t, vm(n), vm(n+1), vm(n+2))...)
	}
	s.serve(t)
	s.register(t)
	behind := func(host *lab.Host, key string) string {
		return withSSH(host, "privateKeyId: ops, jump: [{address: "+bastion.IP()+", privateKeyId: "+key+"}]")
	}
	logged := func(t *testing.T, text string) int {
		count, err := strconv.Atoi(s.sh(t, bastion, "journalctl -u ssh | grep -c '"+text+"' || true"))
		require.NoError(t, err)
		return count
	}

	var manifest string
	for _, host := range hosts[:25] {
		manifest += behind(host, "ops")
	}
	for _, host := range hosts[25:] {
		key, _ := s.keyPair(t, host.Name, "ed25519")
		s.airlift(t, "ssh-key", "add", host.Name, key)
		manifest += behind(host, host.Name)
	}
	require.ErrorContains(t, s.tryApply(manifest), "jump host 10.20.1.10:22: sshd refuses the key")
	table, err := s.try("", airliftPath, "check", "--for", "etcd")
	require.Error(t, err)
	assert.Equal(t, 5, strings.Count(err.Error(), "sshd refuses the key"), err)
	assert.Equal(t, 25, strings.Count(table, "fit for Etcd"), table)

	for _, host := range hosts[25:] {
		require.NoError(t, s.tryApply(behind(host, "ops")))
	}
	assert.Equal(t, 30, strings.Count(s.airlift(t, "check", "--for", "etcd"), "fit for Etcd"))
	assert.LessOrEqual(t, logged(t, "Accepted publickey"), 2, "one at first contact, and one with the pinned key")
	assert.Zero(t, logged(t, "drop connection"))

	require.NoError(t, s.tryApply(kv("abc")))
	s.requireServing(t, 3)
	// A target that falls silent must not take the bastion's connection with it.
	member := s.get(t, "etcd", "kv").Status.Instances[0].Machine
	silent, err := s.Host(member)
	require.NoError(t, err)
	require.NoError(t, silent.Cut(s.ctx))
	s.awaitCondition(t, "Unreachable")
	require.NoError(t, silent.Reconnect(s.ctx))
	s.await(t, "etcd", "kv", reconciled, "")
	assert.LessOrEqual(t, logged(t, "Accepted publickey"), 2)
}
