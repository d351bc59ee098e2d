package backuptarget

import (
	"slices"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// The reasons of a BackupTarget's conditions, and of those who use one.
const (
	TargetFailed    condition.Reason = "TargetFailed"
	SnapshotDamaged condition.Reason = "SnapshotDamaged"
)

// Source is the spec of a resource whose snapshots can be copied to a target.
type Source interface {
	// CopiesTo returns the target, if there is one, and how many snapshots are kept for each rotating reason.
	CopiesTo() (targetID string, keep int)
}

// References returns the reference of a Source's field, if that is set.
func References(path string, id *string) []resource.Reference {
	if id == nil || *id == "" {
		return nil
	}
	return []resource.Reference{{Path: path, Kind: Kind, Value: id, NoWait: true}}
}

// Of returns a source's target, or nil.
func Of(tx *store.Tx, source Source) (*resource.Resource, error) {
	id, _ := source.CopiesTo()
	if id == "" {
		return nil, nil
	}
	return tx.Get(id)
}

// SourceWarning is for the status of a source, whose readers may have no right to the target's own.
func SourceWarning(target *resource.Resource) error {
	failed := func(c condition.Condition) bool { return c.Reason == TargetFailed }
	if target == nil || !slices.ContainsFunc(target.Status.Conditions, failed) {
		return nil
	}
	return condition.New(TargetFailed, "snapshots are not being copied, since the BackupTarget fails").
		WithRemedy("`airlift describe backup-target %s` has the cause", target.Metadata.ID)
}
