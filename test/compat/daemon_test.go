package compat

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
)

// patience bounds every wait. It is no measure of speed.
const patience = 2 * time.Minute

type object = map[string]any

func eventually(t *testing.T, condition func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, condition, patience, 50*time.Millisecond)
}

// installation is a directory with a small bundle, an SSH key and a daemon's state. It has no hosts.
type installation struct {
	ctx     context.Context
	dir     string
	program string
	daemon  *exec.Cmd
}

// install has the build make the bundle itself, from a tarball that stands in for etcd and OpenVPN.
func install(t *testing.T, build Build) *installation {
	t.Helper()
	i := &installation{ctx: t.Context(), dir: t.TempDir(), program: build.Program}
	_, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	block, err := ssh.MarshalPrivateKey(key, "")
	require.NoError(t, err)
	i.write(t, "ssh-key", string(pem.EncodeToMemory(block)))

	i.write(t, "program", "#!/bin/sh\n")
	i.write(t, "LICENSE", "A licence.\n")
	mustRun(t, i.dir, "tar", "-czf", "program.tar.gz", "program", "LICENSE")
	tarball, err := os.ReadFile(filepath.Join(i.dir, "program.tar.gz"))
	require.NoError(t, err)
	i.write(t, "recipe.yaml", fmt.Sprintf(`
formatVersion: 1
components:
  - name: etcd
    version: 3.6.17
    tarball: &tarball
      files: {%s: {path: program.tar.gz, sha256: "%x"}}
      programs: {program: program}
      license: MIT
  - {name: openvpn, version: "2.6", tarball: *tarball}
`, runtime.GOARCH, sha256.Sum256(tarball)))
	i.airlift(t, "bundle keygen --out site")
	i.airlift(t, "bundle lock --recipe recipe.yaml --cache-dir cache")
	i.airlift(t, "bundle build --recipe recipe.yaml --cache-dir cache --key site --out bundle.tar")
	return i
}

func (i *installation) write(t *testing.T, name, content string) {
	t.Helper()
	require.NoError(t, os.WriteFile(filepath.Join(i.dir, name), []byte(content), 0o600))
}

func (i *installation) airlift(t *testing.T, command string) string {
	t.Helper()
	return mustRun(t, i.dir, i.program, strings.Fields(command+" --server unix://state/airlift.sock")...)
}

func (i *installation) serve(t *testing.T, flags ...string) {
	t.Helper()
	log, err := os.Create(filepath.Join(i.dir, "daemon.log"))
	require.NoError(t, err)
	defer log.Close()
	args := strings.Fields("serve --state-dir state --bundle bundle.tar --trust site.pub")
	daemon := exec.CommandContext(i.ctx, i.program, append(args, flags...)...)
	daemon.Dir = i.dir
	daemon.Stderr = log
	require.NoError(t, daemon.Start())
	i.daemon = daemon
	t.Cleanup(func() { _ = daemon.Wait() }) // the test's context has killed it, if stop was not called
	eventually(t, func(c *assert.CollectT) {
		_, err := i.request(http.MethodGet, "/readyz", nil)
		assert.NoError(c, err, i.log())
	})
}

func (i *installation) stop(t *testing.T) {
	t.Helper()
	require.NoError(t, i.daemon.Process.Signal(syscall.SIGTERM))
	require.NoError(t, i.daemon.Wait(), i.log())
}

func (i *installation) log() string {
	text, _ := os.ReadFile(filepath.Join(i.dir, "daemon.log")) // it only explains a failure
	return string(text)
}

// request asks at the daemon's socket, and fails on any status but 200.
func (i *installation) request(method, path string, body []byte) ([]byte, error) {
	client := http.Client{Timeout: patience, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", filepath.Join(i.dir, "state", "airlift.sock"))
		},
	}}
	request, err := http.NewRequestWithContext(i.ctx, method, "http://airlift"+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s %s: %s: %s", method, path, response.Status, reply)
	}
	return reply, err
}

func (i *installation) get(t require.TestingT, path string) []byte {
	reply, err := i.request(http.MethodGet, path, nil)
	require.NoError(t, err)
	return reply
}

func (i *installation) getJSON(t require.TestingT, path string) (reply object) {
	require.NoError(t, json.Unmarshal(i.get(t, path), &reply))
	return reply
}

// populate stores a resource of each of the release's kinds. The Machine's address is one where nothing speaks SSH.
func (i *installation) populate(t *testing.T) {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(i.ctx, "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, listener.Close()) })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	manifest, err := os.ReadFile("testdata/resources.yaml")
	require.NoError(t, err)
	i.write(t, "resources.yaml", strings.ReplaceAll(string(manifest), "SSH_ADDRESS", listener.Addr().String()))
	i.airlift(t, "ssh-key add ops ssh-key")
	i.airlift(t, "apply -f resources.yaml")
}

// at follows a path of keys through decoded JSON. It gives nil where one is missing.
func at(value any, keys ...string) any {
	for _, key := range keys {
		parent, _ := value.(object)
		value = parent[key]
	}
	return value
}

func asObject(value any) object {
	fields, _ := value.(object)
	return fields
}

func asList(value any) []any {
	items, _ := value.([]any)
	return items
}
