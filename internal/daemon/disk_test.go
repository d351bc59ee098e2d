package daemon_test

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/resource"
)

const (
	clusterID = "01jz0000000000000000000001"
	cluster   = `
- {kind: Vpc, metadata: {name: site}, spec: {ipv4Cidr: 10.20.0.0/16}}
- {kind: VpcSubnet, metadata: {name: app}, spec: {vpcId: site, ipv4Cidr: 10.20.1.0/24}}
- {kind: Etcd, metadata: {name: kv, id: ` + clusterID + `}, spec: {instances: [{id: a, vpcSubnetId: app}]}}`
	folder = "{kind: Folder, metadata: {name: new}}"
)

func testFullDisk(t *testing.T, p program) {
	unshare := []string{"unshare", "--map-root-user", "--mount"}
	err := exec.CommandContext(t.Context(), unshare[0], append(unshare[1:], "true")...).Run()
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("a small disk needs a mount namespace: ", err)
	}
	dir := stateDir(t)
	d := p.start(t, dir, append(unshare, "sh", "-c", `mount -t tmpfs -o size=8m tmpfs "$0" && exec "$@"`, dir)...)
	d.run(cluster, "apply", "-f", "-")
	// The cluster has no Machines.
	d.awaitLog(`level=(WARN|ERROR) msg=state .*name=kv`)

	require.ErrorIs(t, os.WriteFile(d.inState("filler"), make([]byte, 8<<20), 0o600), syscall.ENOSPC)
	d.checkFault("the disk of the state directory " + dir + " is full")
	require.NoError(t, os.Remove(d.inState("filler")))
	d.checkRecovery()
}

// testFailingWrites is about a disk that has room and yet takes nothing, as under a quota.
func testFailingWrites(t *testing.T, p program) {
	d := p.start(t, stateDir(t))
	d.run(cluster, "apply", "-f", "-")
	limitFileSize := func(limit string) {
		pid := strconv.Itoa(d.cmd.Process.Pid)
		require.NoError(t, exec.CommandContext(t.Context(), "prlimit", "--pid", pid, "--fsize="+limit+":").Run())
	}
	limitFileSize("0")
	d.checkFault("the state directory " + d.stateDir + " cannot be written")
	limitFileSize("unlimited")
	d.checkRecovery()
}

func (d *process) checkFault(want string) {
	_, err := d.try(folder, "apply", "-f", "-")
	require.ErrorContains(d, err, want)
	assert.Regexp(d, "UnableToReconcile .*"+want, d.run("", "get", "etcd"))
	assert.Contains(d, d.run("", "get", "vpc", "site"), want)
	conditions := d.conditions()
	require.NotEmpty(d, conditions)
	first := conditions[0]
	assert.Equal(d, condition.StoreFailed, first.Reason)
	assert.Contains(d, first.Message, want)
	assert.Contains(d, first.Remedy, "space")
	assert.False(d, first.Since.IsZero())
	status, reply, err := d.request("", "GET", "/readyz", nil)
	require.NoError(d, err)
	assert.Equal(d, http.StatusServiceUnavailable, status)
	assert.Contains(d, reply, want)
	d.awaitLog(`level=ERROR msg="the store cannot be written.*` + want)
}

// conditions returns those of the Vpc, which has no faults of its own.
func (d *process) conditions() []condition.Condition {
	var vpc struct{ Status resource.Status }
	require.NoError(d, json.Unmarshal([]byte(d.run("", "get", "vpc", "site", "-o", "json")), &vpc))
	return vpc.Status.Conditions
}

func (d *process) checkRecovery() {
	d.awaitLog("the store can be written again")
	status, _, err := d.request("", "GET", "/readyz", nil)
	require.NoError(d, err)
	assert.Equal(d, http.StatusOK, status)
	assert.NotContains(d, d.run("", "get", "etcd"), d.stateDir)
	assert.Empty(d, d.conditions())
	d.run(folder, "apply", "-f", "-", "--wait")
}

func testKillDuringSnapshot(t *testing.T, p program) {
	d := p.start(t, stateDir(t))
	d.run(cluster, "apply", "-f", "-")
	token := d.run("", "token", "create", "importer")
	awaitFiles := func(count int) {
		d.await(func(c *assert.CollectT) {
			files, err := filepath.Glob(filepath.Join(d.stateDir, "snapshots", "*"))
			require.NoError(c, err)
			assert.Len(c, files, count)
		})
	}
	body, sender := io.Pipe()
	defer sender.Close()
	go func() { _, _, _ = d.request(token, "POST", "/api/v1/etcd/"+clusterID+"/import", body) }()
	_, err := sender.Write(make([]byte, 1<<20))
	require.NoError(t, err)
	awaitFiles(2)
	require.NoError(t, d.cmd.Process.Kill())
	_, err = d.cmd.Process.Wait()
	require.NoError(t, err)

	p.start(t, d.stateDir)
	awaitFiles(0)
}
