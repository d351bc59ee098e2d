package kindcmd_test

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/pem"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"airlift.example/airlift/bundle"
	"airlift.example/airlift/internal/cli"
	"airlift.example/airlift/internal/cli/clitest"
	"airlift.example/airlift/internal/cli/kindcmd"
	"airlift.example/airlift/internal/daemon"
	"airlift.example/airlift/internal/kinds"
	"airlift.example/airlift/internal/kinds/etcd"
	"airlift.example/airlift/internal/pki"
	"airlift.example/airlift/internal/service"
	"airlift.example/airlift/internal/store"
)

const (
	vpc     = `{kind: Vpc, metadata: {name: site, description: "\e[2J"}, spec: {ipv4Cidr: 10.20.0.0/16}}`
	subnet  = `{kind: VpcSubnet, metadata: {name: app}, spec: {vpcId: site, ipv4Cidr: 10.20.1.0/24}}`
	cluster = `{kind: Etcd, metadata: {name: kv}, spec: {clientAuth: certificate, instances: [{id: a, vpcSubnetId: app}]}}`
)

// caller runs commands against a daemon with no Machine and no listener.
type caller struct {
	clitest.Shell
	t      *testing.T
	daemon *daemon.Daemon
}

// newCaller fails the test if anything appears in the process's working directory, which is also its home.
// The process's variables are such that a command would fail if it read them.
func newCaller(t *testing.T) *caller {
	d, err := daemon.New(t.Context(), daemon.Config{
		StateDir: t.TempDir(), Bundle: smallBundle(t), Log: slog.New(slog.DiscardHandler),
		Resync: time.Minute, Lease: time.Minute, Retention: time.Hour, Workers: 1,
	})
	require.NoError(t, err)
	empty := t.TempDir()
	t.Chdir(empty)
	t.Setenv("HOME", empty)
	t.Setenv("XDG_CACHE_HOME", empty)
	t.Setenv("AIRLIFT_SERVER", "not a server")
	t.Setenv("AIRLIFT_CA_FILE", "missing.pem")
	t.Cleanup(func() {
		assert.NoError(t, d.Close())
		entries, err := os.ReadDir(empty)
		assert.NoError(t, err)
		assert.Empty(t, entries, "a command has written to the process's own directory")
	})
	files := clitest.Files{
		"site/a.yaml":    {Data: []byte(subnet)},
		"site/b.yml":     {Data: []byte(vpc)},
		"site/notes.txt": {Data: []byte("not a manifest")},
		"etcd.yaml":      {Data: []byte(cluster)},
	}
	shell := clitest.Shell{Kinds: kinds.All(), Daemon: d.Handler(), More: []cli.Commands{kindcmd.All}, Files: files}
	return &caller{Shell: shell, t: t, daemon: d}
}

func smallBundle(t *testing.T) *bundle.Bundle {
	private, public, err := bundle.GenerateKey()
	require.NoError(t, err)
	var layers []bundle.Layer
	for _, name := range []string{"etcd", "etcd-tools"} {
		var data bytes.Buffer
		component := bundle.Component{Name: name, Version: "3.6.17", Architecture: runtime.GOARCH, Default: true}
		component, err := bundle.Pack(&data, component, fstest.MapFS{"bin/" + name: {Data: []byte(name)}})
		require.NoError(t, err)
		layers = append(layers, bundle.Layer{Component: component, Data: bytes.NewReader(data.Bytes())})
	}
	var archive bytes.Buffer
	require.NoError(t, bundle.Write(&archive, private, layers))
	path := filepath.Join(t.TempDir(), "bundle.tar")
	require.NoError(t, os.WriteFile(path, archive.Bytes(), 0o600))
	b, err := bundle.Open(path, public)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, b.Close()) })
	return b
}

// reconcile lets the daemon work until the test ends.
func (c *caller) reconcile() {
	ctx, stop := context.WithCancel(c.t.Context())
	ended := make(chan error)
	go func() { ended <- c.daemon.Work(ctx) }()
	c.t.Cleanup(func() {
		stop()
		assert.NoError(c.t, <-ended)
	})
}

