package store

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/resource"
)

func raiseGeneration(id string) func(*Tx) error {
	return func(tx *Tx) error {
		r, err := tx.Get(id)
		if err != nil {
			return err
		}
		r.Status.ObservedGeneration++
		return tx.SetStatus(r)
	}
}

func TestUpdateTakesTheWriterOnlyToWrite(t *testing.T) {
	s := mustOpen(t, t.TempDir())
	defer s.Close()
	id := putCluster(t, s)
	look := func(tx *Tx) error {
		_, err := tx.Get(id)
		return err
	}
	require.NoError(t, s.Write(t.Context(), func(*Tx) error { return s.Update(t.Context(), look) }))

	var told int
	require.NoError(t, s.Update(t.Context(), func(tx *Tx) error {
		tx.AfterCommit(func() { told++ })
		_ = raiseGeneration(id)(tx) // the trial must end even so
		return nil
	}))
	r, err := get(t, s, id)
	require.NoError(t, err)
	assert.EqualValues(t, 1, r.Status.ObservedGeneration)
	assert.Equal(t, 1, told)
}

func TestWritersOfDifferentKeysRunAtOnce(t *testing.T) {
	a, b := openTwo(t)
	first, second := putCluster(t, a), putCluster(t, a)
	require.NoError(t, a.WriteOne(t.Context(), first, func(tx *Tx) error {
		require.NoError(t, raiseGeneration(first)(tx))
		return b.WriteOne(t.Context(), second, raiseGeneration(second))
	}))
}

func TestWritersOfOneKeyAndOfAllTakeTurns(t *testing.T) {
	a, b := openTwo(t)
	id := putCluster(t, a)
	var writers sync.WaitGroup
	for _, s := range []*Store{a, b, a, b} {
		writers.Go(func() {
			for range 15 {
				assert.NoError(t, s.WriteOne(t.Context(), id, raiseGeneration(id)))
				assert.NoError(t, s.Write(t.Context(), raiseGeneration(id)))
			}
		})
	}
	writers.Wait()
	r, err := get(t, b, id)
	require.NoError(t, err)
	assert.EqualValues(t, 120, r.Status.ObservedGeneration)
}

func TestCursorMissesNoEventOfWritersThatRunAtOnce(t *testing.T) {
	a, b := openTwo(t)
	const writers, each = 6, 40
	writing, done := context.WithCancel(t.Context())
	go func() {
		defer done()
		var all sync.WaitGroup
		for n := range writers {
			id := resource.NewID()
			s := []*Store{a, b}[n%2]
			all.Go(func() {
				for range each {
					assert.NoError(t, s.WriteOne(writing, id, func(tx *Tx) error { return tx.AddEvents(id, resource.Event{}) }))
				}
			})
		}
		all.Wait()
	}()
	var cursor int64
	var seen int
	for last := false; !last; {
		last = writing.Err() != nil
		events, err := Fetch(t.Context(), a, func(tx *Tx) ([]resource.Event, error) { return tx.Events("", cursor) })
		require.NoError(t, err)
		for _, e := range events {
			cursor = e.Sequence
			seen++
		}
	}
	assert.Equal(t, writers*each, seen)
}

func TestLostLeaseEndsEveryKindOfWrite(t *testing.T) {
	a, b := openTwo(t)
	lease := take(t, a)
	require.NoError(t, a.Leave(t.Context(), ""))
	take(t, b)
	nothing := func(*Tx) error { return nil }
	for _, write := range []func(context.Context, string, func(*Tx) error) error{a.WriteOne, a.UpdateOne} {
		leased, cancel := lease.Context(t.Context())
		assert.ErrorIs(t, write(leased, lease.Key, nothing), ErrLeaseLost)
		cancel()
	}
}
