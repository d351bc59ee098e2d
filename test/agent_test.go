package test

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/bundle"
	"airlift.example/airlift/internal/lab"
	"airlift.example/airlift/internal/parallel"
)

// These tests use package agent alone, as another control plane would.

func openBundle(t testing.TB, path string) *bundle.Bundle {
	t.Helper()
	key, err := os.ReadFile(trustPath)
	require.NoError(t, err)
	b, err := bundle.Open(path, key)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, b.Close()) })
	return b
}

// endpoint leads from this process's loopback to the host's sshd.
func (s *site) endpoint(t testing.TB, host *lab.Host, user string) agent.Endpoint {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(s.ctx, "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, listener.Close()) })
	join := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := s.Dial(s.ctx, "tcp", host.SSHAddress()); err == nil {
				go join(near, far)
				go join(far, near)
			} else {
				_ = near.Close()
			}
		}
	}()
	key, err := os.ReadFile(s.KeyFile())
	require.NoError(t, err)
	signer, err := ssh.ParsePrivateKey(key)
	require.NoError(t, err)
	line, err := host.HostKey()
	require.NoError(t, err)
	hostKey, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line))
	require.NoError(t, err)
	return agent.Endpoint{Address: listener.Addr().String(), User: user, Signer: signer, HostKey: hostKey}
}

func (s *site) connect(t testing.TB, host *lab.Host, user string) *agent.Host {
	t.Helper()
	connection, err := agent.Connect(s.ctx, s.endpoint(t, host, user))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, connection.Close()) })
	return connection
}

func owner() agent.Owner {
	return agent.Owner{Installation: "site", Resource: "thing", Generation: 2, Epoch: 2}
}

func playbookRun(t testing.TB, b *bundle.Bundle, tasks string, vars map[string]any) agent.Run {
	t.Helper()
	content, err := agent.NewContent(fstest.MapFS{"test.yml": {Data: []byte("- hosts: localhost\n  tasks: " + tasks)}},
		nil)
	require.NoError(t, err)
	return agent.Run{Bundle: b, Content: content, Playbook: "test.yml", Vars: vars}
}

func TestAgentConvergesWithOnlyThePromisedTools(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	host := s.boot(t, vm(1))[0]
	s.sh(t, host, `cd /usr/lib/openssh; mv sftp-server real
		printf '#!/bin/sh\nexec %s/real -e -l INFO 2>>/sftp.log\n' $PWD >sftp-server; chmod +x sftp-server`)
	s.sh(t, host,
		"cd /usr/bin; rm grep egrep fgrep sed awk mawk find xargs flock perl* diff cmp getent bash; chsh -s /bin/sh root")
	connection := s.connect(t, host, "root")
	b := openBundle(t, bundlePath)
	_, err := connection.Preflight(s.ctx, agent.Needs{Bundle: b, Address: host.Address.Addr()})
	require.NoError(t, err)

	const text = "{{ 7*7 }} {% raw %} $(id) `id` 'q' \"q\" \\n\nsecond line: é\n"
	var uploads []string
	run := playbookRun(t, b, `[
		{airlift.host.files: {directories: [{path: /etc/thing, mode: "0755"}],
			files: [{path: /etc/thing/own, mode: "0600", content: "{{ nested[0].text }}"}]}},
		{ansible.builtin.copy: {dest: /root/stock, content: "{{ nested[0].text }}"}}]`,
		map[string]any{"nested": []any{map[string]string{"text": text}}})
	run.Report = func(e agent.Event) {
		if e.Type == agent.EventUpload {
			uploads = append(uploads, strings.Fields(e.Message)[1])
		}
	}
	converge := func() []string {
		uploads = nil
		require.NoError(t, connection.Converge(s.ctx, owner(), run))
		return uploads
	}
	s.sh(t, host, `cd /usr/bin; mv gzip real-gzip
		printf '#!/bin/sh\necho called >>/gzip.log; exec real-gzip "$@"\n' >gzip; chmod +x gzip`)
	assert.Equal(t, []string{"igzip", "ansible", "nftables", "playbooks"}, converge())
	assert.Equal(t, "called", s.sh(t, host, "cat /gzip.log"), "the host's gzip unpacks only the faster one")
	assert.Equal(t, "3", s.sh(t, host, "ls /opt/airlift/layers | wc -l"), "which does not stay")
	assert.Regexp(t, `/ansible" bytes read 0 written \d{8}`, s.sh(t, host, "cat /sftp.log"),
		"layers go by SFTP where there is one")
	for _, path := range []string{"/etc/thing/own", "/root/stock"} {
		assert.Equal(t, text+".", s.sh(t, host, "cat "+path+"; echo ."))
	}
	s.sh(t, host, "test ! -e /run/airlift-agent/run; test ! -e /root/.ansible")

	found, err := connection.Inspect(s.ctx, owner(), "echo probed")
	require.NoError(t, err)
	inputs, err := run.Inputs()
	require.NoError(t, err)
	assert.Equal(t, agent.Inspection{Mark: owner(), Inputs: inputs, Probe: "probed\n"}, found)
	assert.Empty(t, converge())

	s.sh(t, host, "rm /etc/thing/own; chmod 777 /etc/thing; chmod -x /opt/airlift/current/nftables/bin/nft; "+
		"echo >>/opt/airlift/current/ansible/lib/python3.13/os.pyc")
	found, err = connection.Inspect(s.ctx, owner(), "")
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{"file /etc/thing/own is missing", "directory /etc/thing was changed",
		"layer nftables is damaged"}, found.Drift)
	assert.Equal(t, []string{"igzip", "ansible", "nftables"}, converge())

	// A run that stops managing a directory does not take data with it; a release does.
	s.sh(t, host, "touch /etc/thing/data")
	run.Content = playbookRun(t, b, "[]", nil).Content
	converge()
	assert.Equal(t, "data", s.sh(t, host, "ls /etc/thing"))
	assertFileSources(t, s, host, connection, b, text)
	require.NoError(t, connection.Release(s.ctx, owner(), b))
	s.sh(t, host, "test ! -e /etc/thing; test ! -e /opt/airlift; test ! -e "+ownerFile)
}

