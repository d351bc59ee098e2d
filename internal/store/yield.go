package store

import (
	"context"
	"database/sql"
)

type yieldingKey struct{}

// Yielding returns a context for work that nobody awaits. Its writes line up for the one writer among
// themselves first, so that any other write competes with one of them, however many there are.
func Yielding(ctx context.Context) context.Context {
	return context.WithValue(ctx, yieldingKey{}, true)
}

func (s *Store) begin(ctx context.Context, db *sql.DB, options *sql.TxOptions) (*sql.Tx, error) {
	if db == s.writer && ctx.Value(yieldingKey{}) != nil {
		s.yielders <- struct{}{}
		defer func() { <-s.yielders }()
	}
	return db.BeginTx(ctx, options)
}
