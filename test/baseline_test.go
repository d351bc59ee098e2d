package test

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	cfssllog "github.com/cloudflare/cfssl/log"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"airlift.example/airlift/internal/lab"
	"airlift.example/airlift/internal/parallel"
	"airlift.example/airlift/internal/pki"
)

// baselines is what Airlift is compared with. Its directory has etcd and ready-made certificates.
type baselines struct {
	*site
	hosts        []*lab.Host
	dir, version string
}

//nolint:revive // it has the form of a method of Host
func wipe(host *lab.Host, ctx context.Context) error { return host.Wipe(ctx, false) }

func (s *site) prepareBaselines(b *testing.B, hosts []*lab.Host) baselines {
	cfssllog.Level = cfssllog.LevelError
	m := baselines{s, hosts, filepath.Join(s.dir, "baselines"), openBundle(b, bundlePath).DefaultVersion("etcd")}
	s.airlift(b, "bundle", "extract", bundlePath, "etcd@"+m.version, "--trust", trustPath, "--out", m.dir)
	authority, err := pki.NewAuthority("baselines")
	require.NoError(b, err)
	pair, err := authority.Issue("member", "127.0.0.1", hosts[0].IP(), hosts[1].IP(), hosts[2].IP())
	require.NoError(b, err)
	var knownHosts string
	for _, host := range hosts {
		key, err := host.HostKey()
		require.NoError(b, err)
		knownHosts += host.IP() + " " + key + "\n"
	}
	m.write(b, map[string]string{
		"ca-etcd.pem": authority.Certificate, "ca-etcd-key.pem": authority.Key, "known_hosts": knownHosts,
		"cert-etcd-peer.pem": pair.Certificate, "cert-etcd-peer-key.pem": pair.Key,
		"cert-etcd-server.pem": pair.Certificate, "cert-etcd-server-key.pem": pair.Key,
	})
	return m
}

func (m baselines) write(b *testing.B, files map[string]string) {
	for name, content := range files {
		require.NoError(b, os.WriteFile(filepath.Join(m.dir, name), []byte(content), 0o600))
	}
}

func (m baselines) sshOptions() string {
	return fmt.Sprintf("-F none -i %s -o IdentitiesOnly=yes -o UserKnownHostsFile=%s/known_hosts", m.KeyFile(), m.dir)
}

// floor copies etcd and the certificates to three hosts, starts it, and makes the first write.
func (m baselines) floor(b *testing.B, all samples) {
	all.time("s", func() {
		require.NoError(b, errors.Join(parallel.Each(m.hosts, func(host *lab.Host) error {
			return m.copyEtcd(host, startCommand(host, "new", m.hosts))
		})...))
		m.persist(b, "kv/put", `{"key": "Zmxvb3I="}`)
	})
	m.removeEtcd(b)
}

// joining is what etcd itself takes to grow from one member to three, on hosts that have it already.
func (m baselines) joining(b *testing.B, all samples) {
	for _, host := range m.hosts {
		require.NoError(b, m.copyEtcd(host, "true"))
	}
	m.sh(b, m.hosts[0], "cd /floor && "+startCommand(m.hosts[0], "new", m.hosts[:1]))
	m.persist(b, "kv/put", `{"key": "Zmxvb3I="}`)
	all.time("s", func() {
		for i, host := range m.hosts[1:] {
			var added struct{ Member struct{ ID string } }
			reply := m.persist(b, "cluster/member/add", `{"isLearner": true, "peerURLs": ["https://`+host.IP()+`:2380"]}`)
			require.NoError(b, json.Unmarshal([]byte(reply), &added))
			m.sh(b, host, "cd /floor && "+startCommand(host, "existing", m.hosts[:i+2]))
			m.persist(b, "cluster/member/promote", `{"ID": "`+added.Member.ID+`"}`)
		}
	})
	m.removeEtcd(b)
}

func (m baselines) copyEtcd(host *lab.Host, then string) error {
	const command = "cd %s && tar -c bin/etcd *.pem | ssh %s root@%s 'mkdir /floor && cd /floor && tar -x && %s'"
	_, err := m.try("", "sh", "-c", fmt.Sprintf(command, m.dir, m.sshOptions(), host.IP(), then))
	return err
}

func startCommand(host *lab.Host, state string, members []*lab.Host) string {
	var peers []string
	for _, member := range members {
		peers = append(peers, member.Name+"=https://"+member.IP()+":2380")
	}
	return fmt.Sprintf("systemd-run --quiet --unit=floor --same-dir /floor/bin/etcd --name %s --initial-cluster %s "+
		"--listen-peer-urls https://%[3]s:2380 --initial-advertise-peer-urls https://%[3]s:2380 "+
		"--listen-client-urls https://%[3]s:2379 --advertise-client-urls https://%[3]s:2379 "+
		"--cert-file %[4]s.pem --key-file %[4]s-key.pem --peer-cert-file %[4]s.pem --peer-key-file %[4]s-key.pem "+
		"--peer-trusted-ca-file ca-etcd.pem --initial-cluster-state %[5]s",
		host.Name, strings.Join(peers, ","), host.IP(), "cert-etcd-peer", state)
}