// bootstrap stores what a pass over a real host would have stored of the cluster kv.
func (c *caller) bootstrap() pki.Authority {
	c.succeed("apply -f site -f etcd.yaml")
	authority, err := pki.NewAuthority("Airlift etcd CA")
	require.NoError(c.t, err)
	require.NoError(c.t, c.daemon.Store().Write(c.t.Context(), func(tx *store.Tx) error {
		found, err := tx.Named(etcd.Kind, "kv")
		require.NoError(c.t, err)
		r := found[0]
		r.Status.Observed = &etcd.Status{
			CommonStatus: service.CommonStatus{CACert: authority.Trusted(), Port: 2379},
			Instances:    []etcd.InstanceStatus{{ID: "a", Machine: "vm-1", PrivateIPv4: "10.20.1.11"}},
		}
		require.NoError(c.t, tx.SetStatus(r))
		const bootstrapped = 2
		return tx.SaveRecord(r.Key(), map[string]any{"format": 1, "phase": bootstrapped, "authority": authority})
	}))
	return authority
}

func (c *caller) run(line string, status int) clitest.Output {
	c.t.Helper()
	out := c.Run(c.t.Context(), strings.Fields(line)...)
	require.Equal(c.t, status, out.Status, "%s: %s", line, out.Stderr)
	return out
}

// succeed returns stdout.
func (c *caller) succeed(line string) string {
	c.t.Helper()
	return c.run(line, 0).Stdout
}

// fail returns stderr.
func (c *caller) fail(line string) string {
	c.t.Helper()
	return c.run(line, 1).Stderr
}

func (c *caller) file(path string, mode fs.FileMode) string {
	c.t.Helper()
	require.Contains(c.t, c.Files, path)
	assert.Equal(c.t, mode, c.Files[path].Mode, path)
	return string(c.Files[path].Data)
}

func TestManifestsComeFromTheCallersFilesAndStdin(t *testing.T) {
	c := newCaller(t)
	c.reconcile()
	assert.Contains(t, c.succeed("plan -f site"), "Vpc \"site\" would be created\n  Fields\n    + ")
	out := c.run("apply -f site --wait", 0)
	assert.Equal(t, "VpcSubnet \"app\" created\nVpc \"site\" created\n", out.Stdout)
	assert.Contains(t, out.Stderr, "vpc-subnet/app: Reconciled")
	c.Stdin = vpc
	assert.Equal(t, "Vpc \"site\" unchanged\n", c.succeed("apply -f -"))
	assert.Regexp(t, `^NAME +STATE +RANGE +AGE +MESSAGE\nsite +Reconciled +10.20.0.0/16 `, c.succeed("get vpc"))
	assert.Regexp(t, `description +\\x1b\[2J\n`, c.succeed("describe vpc site"))

	assert.Contains(t, c.fail("apply -f etcd.yaml --wait"), `airlift: Etcd "kv": UnableToReconcile: too few free`)
	assert.Regexp(t, `\nConditions\n  REASON +HOST +SINCE +MESSAGE +REMEDY\n  Shortage +- +\d+s ago +too few free`,
		c.succeed("describe etcd kv"))
}

func TestTheProcessesOwnFilesCannotBeRead(t *testing.T) {
	c := newCaller(t)
	path := filepath.Join(t.TempDir(), "vpc.yaml")
	require.NoError(t, os.WriteFile(path, []byte(vpc), 0o600))
	c.bootstrap()
	for _, command := range []string{"apply -f", "plan -f", "delete -f", "ssh-key add ops", "etcd restore kv -y --from"} {
		assert.Contains(t, c.fail(command+" "+path), "file does not exist", command)
	}
}

func TestDeleteAsksAtTheCallersTerminal(t *testing.T) {
	c := newCaller(t)
	c.bootstrap()
	const warning = `this destroys all data of Etcd "kv" on vm-1 (10.20.1.11)`
	c.Stdin = "y\n"
	assert.Equal(t, "airlift: "+warning+"; confirm with --yes\n", c.fail("delete etcd kv"))

	c.Interactive = true
	c.Stdin = "n\n"
	assert.Equal(t, warning+"\ndelete? [y/N] airlift: nothing was deleted\n", c.fail("delete -f etcd.yaml"))
	assert.NotContains(t, c.succeed("get etcd"), "(deleting)")

	c.Stdin = "y\n"
	assert.Equal(t, "Etcd \"kv\" is being deleted\n", c.succeed("delete etcd kv"))
	assert.Contains(t, c.succeed("get etcd"), "(deleting)")
}

