package snapshot

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"airlift.example/airlift/internal/atomicfile"
	"airlift.example/airlift/internal/resource"
)

// What is learned of a snapshot later goes in small files beside it. So its description never changes, and writers
// need no lock.
const (
	verifiedExtension = ".verified"
	// These two are followed by a BackupTarget's id.
	copyExtension   = ".copy-"
	deleteExtension = ".delete-"
)

// Verification is the result of a restore drill.
type Verification struct {
	Time time.Time `json:"time"`
	// Error is empty if etcd has started on the snapshot and has read all of it.
	Error string `json:"error,omitempty"`
	Keys  int64  `json:"keys"`
}

// Failed may be asked of no verification.
func (v *Verification) Failed() bool { return v != nil && v.Error != "" }

// RecordVerification replaces any earlier result.
func (s Store) RecordVerification(id string, result Verification) error {
	text, err := json.Marshal(result)
	if err != nil || !s.isDescribed(id) {
		return err
	}
	return atomicfile.Write(s.path(id, verifiedExtension), 0o600, text)
}

// NoteCopy records that a target has a copy which was read back.
func (s Store) NoteCopy(about Info, targetID string) error {
	return atomicfile.Write(s.path(about.ID, copyExtension+targetID), 0o600, []byte(about.ClusterID))
}

// ForgetCopy records that a target has no copy, and need delete none.
func (s Store) ForgetCopy(id, targetID string) error {
	return errors.Join(
		os.RemoveAll(s.path(id, copyExtension+targetID)),
		os.RemoveAll(s.path(id, deleteExtension+targetID)),
	)
}

// Delete is Remove at a user's request, after which the targets delete their copies too.
func (s Store) Delete(id string) error {
	names, err := s.names()
	if err != nil {
		return err
	}
	for _, name := range names {
		if targetID, found := strings.CutPrefix(name, resource.Key(id)+copyExtension); found {
			if err := os.Rename(filepath.Join(s.Dir, name), s.path(id, deleteExtension+targetID)); err != nil {
				return err
			}
		}
	}
	return s.Remove(id)
}

// Deleted returns the id and the cluster of each snapshot whose copy a target has yet to delete.
func (s Store) Deleted(targetID string) ([]Info, error) {
	names, err := s.names()
	if err != nil {
		return nil, err
	}
	var all []Info
	for _, name := range names {
		id, found := strings.CutSuffix(name, deleteExtension+targetID)
		if !found || !resource.IsID(id) {
			continue
		}
		clusterID, err := os.ReadFile(filepath.Join(s.Dir, name))
		if err != nil {
			return nil, err
		}
		if resource.IsID(string(clusterID)) {
			all = append(all, Info{ID: id, ClusterID: string(clusterID)})
		}
	}
	return all, nil
}

// ForgetTarget removes all notes about a target.
func (s Store) ForgetTarget(targetID string) error {
	return s.removeNotes(func(name string) bool {
		return strings.HasSuffix(name, copyExtension+targetID) || strings.HasSuffix(name, deleteExtension+targetID)
	})
}

func (s Store) removeNotes(matches func(name string) bool) error {
	names, err := s.names()
	for _, name := range names {
		if matches(name) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(s.Dir, name)))
		}
	}
	return err
}

// names lists the directory in order.
func (s Store) names() ([]string, error) {
	entries, err := os.ReadDir(s.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

// addNotes takes the extensions of the snapshot's files.
func (s Store) addNotes(about *Info, extensions []string) {
	about.Copies = nil
	about.Verification = nil
	for _, extension := range extensions {
		if targetID, found := strings.CutPrefix(extension, copyExtension); found {
			about.Copies = append(about.Copies, targetID)
		}
		if extension != verifiedExtension {
			continue
		}
		var result Verification
		if text, err := os.ReadFile(s.path(about.ID, extension)); err == nil && json.Unmarshal(text, &result) == nil {
			about.Verification = &result
		}
	}
}
