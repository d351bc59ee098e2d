package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
)

// Tx is one transaction. It is valid only inside the function that was given it.
type Tx struct {
	ctx         context.Context
	sql         *sql.Tx
	vault       vault
	afterCommit []func()
	addedEvents bool
}

// Write runs change alone among writers, and commits unless it returns an error.
func (s *Store) Write(ctx context.Context, change func(*Tx) error) error {
	return s.transact(ctx, s.writer, change)
}

// Read runs look on a consistent view of the store.
func (s *Store) Read(ctx context.Context, look func(*Tx) error) error {
	return s.transact(ctx, s.reader, look)
}

// Rehearse is Write, except that nothing is ever committed.
func (s *Store) Rehearse(ctx context.Context, change func(*Tx) error) error {
	rehearsed := errors.New("rehearsed")
	err := s.Write(ctx, func(tx *Tx) error { return cmp.Or(change(tx), rehearsed) })
	if errors.Is(err, rehearsed) {
		return nil
	}
	return err
}

// Fetch is Read for a function that returns a value.
func Fetch[T any](ctx context.Context, s *Store, look func(*Tx) (T, error)) (value T, err error) {
	err = s.Read(ctx, func(tx *Tx) error {
		value, err = look(tx)
		return err
	})
	return value, err
}

func (s *Store) transact(ctx context.Context, db *sql.DB, body func(*Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	// Transactions are short, and one that is interrupted would leave its caller unsure of the outcome.
	ctx = context.WithoutCancel(ctx)
	begun, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = begun.Rollback() }()
	tx := &Tx{ctx: ctx, sql: begun, vault: s.vault}
	if err := body(tx); err != nil {
		return err
	}
	if err := begun.Commit(); err != nil {
		return err
	}
	if tx.addedEvents {
		s.bell.ring()
	}
	for _, f := range tx.afterCommit {
		f()
	}
	return nil
}

// AfterCommit runs f if the transaction commits.
func (tx *Tx) AfterCommit(f func()) { tx.afterCommit = append(tx.afterCommit, f) }

func (tx *Tx) exec(query string, args ...any) error {
	_, err := tx.sql.ExecContext(tx.ctx, query, args...)
	return err
}

func (tx *Tx) row(query string, args ...any) *sql.Row {
	return tx.sql.QueryRowContext(tx.ctx, query, args...)
}

func collect[T any](tx *Tx, scan func(*sql.Rows) (T, error), query string, args ...any) ([]T, error) {
	rows, err := tx.sql.QueryContext(tx.ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	values := []T{}
	for rows.Next() {
		value, err := scan(rows)
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, rows.Err()
}

func first[T any](values []T, err error) (T, error) {
	if err == nil && len(values) > 0 {
		return values[0], nil
	}
	var none T
	if err == nil {
		err = ErrNotFound
	}
	return none, err
}

func notFound(err error) error {
	if errors.Is(err, sql.ErrNoRows) {
		return ErrNotFound
	}
	return err
}
