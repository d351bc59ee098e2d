package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// minFreeSpace is about what one pass writes. With less, some writes still fit, and others do not.
const minFreeSpace = 256 << 10

// WriteFault returns why the store cannot be written, or nil. It waits for no transaction.
func (s *Store) WriteFault() error {
	if err := s.checkFreeSpace(); err != nil {
		return err
	}
	if fault := s.writeFault.Load(); fault != nil {
		return *fault
	}
	return nil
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
		return nil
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
	return fmt.Errorf("the disk of the state directory %s is full; free some space", s.dir)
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
			return fmt.Errorf("the state directory %s cannot be written; check its disk, free space and quota", s.dir)
		}
	}
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		const diskFull, readOnly, systemErrors = "53100", "25006", "58"
		switch {
		case failure.Code == diskFull:
			return errors.New("the disk of the PostgreSQL server is full; free some space")
		case failure.Code == readOnly:
			return errors.New("the PostgreSQL database is read-only; check that the URL names the primary")
		case strings.HasPrefix(failure.Code, systemErrors):
			return errors.New("the PostgreSQL server cannot write its files; see its log")
		}
	}
	return nil
}
