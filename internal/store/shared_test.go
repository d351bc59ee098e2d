package store

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/lab/postgres"
	"airlift.example/airlift/internal/resource"
)

// sharedURL leaves a test to the run on PostgreSQL.
func sharedURL(t *testing.T) string {
	url := postgres.URL(t, t.TempDir())
	if url == "" {
		t.Skip("it follows on PostgreSQL")
	}
	return url
}

func openTwo(t *testing.T) (a, b *Store) {
	url := sharedURL(t)
	keyFile := filepath.Join(t.TempDir(), "key")
	var stores [2]*Store
	var errs [2]error
	var opening sync.WaitGroup
	for i, dir := range []string{t.TempDir(), t.TempDir()} {
		opening.Go(func() {
			stores[i], errs[i] = Open(t.Context(), Config{Dir: dir, KeyFile: keyFile, DatabaseURL: url, Kinds: testKinds()})
		})
	}
	opening.Wait()
	require.NoError(t, errors.Join(errs[:]...), "both may be the first")
	t.Cleanup(func() { assert.NoError(t, errors.Join(stores[0].Close(), stores[1].Close())) })
	require.Equal(t, stores[0].ID, stores[1].ID)
	return stores[0], stores[1]
}

func take(t *testing.T, s *Store) (l Lease) {
	_, err := s.Beat(t.Context(), time.Hour)
	require.NoError(t, err)
	require.NoError(t, s.Write(t.Context(), func(tx *Tx) (err error) {
		l, err = tx.TakeLease("key")
		return err
	}))
	return l
}

func TestLeaseFencesTheWritesOfItsFormerHolder(t *testing.T) {
	a, b := openTwo(t)
	first := take(t, a)
	assert.Equal(t, first, take(t, b), "a living daemon keeps it")
	leased, cancel := first.Context(t.Context())
	defer cancel()
	write := func(tx *Tx) error { return tx.AddEvents("key", resource.Event{}) }
	require.NoError(t, a.Write(leased, write))

	_, err := a.Beat(t.Context(), -time.Second)
	require.NoError(t, err)
	second := take(t, b)
	assert.Equal(t, b.DaemonID(), second.DaemonID)
	assert.Greater(t, second.Epoch, first.Epoch)
	assert.Equal(t, second, take(t, a), "waking up does not bring it back")
	assert.ErrorIs(t, a.Write(leased, write), ErrLeaseLost)
	assert.ErrorIs(t, leased.Err(), context.Canceled)
	events, err := Fetch(t.Context(), b, func(tx *Tx) ([]resource.Event, error) { return tx.Events("key", 0) })
	require.NoError(t, err)
	assert.Len(t, events, 1)

	require.NoError(t, b.Leave(t.Context(), ""))
	assert.Greater(t, take(t, a).Epoch, second.Epoch)
}

func TestWritersOfTwoDaemonsTakeTurns(t *testing.T) {
	a, b := openTwo(t)
	id := putCluster(t, a)
	var writers sync.WaitGroup
	for _, s := range []*Store{a, b, a, b} {
		writers.Go(func() {
			for range 25 {
				assert.NoError(t, s.Write(t.Context(), func(tx *Tx) error {
					r, err := tx.Get(id)
					if err != nil {
						return err
					}
					r.Status.ObservedGeneration++
					return tx.SetStatus(r)
				}))
			}
		})
	}
	writers.Wait()
	r, err := get(t, b, id)
	require.NoError(t, err)
	assert.EqualValues(t, 100, r.Status.ObservedGeneration)
}

func TestDaemonThatIsFrozenInAWriteIsCutOff(t *testing.T) {
	a, b := openTwo(t)
	err := a.Write(t.Context(), func(tx *Tx) error {
		var limit string
		require.NoError(t, tx.row("SHOW idle_in_transaction_session_timeout").Scan(&limit))
		assert.Equal(t, "10s", limit)
		require.NoError(t, tx.AddEvents("late", resource.Event{}))
		require.NoError(t, tx.exec("SET LOCAL idle_in_transaction_session_timeout = '50ms'"))
		putCluster(t, b)
		return nil
	})
	require.Error(t, err)
	last, err := Fetch(t.Context(), a, (*Tx).LastEvent)
	require.NoError(t, err)
	assert.Zero(t, last)
}

