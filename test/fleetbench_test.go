package test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/lab"
)

// peakMemory is the most that the daemon has had resident, in MB.
func (s *site) peakMemory(t require.TestingT) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.daemon.Process.Pid))
	require.NoError(t, err)
	kilobytes, err := strconv.ParseFloat(regexp.MustCompile(`VmHWM:\s+(\d+)`).FindStringSubmatch(string(status))[1], 64)
	require.NoError(t, err)
	return kilobytes * 1024 / 1e6
}

// BenchmarkStored fills the store with subnets, floating IPs and Machines. The Machines cannot be reached, and so are
// retried all the while.
func BenchmarkStored(b *testing.B) {
	s := newSite(b)
	s.serve(b, "--resync", "30s", "--listen", "127.0.0.1:8420")
	s.register(b)
	visit := s.consoleVisitor(b)
	require.NoError(b,
		s.tryApply("{kind: VpcSubnet, metadata: {name: wide}, spec: {vpcId: site, ipv4Cidr: 10.20.128.0/17}}"))
	web := http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", s.socket())
	}}}
	call := func(b *testing.B, all samples, unit, method, path, body string) {
		request, err := http.NewRequestWithContext(s.ctx, method, "http://airlift"+apiPrefix+path, strings.NewReader(body))
		require.NoError(b, err)
		all.time(unit, func() {
			response, err := web.Do(request)
			require.NoError(b, err)
			reply, _ := io.ReadAll(response.Body)
			require.NoError(b, response.Body.Close())
			require.Equal(b, http.StatusOK, response.StatusCode, string(reply))
		})
		all[unit][len(all[unit])-1] *= 1000
	}
	var machines, stored int
	machine := func(id string) string {
		machines++
		return fmt.Sprintf(`{"kind": "Machine", "metadata": {"id": %q, "name": "m%d"},
			"spec": {"vpcSubnetId": "wide", "privateIpv4": "10.20.%d.%d", "ssh": {"privateKeyId": "ops"}}}`,
			id, machines, 128+machines/250, 1+machines%250)
	}

	var small samples
	for _, size := range []int{1000, 10000} {
		for stored < size {
			var manifest []string
			for range 250 {
				n := stored / 4
				manifest = append(manifest, machine(newID()), machine(newID()),
					fmt.Sprintf("{kind: VpcSubnet, metadata: {name: s%d}, spec: {vpcId: site, ipv4Cidr: 10.20.%d.%d/30}}", n,
						10+n/64, n%64*4),
					fmt.Sprintf("{kind: FloatingIp, metadata: {name: f%d}, spec: {address: 198.18.%d.%d}}", n, n/250, 1+n%250))
				stored += 4
			}
			s.submit(b, strings.Join(manifest, "\n---\n"))
		}
		eventually(b, func(c *assert.CollectT) { assert.NotContains(c, s.ask(c, "/metrics"), `state="Scheduled"`) })
		found := measure(b, strconv.Itoa(size), func(b *testing.B, all samples) {
			for range 20 {
				id := newID()
				call(b, all, "ms/submit", "PUT", "/machine", machine(id))
				call(b, all, "ms/get", "GET", "/machine/"+id, "")
				call(b, all, "ms/page", "GET", "/machine/get-by-labels?maxPageSize=100", "")
			}
			for unit, path := range map[string]string{
				"ms/overview": "/", "ms/list": "/r/machine", "ms/form": "/r/machine/new",
				"ms/search": "/search?text=m7&labels=!rack",
			} {
				for range 5 {
					all.time(unit, func() { visit(path) })
					all[unit][len(all[unit])-1] *= 1000
				}
			}
			all["MB"] = []float64{s.peakMemory(b)}
		}, ratio{"submit-ratio", "ms/submit", small}, ratio{"get-ratio", "ms/get", small},
			ratio{"page-ratio", "ms/page", small})
		small = found
	}
}

// consoleVisitor logs in with a token, and returns a function that loads a page.
func (s *site) consoleVisitor(t testing.TB) func(path string) {
	cookies, err := cookiejar.New(nil)
	require.NoError(t, err)
	web := http.Client{Jar: cookies, Transport: &http.Transport{DialContext: s.Dial}}
	send := func(method, path, form string) {
		request, err := http.NewRequestWithContext(s.ctx, method, consoleURL+path, strings.NewReader(form))
		require.NoError(t, err)
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		response, err := web.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		page, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		require.Equal(t, http.StatusOK, response.StatusCode)
		require.Contains(t, string(page), "Log out")
	}
	send(http.MethodPost, "/login", "token="+s.airlift(t, "token", "create"))
	return func(path string) { send(http.MethodGet, path, "") }
}

// BenchmarkFleet makes one cluster, and then ten at once.
func BenchmarkFleet(b *testing.B) {
	s := newSite(b)
	var hosts []*lab.Host
	for n := 0; n < 30; n += 5 {
		hosts = append(hosts, s.boot(b, vm(n+1), vm(n+2), vm(n+3), vm(n+4), vm(n+5))...)
	}
	s.serve(b, "--resync", "30s")
	s.register(b, hosts...)
	for _, clusters := range []int{1, 10} {
		var manifests []string
		for n := range clusters {
			manifests = append(manifests, etcdManifest(fmt.Sprint("kv-", n), 3))
		}
		manifest := strings.Join(manifests, "\n---\n")
		measure(b, fmt.Sprint(3*clusters, "-hosts"), func(b *testing.B, all samples) {
			s.stop(b)
			s.serve(b, "--resync", "30s")
			s.timeApply(b, all, "s", manifest)
			all.add("MB", s.peakMemory(b))
			before := s.daemonTime(b)
			time.Sleep(time.Minute)
			all.add("daemon-ms/host/30s", (s.daemonTime(b)-before).Seconds()*1000/2/float64(3*clusters))
			for n := range clusters {
				cluster := s.get(b, "etcd", fmt.Sprint("kv-", n))
				client := rootClient(b, s.Router(""), cluster, cluster.Status.Instances[0].PrivateIPv4)
				members, err := client.MemberList(s.ctx)
				require.NoError(b, err)
				require.Len(b, members.Members, 3)
				require.NoError(b, client.Close())
			}
			_, err := s.try(manifest, airliftPath, "delete", "-f", "-", "--yes", "--wait")
			require.NoError(b, err)
		})
	}
}
