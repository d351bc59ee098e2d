package store

import (
	"context"
	"database/sql"
	"sync"
)

// mostStatements is a bound for queries whose text varies. The store has fewer fixed ones.
const mostStatements = 512

// statements keeps the queries of one SQLite handle prepared, since parsing one takes longer than running it.
// PostgreSQL's driver does that by itself. A nil one keeps none.
//
// Preparing takes a connection, of which the writer has only one. So a transaction notes the queries that it misses,
// and the next one prepares them before it begins.
type statements struct {
	db *sql.DB

	mu sync.Mutex
	// known has nil for a query that is not prepared yet.
	known  map[string]*sql.Stmt
	missed []string
}

func newStatements(db *sql.DB) *statements {
	return &statements{db: db, known: map[string]*sql.Stmt{}}
}

func (s *statements) find(query string) *sql.Stmt {
	s.mu.Lock()
	defer s.mu.Unlock()
	prepared, seen := s.known[query]
	if !seen && len(s.known) < mostStatements {
		s.known[query] = nil
		s.missed = append(s.missed, query)
	}
	return prepared
}

// prepareMissed leaves a query that fails to run unprepared, which reports the error.
func (s *statements) prepareMissed(ctx context.Context) {
	if s == nil {
		return
	}
	s.mu.Lock()
	missed := s.missed
	s.missed = nil
	s.mu.Unlock()
	for _, query := range missed {
		prepared, _ := s.db.PrepareContext(ctx, query) //nolint:sqlclosecheck // It goes with the handle's connections.
		s.mu.Lock()
		s.known[query] = prepared
		s.mu.Unlock()
	}
}

// prepared returns nil for a query that is to run as it is.
func (tx *Tx) prepared(query string) *sql.Stmt {
	if tx.statements == nil || tx.bound[query] != nil {
		return tx.bound[query]
	}
	if found := tx.statements.find(query); found != nil {
		tx.bound[query] = tx.sql.StmtContext(tx.ctx, found)
	} else {
		tx.bound[query], _ = tx.sql.PrepareContext(tx.ctx, query) //nolint:sqlclosecheck // It goes with the transaction.
	}
	return tx.bound[query]
}
