package backuptarget

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"airlift.example/airlift/internal/backup"
	"airlift.example/airlift/internal/kinds/machine"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/snapshot"
	"airlift.example/airlift/internal/store"
)

// round brings a target up to date once. It goes by what the target lists, so it can be cut short anywhere.
type round struct {
	target *resource.Resource
	// key is set for SFTP.
	key     *machine.KeySpec
	sources []source
	// deleted are the snapshots whose copies a user has asked to delete.
	deleted []snapshot.Info
	// probe says that the target has yet to show that it takes writes.
	probe bool

	store   *store.Store
	archive backup.Archive
	result  result
}

// source is a cluster that uses the target, with its local snapshots, oldest first.
type source struct {
	cluster   *resource.Resource
	keep      int
	snapshots []snapshot.Info
}

// result is what a round has found and done.
type result struct {
	snapshots       int
	newestSnapshot  time.Time
	lastStateBackup time.Time
	// damaged has the ids of local snapshots that could not be copied.
	damaged []string
	events  []string
}

func (r *round) spec() *Spec { return r.target.Spec.(*Spec) }

// digest changes whenever there is new work.
func (r *round) digest() string {
	text := fmt.Append(nil, r.target.Status.LastChangeRequest.ID, len(r.deleted) > 0)
	for _, s := range r.sources {
		text = fmt.Append(text, s.cluster.Key(), s.keep)
		for _, about := range s.snapshots {
			text = fmt.Append(text, about.ID, about.Verification)
		}
	}
	return string(text)
}

// pending counts the local snapshots that have no copy.
func (r *round) pending() int {
	count := 0
	for _, s := range r.sources {
		for _, about := range s.snapshots {
			if !slices.Contains(about.Copies, r.target.Key()) {
				count++
			}
		}
	}
	return count
}

func (r *round) run(ctx context.Context) error {
	location, err := r.spec().Open(ctx, r.key)
	if err != nil {
		return err
	}
	defer location.Close()
	r.archive.Location = location
	if r.probe {
		err = r.archive.Probe(ctx, r.target.Key())
	} else {
		_, err = r.archive.Clusters(ctx)
	}
	// A full target takes no probe, and a user may have deleted snapshots to make room.
	if deleteErr := r.removeDeleted(ctx); err == nil {
		err = deleteErr
	}
	if err != nil {
		return err
	}
	// One cluster's snapshot may be too large for the target, and that must not cost the others theirs.
	var first error
	for _, s := range r.sources {
		if err := r.copySource(ctx, s); first == nil {
			first = err
		}
	}
	if err := r.backUpState(ctx); first == nil {
		first = err
	}
	return first
}

func (r *round) removeDeleted(ctx context.Context) error {
	for _, about := range r.deleted {
		if err := r.archive.RemoveSnapshot(ctx, about); err != nil {
			return err
		}
		if err := r.archive.Local.ForgetCopy(about.ID, r.target.Key()); err != nil {
			return err
		}
		r.report("deleted the copy of snapshot %s", about.ID)
	}
	return nil
}

func (r *round) report(format string, args ...any) {
	r.result.events = append(r.result.events, fmt.Sprintf(format, args...))
}

// copySource prunes by what the target itself has. So the loss of the local snapshots deletes no copy.
func (r *round) copySource(ctx context.Context, s source) error {
	listed, err := r.archive.Snapshots(ctx, s.cluster.Key())
	if err != nil {
		return err
	}
	copies := map[string]backup.Copy{}
	var held []snapshot.Info
	for _, c := range listed {
		copies[c.ID] = c
		held = append(held, c.Info)
	}
	for _, about := range slices.Backward(s.snapshots) {
		existing, exists := copies[about.ID]
		withIt := append(slices.Clone(held), about)
		if !exists && slices.ContainsFunc(s.surplus(withIt), func(old snapshot.Info) bool { return old.ID == about.ID }) {
			continue
		}
		copied, err := r.copySnapshot(ctx, about, existing)
		if err != nil {
			return err
		}
		if copied && !exists {
			held = withIt
		}
	}
	surplus := s.surplus(held)
	for _, old := range surplus {
		if err := r.archive.RemoveSnapshot(ctx, old); err != nil {
			return err
		}
		if err := r.archive.Local.ForgetCopy(old.ID, r.target.Key()); err != nil {
			return err
		}
	}
	r.result.snapshots += len(held) - len(surplus)
	for _, about := range held {
		if made := resource.TimeOfID(about.ID); made.After(r.result.newestSnapshot) {
			r.result.newestSnapshot = made
		}
	}
	return nil
}

func (s source) surplus(all []snapshot.Info) []snapshot.Info {
	return slices.Concat(
		snapshot.Surplus(all, s.cluster, snapshot.Scheduled, s.keep),
		snapshot.Surplus(all, s.cluster, snapshot.Upgrade, s.keep),
	)
}

// copySnapshot tells whether the target then has a copy. existing is zero if it had none.
func (r *round) copySnapshot(ctx context.Context, about snapshot.Info, existing backup.Copy) (bool, error) {
	local := r.archive.Local
	noted := slices.Contains(about.Copies, r.target.Key())
	// A copy of another size has been cut short, unless it is the local file that has.
	if existing.ID == "" || existing.FileSize != local.EncryptedSize(about.ID) {
		if err := local.Copy(r.archive, about.ID); err != nil {
			return existing.ID != "", r.noteUnreadable(about, existing, err)
		}
		if err := local.ForgetCopy(about.ID, r.target.Key()); err != nil {
			return false, err
		}
		if err := r.archive.PutSnapshot(ctx, about); err != nil {
			return false, err
		}
		noted = false
		r.report("copied snapshot %s, and read it back", about.ID)
	}
	if !noted {
		if err := local.NoteCopy(about, r.target.Key()); err != nil {
			return true, err
		}
	}
	if result := about.Verification; result != nil && (existing.Verification == nil || *existing.Verification != *result) {
		return true, r.archive.PutVerification(ctx, about)
	}
	return true, nil
}

func (r *round) noteUnreadable(about snapshot.Info, existing backup.Copy, cause error) error {
	if _, err := r.archive.Local.Get(about.ID); errors.Is(err, snapshot.ErrNotFound) {
		return nil // it was pruned meanwhile
	}
	if !errors.Is(cause, snapshot.ErrDamaged) {
		return cause
	}
	if existing.ID == "" {
		r.result.damaged = append(r.result.damaged, about.ID)
	}
	return nil
}

// backUpState also does so after each new snapshot, so that none is newer than the CA and the password that are saved.
func (r *round) backUpState(ctx context.Context) error {
	schedule := r.spec().State
	if !schedule.isOn() {
		return nil
	}
	saved, err := r.archive.States(ctx, r.store.ID)
	if err != nil {
		return err
	}
	if len(saved) > 0 {
		r.result.lastStateBackup = saved[len(saved)-1].Time()
	}
	if last := r.result.lastStateBackup; time.Since(last) >= schedule.every() || last.Before(r.result.newestSnapshot) {
		newest, err := r.archive.PutState(ctx, r.store)
		if err != nil {
			return err
		}
		saved = append(saved, newest)
		r.result.lastStateBackup = newest.Time()
		r.report("backed up the daemon's state as %s, and read it back", newest.ID)
	}
	for _, old := range saved[:max(0, len(saved)-schedule.Keep)] {
		if err := r.archive.RemoveState(ctx, old); err != nil {
			return err
		}
	}
	return nil
}
