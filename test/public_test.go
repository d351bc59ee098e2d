package test

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"airlift.example/airlift/internal/lab"
	"airlift.example/airlift/internal/parallel"
)

const withExporter = "addons: [{name: node_exporter, version: 1.12.1}]"

func publicVM(n int, nat bool) lab.HostSpec {
	spec := vm(n)
	spec.Public = []lab.Public{{NAT: nat}}
	return spec
}

// watchFromOutside keeps knocking at the ports on all of the hosts' addresses. It returns those that ever
// answered, and fails the test unless sshd did at each public address, which shows that the knocks arrive.
func (s *site) watchFromOutside(t *testing.T, hosts []*lab.Host, ports ...int) (stop func() []string) {
	ctx, cancel := context.WithCancel(s.ctx)
	t.Cleanup(cancel)
	var answered sync.Map
	var watchers sync.WaitGroup
	for _, host := range hosts {
		for _, address := range []string{host.PublicIP(), host.IP()} {
			for _, port := range append([]int{22}, ports...) {
				watchers.Go(func() {
					target := fmt.Sprintf("%s:%d", address, port)
					for last := false; !last; <-time.After(50 * time.Millisecond) {
						last = ctx.Err() != nil
						if s.acceptsAt(s.Outside().Dial, target) {
							answered.Store(target, true)
							return
						}
					}
				})
			}
		}
	}
	return func() (open []string) {
		cancel()
		watchers.Wait()
		for _, host := range hosts {
			_, arrived := answered.Load(host.PublicIP() + ":22")
			assert.True(t, arrived, "the outside has no route to %s", host.Name)
		}
		for target := range answered.Range {
			if !strings.HasSuffix(target.(string), ":22") {
				open = append(open, target.(string))
			}
		}
		return open
	}
}

func TestPublicCluster(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	all := s.boot(t, publicVM(1, false), vm(2), publicVM(3, true), publicVM(4, false))
	hosts := []*lab.Host{all[0], all[2], all[3]}
	s.serve(t)
	s.register(t, all...)
	stopWatching := s.watchFromOutside(t, hosts, 2380, 2381, 2382, 9100)
	require.NoError(t, s.tryApply(kv("a", "createPublicIpv4: true", withExporter)))
	require.NoError(t, s.tryApply(kv("abc", "createPublicIpv4: true", withExporter)))
	cluster := s.get(t, "etcd", "kv")
	servesOutside := func(t *testing.T) {
		for _, host := range hosts {
			// The client checks that the certificate names the address.
			eventually(t, func(c *assert.CollectT) {
				_, err := rootClient(t, s.Outside(), cluster, host.PublicIP()).Put(s.ctx, "from", "outside")
				assert.NoError(c, err)
			})
		}
	}

	runStages(t, []stage{
		{"serves gRPC at each public address", func(t *testing.T) {
			for i, host := range hosts {
				assert.Equal(t, host.PublicIP(), cluster.Status.Instances[i].PublicIPv4)
			}
			assert.Contains(t, s.airlift(t, "etcd", "env", "kv", "--public"), "https://"+hosts[1].PublicIP()+":2379")
			servesOutside(t)
			s.requireServing(t, 3)
		}},
		{"tells the outside nothing without a login", func(t *testing.T) {
			for _, host := range hosts[:2] {
				anonymous := etcdClient(t, s.Outside(), cluster.Status.CACert, "", host.PublicIP())
				_, getErr := anonymous.Get(s.ctx, "from", clientv3.WithSerializable())
				_, listErr := anonymous.MemberList(s.ctx)
				_, leaseErr := anonymous.Grant(s.ctx, 1)
				for _, err := range []error{getErr, listErr, leaseErr} {
					assert.ErrorContains(t, err, "user name is empty")
				}
				for _, path := range []string{"/metrics", "/health", "/version", "/debug/vars"} {
					assert.NotEqual(t, http.StatusOK, s.statusFromOutside(t, "https://"+host.PublicIP()+":2379"+path), path)
					_, err := s.fetch(fmt.Sprintf("https://%s:%d%s", host.IP(), cluster.Status.HTTPPort, path),
						cluster.Status.CACert, "")
					assert.NoError(t, err, "the VPC is served")
				}
			}
		}},
		{"comes back closed after a power cut", func(t *testing.T) {
			s.kill(t)
			s.each(t, hosts, (*lab.Host).Stop)
			s.each(t, hosts, (*lab.Host).Start)
			servesOutside(t)
			for _, host := range hosts {
				eventually(t, func(c *assert.CollectT) {
					assert.True(c, s.accepts(s.Dial, host, 2380) && s.accepts(s.Dial, host, 9100))
				})
			}
			assert.Empty(t, stopWatching())
			s.serve(t)
		}},
		{"restores its own rules without the daemon, and the gate as it was", func(t *testing.T) {
			s.kill(t)
			host := hosts[1]
			flush := hostNft + " flush ruleset"
			const rules = hostNft + " list ruleset | sort"
			s.assertRestored(t, host, rules, flush, hostNft+" flush table inet airlift_etcd",
				hostNft+" delete table inet airlift_node_exporter")
			for _, port := range []int{2380, 2381, 2382, 9100} {
				assert.False(t, s.acceptsAt(s.Outside().Dial, fmt.Sprintf("%s:%d", host.PublicIP(), port)), port)
			}
			assert.True(t, s.accepts(s.Dial, host, 2379))

			s.sh(t, host, "rm /var/lib/airlift-etcd/open.nft; "+hostNft+" --file /etc/airlift-etcd/firewall.nft")
			s.assertRestored(t, host, rules, flush, hostNft+" delete table inet airlift_etcd_gate")
			assert.False(t, s.accepts(s.Dial, host, 2379))

			s.serve(t, "--resync=5s")
			servesOutside(t)
			s.await(t, "etcd", "kv", reconciled, "")
			assert.Equal(t, "0", s.sh(t, host, "systemctl show --value -p NRestarts "+guardUnit))
		}},
		{"follows a Machine's new public address without a restart", long(func(t *testing.T) {
			pids := s.pids(t, hosts, etcdUnit)
			s.submit(t, strings.Replace(machineManifest(hosts[1]), hosts[1].PublicIP(), "203.0.113.99", 1))
			eventually(t, func(c *assert.CollectT) {
				conn, err := s.Dial(s.ctx, "tcp", hosts[1].IP()+":2382")
				require.NoError(c, err)
				secured := tls.Client(conn, &tls.Config{InsecureSkipVerify: true})
				defer secured.Close()
				require.NoError(c, secured.HandshakeContext(s.ctx))
				assert.NoError(c, secured.ConnectionState().PeerCertificates[0].VerifyHostname("203.0.113.99"))
			})
			s.await(t, "etcd", "kv", reconciled, "")
			assert.Equal(t, pids, s.pids(t, hosts, etcdUnit))
		})},
	})
}

