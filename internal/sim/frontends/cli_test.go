package frontends

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/cli/clitest"
	"airlift.example/airlift/internal/sim"
)

// while runs a command that follows, until work has been done and its effects have settled.
func (s *site) while(work func(), args ...string) string {
	ctx, interrupt := context.WithCancel(s.Context())
	ended := make(chan clitest.Output)
	go func() { ended <- s.shell.Run(ctx, args...) }()
	time.Sleep(time.Second)
	work()
	time.Sleep(10 * time.Second)
	interrupt()
	return (<-ended).Stdout
}

func TestStatusAndWaitTellOfAFault(t *testing.T) {
	runWithCluster(t, 3, func(s *site) {
		assert.Equal(s, "Nothing needs attention. Services: 1 Etcd, 0 OpenVpn.\n", s.airlift("status"))
		s.airlift("wait", "etcd/kv")

		s.On("vm-2", func(m *sim.Machine) { m.Cut(10 * time.Minute) })
		require.True(s, s.Get(kv()).Reconciled(), "the stored status is out of date")
		waited := s.try("wait", "etcd", "kv", "--timeout", "1m")
		assert.Equal(s, 1, waited.Status)
		assert.Contains(s, waited.Stderr, "vm-2")

		status := s.try("status")
		assert.Equal(s, 2, status.Status)
		assert.Regexp(s, `etcd/kv .*\n +fault +Unreachable on vm-2, for `, status.Stdout)
		assert.NotContains(s, status.Stdout, "\x1b")

		terminal := s.shell
		terminal.Terminal = true
		terminal.Variables = map[string]string{"TERM": "xterm"}
		assert.Contains(s, terminal.Run(s.Context(), "status").Stdout, "\x1b[")
		terminal.Variables["NO_COLOR"] = "1"
		assert.NotContains(s, terminal.Run(s.Context(), "status").Stdout, "\x1b")

		time.Sleep(10 * time.Minute)
		s.airlift("wait", "etcd", "kv")
	})
}

func TestLogsAreReadableAndNeedTheirOwnRight(t *testing.T) {
	runWithCluster(t, 3, func(s *site) {
		write := func(line string) { s.On("vm-2", func(m *sim.Machine) { m.Journal = append(m.Journal, line) }) }
		write(`{"level":"warn","ts":"2027-01-01T00:00:00Z","caller":"a.go:1","msg":"slow fdatasync","took":"1.2s"}`)
		write("plain \x1b[31mtext")
		shown := s.airlift("logs", "etcd", "kv")
		assert.Regexp(s, `vm-2 +warn +slow fdatasync.* took=1.2s\n`, shown)
		assert.NotContains(s, shown, "\x1b")
		assert.NotContains(s, s.airlift("logs", "etcd/kv", "--tail", "1"), "fdatasync")
		assert.NotContains(s, s.airlift("logs", "etcd", "kv", "vm-1"), "fdatasync")
		assert.Contains(s, s.try("logs", "etcd", "kv", "z").Stderr, `"z"`)

		followed := s.while(func() { write("later") }, "logs", "etcd", "kv", "-f")
		assert.Equal(s, 1, strings.Count(followed, "fdatasync"), followed)
		assert.Equal(s, 1, strings.Count(followed, "later"), followed)

		reader := s.as(s.token("reader", `{"action": ["read", "write"], "resources": "*"}`))
		assert.Contains(s, reader.Run(s.Context(), "logs", "etcd", "kv").Stderr, "readLogs")
		onCall := s.as(s.token("on-call", `{"action": ["read", "readLogs"], "resources": "Etcd"}`))
		assert.Contains(s, onCall.Run(s.Context(), "logs", "etcd", "kv").Stdout, "fdatasync")

		s.On("vm-1", func(m *sim.Machine) { m.Cut(time.Hour) })
		partial := s.try("logs", "etcd", "kv")
		assert.Contains(s, partial.Stdout, "fdatasync")
		assert.Contains(s, partial.Stderr, "vm-1")
	})
}

func TestGetTakesKubectlsForms(t *testing.T) {
	runWithCluster(t, 3, func(s *site) {
		assert.Equal(s, "etcd/kv\n", s.airlift("get", "etcd/kv", "-o", "name"))
		assert.Equal(s, "vpc/site\netcd/kv\n", s.airlift("get", "vpc,etcd", "-o", "name"))
		assert.Equal(s, "machine/vm-1\nmachine/vm-3\n", s.airlift("get", "machine", "vm-1", "vm-3", "-o", "name"))
		for _, row := range []string{"etcd/kv", "machine/vm-2", "vpc-subnet/app"} {
			assert.Contains(s, s.airlift("get", "all"), row)
		}
		assert.Regexp(s, `OBSERVED +FOLDER.*\nkv .* \d+s ago +default `, s.airlift("get", "etcd", "-o", "wide"))
		s.token("ci", `{"action": "read", "resources": "*"}`)
		assert.Regexp(s, `\nci +\w+ +ci `, s.airlift("token", "list"))

		watched := s.while(func() { s.Operate(kv(), "pause", nil) }, "get", "etcd", "-w")
		assert.Regexp(s, `(?s)^NAME.*\nkv +Reconciled .*\nkv +Reconciled \(paused\)`, watched)

		assert.Contains(s, s.airlift("events", "etcd", "kv"), "bootstrapping the cluster")
		assert.Contains(s, s.airlift("events", "--tail", "1000"), "etcd/kv")
		grown := s.while(func() {
			s.Operate(kv(), "resume", nil)
			s.Operate(kv(), "snapshot", nil)
		}, "events", "etcd/kv", "-f", "--tail", "0")
		assert.Contains(s, grown, "snapshot")
		assert.NotContains(s, grown, "bootstrapping")
	})
}