// assertFileSources compares the sources of airlift.host.files with Ansible's own template lookup.
func assertFileSources(t *testing.T, s *site, host *lab.Host, connection *agent.Host, b *bundle.Bundle, text string) {
	converge := func(files string) error {
		content, err := agent.NewContent(fstest.MapFS{
			"test.yml":          {Data: []byte("- hosts: localhost\n  tasks: [airlift.host.files: {files: " + files + "}]")},
			"templates/main.j2": {Data: []byte("{% if text %}\n{{ text }}\\t{% include 'part.j2' %}\n{% endif %}\n")},
			"templates/part.j2": {Data: []byte("{{ 6 * 7 }}")},
			"files/plain":       {Data: []byte("{{ text }}\r\n\xff")},
		}, nil)
		require.NoError(t, err)
		run := agent.Run{Bundle: b, Content: content, Playbook: "test.yml", Vars: map[string]any{"text": text}}
		return connection.Converge(s.ctx, owner(), run)
	}
	require.NoError(t, converge(`[
		{path: /root/rendered, mode: "0600", template: main.j2},
		{path: /root/looked-up, mode: "0600", content: "{{ lookup('template', 'main.j2') }}"},
		{path: /root/copied, mode: "0600", src: plain}]`))
	rendered := s.sh(t, host, "cat /root/rendered; echo .")
	assert.True(t, strings.HasPrefix(rendered, text+`\t42`), rendered)
	assert.Equal(t, s.sh(t, host, "cat /root/looked-up; echo ."), rendered)
	assert.Equal(t, "{{ text }}\r\n\xff.", s.sh(t, host, "cat /root/copied; echo ."))
	assert.ErrorContains(t, converge(`[{path: /root/empty, mode: "0600"}]`), "content, src, template")
}