func TestAllDaemonsLookAgainAfterACommitWithoutAnAnswer(t *testing.T) {
	a, b := openTwo(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	var exchanges sync.WaitGroup
	defer exchanges.Wait()
	defer cancel()
	missed := make(chan bool, 4)
	for _, s := range []*Store{a, b} {
		exchanges.Go(func() { s.Exchange(ctx, func(string) {}, func() { missed <- true }) })
	}
	awaitBoth := func() {
		for range 2 {
			select {
			case <-missed:
			case <-ctx.Done():
				t.Fatal("a daemon was not told")
			}
		}
	}
	awaitBoth()
	require.Error(t, a.Write(ctx, func(tx *Tx) error {
		var backend int
		require.NoError(t, tx.row("SELECT pg_backend_pid()").Scan(&backend))
		tx.AfterCommit(func() {})
		_, err := b.reader.ExecContext(ctx, "SELECT pg_terminate_backend($1, 30000)", backend)
		require.NoError(t, err)
		return nil
	}))
	awaitBoth()
}

func TestMoveToPostgreSQLKeepsEverything(t *testing.T) {
	url := sharedURL(t)
	dir := t.TempDir()
	keyFile := filepath.Join(dir, "key")
	s, err := Open(t.Context(), Config{Dir: dir, KeyFile: keyFile, Kinds: testKinds()})
	require.NoError(t, err)
	id := putCluster(t, s)
	installation := s.Installation
	var token string
	require.NoError(t, s.Write(t.Context(), func(tx *Tx) (err error) {
		token, err = tx.IssueToken(id)
		r, getErr := tx.Get(id)
		return errors.Join(
			err,
			getErr,
			tx.Audit(resource.Actor{}, "test", r, ""),
			tx.PinHostKey(id, "", "pinned"),
			tx.SetHostIdentity(id, "host"),
			tx.AddClaim(Claim{ID: "claim", ResourceID: id}),
			tx.RetireClaim("claim"),
			tx.AddOperation(r, Operation{ID: "op", Verb: "snapshot"}, resource.Actor{}),
			tx.AddEvents(id, resource.Event{Message: "kept"}, resource.Event{Message: "pruned"}),
			tx.exec("DELETE FROM events WHERE message = 'pruned'"),
		)
	}))
	content := func(s *Store) (all []any) {
		add := func(value any, err error) {
			require.NoError(t, err)
			all = append(all, value)
		}
		require.NoError(t, s.Read(t.Context(), func(tx *Tx) error {
			add(tx.TokenOwner(HashToken(token)))
			add(tx.MachineOnHost("host"))
			add(tx.PinnedHostKey(id, ""))
			add(tx.ClaimsOf(id))
			add(tx.Operations(id))
			add(tx.Events("", 0))
			add(tx.AuditLog(0, 10))
			add(tx.Referrers(resource.DefaultFolderID))
			var record map[string]string
			add(&record, tx.LoadRecord(id, &record))
			return nil
		}))
		return all
	}
	before := content(s)
	_, err = Move(t.Context(), dir, url)
	require.ErrorContains(t, err, "another daemon is using")
	require.NoError(t, s.Close())
	_, err = Open(t.Context(), Config{Dir: dir, KeyFile: keyFile, DatabaseURL: url, Kinds: testKinds()})
	require.ErrorContains(t, err, "airlift migrate")

	unmove := func() { require.NoError(t, os.Rename(filepath.Join(dir, movedFile), filepath.Join(dir, sqliteFile))) }
	for try := range 2 {
		moved, err := Move(t.Context(), dir, url)
		require.NoError(t, err)
		assert.Equal(t, 3, moved)
		if try == 0 {
			unmove() // as after a crash between the commit and the renaming
		}
	}
	_, err = Open(t.Context(), Config{Dir: dir, KeyFile: keyFile, Kinds: testKinds()})
	require.ErrorContains(t, err, "has moved to PostgreSQL")

	s, err = Open(t.Context(), Config{Dir: dir, KeyFile: keyFile, DatabaseURL: url, Kinds: testKinds()})
	require.NoError(t, err)
	assert.Equal(t, Installation{ID: installation.ID, Epoch: installation.Epoch + 1}, s.Installation)
	assert.Equal(t, before, content(s))
	require.NoError(t, s.Write(t.Context(), func(tx *Tx) error { return tx.AddEvents(id, resource.Event{}) }))
	last, err := Fetch(t.Context(), s, (*Tx).LastEvent)
	require.NoError(t, errors.Join(err, s.Close()))
	assert.EqualValues(t, 3, last, "no cursor is used twice")

	unmove()
	_, err = Move(t.Context(), dir, url)
	require.ErrorContains(t, err, "already holds a store")
	assert.FileExists(t, filepath.Join(dir, sqliteFile))
}

func TestPasswordOfTheDatabaseIsInNoError(t *testing.T) {
	for _, url := range []string{
		"postgres://user:" + password + "@[broken/db",
		"postgres://user:" + password + "@/db?host=" + t.TempDir(),
	} {
		_, err := Open(t.Context(), Config{Dir: t.TempDir(), DatabaseURL: url, Kinds: testKinds()})
		require.Error(t, err)
		assert.NotContains(t, err.Error(), password)
	}
}
