package test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/lab"
)

const (
	etcdUnit     = "airlift-etcd.service"
	exporterUnit = "airlift-node-exporter.service"
	etcdData     = "/var/lib/airlift-etcd/data"
	etcdConfig   = "/etc/airlift-etcd/etcd.env"
	receiptFile  = "/var/lib/airlift-agent/receipt"
	ownerFile    = "/var/lib/airlift-agent/owner"
)

// await returns the resource once it has the state, and a message that holds the text.
func (s *site) await(t testing.TB, kind, name string, state string, text string) (r *object) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) {
		r = s.get(c, kind, name)
		assert.Equal(c, state, r.Status.State, r.Status.Message)
		assert.Contains(c, r.Status.Message, text)
	})
	return r
}

// awaitCondition returns the message of a condition of kv's, once there is one with the reason.
func (s *site) awaitCondition(t testing.TB, reason string) (message string) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) {
		status := s.get(c, "etcd", "kv").Status
		for _, found := range status.Conditions {
			if found.Reason == reason {
				message = found.Host + ": " + found.Message
			}
		}
		assert.NotEmpty(c, message, "no %s, but: %s", reason, status.Message)
	})
	return message
}

// etcdctl runs the bundle's etcdctl with what `airlift etcd env kv` prints, changed by the shell text in override.
func (s *site) etcdctl(t require.TestingT, override string, args ...string) (string, error) {
	program := filepath.Join(s.dir, "bin", "etcdctl")
	if _, err := os.Stat(program); err != nil {
		s.airlift(t, "bundle", "extract", bundlePath, "etcd-tools", "--trust", trustPath, "--out", s.dir)
	}
	// Kept in a file, for when the daemon is down.
	exports := filepath.Join(s.dir, "kv.env")
	if out, err := s.try("", airliftPath, "etcd", "env", "kv"); err == nil {
		require.NoError(t, os.WriteFile(exports, []byte(out), 0o600))
	}
	// By default a login has two seconds, which would measure how busy the machine is.
	const patient = "export ETCDCTL_DIAL_TIMEOUT=30s ETCDCTL_COMMAND_TIMEOUT=30s\n"
	return s.try("", "sh",
		append([]string{"-ec", patient + ". " + exports + "\n" + override + "\nexec \"$@\"", "sh", program}, args...)...)
}

func only(address string) string { return "ETCDCTL_ENDPOINTS=https://" + address + ":2379" }

// requireServing writes through each member of kv and reads through the next.
// It also checks that they are one cluster of voters.
func (s *site) requireServing(t testing.TB, size int) {
	t.Helper()
	instances := s.get(t, "etcd", "kv").Status.Instances
	require.Len(t, instances, size)
	for i, instance := range instances {
		value := newID()
		_, err := s.etcdctl(t, only(instance.PrivateIPv4), "put", "probe", value)
		require.NoError(t, err)
		read, err := s.etcdctl(t, only(instances[(i+1)%size].PrivateIPv4), "get", "probe", "--print-value-only")
		require.NoError(t, err)
		require.Equal(t, value, read)
	}
	members, err := s.etcdctl(t, "", "member", "list")
	require.NoError(t, err)
	require.Len(t, regexp.MustCompile(`(?m), started, .*, false$`).FindAllString(members, -1), size, members)
	require.Len(t, strings.Split(members, "\n"), size, members)
}

// fetch makes an HTTP request from inside the VPC. With a body it is a POST, and without a CA it trusts any server.
func (s *site) fetch(url, caCert, body string) (string, error) {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(caCert))
	web := http.Client{Timeout: 20 * time.Second, Transport: &http.Transport{
		DialContext: s.Dial, DisableKeepAlives: true,
		TLSClientConfig: &tls.Config{RootCAs: roots, InsecureSkipVerify: caCert == ""},
	}}
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(s.ctx, method, url, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	response, err := web.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, text)
	}
	return string(text), err
}

