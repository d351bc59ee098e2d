package store

import (
	"context"
	"database/sql"
)

type lowPriorityKey struct{}

// LowPriority returns a context for work that nobody awaits. Its writes line up for a writer among
// themselves first, so that any other write competes with one of them, however many there are.
func LowPriority(ctx context.Context) context.Context {
	return context.WithValue(ctx, lowPriorityKey{}, true)
}

func (s *Store) begin(ctx context.Context, db *sql.DB, options *sql.TxOptions) (*sql.Tx, error) {
	if db != s.reader && ctx.Value(lowPriorityKey{}) != nil {
		s.lowPriority <- struct{}{}
		defer func() { <-s.lowPriority }()
	}
	return db.BeginTx(ctx, options)
}
