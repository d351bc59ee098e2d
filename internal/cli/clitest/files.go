package clitest

import (
	"bytes"
	"io"
	"io/fs"
	"path"
	"testing/fstest"
	"time"
)

// Files is a cli.Files in memory. Its working directory is its root, and its keys have no leading slash.
type Files fstest.MapFS

func key(name string) string { return path.Join(".", path.Join("/", name)) }

// Open implements cli.Files.
func (f Files) Open(name string) (io.ReadCloser, error) { return fstest.MapFS(f).Open(key(name)) }

// Stat implements cli.Files.
func (f Files) Stat(name string) (fs.FileInfo, error) { return fstest.MapFS(f).Stat(key(name)) }

// ReadDir implements cli.Files.
func (f Files) ReadDir(name string) ([]fs.DirEntry, error) { return fstest.MapFS(f).ReadDir(key(name)) }

// MkdirAll implements cli.Files.
func (f Files) MkdirAll(name string) error {
	if _, err := f.Stat(name); err != nil {
		f[key(name)] = &fstest.MapFile{Mode: fs.ModeDir | 0o755}
	}
	return nil
}

// Replace implements cli.Files. As on a disk, the directory must exist.
func (f Files) Replace(name string, mode fs.FileMode, write func(io.Writer) error) error {
	if _, err := f.Stat(path.Dir(name)); err != nil {
		return err
	}
	var content bytes.Buffer
	if err := write(&content); err != nil {
		return err
	}
	f[key(name)] = &fstest.MapFile{Data: content.Bytes(), Mode: mode, ModTime: time.Now()}
	return nil
}

// Abs implements cli.Files.
func (Files) Abs(name string) (string, error) { return path.Join("/", name), nil }

// CacheDir implements cli.Files.
func (Files) CacheDir() (string, error) { return "/cache", nil }
