package store

import (
	"database/sql"
	"sync"
	"time"

	"airlift.example/airlift/internal/resource"
)

// EventsKept is how many events a resource keeps.
const EventsKept = 500

const selectEvents = "SELECT sequence, resource_id, time, host, type, step, message, output FROM events "

// notifier tells of new events.
type notifier struct {
	mu   sync.Mutex
	next chan struct{}
}

// NextEvent returns a channel that is closed once another event is stored.
func (s *Store) NextEvent() <-chan struct{} {
	s.newEvents.mu.Lock()
	defer s.newEvents.mu.Unlock()
	if s.newEvents.next == nil {
		s.newEvents.next = make(chan struct{})
	}
	return s.newEvents.next
}

func (b *notifier) notify() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next != nil {
		close(b.next)
		b.next = nil
	}
}

// AddEvents appends to a resource's history, and drops its oldest events.
func (tx *Tx) AddEvents(resourceID string, events ...resource.Event) error {
	id := resource.Key(resourceID)
	if tx.store.Shared() && !tx.addedEvents {
		if err := tx.exec("SELECT pg_advisory_xact_lock($1)", eventsLock); err != nil {
			return err
		}
	}
	tx.addedEvents = true
	for _, e := range events {
		err := tx.exec(`INSERT INTO events (resource_id, time, host, type, step, message, output)
			VALUES ($1, $2, $3, $4, $5, $6, $7)`,
			id, e.Time.UnixMilli(), e.Host, e.Type, e.Step, e.Message, e.Output)
		if err != nil {
			return err
		}
	}
	return tx.exec(`DELETE FROM events WHERE resource_id = $1 AND sequence <=
		(SELECT sequence FROM events WHERE resource_id = $1 ORDER BY sequence DESC LIMIT 1 OFFSET $2)`, id, EventsKept)
}

// Events returns the events past a sequence number, oldest first: a resource's,
// or with an empty id the next 500 of all resources.
func (tx *Tx) Events(resourceID string, after int64) ([]resource.Event, error) {
	if resourceID == "" {
		return collect(tx, scanEvent, selectEvents+"WHERE sequence > $1 ORDER BY sequence LIMIT $2", after, EventsKept)
	}
	return collect(tx, scanEvent, selectEvents+"WHERE resource_id = $1 AND sequence > $2 ORDER BY sequence",
		resource.Key(resourceID), after)
}

// LastEvent returns the sequence number of the newest event.
func (tx *Tx) LastEvent() (sequence int64, err error) {
	err = tx.row("SELECT COALESCE(MAX(sequence), 0) FROM events").Scan(&sequence)
	return sequence, err
}

// EventCursorBefore returns the cursor past which that many events lie, or all if there are fewer.
func (tx *Tx) EventCursorBefore(count int) (cursor int64, err error) {
	err = tx.row("SELECT COALESCE((SELECT sequence FROM events ORDER BY sequence DESC LIMIT 1 OFFSET $1), 0)", count).
		Scan(&cursor)
	return cursor, err
}

func scanEvent(rows *sql.Rows) (resource.Event, error) {
	var e resource.Event
	var at int64
	err := rows.Scan(&e.Sequence, &e.ResourceID, &at, &e.Host, &e.Type, &e.Step, &e.Message, &e.Output)
	e.Time = time.UnixMilli(at).UTC()
	return e, err
}
