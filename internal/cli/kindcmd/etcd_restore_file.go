package kindcmd

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/snapshot"
	"airlift.example/airlift/internal/snapshot/unpack"
	"airlift.example/airlift/internal/view"
)

// firstEtcdYear tells a time that an archive has kept from the placeholder of one that keeps none.
const firstEtcdYear = 2013

// restoreFile is one of the caller's files, with data for a restore.
type restoreFile struct {
	path string
	// description tells how old the data is, and how far it can be trusted.
	description string
	taken       time.Time
	// write produces what the daemon imports.
	write func(context.Context, io.Writer) error
}

// inspectFile checks all that can be checked without the daemon.
func (c commands) inspectFile(ctx context.Context, path string, info fs.FileInfo) (*restoreFile, error) {
	if info.IsDir() {
		return c.inspectDirectory(ctx, path)
	}
	if !info.Mode().IsRegular() {
		return c.pipedFile(path, info), nil
	}
	open := func() (io.ReadCloser, error) { return c.Files.Open(path) }
	found, err := unpack.Inspect(ctx, unpack.Source{Path: path, Size: info.Size(), Open: open})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	file := &restoreFile{path: path, taken: info.ModTime(), write: found.Copy}
	if found.Modified.Year() >= firstEtcdYear && found.Modified.Before(file.taken) {
		file.taken = found.Modified
	}
	name := "the file " + path
	if found.Entry != "" {
		name = fmt.Sprintf("%q in %s", found.Entry, name)
	}
	file.description = fmt.Sprintf("%s, last modified %s ago", name, view.Age(file.taken))
	switch found.Form {
	case unpack.Database:
		file.description += " (a bare database: it has no checksum, and may lack the last writes)"
	case unpack.Encrypted:
		if about, ok := c.descriptionBeside(path); ok {
			file.taken = about.Time
			file.description = fmt.Sprintf("%s, a snapshot of %q from %s ago", name, about.ClusterName, view.Age(about.Time))
		}
	}
	return file, nil
}

// inspectDirectory takes a data directory, its member directory or the snap directory in that.
func (c commands) inspectDirectory(ctx context.Context, directory string) (*restoreFile, error) {
	for _, below := range []string{"member/snap/db", "snap/db", "db"} {
		path := filepath.Join(directory, below)
		info, err := c.Files.Stat(path)
		if errors.Is(err, fs.ErrPermission) {
			return nil, err
		}
		if err == nil && info.Mode().IsRegular() {
			return c.inspectFile(ctx, path, info)
		}
	}
	return nil, fmt.Errorf("%s is a directory without member/snap/db, snap/db or db; "+
		"give a member's data directory, or the snapshot's own file", directory)
}

// pipedFile can be read only once, so it goes to the daemon as it is, and is checked there.
func (c commands) pipedFile(path string, info fs.FileInfo) *restoreFile {
	write := func(_ context.Context, to io.Writer) error {
		from, err := c.Files.Open(path)
		if err != nil {
			return err
		}
		defer from.Close()
		_, err = io.Copy(to, from)
		return err
	}
	description := fmt.Sprintf("the snapshot from the pipe %s, of unknown age", path)
	return &restoreFile{path: path, description: description, taken: info.ModTime(), write: write}
}

// descriptionBeside reads the ID.json of an ID.age. A restore does not need it, so one that is unusable counts as none.
func (c commands) descriptionBeside(path string) (snapshot.Info, bool) {
	text, err := c.ReadFile(strings.TrimSuffix(path, filepath.Ext(path)) + ".json")
	if err != nil {
		return snapshot.Info{}, false
	}
	about, ok := snapshot.ParseDescription(text)
	return about, ok && !about.Time.IsZero()
}

// importFile stores a file among the cluster's snapshots, and returns its id.
func (c commands) importFile(ctx context.Context, r *resource.Resource, file *restoreFile) (string, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	reader, writer := io.Pipe()
	context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	failed := make(chan error, 1)
	go func() {
		err := file.write(ctx, writer)
		if err != nil && !errors.Is(err, io.ErrClosedPipe) {
			failed <- err
		}
		writer.CloseWithError(err)
	}()
	id, err := c.upload(ctx, r, reader, file.taken)
	if err == nil {
		return id, nil
	}
	select {
	case err = <-failed: // the client would blame the connection for it
	default:
	}
	return "", fmt.Errorf("%s: %w", file.path, err)
}

func (c commands) upload(ctx context.Context, r *resource.Resource, data io.Reader, taken time.Time) (string, error) {
	// The daemon ends a silent upload, and the way to a database at the end of a large archive may take minutes.
	body := bufio.NewReader(data)
	if _, err := body.Peek(1); err != nil && !errors.Is(err, io.EOF) {
		return "", err
	}
	route := client.Path(c.Kind(r.Kind), r.Metadata.ID) + "/import?time=" + taken.UTC().Format(time.RFC3339)
	reply, err := c.Daemon.Open(ctx, http.MethodPost, route, body)
	if err != nil {
		return "", err
	}
	defer reply.Close()
	var stored snapshot.Info
	err = json.NewDecoder(reply).Decode(&stored)
	return stored.ID, err
}
