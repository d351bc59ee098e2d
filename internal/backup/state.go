package backup

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/snapshot"
	"airlift.example/airlift/internal/store"
)

const (
	stateDir = "state"
	// stateName is in the gzip header, and tells a backup of the state from any other file with the same key.
	stateName = "airlift.db"
)

var errNoState = errors.New("it is not a backup of a daemon's state")

// SaveState returns a file without a name, and its size: the store as an SQLite database, compressed with gzip and
// encrypted as a snapshot is. The key file is no part of it.
func SaveState(ctx context.Context, state *store.Store, keys snapshot.Store) (*os.File, int64, error) {
	file, err := state.TemporaryFile()
	if err != nil {
		return nil, 0, err
	}
	size, err := saveState(ctx, state, keys, file)
	if err != nil {
		_ = file.Close()
		return nil, 0, fmt.Errorf("back up the daemon's state: %w", err)
	}
	return file, size, nil
}

func saveState(ctx context.Context, state *store.Store, keys snapshot.Store, file *os.File) (int64, error) {
	encrypted, err := keys.Encrypt(file)
	if err != nil {
		return 0, err
	}
	compressed := gzip.NewWriter(encrypted)
	compressed.Name = stateName
	if err := state.Export(ctx, compressed); err != nil {
		return 0, err
	}
	if err := compressed.Close(); err != nil {
		return 0, err
	}
	if err := encrypted.Close(); err != nil {
		return 0, err
	}
	size, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return 0, err
	}
	_, err = file.Seek(0, io.SeekStart)
	return size, err
}

// OpenState returns the database in what SaveState has made. The reader fails if that is not whole.
func OpenState(keys snapshot.Store, encrypted io.Reader) (io.Reader, error) {
	compressed, err := keys.Decrypt(encrypted)
	if errors.Is(err, snapshot.ErrDamaged) {
		return nil, errNoState
	}
	if err != nil {
		return nil, err
	}
	database, err := gzip.NewReader(compressed)
	if errors.Is(err, snapshot.ErrDamaged) {
		return nil, errDamagedState
	}
	if err != nil || database.Name != stateName {
		return nil, errNoState
	}
	return stateReader{database}, nil
}

var errDamagedState = errors.New("the backup is damaged or cut short")

// stateReader words the errors of a reader that was made for snapshots.
type stateReader struct{ io.Reader }

func (s stateReader) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	if errors.Is(err, snapshot.ErrDamaged) {
		err = errDamagedState
	}
	return n, err
}

// State is a backup of a daemon's state in an Archive.
type State struct{ Installation, ID string }

// Time is when it was begun.
func (s State) Time() time.Time { return resource.TimeOfID(s.ID).UTC() }

func (s State) file() string { return path.Join(stateDir, s.Installation, s.ID+".age") }

// States lists those of one installation, or with an empty id those of all, oldest first.
func (a Archive) States(ctx context.Context, installation string) ([]State, error) {
	installations := []string{installation}
	if installation == "" {
		found, err := a.ids(ctx, stateDir, "")
		if err != nil {
			return nil, err
		}
		installations = found
	}
	var all []State
	for _, installation := range installations {
		ids, err := a.ids(ctx, path.Join(stateDir, installation), ".age")
		if err != nil {
			return nil, err
		}
		for _, id := range ids {
			all = append(all, State{Installation: installation, ID: id})
		}
	}
	slices.SortFunc(all, func(a, b State) int { return strings.Compare(a.ID, b.ID) })
	return all, nil
}

// PutState backs up the store, and reads the backup through.
func (a Archive) PutState(ctx context.Context, state *store.Store) (State, error) {
	saved := State{Installation: state.ID, ID: resource.NewID()}
	if err := a.removePartial(ctx, path.Dir(saved.file())); err != nil {
		return saved, err
	}
	file, size, err := SaveState(ctx, state, a.Local)
	if err != nil {
		return saved, err
	}
	defer file.Close()
	a.moved()
	if err := a.put(ctx, saved.file(), size, file); err != nil {
		return saved, err
	}
	err = a.ReadState(ctx, saved, func(database io.Reader) error {
		_, err := io.Copy(io.Discard, database)
		return err
	})
	if err != nil {
		return saved, errors.Join(err, a.RemoveState(ctx, saved))
	}
	return saved, nil
}

// ReadState gives use the database. It fails with snapshot.ErrOtherKey.
func (a Archive) ReadState(ctx context.Context, saved State, use func(database io.Reader) error) error {
	return a.read(ctx, saved.file(), func(encrypted io.Reader) error {
		database, err := OpenState(a.Local, encrypted)
		if err != nil {
			return err
		}
		return use(database)
	})
}

// RemoveState deletes one.
func (a Archive) RemoveState(ctx context.Context, saved State) error {
	return a.remove(ctx, saved.file())
}
