package store

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/lab/postgres"
	"airlift.example/airlift/internal/resource"
)

const password = "correct-horse-battery"

func TestMain(m *testing.M) { os.Exit(postgres.Main(m)) }

func openIn(t *testing.T, dir string) (*Store, error) {
	return Open(t.Context(), Config{
		Dir: dir, KeyFile: filepath.Join(dir, "key"), DatabaseURL: postgres.URL(t, dir), Kinds: testKinds(),
	})
}

func mustOpen(t *testing.T, dir string) *Store {
	t.Helper()
	s, err := openIn(t, dir)
	require.NoError(t, err)
	return s
}

func putCluster(t *testing.T, s *Store) string {
	t.Helper()
	r := &resource.Resource{
		Kind:     clusterKind,
		Metadata: resource.Metadata{ID: resource.NewID(), Name: "kv"},
		Spec:     &clusterSpec{RootPassword: password},
	}
	require.NoError(t, s.Write(t.Context(), func(tx *Tx) error {
		return errors.Join(tx.Put(r, resource.Actor{}), tx.SaveRecord(r.Key(), map[string]string{"key": password}))
	}))
	return r.Key()
}

func get(t *testing.T, s *Store, id string) (*resource.Resource, error) {
	return Fetch(t.Context(), s, func(tx *Tx) (*resource.Resource, error) { return tx.Get(id) })
}

func TestSecretsAreEncryptedAndSurviveAReopen(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a state? dir#%41")
	s := mustOpen(t, dir)
	id := putCluster(t, s)
	first := s.Installation
	var token string
	require.NoError(t, s.Write(t.Context(), func(tx *Tx) (err error) {
		token, err = tx.IssueToken(id)
		return err
	}))
	files, err := os.ReadDir(dir)
	require.NoError(t, err)
	var all []byte
	if s.Shared() {
		const dump = "SELECT string_agg(r::text, '') || (SELECT t::text FROM tokens t) FROM resources r"
		require.NoError(t, s.reader.QueryRowContext(t.Context(), dump).Scan(&all))
		assert.NotContains(t, string(all), fmt.Sprintf("%x", password))
	}
	for _, file := range files {
		content, err := os.ReadFile(filepath.Join(dir, file.Name()))
		require.NoError(t, err)
		all = append(all, content...)
		info, err := file.Info()
		require.NoError(t, err)
		assert.Equal(t, os.FileMode(0o600), info.Mode(), file.Name())
	}
	assert.True(t, bytes.Contains(all, []byte(id)))
	assert.False(t, bytes.Contains(all, []byte(password)) || bytes.Contains(all, []byte(token)))
	require.NoError(t, s.Close())

	s = mustOpen(t, dir)
	defer s.Close()
	assert.Equal(t, Installation{ID: first.ID, Epoch: first.Epoch + 1}, s.Installation)
	r, err := get(t, s, id)
	require.NoError(t, err)
	assert.Equal(t, password, r.Spec.(*clusterSpec).RootPassword)
}

func TestKeyIsNeverMadeAnewForAStoreWithSecrets(t *testing.T) {
	dir := t.TempDir()
	keyFile := filepath.Join(dir, "key")
	require.NoError(t, mustOpen(t, dir).Close())
	require.NoError(t, os.Rename(keyFile, keyFile+".saved"))
	otherKey := keyPrefix + strings.Repeat("01", 32)

	// It has no secrets yet, but other daemons may have its key.
	s, err := openIn(t, dir)
	if postgres.URL(t, dir) != "" {
		require.ErrorContains(t, err, "copy it from another daemon")
		require.NoError(t, os.Rename(keyFile+".saved", keyFile))
		s, err = openIn(t, dir)
	}
	require.NoError(t, err)
	id := putCluster(t, s)
	require.NoError(t, s.Close())
	require.NoError(t, os.Rename(keyFile, keyFile+".saved"))
	_, err = openIn(t, dir)
	assert.ErrorContains(t, err, "is missing and the store holds secrets")
	assert.NoFileExists(t, keyFile)

	for content, want := range map[string]string{
		otherKey:           "does not open this store's secrets",
		"":                 "is damaged",
		"airlift-key-1:00": "is damaged",
	} {
		require.NoError(t, os.WriteFile(keyFile, []byte(content), 0o600))
		_, err = openIn(t, dir)
		assert.ErrorContains(t, err, want)
	}

	require.NoError(t, os.Rename(keyFile+".saved", keyFile))
	s = mustOpen(t, dir)
	defer s.Close()
	_, err = get(t, s, id)
	assert.NoError(t, err)
}

func TestSecretCannotBeMovedToAnotherResource(t *testing.T) {
	s := mustOpen(t, t.TempDir())
	defer s.Close()
	from := putCluster(t, s)
	to := putCluster(t, s)
	require.NoError(t, s.Write(t.Context(), func(tx *Tx) error {
		return tx.exec("UPDATE resources SET secrets = (SELECT secrets FROM resources WHERE id = $1) WHERE id = $2", from, to)
	}))
	_, err := get(t, s, to)
	assert.ErrorIs(t, err, errUnreadable)
}

func TestSecondDaemonAndLaterSchemaAreRefused(t *testing.T) {
	dir := t.TempDir()
	s := mustOpen(t, dir)
	_, err := openIn(t, dir)
	assert.ErrorContains(t, err, "another daemon is using")

	require.NoError(t, s.Write(t.Context(), func(tx *Tx) error {
		return tx.exec("INSERT INTO goose_db_version (version_id, is_applied) VALUES (999, TRUE)")
	}))
	require.NoError(t, s.Close())
	_, err = openIn(t, dir)
	assert.ErrorContains(t, err, "schema version 999")
}

func TestMachineHasOneClaim(t *testing.T) {
	s := mustOpen(t, t.TempDir())
	defer s.Close()
	claim := func(id string) error {
		return s.Write(t.Context(), func(tx *Tx) error {
			return tx.AddClaim(Claim{ID: id, ResourceID: id, MachineID: resource.DefaultFolderID})
		})
	}
	require.NoError(t, claim("first"))
	assert.Regexp(t, "(?i)unique", claim("second"))
}

func TestOldestEventsAreDropped(t *testing.T) {
	s := mustOpen(t, t.TempDir())
	defer s.Close()
	many := make([]resource.Event, EventsKept+5)
	for i := range many {
		many[i].Message = fmt.Sprint(i)
	}
	require.NoError(t, s.Write(t.Context(), func(tx *Tx) error {
		return errors.Join(tx.AddEvents("quiet", many[0]), tx.AddEvents("busy", many...))
	}))
	for id, oldest := range map[string]string{"quiet": "0", "busy": "5"} {
		events, err := Fetch(t.Context(), s, func(tx *Tx) ([]resource.Event, error) { return tx.Events(id, 0) })
		require.NoError(t, err)
		assert.Equal(t, oldest, events[0].Message)
	}
}
