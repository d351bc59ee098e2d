package test

import (
	"crypto/tls"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"airlift.example/airlift/internal/lab"
)

func containing(lines []string, text string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return !strings.Contains(line, text) })
}

// versions asks the members themselves.
func (s *site) versions(t require.TestingT) (all []string) {
	out, err := s.etcdctl(t, "", "endpoint", "status")
	require.NoError(t, err)
	for line := range strings.Lines(out) {
		all = append(all, strings.Split(line, ", ")[2])
	}
	return all
}

func (s *site) servedUntil(t require.TestingT, host *lab.Host) time.Time {
	conn, err := s.Dial(s.ctx, "tcp", host.IP()+":2379")
	require.NoError(t, err)
	secured := tls.Client(conn, &tls.Config{InsecureSkipVerify: true, NextProtos: []string{"h2"}})
	defer secured.Close()
	require.NoError(t, secured.HandshakeContext(s.ctx))
	return secured.ConnectionState().PeerCertificates[0].NotAfter
}

// ageCertificates leaves the daemon down, and the members with certificates that have so long left.
func (s *site) ageCertificates(t *testing.T, hosts []*lab.Host, left time.Duration) {
	cluster := s.get(t, "etcd", "kv")
	s.kill(t)
	s.editRecord(t, cluster.key(), func(record map[string]any) {
		for _, each := range record["seats"].(map[string]any) {
			seat := each.(map[string]any)
			for _, name := range []string{"server", "peer"} {
				key := strings.Split(string(field(seat[name], "key")), "\n")[1]
				seat[name] = authorityOf(t, record).reissue(t, seat[name], left)
				for _, host := range hosts {
					s.sh(t, host, fmt.Sprintf("if grep -qF -e '%[1]s' %[2]s; then printf %%s '%[3]s%[4]s' >%[2]s; fi",
						key, "/etc/airlift-etcd/"+name+".pem", field(seat[name], "certificate"), field(seat[name], "key")))
				}
			}
		}
	})
	for _, host := range hosts {
		require.WithinDuration(t, time.Now().Add(left), s.servedUntil(t, host), 10*time.Minute)
	}
}

func (s *site) awaitFreshCertificates(t *testing.T, hosts []*lab.Host) {
	eventually(t, func(c *assert.CollectT) {
		for i, instance := range s.get(c, "etcd", "kv").Status.Instances {
			assert.Greater(c, time.Until(s.servedUntil(c, hosts[i])), 300*24*time.Hour)
			assert.Greater(c, time.Until(instance.CertificateExpiresAt), 300*24*time.Hour)
		}
	})
	s.await(t, "etcd", "kv", reconciled, "")
}

