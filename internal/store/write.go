package store

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// PostgreSQL's advisory locks, in the order in which a transaction takes them.
const (
	// writersLock is held alone by Write, and shared by each WriteOne. It spells "airlift".
	writersLock int64 = 0x6169726c696674
	// keyLocks is the class of those that keep two WriteOne for the same key apart.
	keyLocks int32 = 0x6169726c
	// eventsLock makes events commit in the order of their numbers, on which a client's cursor depends.
	eventsLock = writersLock + 1
)

var errNeedsWrite = errors.New("the transaction has something to write")

// Write runs change alone among writers, and commits unless it returns an error. It fails with
// ErrLeaseLost in the context of a lease that no longer holds.
func (s *Store) Write(ctx context.Context, change func(*Tx) error) error {
	return s.noteWrite(s.writeWithin(ctx, sharedTimeout, change))
}

func (s *Store) writeWithin(ctx context.Context, limit time.Duration, change func(*Tx) error) error {
	if !s.Shared() {
		return s.transact(ctx, s.writer, nil, 0, change)
	}
	return s.writeLocked(ctx, s.writer, limit, change, "SELECT pg_advisory_xact_lock($1)", writersLock)
}

// WriteOne is Write for a change of only what belongs to the key of a lease: that lease, and the resource's status,
// record, requests, events, claims and sessions. On PostgreSQL such changes for different keys run at the same time.
func (s *Store) WriteOne(ctx context.Context, key string, change func(*Tx) error) error {
	held, leased := ctx.Value(leaseKey{}).(heldLease)
	if !s.Shared() || leased && held.Key != key {
		return s.Write(ctx, change)
	}
	const lock = "SELECT pg_advisory_xact_lock_shared($1), pg_advisory_xact_lock($2, hashtext($3))"
	return s.noteWrite(s.writeLocked(ctx, s.shared.keyWriter, sharedTimeout, change, lock, writersLock, keyLocks, key))
}

func (s *Store) writeLocked(
	ctx context.Context, db *sql.DB, limit time.Duration, change func(*Tx) error, lock string, args ...any,
) error {
	// At this level each statement sees all that the writer before has committed.
	return s.transact(ctx, db, &sql.TxOptions{Isolation: sql.LevelReadCommitted}, limit, func(tx *Tx) error {
		if err := tx.exec(lock, args...); err != nil {
			return err
		}
		if err := tx.checkLease(); err != nil {
			return err
		}
		return change(tx)
	})
}

// Try runs change as a reader, and so holds up no writer. If change comes to write, it is stopped there and done is
// false. Otherwise the outcome is the one that Write would have had.
func (s *Store) Try(ctx context.Context, change func(*Tx) error) (done bool, err error) {
	err = s.Read(ctx, func(tx *Tx) error {
		tx.trial = true
		if err := tx.checkLease(); err != nil {
			return err
		}
		return change(tx)
	})
	if errors.Is(err, errNeedsWrite) {
		return false, nil
	}
	return true, err
}

// Update is Write for a change that mostly has nothing to write. It may call change twice.
func (s *Store) Update(ctx context.Context, change func(*Tx) error) error {
	if done, err := s.Try(ctx, change); done {
		return err
	}
	return s.Write(ctx, change)
}

// UpdateOne is to WriteOne what Update is to Write.
func (s *Store) UpdateOne(ctx context.Context, key string, change func(*Tx) error) error {
	if done, err := s.Try(ctx, change); done {
		return err
	}
	return s.WriteOne(ctx, key, change)
}

// DryRun is Write, except that nothing is ever committed.
func (s *Store) DryRun(ctx context.Context, change func(*Tx) error) error {
	rollBack := errors.New("the dry run is over")
	err := s.Write(ctx, func(tx *Tx) error {
		if err := change(tx); err != nil {
			return err
		}
		return rollBack
	})
	if errors.Is(err, rollBack) {
		return nil
	}
	return err
}
