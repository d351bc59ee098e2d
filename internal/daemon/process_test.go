package daemon_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/bundle"
)

// program is `airlift` as it is released. The race detector would multiply its memory.
type program struct{ path, dir string }

func TestDaemonProcess(t *testing.T) {
	p := program{dir: t.TempDir()}
	p.path = filepath.Join(p.dir, "airlift")
	out, err := exec.CommandContext(t.Context(), "go", "build", "-o", p.path, "../../cmd/airlift").CombinedOutput()
	require.NoError(t, err, "%s", out)
	p.writeBundle(t)

	t.Run("memory", func(t *testing.T) { testMemory(t, p) })
	t.Run("slow keys", func(t *testing.T) { testSlowKeys(t, p) })
	t.Run("full disk", func(t *testing.T) { testFullDisk(t, p) })
	t.Run("failing writes", func(t *testing.T) { testFailingWrites(t, p) })
	t.Run("kill during a snapshot", func(t *testing.T) { testKillDuringSnapshot(t, p) })
}

func (p program) writeBundle(t *testing.T) {
	keyFile := filepath.Join(p.dir, "site")
	require.NoError(t, exec.CommandContext(t.Context(), p.path, "bundle", "keygen", "--out", keyFile).Run())
	key, err := os.ReadFile(keyFile)
	require.NoError(t, err)
	var layer, archive bytes.Buffer
	etcd := bundle.Component{Name: "etcd", Version: "3.6.17", Architecture: runtime.GOARCH, Default: true}
	etcd, err = bundle.Pack(&layer, etcd, fstest.MapFS{"bin/etcd": {Data: []byte("not quite etcd")}})
	require.NoError(t, err)
	layers := []bundle.Layer{{Component: etcd, Data: bytes.NewReader(layer.Bytes())}}
	require.NoError(t, bundle.Write(&archive, key, layers))
	require.NoError(t, os.WriteFile(filepath.Join(p.dir, "bundle.tar"), archive.Bytes(), 0o600))
}

// process is a running daemon. It has no Machine, so it connects to nothing.
type process struct {
	*testing.T
	program
	cmd           *exec.Cmd
	stateDir, url string

	mu  sync.Mutex
	log strings.Builder
}

func stateDir(t *testing.T) string {
	dir, err := os.MkdirTemp("/tmp", "airlift-") // a test's own directory is too long for a socket
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(dir)) })
	return dir
}

// start runs the daemon, through the wrapper if there is one.
func (p program) start(t *testing.T, stateDir string, wrapper ...string) *process {
	d := &process{T: t, program: p, stateDir: stateDir}
	args := slices.Concat(wrapper, []string{
		p.path, "serve", "--state-dir", stateDir, "--listen", "127.0.0.1:0", "--bundle", "bundle.tar", "--trust", "site.pub",
	})
	d.cmd = exec.CommandContext(t.Context(), args[0], args[1:]...)
	d.cmd.Dir = p.dir
	d.cmd.Stderr = d
	require.NoError(t, d.cmd.Start())
	t.Cleanup(func() { _ = d.cmd.Wait() }) // the end of the test's context has killed it
	d.url = d.awaitLog(`url=(http://\S+)\n`)[1]
	return d
}

func (d *process) Write(text []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.log.Write(text)
}

func (d *process) await(condition func(c *assert.CollectT)) {
	d.Helper()
	require.EventuallyWithT(d, condition, time.Minute, 20*time.Millisecond)
}

func (d *process) awaitLog(pattern string) (match []string) {
	d.Helper()
	d.await(func(c *assert.CollectT) {
		d.mu.Lock()
		defer d.mu.Unlock()
		match = regexp.MustCompile(pattern).FindStringSubmatch(d.log.String())
		assert.NotNil(c, match, "no %s in %s", pattern, d.log.String())
	})
	return match
}

// inState gives a path in the state directory, as the daemon's mounts have it.
func (d *process) inState(name string) string {
	return fmt.Sprintf("/proc/%d/root%s/%s", d.cmd.Process.Pid, d.stateDir, name)
}

func (d *process) try(stdin string, args ...string) (string, error) {
	cmd := exec.CommandContext(d.Context(), d.path, append(args, "--server", "unix://"+d.inState("airlift.sock"))...)
	cmd.Stdin = strings.NewReader(stdin)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}

func (d *process) run(stdin string, args ...string) string {
	d.Helper()
	out, err := d.try(stdin, args...)
	require.NoError(d, err)
	return out
}

func (d *process) request(token, method, path string, body io.Reader) (status int, reply string, err error) {
	request, err := http.NewRequestWithContext(d.Context(), method, d.url+path, body)
	if err != nil {
		return 0, "", err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), err
}