func TestRunsNeverOverlapAfterACutLink(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	host := s.boot(t, vm(1))[0]
	b := openBundle(t, bundlePath)
	const tasks = `[{ansible.builtin.shell:
		"echo begin {{ n }} >>/log; until [ -e /go ]; do sleep 0.1; done; echo end {{ n }} >>/log"}]`
	first := s.connect(t, host, "root")
	firstRun := playbookRun(t, b, tasks, map[string]any{"n": 1})
	ended := make(chan error, 2)
	go func() { ended <- first.Converge(s.ctx, owner(), firstRun) }()
	eventually(t, func(c *assert.CollectT) { assert.Equal(c, "begin 1", s.sh(c, host, "cat /log")) })

	// Nothing tells either end of the cut: only the keepalives find it.
	require.NoError(t, host.Cut(s.ctx))
	require.ErrorContains(t, <-ended, "the SSH connection was lost")
	<-first.Done()
	require.NoError(t, host.Reconnect(s.ctx))

	second := s.connect(t, host, lab.SudoUser)
	secondRun := playbookRun(t, b, tasks, map[string]any{"n": 2})
	events := make(chan agent.Event, 100)
	secondRun.Report = func(e agent.Event) { events <- e }
	go func() { ended <- second.Converge(s.ctx, owner(), secondRun) }()
	require.Equal(t, agent.EventWait, (<-events).Type)
	s.sh(t, host, "touch /go")
	require.NoError(t, <-ended)
	assert.Equal(t, "begin 1\nend 1\nbegin 2\nend 2", s.sh(t, host, "cat /log"))
}

func TestPlaybookEndedByASignalIsAPassingFault(t *testing.T) {
	requireLong(t)
	t.Parallel()
	s := newSite(t)
	host := s.boot(t, vm(1))[0]
	b := openBundle(t, bundlePath)
	connection := s.connect(t, host, "root")
	// A lookup runs in a worker, whose parent is ansible-playbook.
	const tasks = `[{ansible.builtin.shell:
		"kill -{{ signal }} {{ lookup('pipe', 'set -- $(cat /proc/$PPID/stat); echo $4') }}"}]`
	for _, signal := range []string{"TERM", "KILL"} {
		err := connection.Converge(s.ctx, owner(), playbookRun(t, b, tasks, map[string]any{"signal": signal}))
		require.ErrorContains(t, err, "the playbook was ended by a signal", signal)
		assert.NotErrorIs(t, err, agent.ErrNeedsOperator, signal)
		s.sh(t, host, "test ! -e /run/airlift-agent/run; test ! -e "+receiptFile)
	}
	require.NoError(t, connection.Converge(s.ctx, owner(), playbookRun(t, b, "[]", nil)))
	s.sh(t, host, "test -e "+receiptFile)
}

func TestHostLockAndOwnerMark(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	host := s.boot(t, vm(1))[0]
	b := openBundle(t, bundlePath)
	connection := s.connect(t, host, "root")

	require.NoError(t, connection.Mark(s.ctx, owner()))

	// More contenders than sshd allows sessions. mkdir fails if two are inside at once.
	require.NoError(t, errors.Join(parallel.Each(make([]int, 16), func(int) error {
		_, err := connection.Exec(s.ctx, owner(), "mkdir /inside; sync /inside; echo >>/count; rmdir /inside")
		return err
	})...))
	assert.Equal(t, "16", s.sh(t, host, "wc -l </count"))

	for want, others := range map[error][]agent.Owner{
		agent.ErrOtherOwner: {{Installation: "other", Resource: "thing", Generation: 9, Epoch: 9},
			{Installation: "site", Resource: "other", Generation: 9, Epoch: 9}},
		agent.ErrHostAhead: {{Installation: "site", Resource: "thing", Generation: 1, Epoch: 9},
			{Installation: "site", Resource: "thing", Generation: 9, Epoch: 1}},
	} {
		for _, other := range others {
			_, execErr := connection.Exec(s.ctx, other, "touch /intruded")
			_, inspectErr := connection.Inspect(s.ctx, other, "")
			for _, err := range []error{execErr, inspectErr, connection.Release(s.ctx, other, b),
				connection.Converge(s.ctx, other, playbookRun(t, b, "[]", nil))} {
				assert.ErrorIs(t, err, want)
				assert.ErrorIs(t, err, agent.ErrNeedsOperator)
			}
		}
	}
	assert.Equal(t, "1 site thing 2 2", s.sh(t, host, "test ! -e /intruded; test ! -e /opt/airlift; cat "+ownerFile))

	_, err := connection.Exec(s.ctx, agent.Owner{Installation: "site", Resource: "thing", Generation: 3, Epoch: 3}, "")
	require.NoError(t, err)
	assert.Equal(t, "1 site thing 2 3", s.sh(t, host, "cat "+ownerFile))

	require.ErrorIs(t, connection.Reclaim(s.ctx, agent.Owner{Installation: "site", Resource: "other"}),
		agent.ErrOtherOwner)
	require.NoError(t, connection.Reclaim(s.ctx, owner()))
	assert.Equal(t, "1 site thing 0 0", s.sh(t, host, "cat "+ownerFile))

	s.sh(t, host, "echo garbage >"+ownerFile)
	_, err = connection.Exec(s.ctx, owner(), "")
	assert.ErrorContains(t, err, "its owner mark is from a later Airlift, or damaged")
}