// statusFromOutside returns the best status that HTTP/1.1 or HTTP/2 gets, or 0 if neither is answered.
func (s *site) statusFromOutside(t *testing.T, url string) int {
	var best atomic.Int32
	parallel.Each([]bool{false, true}, func(http2 bool) error {
		web := http.Client{Timeout: 20 * time.Second, Transport: &http.Transport{
			DialContext: s.Outside().Dial, ForceAttemptHTTP2: http2, DisableKeepAlives: true,
			TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
		}}
		request, err := http.NewRequestWithContext(s.ctx, http.MethodGet, url, nil)
		assert.NoError(t, err)
		response, err := web.Do(request)
		if err != nil {
			return err
		}
		if best.Load() != http.StatusOK {
			best.Store(int32(response.StatusCode))
		}
		return response.Body.Close()
	})
	return int(best.Load())
}

func TestTwoVpcsWithTheSameAddresses(t *testing.T) {
	requireLong(t)
	t.Parallel()
	s := newSite(t)
	vpcs := []string{"blue", "green"}
	hosts := map[string][]*lab.Host{}
	manifest := ""
	for _, vpc := range vpcs {
		specs := []lab.HostSpec{publicVM(1, true), publicVM(2, false), vm(3)}
		for i := range specs {
			specs[i].Vpc = vpc
			specs[i].Name = fmt.Sprint(vpc, "-", i+1)
		}
		hosts[vpc] = s.boot(t, specs...)
		manifest += strings.NewReplacer("site", vpc, "app", vpc).Replace(network)
		for _, host := range hosts[vpc] {
			route := "address: " + host.PublicIP()
			if host.PublicIP() == "" {
				route = fmt.Sprintf("jump: [{address: %s, privateKeyId: ops}]", hosts[vpc][0].PublicIP())
			}
			manifest += fmt.Sprintf("---\n{kind: Machine, metadata: {name: %s}, spec: {vpcSubnetId: %s, privateIpv4: %s, "+
				"ssh: {privateKeyId: ops, %s}}}\n",
				host.Name, vpc, host.IP(), route)
		}
		manifest += "---\n" + strings.ReplaceAll(etcdManifest(vpc, 3, withExporter), "app", vpc) + "\n---\n"
	}
	exposed := hosts["blue"][:2]
	stopWatching := s.watchFromOutside(t, exposed, 2379, 2380, 9100)
	s.serve(t)
	s.airlift(t, "ssh-key", "add", "ops", s.KeyFile())
	require.NoError(t, s.tryApply(manifest))

	clients := map[string]*clientv3.Client{}
	for _, vpc := range vpcs {
		clients[vpc] = rootClient(t, s.Router(vpc), s.get(t, "etcd", vpc), "10.20.1.11", "10.20.1.12", "10.20.1.13")
		_, err := clients[vpc].Put(s.ctx, "colour", vpc)
		require.NoError(t, err)
	}
	pids := s.pids(t, hosts["green"], etcdUnit)
	events := s.events(t, s.get(t, "etcd", "green").key())

	s.each(t, exposed, (*lab.Host).Stop)
	s.each(t, exposed, (*lab.Host).Start)
	for _, host := range exposed {
		eventually(t, func(c *assert.CollectT) {
			assert.True(c, s.accepts(s.Router("blue").Dial, host, 2379) && s.accepts(s.Router("blue").Dial, host, 9100))
		})
	}
	assert.Empty(t, stopWatching(), "a private cluster answers outside")
	require.NoError(t, s.tryApply(strings.ReplaceAll(etcdManifest("blue", 1, withExporter), "app", "blue")))

	for _, vpc := range vpcs {
		eventually(t, func(c *assert.CollectT) {
			read, err := clients[vpc].Get(s.ctx, "colour")
			require.NoError(c, err)
			assert.Equal(c, vpc, string(read.Kvs[0].Value))
		})
	}
	assert.Equal(t, pids, s.pids(t, hosts["green"], etcdUnit))
	for _, e := range s.events(t, s.get(t, "etcd", "green").key())[len(events):] {
		assert.NotEqual(t, "Step", e.Type, e.Message)
	}
	members, err := clients["green"].MemberList(s.ctx)
	require.NoError(t, err)
	assert.Len(t, members.Members, 3)
}
