package snapshot_test

import (
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/snapshot"
)

func TestSweepTakesOnlyWhatADeadWriterLeft(t *testing.T) {
	snapshots := snapshot.Store{Dir: t.TempDir(), Passphrase: "key"}
	file := func(name string) string {
		path := filepath.Join(snapshots.Dir, name)
		require.NoError(t, os.WriteFile(path, []byte("part"), 0o600))
		return path
	}
	listed := save(t, snapshots, snapshot.Info{})
	copying := resource.NewID()
	verifying := resource.NewID()
	left := []string{
		file("." + copying + ".json.1"), file("." + copying + ".age.2"),
		file("." + verifying + ".json.3"), file(verifying + ".age"),
		file("." + listed + ".json.4"),
	}
	others := []string{file(".notes.5"), file(resource.NewID() + ".age")}

	// Another daemon is in the middle of one.
	stream, sender := io.Pipe()
	saved := make(chan error)
	go func() {
		_, err := snapshots.Save(snapshot.Info{ID: resource.NewID()}, stream)
		saved <- err
	}()
	_, err := sender.Write(whole())
	require.NoError(t, err)

	removed, err := snapshots.Sweep(time.Hour)
	require.NoError(t, err)
	assert.Empty(t, removed, "their writers may be on a machine whose locks do not reach this one")
	removed, err = snapshots.Sweep(0)
	require.NoError(t, err)
	assert.ElementsMatch(t, left, removed)

	require.NoError(t, sender.Close())
	require.NoError(t, <-saved)
	require.NoError(t, snapshots.Copy(io.Discard, listed))
	for _, path := range others {
		assert.FileExists(t, path)
	}
}
