package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"airlift.example/airlift/internal/atomicfile"
)

const (
	// temporaryPattern names what an export keeps in the state directory while it runs.
	temporaryPattern = ".export-*"
	exportTimeout    = time.Hour
)

// Export writes one consistent view of the store as an SQLite database, whichever database it is in. It holds up no
// writer.
func (s *Store) Export(ctx context.Context, to io.Writer) error {
	dir, err := os.MkdirTemp(s.dir, temporaryPattern)
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	exported := &Store{}
	err = s.exportTo(ctx, exported, dir)
	// Closing folds SQLite's log into the file.
	if err := errors.Join(err, exported.Close()); err != nil {
		return err
	}
	file, err := os.Open(filepath.Join(dir, sqliteFile))
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(to, file)
	return err
}

func (s *Store) exportTo(ctx context.Context, exported *Store, dir string) error {
	if err := exported.openSQLite(ctx, dir); err != nil {
		return err
	}
	var options *sql.TxOptions
	if s.Shared() {
		options = &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true}
	}
	return s.transact(ctx, s.reader, options, exportTimeout, func(source *Tx) error {
		return exported.writeWithin(ctx, 0, func(target *Tx) error {
			tables, err := target.tables()
			if err != nil {
				return err
			}
			return source.copyTables(tables, target)
		})
	})
}

// TemporaryFile returns one without a name, on the file system of the state directory.
func (s *Store) TemporaryFile() (*os.File, error) {
	file, err := os.CreateTemp(s.dir, temporaryPattern)
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// removeTemporary removes what a daemon has left that was killed during an export. It needs the directory's lock.
func (s *Store) removeTemporary() error {
	entries, err := os.ReadDir(s.dir)
	for _, entry := range entries {
		if matched, _ := filepath.Match(temporaryPattern, entry.Name()); matched {
			err = errors.Join(err, os.RemoveAll(filepath.Join(s.dir, entry.Name())))
		}
	}
	return err
}

// Import makes what Export has written the store of a state directory that has none.
func Import(dir string, database io.Reader) (err error) {
	directory := &Store{}
	defer func() { err = errors.Join(err, directory.Close()) }()
	if err := directory.lockDir(dir); err != nil {
		return fmt.Errorf("%w; stop it first", err)
	}
	if err := CheckImport(dir); err != nil {
		return err
	}
	return atomicfile.Replace(filepath.Join(dir, sqliteFile), 0o600, func(file io.Writer) error {
		_, err := io.Copy(file, database)
		return err
	})
}

// CheckImport fails for a directory that has a store, or the log of one, which SQLite would apply to the new one.
func CheckImport(dir string) error {
	for _, name := range []string{sqliteFile, sqliteFile + "-wal", movedFile} {
		if exists(dir, name) {
			return fmt.Errorf("%s already holds a store, in %s; move that away, or use another state directory", dir, name)
		}
	}
	return nil
}