func TestKeyAndPassphraseComeFromTheCaller(t *testing.T) {
	c := newCaller(t)
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	locked, err := ssh.MarshalPrivateKeyWithPassphrase(private, "", []byte("open sesame"))
	require.NoError(t, err)
	c.Files["key"] = &fstest.MapFile{Data: pem.EncodeToMemory(locked)}
	assert.Contains(t, c.fail("ssh-key add ops key"), "give it with --passphrase-file")

	c.Interactive = true
	c.Secret = "open sesame"
	want := clitest.Output{Stdout: "SshPrivateKey \"ops\" created\n", Stderr: "passphrase: \n"}
	assert.Equal(t, want, c.run("ssh-key add ops key", 0))
	key, err := ssh.NewPublicKey(public)
	require.NoError(t, err)
	assert.Contains(t, c.succeed("ssh-key list"), ssh.FingerprintSHA256(key))
}

func TestCertificatesGoToTheCallersFiles(t *testing.T) {
	c := newCaller(t)
	authority := c.bootstrap()
	assert.Contains(t, c.succeed("etcd client-cert kv --out pki"), "keyFile: pki/apiserver-etcd-client.key\n")
	assert.Equal(t, authority.Trusted(), c.file("pki/ca.crt", 0o644))
	assert.Contains(t, c.file("pki/apiserver-etcd-client.crt", 0o644), "BEGIN CERTIFICATE")
	assert.Contains(t, c.file("pki/apiserver-etcd-client.key", 0o600), "PRIVATE KEY")
	c.Files["ca.crt"] = &fstest.MapFile{Data: []byte("another CA")}
	assert.Contains(t, c.fail("etcd client-cert kv"), "is not overwritten")

	exports := regexp.MustCompile(`^export ETCDCTL_ENDPOINTS='https://10.20.1.11:2379'
export ETCDCTL_CACERT='/(cache/airlift/etcd/.*)'
export ETCDCTL_CERT='/cache/.*'
export ETCDCTL_KEY='/(cache/.*)'
$`).FindStringSubmatch(c.succeed("etcd env kv"))
	require.NotNil(t, exports)
	assert.Equal(t, authority.Trusted(), c.file(exports[1], 0o644))
	assert.Contains(t, c.file(exports[2], 0o600), "PRIVATE KEY")
	assert.Contains(t, c.succeed("etcd env kv --ca-file own/ca.pem"), "ETCDCTL_CACERT='/own/ca.pem'")
	assert.Equal(t, authority.Trusted(), c.file("own/ca.pem", 0o644))
}

func TestSnapshotsPassThroughTheCallersFiles(t *testing.T) {
	c := newCaller(t)
	c.bootstrap()
	// etcdctl appends the digest of the database.
	database := bytes.Repeat([]byte("data"), 1<<16)
	digest := sha256.Sum256(database)
	saved := string(database) + string(digest[:])
	c.Files["old.db"] = &fstest.MapFile{Data: []byte(saved), ModTime: time.Now().Add(-3 * time.Hour)}
	out := c.run("etcd restore kv --from old.db --yes", 0)
	assert.Equal(t, "restoring the file old.db, last modified 3h ago\n", out.Stderr)

	row := regexp.MustCompile(`\n(\w+) +kv +3h +0.3 MB .* imported +0 *\n`)
	listed := row.FindStringSubmatch(c.succeed("etcd snapshots list"))
	require.NotNil(t, listed)
	c.succeed("etcd snapshots export " + listed[1] + " --out copy.db")
	assert.Equal(t, saved, c.file("copy.db", 0o600))

	c.succeed("etcd snapshots delete --yes " + listed[1])
	c.fail("etcd snapshots export " + listed[1] + " --out gone.db")
	assert.NotContains(t, c.Files, "gone.db")
}

func TestOnlyClientCommandsAreOffered(t *testing.T) {
	c := newCaller(t)
	for _, command := range []string{"serve", "migrate", "bundle", "completion"} {
		assert.Contains(t, c.fail(command), "unknown command")
	}
	assert.Contains(t, c.fail("__complete get"), "shell completion is not offered here")
	assert.Contains(t, c.succeed(""), "Available Commands:")
	out := c.run("help nonsense", 0)
	assert.Empty(t, out.Stdout)
	assert.Contains(t, out.Stderr, "Unknown help topic")
}
