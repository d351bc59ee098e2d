package backup

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/snapshot"
)

const (
	// maxSmallFile bounds a description.
	maxSmallFile = 64 << 10
	// readAhead lets an SFTP client keep many requests in flight.
	readAhead = 1 << 20
)

// Archive is Airlift's files at a Location:
//
//	snapshots/CLUSTER/ID.age        a snapshot, encrypted as in the snapshot directory
//	snapshots/CLUSTER/ID.json       its description, written only after the data has been read back
//	snapshots/CLUSTER/ID.verified   the result of its last restore drill
//	state/INSTALLATION/ID.age       a backup of the daemon's state
type Archive struct {
	Location Location
	// Local has the snapshots and the passphrase.
	Local snapshot.Store
	// Moved, if set, is called whenever the location has answered or some bytes have passed.
	Moved func()
}

// Write lets an Archive watch a stream.
func (a Archive) Write(p []byte) (int, error) {
	a.moved()
	return len(p), nil
}

func (a Archive) moved() {
	if a.Moved != nil {
		a.Moved()
	}
}

func (a Archive) put(ctx context.Context, name string, size int64, content io.Reader) error {
	defer a.moved()
	if err := a.Location.Put(ctx, name, size, io.TeeReader(content, a)); err != nil {
		return fmt.Errorf("write %s: %w", name, err)
	}
	return nil
}

func (a Archive) read(ctx context.Context, name string, use func(io.Reader) error) error {
	file, err := a.Location.Open(ctx, name)
	if err != nil {
		return fmt.Errorf("read %s: %w", name, err)
	}
	defer file.Close()
	source := &faultReader{Reader: file}
	err = use(bufio.NewReaderSize(io.TeeReader(source, a), readAhead))
	// A link that breaks must not pass for damage.
	if source.fault != nil {
		err = source.fault
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", name, err)
	}
	return nil
}

type faultReader struct {
	io.Reader
	fault error
}

func (f *faultReader) Read(p []byte) (int, error) {
	n, err := f.Reader.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // the end is io.EOF itself
		f.fault = err
	}
	return n, err
}

func (a Archive) readSmall(ctx context.Context, name string) (text []byte, err error) {
	err = a.read(ctx, name, func(content io.Reader) error {
		text, err = io.ReadAll(io.LimitReader(content, maxSmallFile))
		return err
	})
	return text, err
}

// putSmall also reads the file back.
func (a Archive) putSmall(ctx context.Context, name string, text []byte) error {
	if err := a.put(ctx, name, int64(len(text)), bytes.NewReader(text)); err != nil {
		return err
	}
	found, err := a.readSmall(ctx, name)
	if err == nil && !bytes.Equal(found, text) {
		return fmt.Errorf("%s reads back differently from how it was written", name)
	}
	return err
}

func (a Archive) list(ctx context.Context, dir string) ([]Entry, error) {
	defer a.moved()
	entries, err := a.Location.List(ctx, dir)
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", dir, err)
	}
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	return entries, nil
}

// ids returns those that are the names in a directory, before the extension.
func (a Archive) ids(ctx context.Context, dir, extension string) ([]string, error) {
	entries, err := a.list(ctx, dir)
	var ids []string
	for _, entry := range entries {
		if id, found := strings.CutSuffix(entry.Name, extension); found && resource.IsID(id) {
			ids = append(ids, id)
		}
	}
	return ids, err
}

func (a Archive) remove(ctx context.Context, names ...string) error {
	for _, name := range names {
		if err := a.Location.Remove(ctx, name); err != nil {
			return fmt.Errorf("delete %s: %w", name, err)
		}
		a.moved()
	}
	return nil
}

// removePartial deletes what a killed writer has left in a directory.
func (a Archive) removePartial(ctx context.Context, dir string) error {
	entries, err := a.list(ctx, dir)
	for _, entry := range entries {
		id, _, _ := strings.Cut(entry.Name, ".")
		if resource.IsID(id) && strings.HasSuffix(entry.Name, partialSuffix) {
			err = errors.Join(err, a.remove(ctx, path.Join(dir, entry.Name)))
		}
	}
	return err
}

// Probe shows that files can be written, listed, read and deleted. The id keeps two probes apart.
func (a Archive) Probe(ctx context.Context, id string) error {
	name := "probe/" + id
	if err := a.putSmall(ctx, name, []byte(resource.NewID())); err != nil {
		return err
	}
	listed, err := a.ids(ctx, "probe", "")
	if err != nil {
		return err
	}
	if !slices.Contains(listed, id) {
		return fmt.Errorf("%s was written, but is not listed", name)
	}
	return a.remove(ctx, name)
}