// persist repeats a call to the first member until it succeeds.
func (m baselines) persist(b *testing.B, path, body string) (reply string) {
	require.Eventually(b, func() bool {
		var err error
		reply, err = m.fetch("https://"+m.hosts[0].IP()+":2379/v3/"+path, "", body)
		return err == nil
	}, patience, 10*time.Millisecond)
	return reply
}

func (m baselines) removeEtcd(b *testing.B) {
	for _, host := range m.hosts {
		m.sh(b, host, "systemctl kill --signal=KILL floor; systemctl stop floor; systemctl reset-failed; rm -r /floor")
	}
}

func roleCheckout(b *testing.B) string {
	path := os.Getenv("ROLE")
	if path == "" {
		return ""
	}
	require.True(b, filepath.IsAbs(path), "ROLE must be the absolute path of a checkout of githubixx/ansible-role-etcd")
	_, err := exec.LookPath("ansible-playbook")
	require.NoError(b, err)
	return path
}

// role runs githubixx/ansible-role-etcd twice, with pipelining, on hosts that already have Python.
func (m baselines) role(b *testing.B, checkout string) func(*testing.B, samples) {
	var defaults struct {
		Settings map[string]string `yaml:"etcd_settings"`
	}
	text, err := os.ReadFile(filepath.Join(checkout, "defaults", "main.yml"))
	require.NoError(b, err)
	require.NoError(b, yaml.Unmarshal(text, &defaults))
	delete(defaults.Settings, "enable-v2") // etcd 3.6 has no such flag
	url, digest := m.serveRelease(b)
	vars := map[string]any{
		"etcd_settings":              defaults.Settings,
		"etcd_version":               m.version,
		"etcd_interface":             "eth0",
		"etcd_ca_conf_directory":     m.dir,
		"etcd_architecture":          "amd64",
		"etcd_download_url":          url,
		"etcd_download_url_checksum": digest,
		"ansible_python_interpreter": "/usr/bin/python3",
	}
	play := map[string]any{"hosts": "k8s_etcd", "gather_facts": false, "roles": []string{checkout}, "vars": vars}
	playbook, err := json.Marshal([]any{play})
	require.NoError(b, err)
	inventory := "[k8s_etcd]\n"
	for _, host := range m.hosts {
		inventory += host.Name + " ansible_user=root ansible_host=" + host.IP() + "\n"
	}
	m.write(b, map[string]string{"site.yml": string(playbook), "inventory": inventory})

	return func(b *testing.B, all samples) {
		m.each(b, m.hosts, wipe)
		for _, host := range m.hosts {
			m.installPackages(b, host, "python3")
		}
		control := b.TempDir()
		for _, unit := range []string{"s", "s/rerun"} {
			all.time(unit, func() {
				out, err := m.try("", "env", "LC_ALL=C.UTF-8", "ANSIBLE_PIPELINING=1", "ANSIBLE_SSH_CONTROL_PATH="+control+"/%%h",
					"ansible-playbook", "--ssh-common-args", m.sshOptions(), "-i", m.dir+"/inventory", m.dir+"/site.yml")
				require.NoError(b, err, out)
			})
		}
	}
}

// serveRelease offers the bundle's etcd inside the lab, packed as its makers pack it.
func (m baselines) serveRelease(b *testing.B) (url, digest string) {
	m.airlift(b, "bundle", "extract", bundlePath, "etcd-tools@"+m.version, "--trust", trustPath, "--out", m.dir+"/tools")
	_, err := m.try("", "sh", "-ec", `cd "$0"; mkdir "$1"; cp bin/* tools/bin/* "$1"; tar -czf release.tar.gz "$1"`,
		m.dir, "etcd-v"+m.version+"-linux-amd64")
	require.NoError(b, err)
	release, err := os.ReadFile(m.dir + "/release.tar.gz")
	require.NoError(b, err)
	var listener net.Listener
	require.NoError(b, m.Router("").Enter(func() (err error) {
		listener, err = new(net.ListenConfig).Listen(m.ctx, "tcp", hubInVpc+":0")
		return err
	}))
	b.Cleanup(func() { _ = listener.Close() })
	go func() {
		_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(release) }))
	}()
	return "http://" + listener.Addr().String() + "/release.tar.gz", fmt.Sprintf("sha256:%x", sha256.Sum256(release))
}