func TestMaintenanceUnderWrites(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	hosts := s.boot(t, vm(1), vm(2), vm(3))
	s.serve(t)
	s.register(t, hosts...)
	require.NoError(t, s.tryApply(kv("abc", "etcdVersion: '3.6'")))
	clients := s.startTraffic(t, hosts)
	old := s.versions(t)[0]

	runStages(t, []stage{
		{"an upgrade from a version that the bundle has dropped", func(t *testing.T) {
			s.restart(t, rebuiltBundle(t, "nftables", old)...)
			require.NoError(t, s.tryApply(kv("abc", "etcdVersion: '3.7'")))
			assert.Len(t, containing(s.versions(t), "3.7."), 3)
		}},
		{"a renewal", func(t *testing.T) {
			s.ageCertificates(t, hosts, time.Hour)
			s.serve(t, often)
			s.awaitFreshCertificates(t, hosts)
			s.restart(t)
		}},
		{"a rotation of the CA", func(t *testing.T) {
			s.airlift(t, "etcd", "rotate-ca", "kv", "--wait")
			clients.verify(t)
		}},
	})
	clients = s.startTraffic(t, hosts) // these have the new CA
	runStages(t, []stage{
		{"its end", func(t *testing.T) { s.airlift(t, "etcd", "rotate-ca", "kv", "--finish", "--wait") }},
		{"defragmenting, with the leader last and only after it has handed over", func(t *testing.T) {
			s.lead(t, "a")
			s.airlift(t, "pause", "etcd", "kv")
			for range 40 {
				_, err := clients.Put(s.ctx, "ballast", strings.Repeat("x", 1<<20))
				require.NoError(t, err)
			}
			deleted, err := clients.Delete(s.ctx, "ballast")
			require.NoError(t, err)
			_, err = clients.Compact(s.ctx, deleted.Header.Revision, clientv3.WithCompactPhysical())
			require.NoError(t, err)
			s.restart(t, often)
			var leader string
			eventually(t, func(c *assert.CollectT) {
				status := s.get(c, "etcd", "kv").Status
				require.Len(c, containing(status.PendingSteps, "defragmenting"), 3)
				i := slices.IndexFunc(status.Instances, func(i instanceStatus) bool { return i.Role == "leader" })
				require.NotEqual(c, -1, i, "there is no leader")
				leader = status.Instances[i].Machine
			})
			before := len(s.steps(0))
			s.airlift(t, "resume", "etcd", "kv")
			s.await(t, "etcd", "kv", reconciled, "")
			defragmented := s.steps(0).named(stepDefragment)
			require.Len(t, defragmented, 3)
			assert.Contains(t, defragmented[2].text, leader)
			assert.Equal(t, []string{stepTransferLeadership, stepDefragment}, s.steps(before).on(leader).names())
			for _, host := range hosts {
				s.sh(t, host, "test $(stat -c %s "+etcdData+"/member/snap/db) -lt 20000000")
			}
		}},
	})
	clients.verify(t)
}

