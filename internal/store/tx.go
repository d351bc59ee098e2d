package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"airlift.example/airlift/internal/resource"
)

// Tx is one transaction. It is valid only inside the function that was given it.
type Tx struct {
	ctx        context.Context
	sql        *sql.Tx
	store      *Store
	statements *statements
	// bound holds those of them that this transaction has used.
	bound       map[string]*sql.Stmt
	afterCommit []func()
	addedEvents bool
	// caller is ctx with its cancellation.
	caller context.Context
	// aborted is the cause that Abort was given.
	aborted error
	// trial says that the transaction only finds out whether anything has to be written.
	trial bool
}

// Read runs look on a consistent view of the store.
func (s *Store) Read(ctx context.Context, look func(*Tx) error) error {
	if !s.Shared() {
		return s.transact(ctx, s.reader, nil, 0, look)
	}
	options := &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true}
	return s.transact(ctx, s.reader, options, sharedTimeout, look)
}

// Fetch is Read for a function that returns a value.
func Fetch[T any](ctx context.Context, s *Store, look func(*Tx) (T, error)) (value T, err error) {
	err = s.Read(ctx, func(tx *Tx) error {
		value, err = look(tx)
		return err
	})
	return value, err
}

func (s *Store) transact(
	ctx context.Context,
	db *sql.DB,
	options *sql.TxOptions,
	limit time.Duration,
	body func(*Tx) error,
) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	caller := ctx
	// Transactions are short, and one that is interrupted would leave its caller unsure of the outcome.
	ctx = context.WithoutCancel(ctx)
	if limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	s.statements[db].prepareMissed(ctx)
	begun, err := s.begin(ctx, db, options)
	if err != nil {
		return noteFailure(ctx, err)
	}
	defer func() { _ = begun.Rollback() }()
	tx := &Tx{ctx: ctx, sql: begun, store: s, caller: caller, statements: s.statements[db], bound: map[string]*sql.Stmt{}}
	err = body(tx)
	if tx.aborted != nil {
		return tx.aborted
	}
	if err != nil {
		return err
	}
	if err := s.commit(caller, db, begun); err != nil {
		if len(tx.afterCommit) > 0 {
			s.Announce(doubtSignal)
		}
		return noteFailure(ctx, err)
	}
	if tx.addedEvents {
		s.newEvents.notify()
		s.Announce(eventsSignal)
	}
	for _, f := range tx.afterCommit {
		f()
	}
	return nil
}

func (s *Store) commit(ctx context.Context, db *sql.DB, begun *sql.Tx) error {
	if db != s.reader && s.interceptCommit != nil {
		return s.interceptCommit(ctx, begun.Commit)
	}
	return begun.Commit()
}

// Kinds returns those that the store can hold.
func (tx *Tx) Kinds() resource.Kinds { return tx.store.kinds }

// Abort makes the transaction roll back and fail with cause, whatever its function returns.
// It is for code that has no error to return.
func (tx *Tx) Abort(cause error) {
	if tx.aborted == nil {
		tx.aborted = cause
	}
}

// Err returns why the transaction will fail, or nil. It aborts one whose caller has gone. A loop whose length
// a request decides asks at each turn.
func (tx *Tx) Err() error {
	tx.Abort(context.Cause(tx.caller))
	return tx.aborted
}

// AfterCommit runs f if the transaction commits.
func (tx *Tx) AfterCommit(f func()) { tx.afterCommit = append(tx.afterCommit, f) }

func (tx *Tx) exec(query string, args ...any) (err error) {
	if tx.trial {
		tx.Abort(errNeedsWrite)
		return errNeedsWrite
	}
	if prepared := tx.prepared(query); prepared != nil { //nolint:sqlclosecheck // It goes with the transaction.
		_, err = prepared.ExecContext(tx.ctx, storable(args)...)
	} else {
		_, err = tx.sql.ExecContext(tx.ctx, query, storable(args)...)
	}
	return noteFailure(tx.ctx, err)
}

func (tx *Tx) row(query string, args ...any) (row *sql.Row) {
	if prepared := tx.prepared(query); prepared != nil { //nolint:sqlclosecheck // It goes with the transaction.
		row = prepared.QueryRowContext(tx.ctx, storable(args)...)
	} else {
		row = tx.sql.QueryRowContext(tx.ctx, query, storable(args)...)
	}
	_ = noteFailure(tx.ctx, row.Err()) // Scan returns it
	return row
}

func (tx *Tx) rows(query string, args ...any) (*sql.Rows, error) {
	if prepared := tx.prepared(query); prepared != nil { //nolint:sqlclosecheck // It goes with the transaction.
		return prepared.QueryContext(tx.ctx, storable(args)...)
	}
	return tx.sql.QueryContext(tx.ctx, query, storable(args)...)
}

// collect must not be given a scan that runs the same query.
func collect[T any](tx *Tx, scan func(*sql.Rows) (T, error), query string, args ...any) ([]T, error) {
	rows, err := tx.rows(query, args...)
	if err != nil {
		return nil, noteFailure(tx.ctx, err)
	}
	defer rows.Close()
	values, err := scanAll(rows, scan)
	return values, noteFailure(tx.ctx, err)
}

func scanAll[T any](rows *sql.Rows, scan func(*sql.Rows) (T, error)) ([]T, error) {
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
