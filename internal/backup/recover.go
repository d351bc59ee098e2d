package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/snapshot"
)

// FindState returns the backup with the id, or with an empty id the newest that the key opens. It does not choose
// between installations: the newer may be an empty one, which was started with the old key after the loss.
func (a Archive) FindState(ctx context.Context, id string) (State, error) {
	all, err := a.States(ctx, "")
	if err != nil {
		return State{}, err
	}
	if len(all) == 0 {
		return State{}, errors.New("the target has no backup of a daemon's state; --snapshots-only fetches the snapshots")
	}
	if id != "" {
		at := slices.IndexFunc(all, func(s State) bool { return s.ID == resource.Key(id) })
		if at < 0 {
			return State{}, fmt.Errorf("the target has no backup with the id %q; it has %s", id, listStates(all))
		}
		return all[at], nil
	}
	var newest []State
	seen := map[string]bool{}
	for _, saved := range slices.Backward(all) {
		if seen[saved.Installation] {
			continue
		}
		seen[saved.Installation] = true
		// Any other failure shows when the backup is read in full.
		if err := a.ReadState(ctx, saved, func(io.Reader) error { return nil }); !errors.Is(err, snapshot.ErrOtherKey) {
			newest = append(newest, saved)
		}
	}
	switch len(newest) {
	case 0:
		return State{}, errors.New("the key file opens no backup on the target; it must be the lost daemon's own")
	case 1:
		return newest[0], nil
	}
	return State{}, fmt.Errorf("%d installations have backups there; choose one with --state: %s",
		len(newest), listStates(newest))
}

func listStates(all []State) string {
	var texts []string
	for _, saved := range all {
		texts = append(texts, fmt.Sprintf("%s (%s)", saved.ID, saved.Time().Format(time.RFC3339)))
	}
	return strings.Join(texts, ", ")
}

// FetchSnapshots fetches each snapshot that is missing or damaged locally, and reports each with its outcome. One that
// is damaged in the archive too, or is another key's, does not keep it from the rest.
func (a Archive) FetchSnapshots(ctx context.Context, report func(snapshot.Info, error)) error {
	clusters, err := a.Clusters(ctx)
	if err != nil {
		return err
	}
	for _, clusterID := range clusters {
		copies, err := a.Snapshots(ctx, clusterID)
		if err != nil {
			return err
		}
		for _, c := range copies {
			if _, err := a.Local.Get(c.ID); err == nil && a.Local.Copy(io.Discard, c.ID) == nil {
				continue
			}
			err := a.FetchSnapshot(ctx, c.Info)
			if err != nil && !errors.Is(err, snapshot.ErrDamaged) && !errors.Is(err, snapshot.ErrOtherKey) {
				return err
			}
			report(c.Info, err)
		}
	}
	return nil
}