func TestMaintenanceThroughFaultsAndKills(t *testing.T) {
	requireLong(t)
	t.Parallel()
	s := newSite(t)
	hosts := s.boot(t, vm(1), vm(2), vm(3))
	s.serve(t)
	s.register(t, hosts...)
	require.NoError(t, s.tryApply(kv("abc", "etcdVersion: '3.6'")))
	clients := s.startTraffic(t, hosts)
	first := s.get(t, "etcd", "kv")
	old := s.versions(t)
	awaitRenewal := func(t *testing.T) {
		before := len(s.steps(0))
		s.serve(t)
		s.awaitStep(t, before, stepPrepare, "vm-")
		s.kill(t)
		s.serve(t)
		s.awaitFreshCertificates(t, hosts)
	}

	runStages(t, []stage{
		{"a member that fails on the new version stops the roll, and is rolled back", func(t *testing.T) {
			s.lead(t, "a")
			const dropIn = "/etc/systemd/system/" + etcdUnit + ".d"
			s.sh(t, hosts[1],
				"mkdir -p "+dropIn+
					`; printf '[Service]\nExecStartPre=/bin/sh -c "/opt/airlift/current/etcd/bin/etcd --version | grep -qF 3.6."\n' >`+
					dropIn+"/picky.conf; systemctl daemon-reload")
			s.submit(t, kv("abc", "etcdVersion: '3.7'"))
			s.awaitStep(t, 0, stepRestart, "vm-2")
			eventually(t, func(c *assert.CollectT) {
				conditions := s.get(c, "etcd", "kv").Status.Conditions
				require.NotEmpty(c, conditions)
				assert.Equal(c, "vm-2", conditions[0].Host, conditions)
			})
			clients.awaitWrites(t)
			require.NoError(t, s.tryApply(kv("abc", "etcdVersion: '3.6'")))
			assert.Equal(t, old, s.versions(t))
			restarts := s.steps(0).named(stepRestart)
			require.NotEmpty(t, restarts)
			assert.Equal(t, restarts.on("vm-2"), restarts, "no other member was touched")
			s.sh(t, hosts[1], "rm -r "+dropIn+"; systemctl daemon-reload")
		}},
		{"an upgrade takes the leader last, and survives a kill at each step", func(t *testing.T) {
			s.lead(t, "b")
			eventually(t, func(c *assert.CollectT) {
				assert.Equal(c, "leader", s.get(c, "etcd", "kv").Status.Instances[1].Role)
			})
			plan, err := s.try(kv("abc", "etcdVersion: '3.7'"), airliftPath, "plan", "-f", "-")
			require.NoError(t, err)
			assert.Regexp(t, `(?s)snapshot before the upgrade.*vm-1.*vm-3.*vm-2`, plan)
			before := len(s.steps(0))
			s.kill(t)
			s.killAtEachStep(t, kv("abc", "etcdVersion: '3.7'"), "apply", "-f", "-")
			s.kill(t)
			s.serve(t)
			assert.Len(t, containing(s.versions(t), "3.7."), 3)
			restarts := s.steps(before).named(stepRestart)
			assert.Contains(t, restarts[len(restarts)-1].text, "vm-2")
			assert.Regexp(t, `3\.6\.\d+ +upgrade`, s.airlift(t, "etcd", "snapshots", "list", "kv"))
			require.ErrorContains(t, s.tryApply(kv("abc", "etcdVersion: '3.6'")), "cannot go back from 3.7")
		}},
		{"certificates are renewed with no restart", func(t *testing.T) {
			pids := s.pids(t, hosts, etcdUnit)
			s.ageCertificates(t, hosts, time.Hour)
			awaitRenewal(t)
			assert.Equal(t, pids, s.pids(t, hosts, etcdUnit))
		}},
		{"expired certificates are repaired", func(t *testing.T) {
			s.ageCertificates(t, hosts, -time.Hour)
			for _, host := range hosts {
				s.sh(t, host, "systemctl kill --signal=KILL "+etcdUnit+"; systemctl restart "+etcdUnit)
			}
			awaitRenewal(t)
			clients.awaitWrites(t)
		}},
		{"both CAs are trusted until a rotation is finished", func(t *testing.T) {
			before := len(s.steps(0))
			s.killAt(t, moment{step: stepRestart}, func() { s.airlift(t, "etcd", "rotate-ca", "kv") })
			s.serve(t)
			rotated := s.await(t, "etcd", "kv", reconciled, "")
			assert.True(t, rotated.Status.FormerCATrusted, s.steps(before))
			newCA, found := strings.CutSuffix(rotated.Status.CACert, first.Status.CACert)
			require.True(t, found)
			for _, ca := range []string{first.Status.CACert, newCA} {
				_, err := s.fetch("https://"+hosts[0].IP()+":2379/health", ca, "")
				require.NoError(t, err)
			}
			clients.verify(t)

			s.airlift(t, "etcd", "rotate-ca", "kv", "--finish", "--wait")
			assert.Equal(t, newCA, s.get(t, "etcd", "kv").Status.CACert)
			_, err := s.fetch("https://"+hosts[0].IP()+":2379/health", first.Status.CACert, "")
			require.ErrorContains(t, err, "unknown authority")
		}},
		{"the password changes through a kill", func(t *testing.T) {
			s.killAt(t, moment{step: stepSetPassword}, func() {
				s.submit(t, kv("abc", "etcdVersion: '3.7'", "rootPassword: the-second-password"))
			})
			s.serve(t)
			s.await(t, "etcd", "kv", reconciled, "")
			s.requireServing(t, 3)
			_, err := s.etcdctl(t, "ETCDCTL_USER=root:"+first.Spec.RootPassword+"; unset ETCDCTL_PASSWORD", "get", "probe")
			require.ErrorContains(t, err, "authentication failed")
		}},
		{"a password that etcd took just before a kill is found again", func(t *testing.T) {
			// The moment is too short to hit, so its state is made by hand.
			s.kill(t)
			s.editRecord(t, first.key(), func(record map[string]any) { record["nextPassword"] = "the-third-password" })
			_, err := s.etcdctl(t, "printf the-third-password >"+s.dir+"/typed; exec <"+s.dir+"/typed", "user", "passwd",
				"root", "--interactive=false")
			require.NoError(t, err)
			s.serve(t)
			require.NoError(t, s.tryApply(kv("abc", "etcdVersion: '3.7'", "rootPassword: the-fourth-password")))
			s.requireServing(t, 3)
		}},
	})
}
