// Package backup keeps copies of snapshots and of the daemon's state away from its machine: in a bucket, on an SFTP
// server or in a directory.
package backup

import (
	"context"
	"io"
)

// partialSuffix marks a file that is being written, or whose writer was killed.
const partialSuffix = ".partial"

// Location is a tree of files. Names have slashes, and are relative to its root.
type Location interface {
	// Put makes the file appear whole or not at all.
	Put(ctx context.Context, name string, size int64, content io.Reader) error
	Open(ctx context.Context, name string) (io.ReadCloser, error)
	// List returns nothing for a directory that is not there. It fails if the root is not.
	List(ctx context.Context, dir string) ([]Entry, error)
	// Remove succeeds for a file that is not there.
	Remove(ctx context.Context, name string) error
	Close() error
}

// Entry is a file or a directory.
type Entry struct {
	Name string
	Size int64
}
