package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"airlift.example/airlift/internal/atomicfile"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/snapshot"
	"airlift.example/airlift/internal/store"
)

// sharedMark is a file in the snapshot directory, by which a daemon knows that it has the others' one.
const sharedMark = ".shared"

func openStorage(ctx context.Context, config Config) (*store.Store, snapshot.Store, error) {
	state, err := store.Open(ctx, store.Config{
		Dir: config.StateDir, KeyFile: config.KeyFile, DatabaseURL: config.DatabaseURL,
		Kinds: config.Kinds.Kinds(), InterceptCommit: config.InterceptCommit,
	})
	if err != nil {
		return nil, snapshot.Store{}, err
	}
	snapshots := snapshot.Store{Dir: config.SnapshotDir, Passphrase: state.Passphrase()}
	if state.Shared() {
		if err := checkShared(ctx, state, snapshots.Dir); err != nil {
			return nil, snapshots, errors.Join(err, state.Close())
		}
	}
	return state, snapshots, nil
}

// checkShared lets a daemon that is alone bring a new directory, which the others must then have too.
func checkShared(ctx context.Context, state *store.Store, dir string) error {
	path := filepath.Join(dir, sharedMark)
	return state.Write(ctx, func(tx *store.Tx) error {
		found, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		mark, err := tx.SnapshotMark()
		if err != nil || mark != "" && mark == string(found) {
			return err
		}
		others, err := state.Living(ctx)
		if err != nil {
			return err
		}
		if len(others) > 0 {
			return fmt.Errorf(
				"%s is not the snapshot directory of the other daemons, so a restore could miss a snapshot; "+
					"give all the same --snapshot-dir",
				dir,
			)
		}
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		mark = resource.NewID() + "\n"
		if err := atomicfile.Write(path, 0o600, []byte(mark)); err != nil {
			return err
		}
		return tx.SetSnapshotMark(mark)
	})
}

// prune goes on until ctx ends.
func prune(ctx context.Context, state *store.Store, config Config) {
	every(ctx, min(config.Retention, time.Hour), func() {
		if err := state.Prune(ctx, time.Now().Add(-config.Retention)); err != nil && ctx.Err() == nil {
			config.Log.Warn("cannot prune events and requests", "error", err)
		}
	})
}
