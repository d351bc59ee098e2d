package test

import (
	"context"
	"debug/elf"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/lab"
)

const (
	releaseDir = "../dist/release"
	daemonUnit = "airlift.service"
)

// installation is an air gap whose provisioner is a lab host, and so sees nothing of the checkout.
type installation struct {
	*site
	page        *manualPage
	provisioner *lab.Host
	vms         []*lab.Host
	// digest is that of SHA256SUMS, as the build machine printed it.
	digest string
}

// TestInstall follows docs/airgap.md.
func TestInstall(t *testing.T) {
	t.Parallel()
	i := &installation{site: newSite(t), page: readManualPage(t, "airgap.md")}
	provisioner := lab.HostSpec{Name: "provisioner", Address: netip.MustParsePrefix("10.20.1.10/24")}
	hosts := i.boot(t, provisioner, vm(1), vm(2), vm(3))
	i.provisioner, i.vms = hosts[0], hosts[1:]
	t.Cleanup(func() {
		if t.Failed() {
			log, _ := i.provisioner.Shell(context.Background(),
				"journalctl --no-pager --unit airlift; cat /root/airlift.log || true")
			t.Logf("on the provisioner:\n%s", log)
		}
	})
	runStages(t, []stage{
		{"the release is built", i.isBuilt},
		{"the package is installed", i.isInstalled},
		{"it provisions a cluster", i.provisions},
		{"the daemon is confined", i.isConfined},
		{"an upgrade keeps settings and hosts", i.isUpgraded},
		{"a backup serves a new provisioner", i.isRestored},
		{"an old backup waits to be accepted", long(i.isRestoredFromOldBackup)},
		{"a purge keeps the state and its key", i.isPurged},
		{"go install needs no checkout", long(i.isInstalledByGo)},
		{"it provisions a cluster too", long(i.provisions)},
	})
	if *longRun {
		assert.Empty(t, i.page.unread(), "commands of the page that no stage ran")
	}
}

// console runs a script as root at the provisioner's console.
func (i *installation) console(script string) (string, error) {
	ctx, cancel := context.WithTimeout(i.ctx, 2*patience)
	defer cancel()
	cmd, err := i.provisioner.Command(ctx, "bash", "-e", "-o", "pipefail", "-c", "cd\n"+script)
	if err != nil {
		return "", err
	}
	out, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(out)), err
}

func (i *installation) run(t require.TestingT, script string) string {
	out, err := i.console(script)
	require.NoError(t, err, "%s\n%s", script, out)
	return out
}

func (i *installation) follow(t *testing.T, heading string) string {
	t.Helper()
	out := i.run(t, i.page.block(t, heading, 0))
	t.Logf("%s:\n%s", heading, out)
	return out
}

// carry copies a file of this machine to the provisioner.
func (i *installation) carry(t *testing.T, from, to string) {
	t.Helper()
	file, err := os.Open(from)
	require.NoError(t, err)
	defer file.Close()
	cmd, err := i.provisioner.Command(i.ctx, "sh", "-ec", `mkdir -p "${0%/*}"; cat >"$0"`, to)
	require.NoError(t, err)
	cmd.Stdin = file
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
}

func (i *installation) carryRelease(t *testing.T) {
	t.Helper()
	files, err := os.ReadDir(releaseDir)
	require.NoError(t, err)
	for _, file := range files {
		i.carry(t, filepath.Join(releaseDir, file.Name()), "/media/airlift/"+file.Name())
	}
}

func onBuildMachine(t *testing.T, dir, script string, env ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "bash", "-e", "-o", "pipefail", "-c", script)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), env...)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s\n%s", script, out)
	return string(out)
}

func assertStatic(t *testing.T, path string) {
	t.Helper()
	program, err := elf.Open(path)
	require.NoError(t, err)
	defer program.Close()
	for _, segment := range program.Progs {
		assert.NotEqual(t, elf.PT_INTERP, segment.Type, "%s needs a dynamic loader", path)
	}
}

func (i *installation) isBuilt(t *testing.T) {
	// `make test-lab` has run it, and a second run would replace files under the other tests.
	rest, ok := strings.CutPrefix(i.page.block(t, "Build", 0), "make dist\n")
	require.True(t, ok)
	require.DirExists(t, releaseDir, "`make dist` builds it")
	i.digest = strings.Fields(onBuildMachine(t, "..", rest))[0]

	assert.Regexp(t, `^LICENSES.txt\nSHA256SUMS\nairlift\nairlift_\S+\.deb\nbundle.pub\nbundle.tar\n$`,
		onBuildMachine(t, releaseDir, "ls -A", "LC_ALL=C"))
	assertStatic(t, releaseDir+"/airlift")
	licenses := onBuildMachine(t, releaseDir, "cat LICENSES.txt")
	for line := range strings.Lines(onBuildMachine(t, releaseDir, "go version -m airlift")) {
		words := strings.Fields(line)
		if words[0] == "dep" {
			assert.NotZero(t, strings.Count(licenses, "==== "+words[1]+"@"+words[2]+": "), "no licence of %s", words[1])
		}
	}
}

