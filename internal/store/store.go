// Package store keeps the daemon's state in SQLite or PostgreSQL, with secrets encrypted.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"

	"airlift.example/airlift/internal/resource"
)

const readers = 4

// ErrNotFound is returned by every look-up of one thing that finds none.
var ErrNotFound = errors.New("not found")

// Store is an open state directory, which only one process can have, and its database.
type Store struct {
	Installation
	lock           *os.File
	writer, reader *sql.DB
	vault          vault
	bell           bell
	// yielders has room for the one write of a Yielding context that may wait for the writer.
	yielders chan struct{}
	// shared is nil with SQLite.
	shared *shared
	// dir is the absolute path of the state directory.
	dir string
	// writeFault is set from a write that the storage refused, until RetryWrite succeeds.
	writeFault atomic.Pointer[error]
}

// Installation identifies the store on hosts.
type Installation struct {
	ID string
	// Epoch rises at each Open, so that hosts can refuse what is left of an earlier daemon. Leases draw on the same count.
	Epoch int64
}

// Open opens or creates the store, and migrates it. It is in dir, or with a databaseURL in PostgreSQL.
func Open(ctx context.Context, dir, keyFile, databaseURL string) (*Store, error) {
	s := &Store{yielders: make(chan struct{}, 1)}
	if err := s.open(ctx, dir, keyFile, databaseURL); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Store) open(ctx context.Context, dir, keyFile, databaseURL string) error {
	if err := s.lockDir(dir); err != nil {
		return err
	}
	var err error
	switch {
	case databaseURL == "":
		err = s.openSQLite(ctx, dir)
	case exists(dir, sqliteFile):
		err = fmt.Errorf("%s holds a store of its own; move that to PostgreSQL with `airlift migrate`, or use another state directory", dir)
	default:
		err = s.openPostgres(ctx, databaseURL)
	}
	if err != nil {
		return err
	}
	return s.Write(ctx, func(tx *Tx) (err error) {
		if s.vault, err = tx.openVault(keyFile); err != nil {
			return err
		}
		return s.beginEpoch(tx)
	})
}

func (s *Store) lockDir(dir string) (err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if s.dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	if s.lock, err = os.Open(dir); err != nil {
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
	err = tx.row("UPDATE installation SET epoch = epoch + 1, key_check = $1 RETURNING id, epoch", keyCheck).Scan(&s.ID, &s.Epoch)
	if !errors.Is(err, sql.ErrNoRows) {
		return err
	}
	s.Installation = Installation{ID: resource.NewID(), Epoch: 1}
	if err := tx.exec("INSERT INTO installation (id, epoch, key_check) VALUES ($1, $2, $3)", s.ID, s.Epoch, keyCheck); err != nil {
		return err
	}
	builtIn := func(kind, id, name, folderID string, spec resource.Spec) error {
		return tx.Put(&resource.Resource{
			APIVersion: resource.APIVersion, Kind: kind, Spec: spec,
			Metadata: resource.Metadata{ID: id, Name: name, FolderID: folderID, DeleteProtection: new(false), Generation: 1},
		}, resource.DaemonActor())
	}
	return errors.Join(
		builtIn(resource.KindFolder, resource.DefaultFolderID, "default", "", &resource.Folder{}),
		builtIn(resource.KindAccessPolicy, resource.AdminPolicyID, "admin", resource.DefaultFolderID, &resource.AccessPolicy{Content: resource.AdminPolicy}),
		builtIn(resource.KindUser, resource.AdminUserID, "admin", resource.DefaultFolderID, &resource.User{AccessPolicyIDs: []string{resource.AdminPolicyID}}))
}

// ShelfMark returns the text by which daemons know the snapshot directory that they share.
func (tx *Tx) ShelfMark() (mark string, err error) {
	err = tx.row("SELECT shelf_mark FROM installation").Scan(&mark)
	return mark, err
}

// SetShelfMark replaces it.
func (tx *Tx) SetShelfMark(mark string) error {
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
		err = s.shared.pulse.Close()
	}
	for _, db := range []*sql.DB{s.reader, s.writer} {
		if db != nil {
			err = errors.Join(err, db.Close())
		}
	}
	if s.lock != nil {
		err, s.lock = errors.Join(err, s.lock.Close()), nil
	}
	return err
}
