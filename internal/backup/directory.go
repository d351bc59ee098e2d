package backup

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
)

// directory is a Location on the daemon's machine, such as a mounted share.
type directory struct{ root *os.Root }

// OpenDirectory never creates it, since a missing one may be a share that is not mounted.
func OpenDirectory(dir string) (Location, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	return directory{root}, nil
}

func (d directory) Put(_ context.Context, name string, _ int64, content io.Reader) error {
	if err := d.root.MkdirAll(path.Dir(name), 0o700); err != nil {
		return err
	}
	partial := name + partialSuffix
	if err := d.write(partial, content); err != nil {
		_ = d.root.Remove(partial)
		return err
	}
	if err := d.root.Rename(partial, name); err != nil {
		return err
	}
	parent, err := d.root.Open(path.Dir(name))
	if err != nil {
		return err
	}
	defer parent.Close()
	_ = parent.Sync() // some network file systems cannot
	return nil
}

func (d directory) write(name string, content io.Reader) error {
	file, err := d.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := io.Copy(file, content); err != nil {
		return err
	}
	return file.Sync()
}

func (d directory) Open(_ context.Context, name string) (io.ReadCloser, error) {
	return d.root.Open(name)
}

func (d directory) List(_ context.Context, dir string) ([]Entry, error) {
	found, err := fs.ReadDir(d.root.FS(), dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var entries []Entry
	for _, entry := range found {
		info, err := entry.Info()
		if err != nil {
			return nil, err
		}
		entries = append(entries, Entry{Name: entry.Name(), Size: info.Size()})
	}
	return entries, nil
}

func (d directory) Remove(_ context.Context, name string) error {
	if err := d.root.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (d directory) Close() error { return d.root.Close() }
