package test

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/bundle"
	"airlift.example/airlift/internal/atomicfile"
)

func TestNewerBundleTouchesNoHostUntilTheNextModify(t *testing.T) {
	requireLong(t)
	t.Parallel()
	s, host := newLoneMember(t)
	cluster := s.get(t, "etcd", "kv")
	pid := s.pid(t, host, etcdUnit)
	receipt := s.sh(t, host, "cat "+receiptFile)

	s.kill(t)
	s.serve(t, rebuiltBundle(t, "nftables")...)
	s.awaitResyncs(t, cluster, 2)
	assert.Equal(t, receipt, s.sh(t, host, "cat "+receiptFile))

	require.NoError(t, s.tryApply(etcdManifest("kv", 1, "machineSelector: {any: change}")))
	s.sh(t, host, "test -e /opt/airlift/current/nftables/rebuilt")
	assert.Equal(t, "4", s.sh(t, host, "ls /opt/airlift/layers | wc -l"), "the old layer is pruned")
	assert.Equal(t, pid, s.pid(t, host, etcdUnit))

	s.kill(t)
	version := cluster.Status.Instances[0].Version
	s.serve(t, rebuiltBundle(t, "nftables", version)...)
	eventually(t, func(c *assert.CollectT) {
		assert.Contains(c, s.airlift(c, "describe", "etcd", "kv"), "the bundle has no etcd "+version)
	})
	s.awaitResyncs(t, cluster, 1)
	s.await(t, "etcd", "kv", reconciled, "")
	assert.Equal(t, pid, s.pid(t, host, etcdUnit))
}

// rebuiltBundle returns the flags for a bundle in which one component has another digest, and some versions are
// missing.
//
//nolint:unparam // the release test calls it, and stays as it is
func rebuiltBundle(t *testing.T, name string, without ...string) []string {
	t.Helper()
	dir := t.TempDir()
	original := openBundle(t, bundlePath)
	require.NoError(t, exec.CommandContext(t.Context(), airliftPath, "bundle", "extract", bundlePath, name, "--trust",
		trustPath, "--out", dir+"/tree").Run())
	require.NoError(t, os.WriteFile(dir+"/tree/rebuilt", nil, 0o600))
	var layers []bundle.Layer
	for _, c := range original.Components {
		if slices.Contains(without, c.Version) {
			continue
		}
		layer, err := original.LayerFor(c.Name, c.Version, c.Architecture, c.OSRelease)
		require.NoError(t, err)
		if c.Name == name {
			var packed bytes.Buffer
			layer.Component, err = bundle.Pack(&packed, c, os.DirFS(dir+"/tree"))
			require.NoError(t, err)
			layer.Data = bytes.NewReader(packed.Bytes())
		}
		layers = append(layers, layer)
	}
	private, public, err := bundle.GenerateKey()
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(dir+"/key.pub", public, 0o600))
	require.NoError(t, atomicfile.Replace(dir+"/bundle.tar", 0o600, func(w io.Writer) error {
		return bundle.Write(w, private, layers)
	}))
	return []string{"--bundle", dir + "/bundle.tar", "--trust", dir + "/key.pub"}
}