func (i *installation) isInstalled(t *testing.T) {
	i.carryRelease(t)
	i.carry(t, i.KeyFile(), "/root/.ssh/ops")
	i.run(t, "[ ! -e "+absolute(t, "../go.mod")+" ]; ! command -v python3 ansible go")
	out := i.follow(t, "Install")
	assert.Contains(t, out, i.digest+"  SHA256SUMS")
	assert.Equal(t, 5, strings.Count(out, ": OK\n"))
	assert.Contains(t, out, "then run: systemctl enable --now airlift")

	i.run(t, "truncate --size 1M /var/lib/airlift-bundle/bundle.tar")
	out, err := i.console("systemctl start airlift")
	require.Error(t, err, out)
	eventually(t, func(c *assert.CollectT) {
		assert.Contains(c, i.run(c, "journalctl --unit airlift"), "the bundle is truncated")
	})
	i.run(t, "systemctl stop airlift; cp /media/airlift/bundle.tar /var/lib/airlift-bundle/")
	i.follow(t, "Start")
}

func (i *installation) provisions(t *testing.T) {
	assert.Equal(t, 3, strings.Count(i.follow(t, "Register the VMs"), "  fit for Etcd"))
	assert.Regexp(t, `(?m)^kv .*Reconciled`, i.follow(t, "Create the cluster"))
	assert.Contains(t, i.follow(t, "Use it"), "OK\ngreeting\nhello")
	assert.Len(t, i.pids(t, i.vms, etcdUnit), 3)
}

func (i *installation) isConfined(t *testing.T) {
	pid := i.pid(t, i.provisioner, daemonUnit)
	assert.Equal(t, "airlift", i.run(t, "stat --format %U /proc/"+pid))
	status := i.run(t, "cat /proc/"+pid+"/status")
	for _, line := range []string{"CapBnd:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2"} {
		assert.Contains(t, status, line)
	}
	// Even root finds the daemon's view of the disk read-only.
	out, err := i.console("nsenter --target " + pid + " --mount touch /etc/airlift/bundle.pub")
	assert.Error(t, err)
	assert.Contains(t, out, "Read-only file system")
	assert.Equal(t, "airlift 700\nairlift 600",
		i.run(t, "stat --format '%U %a' /var/lib/airlift /var/lib/airlift/secret.key"))

	analysis := i.run(t, "systemd-analyze security airlift")
	verdict := regexp.MustCompile(`exposure level for airlift.service: (\d+\.\d)`).FindStringSubmatch(analysis)
	require.NotNil(t, verdict)
	t.Log(verdict[0])
	exposure, err := strconv.ParseFloat(verdict[1], 64)
	require.NoError(t, err)
	assert.Less(t, exposure, 2.0)
}

func (i *installation) isUpgraded(t *testing.T) {
	i.run(t, `sed -i 's/^AIRLIFT_OPTIONS=.*/AIRLIFT_OPTIONS="--resync 5s"/' /etc/default/airlift`)
	daemon := i.pid(t, i.provisioner, daemonUnit)
	members := i.pids(t, i.vms, etcdUnit)
	// dpkg takes the same steps for the same version as for a later one.
	assert.NotContains(t, i.follow(t, "Install"), "then run:")
	assert.NotContains(t, []string{daemon, "0"}, i.pid(t, i.provisioner, daemonUnit))
	i.follow(t, "Upgrade")
	i.assertInCharge(t, members)
}

// assertInCharge has the daemon repair one member, and checks that the others are the processes that they were.
func (i *installation) assertInCharge(t *testing.T, members []string) {
	t.Helper()
	assert.Contains(t, i.run(t, "tr '\\0' ' ' </proc/"+i.pid(t, i.provisioner, daemonUnit)+"/cmdline"), "--resync 5s")
	i.sh(t, i.vms[0], "systemctl stop "+etcdUnit)
	eventually(t, func(c *assert.CollectT) {
		assert.NotEqual(c, "0", i.pid(c, i.vms[0], etcdUnit))
		assert.Regexp(c, `(?m)^kv .*Reconciled`, i.run(c, "airlift get etcd"))
		assert.Equal(c, "hello",
			i.run(c, `eval "$(airlift etcd env kv)"; tools/bin/etcdctl get greeting --print-value-only 2>/dev/null`))
	})
	assert.Equal(t, members[1:], i.pids(t, i.vms[1:], etcdUnit))
}

