package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"syscall"
	"time"
)

var tempName = regexp.MustCompile(`^\.(.+)\.\d+$`)

// Leftover is a temporary file whose writer has died.
type Leftover struct {
	Path string
	// Target is the base name that the file was to get.
	Target string
}

// Leftovers returns the leftovers in a directory: temporary files that no process has locked, and that
// have not been written for the idle time. The idle time covers the moment before a writer takes its
// lock, and file systems whose locks other machines cannot see.
func Leftovers(dir string, idle time.Duration) ([]Leftover, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var found []Leftover
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		name := tempName.FindStringSubmatch(entry.Name())
		if name != nil && entry.Type().IsRegular() && !InUse(path, idle) {
			found = append(found, Leftover{Path: path, Target: name[1]})
		}
	}
	return found, nil
}

// InUse reports whether a file may still have a writer, by the rule of Leftovers.
func InUse(path string, idle time.Duration) bool {
	file, err := os.Open(path)
	if err != nil {
		return true
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return true
	}
	if time.Since(info.ModTime()) < idle {
		return true
	}
	err = syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB)
	return errors.Is(err, syscall.EWOULDBLOCK)
}