// awaitResyncs returns once the daemon has made that many whole passes over a
// healthy cluster. Each pass lists the members once, which etcd counts.
func (s *site) awaitResyncs(t testing.TB, cluster *object, passes int) {
	t.Helper()
	counter := regexp.MustCompile(`grpc_server_handled_total{grpc_code="OK",grpc_method="MemberList".*} (\d+)`)
	count := func(t require.TestingT) (total int) {
		for _, instance := range cluster.Status.Instances {
			metrics, err := s.fetch("https://"+instance.PrivateIPv4+":2379/metrics", cluster.Status.CACert, "")
			require.NoError(t, err)
			if found := counter.FindStringSubmatch(metrics); found != nil {
				n, _ := strconv.Atoi(found[1])
				total += n
			}
		}
		return total
	}
	before := count(t)
	eventually(t, func(c *assert.CollectT) { assert.Greater(c, count(c), before+passes) })
}

func (s *site) accepts(dial func(context.Context, string, string) (net.Conn, error), host *lab.Host, port int) bool {
	return s.acceptsAt(dial, fmt.Sprintf("%s:%d", host.IP(), port))
}

func (s *site) acceptsAt(dial func(context.Context, string, string) (net.Conn, error), target string) bool {
	ctx, cancel := context.WithTimeout(s.ctx, time.Second)
	defer cancel()
	conn, err := dial(ctx, "tcp", target)
	return err == nil && conn.Close() == nil
}

func (s *site) pid(t require.TestingT, host *lab.Host, unit string) string {
	return s.sh(t, host, "systemctl show --value -p MainPID "+unit)
}

func (s *site) pids(t require.TestingT, hosts []*lab.Host, units ...string) (all []string) {
	for _, host := range hosts {
		for _, unit := range units {
			pid := s.pid(t, host, unit)
			require.NotEqual(t, "0", pid, "%s on %s", unit, host.Name)
			all = append(all, pid)
		}
	}
	return all
}

// footprint is all that Airlift could leave on a host: files, accounts, units, listeners and firewall rules.
func (s *site) footprint(t require.TestingT, host *lab.Host) []string {
	// The check of a free host has a directory for as long as it asks apt. One that stays is a part of the footprint.
	isInUse := func(line string) bool { return strings.HasPrefix(line, "/run/airlift-apt.") }
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
		lines := s.footprintNow(t, host)
		if !slices.ContainsFunc(lines, isInUse) || time.Now().After(deadline) {
			return lines
		}
	}
}

func (s *site) footprintNow(t require.TestingT, host *lab.Host) []string {
	rules, err := host.Ruleset(s.ctx)
	require.NoError(t, err)
	// Left out: logs, systemd's own temporary directories, the tmpfs that comes and goes
	// with a login, and what sudo and the account tools keep for themselves.
	return strings.Split(rules+s.sh(t, host, `
		find / -xdev -ignore_readdir_race \( -path /var/log -o -name 'systemd-private-*-systemd-*' \
			-o -name '*-' -o -name .pwd.lock -o -name '.sudo_*' \) -prune -o -print
		find /run /tmp /dev/shm -ignore_readdir_race -path /run/user -prune \
			-o \( -iname '*airlift*' -o -iname '*ansible*' \) -print
		cat /etc/passwd /etc/group
		systemctl list-units --all --plain --no-legend 'airlift*'
		ss -Hltn | tr -s ' ' | cut -d' ' -f4`), "\n")
}

func (s *site) assertFootprint(t require.TestingT, host *lab.Host, want []string) {
	known := map[string]bool{}
	for _, line := range want {
		known[line] = true
	}
	var added []string
	for _, line := range s.footprint(t, host) {
		if _, ok := known[line]; !ok {
			added = append(added, line)
		}
		known[line] = false
	}
	maps.DeleteFunc(known, func(_ string, unseen bool) bool { return !unseen })
	assert.Empty(t, added, "added to %s", host.Name)
	assert.Empty(t, known, "removed from %s", host.Name)
}
