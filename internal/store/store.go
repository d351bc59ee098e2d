// Package store keeps the daemon's state in SQLite, with secrets encrypted.
package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"syscall"

	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // the driver

	"airlift.example/airlift/internal/resource"
)

//go:embed migrations
var migrations embed.FS

// ErrNotFound is returned by every look-up of one thing that finds none.
var ErrNotFound = errors.New("not found")

// Store is an open state directory. Only one process can have it open.
type Store struct {
	Installation
	lock           *os.File
	writer, reader *sql.DB
	vault          vault
	bell           bell
}

// Installation identifies the store on hosts.
type Installation struct {
	ID string
	// Epoch rises at each Open, so that hosts can refuse what is left of an earlier daemon.
	Epoch int64
}

// Open opens or creates the store in dir, and migrates it.
func Open(ctx context.Context, dir, keyFile string) (*Store, error) {
	s := &Store{}
	if err := s.open(ctx, dir, keyFile); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Store) open(ctx context.Context, dir, keyFile string) (err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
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
	path := filepath.Join(dir, "airlift.db")
	if err := s.connect(path); err != nil {
		return err
	}
	if err := s.migrate(ctx); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if s.vault, err = s.openVault(ctx, keyFile); err != nil {
		return err
	}
	return s.Write(ctx, s.beginEpoch)
}

func (s *Store) connect(path string) error {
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
	if s.writer, err = sql.Open("sqlite", source+"&_txlock=immediate"); err != nil {
		return err
	}
	s.writer.SetMaxOpenConns(1)
	if s.reader, err = sql.Open("sqlite", source+"&_pragma=query_only(1)"); err != nil {
		return err
	}
	const readers = 4
	s.reader.SetMaxOpenConns(readers)
	s.reader.SetMaxIdleConns(readers)
	return nil
}

func (s *Store) migrate(ctx context.Context) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, s.writer, files)
	if err != nil {
		return err
	}
	current, known, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if current > known {
		return fmt.Errorf("the store has schema version %d and this Airlift knows only %d; run the later Airlift that wrote it", current, known)
	}
	_, err = provider.Up(ctx)
	return err
}

func (s *Store) beginEpoch(tx *Tx) error {
	err := tx.row("UPDATE installation SET epoch = epoch + 1 RETURNING id, epoch").Scan(&s.ID, &s.Epoch)
	if !errors.Is(err, sql.ErrNoRows) {
		return err
	}
	s.Installation = Installation{ID: resource.NewID(), Epoch: 1}
	if err := tx.exec("INSERT INTO installation VALUES ($1, $2)", s.ID, s.Epoch); err != nil {
		return err
	}
	builtIn := func(kind, id, name, folderID string, spec resource.Spec) error {
		return tx.Put(&resource.Resource{
			APIVersion: resource.APIVersion, Kind: kind, Spec: spec,
			Metadata: resource.Metadata{ID: id, Name: name, FolderID: folderID, DeleteProtection: new(false), Generation: 1},
		}, resource.Actor{Name: "airlift"})
	}
	return errors.Join(
		builtIn(resource.KindFolder, resource.DefaultFolderID, "default", "", &resource.Folder{}),
		builtIn(resource.KindAccessPolicy, resource.AdminPolicyID, "admin", resource.DefaultFolderID, &resource.AccessPolicy{Content: resource.AdminPolicy}),
		builtIn(resource.KindUser, resource.AdminUserID, "admin", resource.DefaultFolderID, &resource.User{AccessPolicyIDs: []string{resource.AdminPolicyID}}))
}

// Close closes the database and frees the directory.
func (s *Store) Close() error {
	var err error
	for _, db := range []*sql.DB{s.reader, s.writer} {
		if db != nil {
			err = errors.Join(err, db.Close())
		}
	}
	if s.lock != nil {
		err = errors.Join(err, s.lock.Close())
	}
	return err
}
