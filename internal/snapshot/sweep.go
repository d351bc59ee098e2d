package snapshot

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"airlift.example/airlift/internal/atomicfile"
	"airlift.example/airlift/internal/resource"
)

// Sweep removes what daemons left that were killed while they saved a snapshot, and returns the paths. A file that
// was written within the idle time stays, and so does one whose writer is known to live.
func (s Store) Sweep(idle time.Duration) (removed []string, err error) {
	leftovers, err := atomicfile.Leftovers(s.Dir, idle)
	if err != nil {
		return nil, err
	}
	for _, leftover := range leftovers {
		id, extension, _ := strings.Cut(leftover.Target, ".")
		if !resource.IsID(id) || extension != "age" && extension != "json" {
			continue
		}
		paths := []string{leftover.Path}
		if extension == "json" {
			if s.isBeingWritten(id, idle) {
				continue
			}
			// Only this leftover proves that the data was never listed. Data that has lost its description stays.
			if !s.isDescribed(id) {
				paths = []string{s.path(id, ".age"), leftover.Path}
			}
		}
		for _, path := range paths {
			if err := os.Remove(path); err == nil {
				removed = append(removed, path)
			} else if !errors.Is(err, fs.ErrNotExist) {
				return removed, err
			}
		}
	}
	return removed, nil
}

// isDescribed is false only if the description is known to be absent.
func (s Store) isDescribed(id string) bool {
	_, err := os.Stat(s.path(id, ".json"))
	return !errors.Is(err, fs.ErrNotExist)
}

// isBeingWritten tells whether any file of a snapshot is newer than the idle time, or another attempt to save it is
// under way. A description is begun first and ended last, so its own age says little.
func (s Store) isBeingWritten(id string, idle time.Duration) bool {
	entries, err := os.ReadDir(s.Dir)
	if err != nil {
		return true
	}
	for _, entry := range entries {
		if !strings.Contains(entry.Name(), id) {
			continue
		}
		if atomicfile.InUse(filepath.Join(s.Dir, entry.Name()), idle) {
			return true
		}
	}
	return false
}
