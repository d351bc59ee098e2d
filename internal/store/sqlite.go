package store

import (
	"context"
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // the driver
)

const (
	sqliteFile = "airlift.db"
	// movedFile is the database after its content has gone to PostgreSQL.
	movedFile = sqliteFile + ".migrated"
)

func exists(dir, name string) bool {
	_, err := os.Stat(filepath.Join(dir, name))
	return err == nil
}

func (s *Store) openSQLite(ctx context.Context, dir string) error {
	if exists(dir, movedFile) && !exists(dir, sqliteFile) {
		return fmt.Errorf("the store of %s has moved to PostgreSQL; give --database-url-file", dir)
	}
	path := filepath.Join(dir, sqliteFile)
	// SQLite would create the file readable by all.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	if err := file.Close(); err != nil {
		return err
	}
	// With synchronous=FULL an acknowledged request survives a power cut.
	source := "file:" + url.PathEscape(path) +
		"?_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=foreign_keys(1)"
	s.writer, err = sql.Open("sqlite", source+"&_txlock=immediate")
	if err != nil {
		return err
	}
	s.writer.SetMaxOpenConns(1)
	s.reader, err = sql.Open("sqlite", source+"&_pragma=query_only(1)")
	if err != nil {
		return err
	}
	s.reader.SetMaxOpenConns(readers)
	s.reader.SetMaxIdleConns(readers)
	if err := upgradeSchema(ctx, s.writer, goose.DialectSQLite3, strings.NewReplacer()); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	s.statements = map[*sql.DB]*statements{s.writer: newStatements(s.writer), s.reader: newStatements(s.reader)}
	return nil
}