func TestReleaseBringsNftIfTheHostLostIt(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	host := s.boot(t, vm(1))[0]
	b := openBundle(t, bundlePath)
	bare := s.footprint(t, host)
	connection := s.connect(t, host, "root")
	// The run fails at its end, so there is no receipt either.
	err := connection.Converge(s.ctx, owner(), playbookRun(t, b, `[
		{airlift.host.files: {files: [{path: /etc/thing.nft, mode: "0644", content: "table inet thing {\n}\n"}]}},
		{airlift.host.firewall: {table: thing, rules: /etc/thing.nft}},
		{name: Give up, ansible.builtin.shell: "echo some detail >&2; exit 3"}]`, nil))
	var failure *agent.TaskError
	require.ErrorAs(t, err, &failure)
	assert.Equal(t, "Give up", failure.Task)
	assert.Equal(t, "some detail", failure.Output)
	assert.Contains(t, s.footprint(t, host), "table inet thing {")

	s.sh(t, host, "test ! -e "+receiptFile+"; rm -r /opt/airlift")
	require.NoError(t, connection.Release(s.ctx, owner(), b))
	s.assertFootprint(t, host, bare)

	t.Run("what was there before stays", func(t *testing.T) {
		s.sh(t, host, `mkdir -p /srv/disk /srv/mount /srv/plain/theirs /srv/outer; ln -s /srv/disk /srv/link
			mount -t tmpfs -o mode=755 disk /srv/mount; mkdir /srv/mount/lost+found /srv/inner; ln -s /srv/inner /srv/outer/data
			useradd --system theirs; chown theirs /srv/plain; chmod 2775 /srv/plain`)
		const listing = "find /srv -printf '%p %y %m %U:%G\n' | sort; cat /etc/passwd"
		before := s.sh(t, host, listing)
		var directories []map[string]string
		for _, name := range []string{"link", "mount", "plain", "outer", "outer/data", "new"} {
			directories = append(directories, map[string]string{"path": "/srv/" + name, "mode": "0700", "owner": "ours"})
		}
		run := playbookRun(t, b, `[{airlift.host.account: {name: ours}}, {airlift.host.account: {name: theirs}},
			{airlift.host.files: {directories: "{{ directories }}"}}]`, map[string]any{"directories": directories})
		use := func() {
			require.NoError(t, connection.Converge(s.ctx, owner(), run))
			s.sh(t, host,
				"cd /srv; for dir in link mount plain outer/data new; do mkdir -p $dir/member/wal; touch $dir/.id; done")
		}
		use()
		use()
		require.NoError(t, connection.Release(s.ctx, owner(), b))
		assert.Equal(t, before, s.sh(t, host, listing))

		// The first release kept no record of directories.
		use()
		s.sh(t, host, "rm -r /var/lib/airlift-agent/originals")
		require.NoError(t, connection.Release(s.ctx, owner(), b))
		assert.Equal(t, "disk inner link mount mount/lost+found outer outer/data",
			s.sh(t, host, "find /srv -mindepth 1 -user root -printf '%P\n' | sort | xargs"))
		assert.Empty(t, s.sh(t, host, "find /srv ! -user root"))
	})
}

