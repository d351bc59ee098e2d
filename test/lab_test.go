package test

import (
	"context"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/lab"
)

// runIn runs a command outside any lab, with AIRLIFT_LAB set to name.
func runIn(t *testing.T, name, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(context.WithoutCancel(t.Context()), program, args...)
	cmd.Env = append(cmd.Environ(), "AIRLIFT_LAB="+name)
	out, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(out)), err
}

func namedLab(t *testing.T) string {
	requireLab(t)
	name := "test-" + strings.ToLower(rand.Text()[:8])
	t.Cleanup(func() { assert.NoError(t, lab.Remove(context.Background(), name)) })
	return name
}

func assertGone(t *testing.T, name string) {
	t.Helper()
	for _, pattern := range []string{"/var/lib/airlift-lab/", "/run/netns/*", "/sys/fs/cgroup/*", "/sys/fs/cgroup/*/*"} {
		left, err := filepath.Glob(pattern + name + "*")
		require.NoError(t, err)
		assert.Empty(t, left)
	}
}

func TestDemo(t *testing.T) {
	t.Parallel()
	name := namedLab(t)
	out, err := runIn(t, name, "../examples/demo/run.sh", "start")
	require.NoError(t, err, out)
	for _, shown := range []string{"vm-1 has no Python", "etcd/kv: Reconciled", "greeting\nhello", "\nnode_load1 ",
		"make demo-stop", "/login?code="} {
		assert.Contains(t, out, shown)
	}
	out, err = runIn(t, name, "sh", "-c", "echo etcdctl get greeting --print-value-only | ../examples/demo/run.sh shell")
	require.NoError(t, err, out)
	assert.Equal(t, "hello", out)
	out, err = runIn(t, name, "../examples/demo/run.sh", "console")
	require.NoError(t, err, out)
	// This curl runs outside the lab, as the user's browser does.
	curl := []string{"--silent", "--fail", "--noproxy", "*", regexp.MustCompile(`http://127\.0\.0\.1:\S+`).FindString(out)}
	out, err = runIn(t, name, "curl", curl...)
	require.NoError(t, err, out)
	assert.Contains(t, out, "This link logs you in")
	out, err = runIn(t, name, "../examples/demo/run.sh", "stop")
	require.NoError(t, err, out)
	_, err = runIn(t, name, "curl", curl...)
	assert.ErrorContains(t, err, "exit status 7", "nothing listens there any more")
	assertGone(t, name)
}

func TestLabCommands(t *testing.T) {
	t.Parallel()
	name := namedLab(t)
	neighbour := newSite(t)
	twin := neighbour.boot(t, vm(1))[0]
	must := func(args ...string) string {
		t.Helper()
		out, err := runIn(t, name, labPath, args...)
		require.NoError(t, err, out)
		return out
	}
	answers := func() bool {
		_, err := runIn(t, name, labPath, "exec", "timeout", "1", "bash", "-c", ": </dev/tcp/10.20.1.11/22")
		return err == nil
	}
	must("up")
	assert.Regexp(t, `^vm-1 +10.20.1.11:22 +running$`, must("boot", "vm-1"))
	assert.NotContains(t, must("exec", "ip", "route"), "default")
	assert.Equal(t, "systemd", must("exec", "--host", "vm-1", "cat", "/proc/1/comm"))
	must("exec", "--host", "vm-1", "touch", "/mine")
	neighbour.sh(t, twin, "test ! -e /mine")

	must("cut", "vm-1")
	assert.False(t, answers())
	assert.True(t, neighbour.accepts(neighbour.Dial, twin, 22), "the same address in another lab")
	must("reconnect", "vm-1")
	assert.True(t, answers())

	must("stop", "vm-1")
	assert.Contains(t, must("list"), "stopped")
	must("start", "vm-1")
	must("exec", "--host", "vm-1", "test", "-e", "/mine")
	must("wipe", "vm-1")
	must("exec", "--host", "vm-1", "test", "!", "-e", "/mine")

	// As if a test had made this lab and had then been killed.
	settings := "/var/lib/airlift-lab/" + name + "/lab.json"
	require.NoError(t, os.WriteFile(settings, []byte(`{"owner": {"pid": 1, "startTime": "another process"}}`), 0o600))
	assert.Contains(t, must("clean"), "removed lab "+name)
	assertGone(t, name)
	assert.True(t, twin.Running())
}
