package store

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/resource"
)

func TestExportOpensAsTheSameStore(t *testing.T) {
	dir := t.TempDir()
	s := mustOpen(t, dir)
	defer s.Close()
	id := putCluster(t, s)
	require.NoError(t, s.Write(t.Context(), func(tx *Tx) error {
		require.NoError(t, tx.AddClaim(Claim{ID: "claim", ResourceID: id}))
		require.NoError(t, tx.RetireClaim("claim"))
		return tx.AddEvents(id, resource.Event{Message: "kept"})
	}))
	content := func(s *Store) (all []any) {
		add := func(value any, err error) {
			require.NoError(t, err)
			all = append(all, value)
		}
		require.NoError(t, s.Read(t.Context(), func(tx *Tx) error {
			add(tx.Get(id))
			add(tx.ClaimsOf(id))
			add(tx.Events("", 0))
			var record map[string]string
			add(&record, tx.LoadRecord(id, &record))
			return nil
		}))
		return append(all, s.ID)
	}

	var database bytes.Buffer
	require.NoError(t, s.Write(t.Context(), func(*Tx) error { return s.Export(t.Context(), &database) }),
		"an export does not wait for a writer")
	left, err := filepath.Glob(filepath.Join(dir, temporaryPattern))
	require.NoError(t, err)
	assert.Empty(t, left)

	other := t.TempDir()
	keyFile := filepath.Join(other, "key")
	require.NoError(t, os.WriteFile(keyFile, []byte(s.Passphrase()), 0o600))
	require.NoError(t, Import(other, &database))
	require.NoError(t, os.Mkdir(filepath.Join(other, ".export-killed"), 0o700))
	imported, err := Open(t.Context(), Config{Dir: other, KeyFile: keyFile, Kinds: testKinds()})
	require.NoError(t, err)
	defer imported.Close()
	assert.Equal(t, content(s), content(imported))
	assert.NoDirExists(t, filepath.Join(other, ".export-killed"))
}
