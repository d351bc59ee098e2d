// Package atomicfile writes files that appear whole or not at all.
package atomicfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Replace puts what write produces at path, in place of any file there.
func Replace(path string, mode fs.FileMode, write func(io.Writer) error) error {
	return publish(path, mode, write, os.Rename)
}

// Write is Replace for content that is in memory.
func Write(path string, mode fs.FileMode, content []byte) error {
	return publish(path, mode, writing(content), os.Rename)
}

// Create is Write, but fails with fs.ErrExist if path exists.
func Create(path string, mode fs.FileMode, content []byte) error {
	return publish(path, mode, writing(content), os.Link)
}

func writing(content []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	}
}

func publish(path string, mode fs.FileMode, write func(io.Writer) error, move func(from, to string) error) error {
	temp, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return fmt.Errorf("write %s: %w", path, errors.Unwrap(err))
	}
	// It stays open, and so locked, until it has its name. Sync reports all that Close could.
	defer temp.Close()
	defer os.Remove(temp.Name())
	// The lock tells Leftovers that the writer is alive. Where there are no locks, only the file's age does.
	_ = syscall.Flock(int(temp.Fd()), syscall.LOCK_EX)
	if err := write(temp); err != nil {
		return err
	}
	if err := temp.Chmod(mode); err != nil {
		return err
	}
	if err := temp.Sync(); err != nil {
		return err
	}
	if err := move(temp.Name(), path); err != nil {
		return fmt.Errorf("write %s: %w", path, errors.Unwrap(err))
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}
