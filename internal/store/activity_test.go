package store

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestActivityOutlivesItsPartiesUntilItsOwnTimeIsUp(t *testing.T) {
	t.Run("SQLite", func(t *testing.T) {
		s := mustOpen(t, t.TempDir())
		defer s.Close()
		checkActivity(t, s)
	})
	t.Run("PostgreSQL", func(t *testing.T) {
		s, _ := openTwo(t)
		checkActivity(t, s)
	})
}

func checkActivity(t *testing.T, s *Store) {
	service := putCluster(t, s)
	subject := putCluster(t, s)
	write := func(change func(*Tx) error) { require.NoError(t, s.Write(t.Context(), change)) }
	put := func(id string, ended time.Time) {
		write(func(tx *Tx) error {
			return tx.PutActivity(Activity{ID: id, Resource: Party{ID: service}, Subject: Party{ID: subject}, Ended: ended})
		})
	}
	var last Activity
	list := func(q ActivityQuery) (ids []string) {
		found, err := Fetch(t.Context(), s, func(tx *Tx) ([]Activity, error) { return tx.Activities(q) })
		require.NoError(t, err)
		for _, a := range found {
			ids = append(ids, a.ID)
			last = a
		}
		return ids
	}
	put("open", time.Time{})
	put("kept", time.Time{})
	put("kept", Now().Add(time.Hour-ActivityKept))
	put("old", Now().Add(-time.Hour-ActivityKept))
	write(func(tx *Tx) error { return tx.SetActivityCursor(service, "file", 1<<40) })

	assert.Equal(t, []string{"open"}, list(ActivityQuery{Ongoing: true, SubjectID: subject, Limit: 9}))
	assert.Equal(t, []string{"open", "kept"}, list(ActivityQuery{ResourceID: service, Limit: 2}))
	assert.Equal(t, []string{"old"}, list(ActivityQuery{After: last.Place(), Limit: 9}))

	write(func(tx *Tx) error { return tx.Remove(subject) })
	write(func(tx *Tx) error { return tx.Remove(service) })
	require.NoError(t, s.Prune(t.Context(), Now().Add(time.Hour)))
	assert.Empty(t, list(ActivityQuery{Ongoing: true, Limit: 9}))
	assert.Equal(t, []string{"open", "kept"}, list(ActivityQuery{Limit: 9}))
	require.NoError(t, s.Read(t.Context(), func(tx *Tx) error {
		_, err := tx.LifetimeAt(last.Subject.ID, last.Subject.Created)
		assert.NoError(t, err, "access to it is judged by that")
		cursors, err := tx.ActivityCursors(service)
		assert.Empty(t, cursors)
		return err
	}))
}
