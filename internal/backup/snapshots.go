package backup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"

	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/snapshot"
)

const snapshotsDir = "snapshots"

// Copy is a snapshot in an Archive.
type Copy struct {
	snapshot.Info
	// FileSize is that of the encrypted data.
	FileSize int64
}

func fileOf(about snapshot.Info, extension string) string {
	return path.Join(snapshotsDir, about.ClusterID, about.ID+extension)
}

// Clusters returns the ids of those that have snapshots here.
func (a Archive) Clusters(ctx context.Context) ([]string, error) { return a.ids(ctx, snapshotsDir, "") }

// Snapshots lists a cluster's, oldest first. It leaves out one whose description is damaged or from a later Airlift.
func (a Archive) Snapshots(ctx context.Context, clusterID string) ([]Copy, error) {
	entries, err := a.list(ctx, path.Join(snapshotsDir, clusterID))
	if err != nil {
		return nil, err
	}
	sizes := map[string]int64{}
	for _, entry := range entries {
		sizes[entry.Name] = entry.Size
	}
	var copies []Copy
	for _, entry := range entries {
		id := entry.Name[:len(entry.Name)-len(path.Ext(entry.Name))]
		if entry.Name != id+".json" || !resource.IsID(id) || sizes[id+".age"] == 0 {
			continue
		}
		text, err := a.readSmall(ctx, path.Join(snapshotsDir, clusterID, entry.Name))
		if err != nil {
			return nil, err
		}
		about, ok := snapshot.ParseDescription(text)
		if !ok || about.ID != id || about.ClusterID != clusterID {
			continue
		}
		if sizes[id+".verified"] > 0 {
			about.Verification, err = a.readVerification(ctx, about)
			if err != nil {
				return nil, err
			}
		}
		copies = append(copies, Copy{Info: about, FileSize: sizes[id+".age"]})
	}
	slices.SortStableFunc(copies, func(a, b Copy) int { return a.Time.Compare(b.Time) })
	return copies, nil
}

func (a Archive) readVerification(ctx context.Context, about snapshot.Info) (*snapshot.Verification, error) {
	text, err := a.readSmall(ctx, fileOf(about, ".verified"))
	var result snapshot.Verification
	if err != nil || json.Unmarshal(text, &result) != nil {
		return nil, err
	}
	return &result, nil
}

// PutSnapshot copies a local one, and lists it only after it has read it back, decrypted it and checked its hash.
func (a Archive) PutSnapshot(ctx context.Context, about snapshot.Info) error {
	if err := a.removePartial(ctx, path.Join(snapshotsDir, about.ClusterID)); err != nil {
		return err
	}
	file, size, err := a.Local.OpenEncrypted(about.ID)
	if err != nil {
		return err
	}
	defer file.Close()
	data := fileOf(about, ".age")
	if err := a.put(ctx, data, size, file); err != nil {
		return err
	}
	if err := a.read(ctx, data, a.Local.CheckEncrypted); err != nil {
		return errors.Join(err, a.RemoveSnapshot(ctx, about))
	}
	description, err := snapshot.Describe(about)
	if err != nil {
		return err
	}
	return a.putSmall(ctx, fileOf(about, ".json"), description)
}

// PutVerification copies the result of a snapshot's drill.
func (a Archive) PutVerification(ctx context.Context, about snapshot.Info) error {
	text, err := json.Marshal(about.Verification)
	if err != nil {
		return err
	}
	return a.putSmall(ctx, fileOf(about, ".verified"), text)
}

// RemoveSnapshot deletes the data first, so that a kill leaves nothing large behind.
func (a Archive) RemoveSnapshot(ctx context.Context, about snapshot.Info) error {
	return a.remove(ctx, fileOf(about, ".age"), fileOf(about, ".verified"), fileOf(about, ".json"))
}

// FetchSnapshot saves a copy among the local snapshots. It fails with snapshot.ErrOtherKey or snapshot.ErrDamaged.
func (a Archive) FetchSnapshot(ctx context.Context, about snapshot.Info) error {
	err := a.read(ctx, fileOf(about, ".age"), func(encrypted io.Reader) error {
		plain, err := a.Local.Decrypt(encrypted)
		if err != nil {
			return err
		}
		_, err = a.Local.Save(about, plain)
		return err
	})
	if err != nil || about.Verification == nil {
		return err
	}
	if err := a.Local.RecordVerification(about.ID, *about.Verification); err != nil {
		return fmt.Errorf("record the verification of %s: %w", about.ID, err)
	}
	return nil
}
