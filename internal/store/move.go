package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Move copies the SQLite store in dir to an empty PostgreSQL database, all or nothing, and then sets its file aside.
// It returns the number of resources. After a crash it can be repeated.
func Move(ctx context.Context, dir, databaseURL string) (resources int, err error) {
	if !exists(dir, sqliteFile) {
		return 0, fmt.Errorf("%s has no %s to move", dir, sqliteFile)
	}
	directory := &Store{}
	from := &Store{}
	to := &Store{}
	defer func() { err = errors.Join(err, directory.Close()) }()
	if err := directory.lockDir(dir); err != nil {
		return 0, fmt.Errorf("%w; stop it first", err)
	}
	resources, err = copyStore(ctx, from, to, dir, databaseURL)
	// Closing folds SQLite's log into the file.
	if err := errors.Join(err, from.Close(), to.Close()); err != nil {
		return 0, err
	}
	return resources, os.Rename(filepath.Join(dir, sqliteFile), filepath.Join(dir, movedFile))
}

func copyStore(ctx context.Context, from, to *Store, dir, databaseURL string) (resources int, err error) {
	if err := from.openSQLite(ctx, dir); err != nil {
		return 0, err
	}
	if err := to.openPostgres(ctx, databaseURL); err != nil {
		return 0, err
	}
	err = from.Read(ctx, func(source *Tx) error {
		if err := source.row("SELECT COUNT(*) FROM resources").Scan(&resources); err != nil {
			return err
		}
		return to.writeWithin(ctx, 0, source.copyTo)
	})
	return resources, err
}

// installation gives a text that changes with each start of a daemon.
func (tx *Tx) installation() (string, error) {
	return first(collect(tx, func(rows *sql.Rows) (string, error) {
		var id string
		var keyCheck []byte
		err := rows.Scan(&id, &keyCheck)
		return id + string(keyCheck), err
	}, "SELECT id, key_check FROM installation"))
}

func (tx *Tx) copyTo(target *Tx) error {
	ours, err := tx.installation()
	if err != nil {
		return err
	}
	switch theirs, err := target.installation(); {
	case err == nil && theirs == ours:
		return nil // an earlier try got this far
	case err == nil:
		return errors.New("the PostgreSQL database already holds a store; give an empty one")
	case !errors.Is(err, ErrNotFound):
		return err
	}
	tables, err := tx.tables()
	if err != nil {
		return err
	}
	if err := tx.copyTables(tables, target); err != nil {
		return err
	}
	// Clients hold cursors, so the numbering goes on even past rows that were pruned.
	_, err = collect(tx, func(rows *sql.Rows) (table string, err error) {
		var last int64
		if err := rows.Scan(&table, &last); err != nil || last == 0 {
			return table, err
		}
		return table, target.exec("SELECT setval(pg_get_serial_sequence($1, 'sequence'), $2)", table, last)
	}, "SELECT name, seq FROM sqlite_sequence WHERE name NOT LIKE 'goose%'")
	return err
}

// tables lists those of an SQLite database in the order of their creation, which suits their foreign keys.
func (tx *Tx) tables() ([]string, error) {
	return collect(tx, scanText,
		"SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%' AND name NOT LIKE 'goose%' "+
			"ORDER BY rowid")
}

func (tx *Tx) copyTables(tables []string, target *Tx) error {
	for _, table := range tables {
		if err := tx.copyTable(table, target); err != nil {
			return fmt.Errorf("copy %s: %w", table, err)
		}
	}
	return nil
}

func (tx *Tx) copyTable(table string, target *Tx) error {
	rows, err := tx.sql.QueryContext(tx.ctx, "SELECT * FROM "+table)
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	if err != nil {
		return err
	}
	values := make([]any, len(columns))
	into := make([]any, len(columns))
	places := make([]string, len(columns))
	for i := range columns {
		into[i] = &values[i]
		places[i] = fmt.Sprint("$", i+1)
	}
	for rows.Next() {
		if err := tx.Err(); err != nil {
			return err
		}
		if err := rows.Scan(into...); err != nil {
			return err
		}
		for i, column := range columns {
			if number, ok := values[i].(int64); ok && column.DatabaseTypeName() == "BOOLEAN" {
				values[i] = number != 0
			}
		}
		if err := target.exec("INSERT INTO "+table+" VALUES ("+strings.Join(places, ", ")+")", values...); err != nil {
			return err
		}
	}
	return rows.Err()
}
