// Package store keeps the daemon's state in SQLite or PostgreSQL, with secrets encrypted.
package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"

	lru "github.com/hashicorp/golang-lru/v2"

	"airlift.example/airlift/internal/resource"
)

const readers = 4

// ErrNotFound is returned by every look-up of one thing that finds none.
var ErrNotFound = errors.New("not found")

// Store is an open state directory, which only one process can have, and its database.
type Store struct {
	Installation
	kinds           resource.Kinds
	interceptCommit func(ctx context.Context, commit func() error) error
	lock            *os.File
	writer, reader  *sql.DB
	// statements has an entry for each of the two, with SQLite.
	statements map[*sql.DB]*statements
	vault      vault
	newEvents  notifier
	derived    *lru.Cache[[sha256.Size]byte, any]
	// lowPriority has room for the one write of a LowPriority context that may wait for the writer.
	lowPriority chan struct{}
	// shared is nil with SQLite.
	shared *shared
	// dir is the absolute path of the state directory.
	dir string
	// writeFault is set from a write that the storage refused, until RetryWrite succeeds.
	writeFault atomic.Pointer[error]
	// writeFaultSince is in Unix milliseconds, and 0 while there is no fault.
	writeFaultSince atomic.Int64
}

// Installation identifies the store on hosts.
type Installation struct {
	ID string
	// Epoch rises at each Open, so that hosts can refuse what is left of an earlier daemon. Leases draw on the same count.
	Epoch int64
}

// Config says where a store is, and what it holds.
type Config struct {
	// Dir is the state directory. It has the database too, unless DatabaseURL names one in PostgreSQL.
	Dir, KeyFile, DatabaseURL string
	Kinds                     resource.Kinds
	// InterceptCommit, if set, is called in place of the commit of each write transaction. Its error counts as that of
	// the commit, whether or not it has called commit.
	InterceptCommit func(ctx context.Context, commit func() error) error
}

// Open opens or creates the store, and migrates it.
func Open(ctx context.Context, config Config) (*Store, error) {
	s := &Store{kinds: config.Kinds, interceptCommit: config.InterceptCommit, lowPriority: make(chan struct{}, 1)}
	s.derived, _ = lru.New[[sha256.Size]byte, any](derivedKept) // it fails only for a size below 1
	if err := s.open(ctx, config.Dir, config.KeyFile, config.DatabaseURL); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Kinds returns those that the store can hold.
func (s *Store) Kinds() resource.Kinds { return s.kinds }

func (s *Store) open(ctx context.Context, dir, keyFile, databaseURL string) error {
	if err := s.lockDir(dir); err != nil {
		return err
	}
	if err := s.removeTemporary(); err != nil {
		return err
	}
	var err error
	switch {
	case databaseURL == "":
		err = s.openSQLite(ctx, dir)
	case exists(dir, sqliteFile):
		err = fmt.Errorf(
			"%s holds a store of its own; move that to PostgreSQL with `airlift migrate`, or use another state directory",
			dir)
	default:
		err = s.openPostgres(ctx, databaseURL)
	}
	if err != nil {
		return err
	}
	return s.Write(ctx, func(tx *Tx) (err error) {
		s.vault, err = tx.openVault(keyFile)
		if err != nil {
			return err
		}
		if err := s.beginEpoch(tx); err != nil {
			return err
		}
		return tx.indexEarlierLabels()
	})
}

func (s *Store) lockDir(dir string) (err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	s.dir, err = filepath.Abs(dir)
	if err != nil {
		return err
	}
	s.lock, err = os.Open(dir)
	if err != nil {
		return err
	}
	if err := syscall.Flock(int(s.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		return fmt.Errorf("another daemon is using %s", dir)
	} else if err != nil {
		return fmt.Errorf("lock %s: %w", dir, err)
	}
	return nil
}

func (s *Store) beginEpoch(tx *Tx) error {
	keyCheck, err := s.vault.seal(keyCheckPlace, true)
	if err != nil {
		return err
	}
	err = tx.row("UPDATE installation SET epoch = epoch + 1, key_check = $1 RETURNING id, epoch", keyCheck).
		Scan(&s.ID, &s.Epoch)
	if !errors.Is(err, sql.ErrNoRows) {
		return err
	}
	s.Installation = Installation{ID: resource.NewID(), Epoch: 1}
	err = tx.exec("INSERT INTO installation (id, epoch, key_check) VALUES ($1, $2, $3)", s.ID, s.Epoch, keyCheck)
	if err != nil {
		return err
	}
	return tx.putBuiltIns()
}

func (tx *Tx) putBuiltIns() error {
	for _, kind := range tx.Kinds() {
		if kind.BuiltIn == nil {
			continue
		}
		for _, r := range kind.BuiltIn() {
			r.APIVersion = resource.APIVersion
			r.Kind = kind.Name
			r.Metadata.DeleteProtection = new(false)
			r.Metadata.Generation = 1
			if err := tx.Put(r, resource.DaemonActor()); err != nil {
				return err
			}
		}
	}
	return nil
}

// SnapshotMark returns the text by which daemons know the snapshot directory that they share.
func (tx *Tx) SnapshotMark() (mark string, err error) {
	err = tx.row("SELECT shelf_mark FROM installation").Scan(&mark)
	return mark, err
}

// SetSnapshotMark replaces it.
func (tx *Tx) SetSnapshotMark(mark string) error {
	return tx.exec("UPDATE installation SET shelf_mark = $1", mark)
}

// Shared says that other daemons may be using the store too.
func (s *Store) Shared() bool { return s.shared != nil }

// Ping fails if the database does not answer.
func (s *Store) Ping(ctx context.Context) error { return s.reader.PingContext(ctx) }

// Close closes the database and frees the directory.
func (s *Store) Close() error {
	var err error
	if s.shared != nil {
		err = errors.Join(s.shared.heartbeats.Close(), s.shared.keyWriter.Close())
	}
	for _, db := range []*sql.DB{s.reader, s.writer} {
		if db != nil {
			err = errors.Join(err, db.Close())
		}
	}
	if s.lock != nil {
		err = errors.Join(err, s.lock.Close())
		s.lock = nil
	}
	return err
}
