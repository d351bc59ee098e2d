package test

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/lab"
	"airlift.example/airlift/internal/parallel"
)

const (
	vpcRange = "10.20.0.0/16"
	network  = `
{kind: Vpc, metadata: {name: site}, spec: {ipv4Cidr: 10.20.0.0/16}}
---
{kind: VpcSubnet, metadata: {name: app}, spec: {vpcId: site, ipv4Cidr: 10.20.1.0/24}}
`
	secondSubnet = "---\n{kind: VpcSubnet, metadata: {name: db}, spec: {vpcId: site, ipv4Cidr: 10.20.2.0/24}}\n"
)

// site is a lab of its own, with the daemon and every client inside it.
type site struct {
	*lab.Lab
	ctx    context.Context
	dir    string
	daemon *exec.Cmd
	logs   []*os.File
	// program is the binary that the next daemon runs, if that is not airliftPath.
	program string
	// passwords holds each one that the test has seen.
	passwords sync.Map
	// daemons holds all that were started, and commandTime the processor time of the commands that have ended.
	daemons     []*exec.Cmd
	commandTime atomic.Int64
}

func newSite(t testing.TB) *site {
	t.Helper()
	requireLab(t)
	_, isBenchmark := t.(*testing.B)
	options := lab.Options{Temporary: true, SkipSync: !isBenchmark, Progress: io.Discard}
	l, err := lab.Create(t.Context(), "test-"+strings.ToLower(rand.Text()[:8]), options)
	require.NoError(t, err)
	s := &site{Lab: l, ctx: t.Context(), dir: filepath.Join(l.Dir(), "site")}
	t.Cleanup(func() {
		s.checkLog(t)
		s.logProcessorTime(t)
		assert.NoError(t, l.Destroy(context.Background()))
	})
	require.NoError(t, os.Mkdir(s.dir, 0o700))
	return s
}

// logProcessorTime tells what a test costs, whatever else the machine is doing. The daemons must have been told to end.
func (s *site) logProcessorTime(t testing.TB) {
	var daemons time.Duration
	for _, daemon := range s.daemons {
		_ = daemon.Wait() // the test may have waited for it already
		daemons += processorTime(daemon)
	}
	hosts, err := s.ProcessorTime()
	if err != nil {
		t.Logf("the hosts' processor time is unknown: %v", err)
	}
	t.Logf("processor time: hosts %.0f s, daemon %.0f s, commands %.0f s",
		hosts.Seconds(), daemons.Seconds(), time.Duration(s.commandTime.Load()).Seconds())
}

func processorTime(cmd *exec.Cmd) time.Duration {
	if cmd.ProcessState == nil {
		return 0
	}
	return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
}

func (s *site) checkLog(t testing.TB) {
	if t.Failed() {
		t.Logf("the daemon's log:\n%s", s.log())
	}
	// Tests bring about states that need an operator, which are logged as errors. Any other error is the daemon's own.
	logged := containing(strings.Split(s.log(), "\n"), "level=ERROR")
	assert.Empty(t, slices.DeleteFunc(logged, func(line string) bool { return strings.Contains(line, " msg=state ") }))
	assert.Empty(t, s.steps(0).named(`""`), "steps without a name")
	s.assertNoSecretShows(t)
	for _, log := range s.logs {
		assert.NoError(t, log.Close())
	}
}

// assertNoSecretShows reads the log, and the database's own bytes, which hold all events and the audit log.
func (s *site) assertNoSecretShows(t testing.TB) {
	visible := s.log()
	files, _ := filepath.Glob(s.stateDir() + "/airlift.db*")
	for _, path := range files {
		content, _ := os.ReadFile(path)
		visible += string(content)
	}
	assert.Empty(t,
		regexp.MustCompile(`PRIVATE KEY-----|OpenVPN Static key|airlift_[0-9a-f]{64}|\w{26}\.ovpn`).FindString(visible))
	for password := range s.passwords.Range {
		assert.Zero(t, strings.Count(visible, password.(string)), "a password shows")
	}
}

// vm is the host vm-N, at 10.20.1.1N.
func vm(n int) lab.HostSpec {
	return lab.HostSpec{Name: fmt.Sprintf("vm-%d", n), Address: netip.MustParsePrefix(fmt.Sprintf("10.20.1.%d/24", 10+n))}
}

func (s *site) boot(t testing.TB, specs ...lab.HostSpec) []*lab.Host {
	t.Helper()
	var hosts []*lab.Host
	for _, spec := range specs {
		host, err := s.Add(s.ctx, spec)
		require.NoError(t, err)
		hosts = append(hosts, host)
	}
	s.each(t, hosts, (*lab.Host).Start)
	return hosts
}

func (s *site) each(t testing.TB, hosts []*lab.Host, do func(*lab.Host, context.Context) error) {
	t.Helper()
	require.NoError(t, errors.Join(parallel.Each(hosts, func(h *lab.Host) error { return do(h, s.ctx) })...))
}

// sh runs a script at a host's console.
func (s *site) sh(t require.TestingT, host *lab.Host, script string) string {
	out, err := host.Shell(s.ctx, script)
	require.NoError(t, err, out)
	return out
}

func (s *site) stateDir() string { return filepath.Join(s.dir, "state") }

// At each resync a host hashes all that was pushed to it. So the daemon resyncs seldom,
// and a stage that waits for it to notice something restarts it with the flag often.
const (
	seldom = "--resync=15s"
	often  = "--resync=2s"
)

// serve starts the daemon, and returns once it answers.
func (s *site) serve(t testing.TB, flags ...string) {
	t.Helper()
	s.startDaemon(t, io.Discard, flags...)
	s.awaitDaemon(t)
}