func TestLayerAlteredAfterOpeningIsNotUnpacked(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	host := s.boot(t, vm(1))[0]
	path := filepath.Join(t.TempDir(), "bundle.tar")
	_, err := s.try("", "cp", bundlePath, path)
	require.NoError(t, err)
	b := openBundle(t, path)
	layer, err := b.Layer("ansible", "", runtime.GOARCH)
	require.NoError(t, err)
	_, start, size := layer.Data.(*io.SectionReader).Outer()
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	require.NoError(t, err)
	_, err = file.WriteAt([]byte("altered"), start+size/2)
	require.NoError(t, err)
	require.NoError(t, file.Close())

	err = s.connect(t, host, "root").Converge(s.ctx, owner(), playbookRun(t, b, "[]", nil))
	assert.ErrorContains(t, err, "the upload does not have the layer's digest")
	assert.Empty(t, s.sh(t, host, "find /opt/airlift -name python3"))
}

// assertSudoLogIsNoticed compares the warning with what sudo really writes to its log.
func (s *site) assertSudoLogIsNoticed(t *testing.T, host *lab.Host) {
	t.Helper()
	connection := s.connect(t, host, lab.SudoUser)
	for sudoers, want := range map[string]string{
		"":                        "",
		"Defaults use_pty":        "",
		"Defaults:root log_input": "",
		"Defaults log_input":      "input",
		"Defaults log_stdin":      "input",
		"Defaults log_output":     "output",
		"admin ALL=(ALL) NOPASSWD:LOG_INPUT:LOG_OUTPUT: ALL":                     "input and output",
		"Defaults log_input, log_output\nDefaults:admin !log_input, !log_output": "",
		"Defaults log_stdin, log_stdout\nDefaults:admin !log_input, !log_output": "",
	} {
		s.onHost(t, host, "Defaults !compress_io\n"+sudoers+"\n", "rm -rf /var/log/sudo-io; cat >/etc/sudoers.d/zz")
		facts, err := connection.Preflight(s.ctx, agent.Needs{})
		require.NoError(t, err, sudoers)
		_, err = connection.Query(s.ctx, "echo top-secret")
		require.NoError(t, err)
		logged := s.sh(t, host, "grep -rls top-secret /var/log/sudo-io || true")
		if want == "" {
			assert.Empty(t, facts.Warning+logged, sudoers)
			continue
		}
		assert.Contains(t, facts.Warning, "sudo logs the "+want+" of", sudoers)
		assert.NotEmpty(t, logged, sudoers)
	}
	s.sh(t, host, "rm /etc/sudoers.d/zz")
}

func TestPreflightNamesEverythingAndChangesNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	host := s.boot(t, vm(1))[0]
	s.assertSudoLogIsNoticed(t, host)
	s.sh(t, host, "rm /usr/bin/tar /usr/bin/gzip; echo 'admin ALL=(ALL) ALL' >/etc/sudoers.d/lab; "+
		"mount -t tmpfs -o size=10m,noexec tmpfs /opt")
	bare := s.footprint(t, host)
	connection := s.connect(t, host, lab.SudoUser)

	facts, err := connection.Preflight(s.ctx, agent.Needs{
		Bundle: openBundle(t, bundlePath), Address: netip.MustParseAddr("10.20.1.99"),
		Ports: map[int]string{22: etcdUnit, 2379: etcdUnit},
	})
	require.ErrorIs(t, err, agent.ErrNeedsOperator)
	for _, problem := range []string{
		"the host lacks tar, gzip", `sudo asks user "admin" for a password`, "mounted noexec", "has 10 MB free",
		"does not have the address 10.20.1.99", "port 22 is in use",
	} {
		assert.ErrorContains(t, err, problem)
	}
	assert.NotContains(t, err.Error(), "2379")
	assert.Equal(t, []any{"Debian GNU/Linux 12 (bookworm)", runtime.GOARCH, time.Duration(0)},
		[]any{facts.OS, facts.Architecture, facts.ClockOffset})

	_, err = connection.Inspect(s.ctx, owner(), "")
	assert.ErrorContains(t, err, "the host lacks tar, gzip")
	s.assertFootprint(t, host, bare)

	_, err = agent.Connect(s.ctx, s.endpoint(t, host, "stranger"))
	assert.ErrorIs(t, err, agent.ErrNeedsOperator)
	assert.ErrorContains(t, err, `for user "stranger"; add its public key`)
	_, err = s.connect(t, host, "nobody").Preflight(s.ctx, agent.Needs{})
	assert.ErrorContains(t, err, `user "nobody" may log in but cannot run sh`)
}