func TestEditReopensWithItsErrorsAndCatchesAStaleOne(t *testing.T) {
	runWithCluster(t, 3, func(s *site) {
		password := s.rootPassword()
		var opened []string
		edit := func(changes ...func(string) string) clitest.Output {
			opened = nil
			shell := s.shell
			shell.Editor = func(text string) string {
				opened = append(opened, text)
				return changes[len(opened)-1](text)
			}
			return shell.Run(s.Context(), "edit", "etcd/kv", "--wait")
		}
		replace := func(old, with string) func(string) string {
			return func(text string) string { return strings.Replace(text, old, with, 1) }
		}
		out := edit(replace("quotaGiB: 2", "quotaGiB: 99"), replace("\n  quotaGiB: 99", "\n  quotaGiB: 3"))
		require.Zero(s, out.Status, out.Stderr)
		assert.Contains(s, opened[0], "vpcSubnetId: app")
		assert.NotContains(s, opened[0], password)
		assert.Contains(s, opened[1], "spec.quotaGiB: 99 is not from 1 to 64")
		assert.Contains(s, s.airlift("get", "etcd/kv", "-o", "yaml"), "quotaGiB: 3")
		assert.Equal(s, password, s.rootPassword())

		out = edit(func(text string) string {
			s.Apply(cluster)
			return replace("quotaGiB: 3", "quotaGiB: 4")(text)
		}, replace("", ""))
		assert.Equal(s, 1, out.Status)
		assert.Contains(s, out.Stderr, "since this edit began")
		assert.Contains(s, out.Stderr, "your edit is in ")
		assert.Contains(s, s.airlift("get", "etcd/kv", "-o", "yaml"), "quotaGiB: 2")
	})
}

func TestPruneDeletesWhatAFileLeavesOut(t *testing.T) {
	user := func(name string) string {
		return "\n- {kind: OpenVpnUser, metadata: {name: " + name + ", labels: {team: red}}, spec: {openVpnId: gate}}"
	}
	runWithCluster(t, 4, func(s *site) {
		s.Apply("%s", vpnServer+user("laptop-1")+user("laptop-2"))
		s.AwaitReconciled(sim.Ref{Segment: "open-vpn-user", Name: "laptop-2"})
		assert.Zero(s, s.withInput(user("laptop-1"), "plan", "-f", "-", "--detailed-exitcode").Status)
		assert.Contains(s, s.withInput(user("laptop-1"), "apply", "-f", "-", "--prune").Stderr, "--folder")

		plan := s.withInput(user("laptop-1"), "plan", "-f", "-", "--prune", "-l", "team=red", "--detailed-exitcode")
		assert.Equal(s, 2, plan.Status)
		assert.Contains(s, plan.Stdout, `OpenVpnUser "laptop-2" would be deleted`)
		assert.Contains(s, s.airlift("get", "open-vpn-user"), "laptop-2")

		other := s.as(s.token("other", `{"action": ["read", "update", "use"], "resources": "*"}`))
		other.Stdin = user("laptop-1")
		assert.Contains(s, other.Run(s.Context(), "apply", "-f", "-", "--prune", "-l", "team=red").Stderr, "delete")

		applied := s.withInput(user("laptop-1"), "apply", "-f", "-", "--prune", "-l", "team=red", "--wait")
		require.Zero(s, applied.Status, applied.Stderr)
		assert.Equal(s, "open-vpn-user/laptop-1\n", s.airlift("get", "open-vpn-user", "-o", "name"))

		s.Apply("%s", strings.Replace(cluster, "name: kv", "name: kv, labels: {team: red}", 1))
		refused := s.withInput(user("laptop-1"), "apply", "-f", "-", "--prune", "-l", "team=red")
		assert.Equal(s, 1, refused.Status)
		assert.Contains(s, refused.Stderr, "--yes")
		s.AwaitReconciled(kv())
		s.allowWipes()
		assert.Zero(s, s.withInput(user("laptop-1"), "apply", "-f", "-", "--prune", "-l", "team=red", "-y", "--wait").Status)
		assert.Empty(s, s.airlift("get", "etcd", "-o", "name"))
	})
}

func TestSupportBundleHoldsNoSecret(t *testing.T) {
	runWithCluster(t, 4, func(s *site) {
		s.Apply(vpnServer + "\n- {kind: OpenVpnUser, metadata: {name: ../laptop}, spec: {openVpnId: gate}}")
		s.AwaitReconciled(sim.Ref{Segment: "open-vpn-user", Name: "../laptop"})
		s.On("vm-1", func(m *sim.Machine) { m.Journal = []string{"a line of the journal"} })
		s.On("vm-3", func(m *sim.Machine) { m.Cut(time.Hour) })
		secrets := []string{s.rootPassword(), s.adminToken(), "PRIVATE KEY", "Static key"}
		s.airlift("support-bundle", "--out", "/support.tar.gz")

		file, err := s.shell.Files.Open("/support.tar.gz")
		require.NoError(s, err)
		unpacked, err := gzip.NewReader(file)
		require.NoError(s, err)
		var names, content string
		for archive := tar.NewReader(unpacked); ; {
			header, err := archive.Next()
			if errors.Is(err, io.EOF) {
				break
			}
			require.NoError(s, err)
			text, err := io.ReadAll(archive)
			require.NoError(s, err)
			names += header.Name + "\n"
			content += string(text)
		}
		for _, part := range []string{"status", "events", "logs/", "hosts/"} {
			assert.Contains(s, names, part)
		}
		assert.NotContains(s, names, "../")
		assert.Contains(s, content, "a line of the journal")
		assert.Contains(s, content, "bootstrapping the cluster")
		for _, secret := range secrets {
			assert.NotContains(s, content, secret)
		}
	})
}
