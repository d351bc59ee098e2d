// Package unpack finds the etcd data in a file that an operator has, and gives it the form of a snapshot.
//
// A file is read twice and never held in memory: Inspect checks it, and File.Copy then writes the snapshot.
// Formats are told by content, since backups are often renamed.
package unpack

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"airlift.example/airlift/internal/snapshot"
)

// shownNames bounds a message's list of an archive's entries.
const shownNames = 8

var (
	errChanged = errors.New("it has changed since it was checked; if etcd is using it, stop etcd or take a snapshot")
	// errCopied ends a walk early.
	errCopied = errors.New("the entry has been copied")
)

// Form is the form that etcd's data has once it is unpacked.
type Form int

const (
	// Snapshot ends with its own hash.
	Snapshot Form = iota
	// Database is a member's snap/db, which has no hash.
	Database
	// Encrypted is in the format of age, so only a daemon can check it.
	Encrypted
)

// Source is a file that can be read more than once.
type Source struct {
	// Path is for the commands that messages suggest.
	Path string
	Size int64
	// Open must return an io.ReaderAt too for a zip archive to be read.
	Open func() (io.ReadCloser, error)
}

// File is a source whose data has been found and checked.
type File struct {
	Form Form
	// Entry is the data's name within an archive, or empty.
	Entry string
	// Modified is the time that the archive or gzip has kept for the data, if any.
	Modified time.Time

	source Source
	// index is the entry's position, since an archive may repeat a name.
	index int
	// digest is the SHA-256 of the data.
	digest []byte
}

// finding is an entry that is meant to hold etcd's data.
type finding struct {
	File
	fault error
}

// Inspect reads the whole source. Its errors say what is wrong with "it", and so belong after the file's name.
func Inspect(ctx context.Context, source Source) (File, error) {
	var members, others []finding
	var unrelated []string
	err := source.walk(ctx, func(e entry) error {
		isMember := strings.HasSuffix("/"+e.name, "/snap/db")
		if e.name != "" && !isMember && !isDatabase(e.start) && !snapshot.IsEncrypted(e.start) {
			if len(unrelated) <= shownNames {
				unrelated = append(unrelated, e.name)
			}
			return nil
		}
		found, err := examine(e)
		if err != nil {
			return err
		}
		found.source = source
		if isMember {
			members = append(members, found)
		} else {
			others = append(others, found)
		}
		return nil
	})
	switch {
	case err != nil:
		return File{}, err
	case len(members) > 0:
		// A member's directory may also have older databases, which came from the leader or from a defragmentation.
		return theOnly(members)
	case len(others) > 0:
		return theOnly(others)
	case len(unrelated) > 0:
		return File{}, fmt.Errorf("the archive holds no etcd snapshot or database, only %s; "+
			"if one of these is packed itself, extract it and give that file", listNames(unrelated))
	}
	return File{}, errors.New("the archive holds no files")
}

func theOnly(findings []finding) (File, error) {
	if len(findings) > 1 {
		var names []string
		for _, found := range findings {
			names = append(names, found.Entry)
		}
		return File{}, fmt.Errorf("the archive holds %d databases: %s; extract the one to restore, and give that file",
			len(names), listNames(names))
	}
	found := findings[0]
	if found.fault != nil && found.Entry != "" {
		return File{}, fmt.Errorf("%q in the archive: %w", found.Entry, found.fault)
	}
	return found.File, found.fault
}

func listNames(names []string) string {
	var shown []string
	for _, name := range names[:min(len(names), shownNames)] {
		shown = append(shown, fmt.Sprintf("%q", name))
	}
	if len(names) > shownNames {
		shown = append(shown, "and more")
	}
	return strings.Join(shown, ", ")
}

// Copy writes the data as a daemon imports it, which means that a Database gets its hash.
func (f File) Copy(ctx context.Context, to io.Writer) error {
	err := f.source.walk(ctx, func(e entry) error {
		if e.index != f.index {
			return nil
		}
		digest := sha256.New()
		if _, err := io.Copy(io.MultiWriter(to, digest), e.content); err != nil {
			return err
		}
		// Otherwise a database that etcd is writing to would get a hash that vouches for a torn copy.
		if !bytes.Equal(digest.Sum(nil), f.digest) {
			return errChanged
		}
		return errCopied
	})
	if err == nil {
		return errChanged
	}
	if !errors.Is(err, errCopied) {
		return err
	}
	if f.Form != Database {
		return nil
	}
	_, err = to.Write(f.digest)
	return err
}