func (s *site) awaitDaemon(t testing.TB) {
	t.Helper()
	soon(t, func(c *assert.CollectT) { s.ask(c, apiPrefix+"/folder/get-by-labels") })
}

// restart kills the daemon, and serves with other flags.
func (s *site) restart(t testing.TB, flags ...string) {
	t.Helper()
	s.kill(t)
	s.serve(t, flags...)
}

// startDaemon shows the daemon's log to watcher as well.
func (s *site) startDaemon(t testing.TB, watcher io.Writer, flags ...string) {
	t.Helper()
	log, err := os.OpenFile(filepath.Join(s.dir, "daemon.log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	require.NoError(t, err)
	s.logs = append(s.logs, log)
	args := []string{"serve", "--state-dir", s.stateDir(), "--bundle", bundlePath, "--trust", trustPath, seldom}
	s.daemon = s.Command(s.ctx, cmp.Or(s.program, airliftPath), append(args, flags...)...)
	s.daemons = append(s.daemons, s.daemon)
	s.daemon.Stderr = log
	if watcher != io.Discard {
		s.daemon.Stderr = io.MultiWriter(watcher, log)
	}
	require.NoError(t, s.daemon.Start())
}

// kill is kill -9 of the daemon.
func (s *site) kill(t testing.TB) {
	t.Helper()
	require.NoError(t, s.daemon.Process.Kill())
	require.ErrorContains(t, s.daemon.Wait(), "killed")
}

func (s *site) log() string {
	text, _ := os.ReadFile(filepath.Join(s.dir, "daemon.log"))
	return string(text)
}

// try runs a command inside the lab, and returns stdout if it succeeds. The error holds stderr.
func (s *site) try(stdin, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(s.ctx, patience)
	defer cancel()
	cmd := s.Command(ctx, program, args...)
	cmd.Env = append(cmd.Environ(), "AIRLIFT_SERVER=unix://"+s.socket(), "XDG_CACHE_HOME="+s.dir)
	var stderr strings.Builder
	cmd.Stdin = strings.NewReader(stdin)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	s.commandTime.Add(int64(processorTime(cmd)))
	if err != nil {
		return string(out), fmt.Errorf("%w: %s", err, stderr.String())
	}
	return strings.TrimSpace(string(out)), nil
}

func (s *site) airlift(t require.TestingT, args ...string) string {
	out, err := s.try("", airliftPath, args...)
	require.NoError(t, err, "airlift %s", strings.Join(args, " "))
	return out
}

// tryApply applies a manifest and waits for the outcome.
func (s *site) tryApply(manifest string) error {
	_, err := s.try(manifest, airliftPath, "apply", "-f", "-", "--wait")
	return err
}

// submit applies a manifest and does not wait.
func (s *site) submit(t testing.TB, manifest string) {
	t.Helper()
	_, err := s.try(manifest, airliftPath, "apply", "-f", "-")
	require.NoError(t, err)
}

func machineManifest(host *lab.Host) string {
	subnet := "app"
	if strings.HasPrefix(host.IP(), "10.20.2.") {
		subnet = "db"
	}
	return fmt.Sprintf("---\n{kind: Machine, metadata: {name: %s}, spec: {vpcSubnetId: %s, privateIpv4: %s, "+
		"publicIpv4: %q, ssh: {address: %q, privateKeyId: ops}}}\n",
		host.Name, subnet, host.IP(), host.PublicIP(), host.SSHAddress())
}

// register gives the daemon the lab's key, the network and the hosts.
func (s *site) register(t testing.TB, hosts ...*lab.Host) {
	t.Helper()
	s.airlift(t, "ssh-key", "add", "ops", s.KeyFile())
	require.NoError(t, s.tryApply(network+secondSubnet+machineManifests(hosts)))
}

func machineManifests(hosts []*lab.Host) (manifest string) {
	for _, host := range hosts {
		manifest += machineManifest(host)
	}
	return manifest
}

// addSpares boots and registers more hosts.
func (s *site) addSpares(t testing.TB, specs ...lab.HostSpec) []*lab.Host {
	t.Helper()
	hosts := s.boot(t, specs...)
	require.NoError(t, s.tryApply(machineManifests(hosts)))
	return hosts
}

// kv describes the cluster kv with one instance for each letter. A capital letter is in the subnet db.
// Each extra is a field of its spec.
func kv(ids string, extra ...string) string {
	var instances []string
	for _, id := range ids {
		subnet := "app"
		if id < 'a' {
			subnet = "db"
		}
		instances = append(instances, fmt.Sprintf("{id: %c, vpcSubnetId: %s}", id, subnet))
	}
	return fmt.Sprintf("{kind: Etcd, metadata: {name: kv}, spec: {%s}}",
		strings.Join(append([]string{"instances: [" + strings.Join(instances, ", ") + "]"}, extra...), ", "))
}

// etcdManifest is kv by another name, with the instances a, b, c and so on.
func etcdManifest(name string, size int, extra ...string) string {
	return strings.Replace(kv("abcdefg"[:size], extra...), "name: kv", "name: "+name, 1)
}

// newLoneMember returns a site on whose one host runs the cluster kv.
func newLoneMember(t *testing.T, flags ...string) (*site, *lab.Host) {
	t.Helper()
	s := newSite(t)
	host := s.boot(t, vm(1))[0]
	s.serve(t, flags...)
	s.register(t, host)
	require.NoError(t, s.tryApply(etcdManifest("kv", 1)))
	return s, host
}
