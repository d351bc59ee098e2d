package snapshot_test

import (
	"bytes"
	"crypto/sha256"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/snapshot"
)

// whole is longer than one of age's chunks.
func whole() []byte {
	body := bytes.Repeat([]byte("a secret"), 20_000)
	hash := sha256.Sum256(body)
	return append(body, hash[:]...)
}

func save(t *testing.T, snapshots snapshot.Store, about snapshot.Info) string {
	about.ID = resource.NewID()
	_, err := snapshots.Save(about, bytes.NewReader(whole()))
	require.NoError(t, err)
	return about.ID
}

func TestOnlyTheKeyReadsASnapshot(t *testing.T) {
	snapshots := snapshot.Store{Dir: t.TempDir(), Passphrase: "key"}
	id := save(t, snapshots, snapshot.Info{})
	var read bytes.Buffer
	require.NoError(t, snapshots.Copy(&read, id))
	assert.True(t, bytes.Equal(whole(), read.Bytes()))

	snapshots.Passphrase = "another"
	require.ErrorContains(t, snapshots.Copy(io.Discard, id), "another key")
	_, err := snapshots.Get("../" + id)
	require.ErrorIs(t, err, snapshot.ErrNotFound)
}

func TestDamageIsFoundBeforeAndAfterSaving(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{
		"empty":     func([]byte) []byte { return nil },
		"cut short": func(b []byte) []byte { return b[:len(b)/2] },
		"longer":    func(b []byte) []byte { return append(b, 0) },
		"altered":   func(b []byte) []byte { return slices.Concat(b[:999], []byte{b[999] + 1}, b[1000:]) },
	} {
		t.Run(name, func(t *testing.T) {
			snapshots := snapshot.Store{Dir: t.TempDir(), Passphrase: "key"}
			_, err := snapshots.Save(snapshot.Info{ID: resource.NewID()}, bytes.NewReader(damage(whole())))
			require.ErrorIs(t, err, snapshot.ErrDamaged)
			left, err := os.ReadDir(snapshots.Dir)
			require.NoError(t, err)
			assert.Empty(t, left)

			id := save(t, snapshots, snapshot.Info{})
			path := filepath.Join(snapshots.Dir, id+".age")
			sealed, err := os.ReadFile(path)
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(path, damage(sealed), 0o600))
			require.ErrorIs(t, snapshots.Copy(io.Discard, id), snapshot.ErrDamaged)
		})
	}
}

func TestPruningSparesOtherReasonsAndClusters(t *testing.T) {
	snapshots := snapshot.Store{Dir: t.TempDir(), Passphrase: "key"}
	var ids []string
	for i, owner := range [][2]string{{"a", "scheduled"}, {"a", "manual"}, {"b", "scheduled"}, {"a", "scheduled"}, {"a",
		"scheduled"}} {
		ids = append(
			ids,
			save(t, snapshots, snapshot.Info{ClusterID: owner[0], Reason: owner[1], Time: time.Unix(int64(i), 0)}),
		)
	}
	cluster := &resource.Resource{Metadata: resource.Metadata{ID: "a"}}
	successor := &resource.Resource{
		Metadata: cluster.Metadata,
		Status:   resource.Status{CreateTime: time.Now().Add(time.Hour)},
	}
	require.NoError(t, snapshots.PruneOwn(successor, "scheduled", 0))
	require.NoError(t, snapshots.PruneOwn(cluster, "scheduled", 2))
	all, err := snapshots.List("")
	require.NoError(t, err)
	var left []string
	for _, about := range all {
		left = append(left, about.ID)
	}
	assert.Equal(t, ids[1:], left)
}
