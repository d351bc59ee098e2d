package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"airlift.example/airlift/internal/condition"
)

// minFreeSpace is about what one pass writes. With less, some writes still fit, and others do not.
const minFreeSpace = 256 << 10

// WriteFault returns why the store cannot be written, or nil. It waits for no transaction.
func (s *Store) WriteFault() error {
	fault := s.checkFreeSpace()
	if noted := s.writeFault.Load(); fault == nil && noted != nil {
		fault = *noted
	}
	if fault == nil {
		s.writeFaultSince.Store(0)
	} else {
		s.writeFaultSince.CompareAndSwap(0, Now().UnixMilli())
	}
	return fault
}

// WriteFaultSince returns when WriteFault began to return a fault.
func (s *Store) WriteFaultSince() time.Time {
	if since := s.writeFaultSince.Load(); since != 0 {
		return time.UnixMilli(since).UTC()
	}
	return Now()
}

// RetryWrite clears the fault of an earlier write, if a write succeeds now. Other writes prove nothing, since many
// change no page.
func (s *Store) RetryWrite(ctx context.Context) {
	fault := s.writeFault.Load()
	if fault == nil {
		return
	}
	err := s.Write(ctx, func(tx *Tx) error {
		// Each sealing gives other bytes, so the database cannot skip the write.
		keyCheck, err := s.vault.seal(keyCheckPlace, true)
		if err != nil {
			return err
		}
		return tx.exec("UPDATE installation SET key_check = $1", keyCheck)
	})
	if err == nil {
		s.writeFault.CompareAndSwap(fault, nil)
	}
}

func (s *Store) checkFreeSpace() error {
	var disk syscall.Statfs_t
	if s.Shared() || syscall.Statfs(s.dir, &disk) != nil || disk.Blocks == 0 {
		return nil //nolint:nilerr // the free space is unknown, and a write will tell
	}
	free := disk.Bavail
	if os.Geteuid() == 0 {
		free = disk.Bfree // root may use the reserve
	}
	if free*uint64(disk.Bsize) < minFreeSpace {
		return s.diskFull()
	}
	return nil
}

func (s *Store) diskFull() error {
	return storageError("free some space", "the disk of the state directory %s is full", s.dir)
}

func storageError(remedy, format string, args ...any) error {
	return condition.New(condition.StoreFailed, format, args...).WithRemedy("%s", remedy)
}

// noteWrite returns the outcome of a write. If the storage is at fault, it notes that, and adds the cause and remedy.
func (s *Store) noteWrite(err error) error {
	fault := s.storageFault(err)
	if fault == nil {
		return err
	}
	s.writeFault.Store(&fault)
	return fmt.Errorf("%w (%w)", fault, err)
}

// storageFault quotes nothing of a statement or a connection, since /readyz shows it to anyone.
func (s *Store) storageFault(err error) error {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		const primaryCode = 0xff
		switch failure.Code() & primaryCode {
		case sqlite3.SQLITE_FULL:
			return s.diskFull()
		case sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN:
			return storageError("check its disk, free space and quota", "the state directory %s cannot be written", s.dir)
		}
	}
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		const diskFull, readOnly, systemErrors = "53100", "25006", "58"
		switch {
		case failure.Code == diskFull:
			return storageError("free some space", "the disk of the PostgreSQL server is full")
		case failure.Code == readOnly:
			return storageError("check that the URL names the primary", "the PostgreSQL database is read-only")
		case strings.HasPrefix(failure.Code, systemErrors):
			return storageError("see its log", "the PostgreSQL server cannot write its files")
		}
	}
	return nil
}