func (i *installation) isRestored(t *testing.T) {
	i.follow(t, "Back up the daemon")
	assert.Equal(t, "600", i.run(t, "stat --format %a airlift-backup.tar.gz"))
	login := i.run(t, "airlift etcd env kv")
	members := i.pids(t, i.vms, etcdUnit)
	backup := filepath.Join(t.TempDir(), "backup")
	fetch, err := i.provisioner.Command(i.ctx, "cat", "/root/airlift-backup.tar.gz")
	require.NoError(t, err)
	content, err := fetch.Output()
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(backup, content, 0o600))

	// The new provisioner has no SSH key but that in the backup, and gives the user airlift another id.
	require.NoError(t, i.provisioner.Wipe(i.ctx, true))
	i.run(t, "useradd --system --user-group earlier")
	i.carryRelease(t)
	i.carry(t, backup, "/root/airlift-backup.tar.gz")
	i.follow(t, "Install")
	assert.Contains(t, i.follow(t, "Restore the daemon"), "kv")
	assert.Equal(t, login, i.run(t, "airlift etcd env kv"))
	i.run(t, "airlift bundle extract /media/airlift/bundle.tar etcd-tools --trust /media/airlift/bundle.pub --out tools")
	i.assertInCharge(t, members)
}

func (i *installation) isRestoredFromOldBackup(t *testing.T) {
	i.run(t, "echo '"+kv("abc", "addons: [{name: node_exporter, version: 1.12.1}]")+
		"' >kv.yaml; airlift apply -f kv.yaml --wait")
	services := i.pids(t, i.vms, etcdUnit, exporterUnit)
	i.follow(t, "Restore the daemon")
	i.run(t, "test -s /var/lib/airlift.before-*/secret.key")
	eventually(t, func(c *assert.CollectT) {
		assert.Contains(c, i.run(c, "airlift describe etcd kv"), "the host is ahead of the store")
	})
	i.run(t, i.page.block(t, "Restore the daemon", 1))
	eventually(t, func(c *assert.CollectT) {
		assert.Regexp(c, `(?m)^kv +Reconciled +3/3 .*node_exporter`, i.run(c, "airlift get etcd"))
	})
	assert.Equal(t, services, i.pids(t, i.vms, etcdUnit, exporterUnit))
}

func (i *installation) isPurged(t *testing.T) {
	key := i.run(t, "sha256sum /var/lib/airlift/secret.key")
	members := i.pids(t, i.vms, etcdUnit)
	assert.Contains(t, i.follow(t, "Remove"), "the state and its key in /var/lib/airlift are kept")
	assert.Equal(t, "0", i.pid(t, i.provisioner, daemonUnit))
	assert.Empty(t, i.run(t, "find /etc /usr -name 'airlift*' ! -path /etc/airlift"))
	assert.Equal(t, key, i.run(t, "sha256sum /var/lib/airlift/secret.key"))
	assert.Equal(t, members, i.pids(t, i.vms, etcdUnit))

	i.follow(t, "Install")
	i.follow(t, "Start")
	i.run(t, "airlift delete etcd kv --yes --wait")
	for _, host := range i.vms {
		assert.Equal(t, "0", i.pid(t, host, etcdUnit))
	}
}

func (i *installation) isInstalledByGo(t *testing.T) {
	dir := t.TempDir()
	bin := t.TempDir()
	// The build of this test has fetched every module.
	onBuildMachine(t, dir, i.page.block(t, "Without the package", 0), "url=file://"+absolute(t, ".."), "GOBIN="+bin,
		"GOPROXY=off", "CGO_ENABLED=", "GOFLAGS=")
	require.NoDirExists(t, dir+"/airlift")
	assertStatic(t, bin+"/airlift")

	i.each(t, append([]*lab.Host{i.provisioner}, i.vms...), func(h *lab.Host, ctx context.Context) error {
		return h.Wipe(ctx, true)
	})
	for _, file := range []string{bin + "/airlift", bundlePath, trustPath} {
		i.carry(t, file, "/media/airlift/"+filepath.Base(file))
	}
	i.carry(t, i.KeyFile(), "/root/.ssh/ops")
	i.run(t, i.page.block(t, "Without the package", 1))
	eventually(t, func(c *assert.CollectT) { assert.Contains(c, i.run(c, "cat airlift.log"), "serving") })
}
