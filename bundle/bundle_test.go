package bundle_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/bundle"
)

func layer(t *testing.T, version string, isDefault bool) bundle.Layer {
	t.Helper()
	var data bytes.Buffer
	tree := fstest.MapFS{"bin/tool": {Data: []byte("#!/bin/sh\necho " + version), Mode: 0o700, ModTime: time.Now()}}
	c := bundle.Component{Name: "tool", Version: version, Architecture: "amd64", Default: isDefault}
	c, err := bundle.Pack(&data, c, tree)
	require.NoError(t, err)
	return bundle.Layer{Component: c, Data: bytes.NewReader(data.Bytes())}
}

func signed(t *testing.T) (archive, public []byte) {
	t.Helper()
	private, public, err := bundle.GenerateKey()
	require.NoError(t, err)
	var out bytes.Buffer
	require.NoError(t, bundle.Write(&out, private, []bundle.Layer{layer(t, "1.0.0", false), layer(t, "2.0.0", true)},
		bundle.Document{Name: "notes.txt", Content: []byte("about 1.0.0")}))
	return out.Bytes(), public
}

func open(t *testing.T, dir string, archive, public []byte) (*bundle.Bundle, error) {
	t.Helper()
	path := filepath.Join(dir, "bundle.tar")
	require.NoError(t, os.WriteFile(path, archive, 0o600))
	return bundle.Open(path, public)
}

// repack rewrites an archive; an entry for which edit returns nil is dropped.
func repack(t *testing.T, archive []byte, edit func(name string, content []byte) []byte, extra ...string) []byte {
	t.Helper()
	var out bytes.Buffer
	in := tar.NewReader(bytes.NewReader(archive))
	w := tar.NewWriter(&out)
	add := func(name string, content []byte) {
		require.NoError(t, w.WriteHeader(&tar.Header{Name: "./" + name, Size: int64(len(content))}))
		_, err := w.Write(content)
		require.NoError(t, err)
	}
	for {
		header, err := in.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		require.NoError(t, err)
		content, err := io.ReadAll(in)
		require.NoError(t, err)
		content = edit(header.Name, content)
		if content != nil {
			add(header.Name, content)
		}
	}
	for _, name := range extra {
		add(name, []byte("x"))
	}
	require.NoError(t, w.Close())
	return out.Bytes()
}

func TestLayerUnpacksWithStockTools(t *testing.T) {
	archive, public := signed(t)
	b, err := open(t, t.TempDir(), archive, public)
	require.NoError(t, err)
	defer b.Close()
	assert.Equal(t, []string{"1.0.0", "2.0.0"}, b.Versions("tool"))

	found, err := b.Layer("tool", "", "amd64")
	require.NoError(t, err)
	unpack := exec.CommandContext(t.Context(), "sh", "-ec", "tar -xzf -; sha256sum --quiet -c .sha256sums; bin/tool")
	unpack.Dir = t.TempDir()
	unpack.Stdin = found.Reader()
	out, err := unpack.CombinedOutput()
	require.NoError(t, err, "%s", out)
	assert.Equal(t, "2.0.0\n", string(out))

	_, err = b.Layer("tool", "1.0.0", "arm64")
	assert.EqualError(t, err, "the bundle has no tool 1.0.0 for arm64, only 1.0.0 for amd64, 2.0.0 for amd64")
}

func TestDocuments(t *testing.T) {
	archive, public := signed(t)
	b, err := open(t, t.TempDir(), archive, public)
	require.NoError(t, err)
	defer b.Close()
	notes, err := b.Document("notes.txt")
	require.NoError(t, err)
	assert.Equal(t, "about 1.0.0", string(notes))
	_, err = b.Document("other.txt")
	assert.EqualError(t, err, "the bundle has no other.txt")

	private, _, err := bundle.GenerateKey()
	require.NoError(t, err)
	assert.ErrorContains(t, bundle.Write(io.Discard, private, nil, bundle.Document{Name: "../up"}), "may hold only")
	twice := bundle.Document{Name: "a"}
	assert.ErrorContains(t, bundle.Write(io.Discard, private, nil, twice, twice), "listed twice")
}

func TestEqualInputsGiveEqualBytes(t *testing.T) {
	private, _, err := bundle.GenerateKey()
	require.NoError(t, err)
	var first, second bytes.Buffer
	require.NoError(t, bundle.Write(&first, private, []bundle.Layer{layer(t, "1", false)}))
	require.NoError(t, bundle.Write(&second, private, []bundle.Layer{layer(t, "1", false)}))
	assert.Equal(t, first.Bytes(), second.Bytes())
}

func TestOpenSaysWhyItRefuses(t *testing.T) {
	archive, public := signed(t)
	_, otherKey := signed(t)
	keep := func(_ string, content []byte) []byte { return content }
	change := func(prefix string, with func([]byte) []byte) []byte {
		return repack(t, archive, func(name string, content []byte) []byte {
			if strings.HasPrefix(name, prefix) {
				return with(content)
			}
			return content
		})
	}
	drop := func([]byte) []byte { return nil }
	bump := func(text []byte) []byte { return bytes.ReplaceAll(text, []byte("1.0.0"), []byte("1.0.1")) }

	for name, c := range map[string]struct {
		archive, key []byte
		want         error
	}{
		"repacked whole":  {repack(t, archive, keep), public, nil},
		"no signature":    {change("manifest.json.minisig", drop), public, bundle.ErrUnsigned},
		"another key":     {archive, otherKey, bundle.ErrWrongKey},
		"edited manifest": {change("manifest.json", bump), public, bundle.ErrAltered},
		"missing layers":  {change("layers/", drop), public, bundle.ErrAltered},
		"longer layers":   {change("layers/", func(b []byte) []byte { return append(b, 0) }), public, bundle.ErrAltered},
		"edited document": {change("documents/", bump), public, bundle.ErrAltered},
		"lost document":   {change("documents/", drop), public, bundle.ErrAltered},
		"unlisted file":   {repack(t, archive, keep, "extra"), public, bundle.ErrAltered},
		"second manifest": {repack(t, archive, keep, "manifest.json"), public, bundle.ErrAltered},
		"appended data":   {append(bytes.Clone(archive), "more"...), public, bundle.ErrAltered},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := open(t, t.TempDir(), c.archive, c.key)
			assert.ErrorIs(t, err, c.want)
		})
	}
}

func TestEveryCutIsReportedAsTruncation(t *testing.T) {
	archive, public := signed(t)
	dir := t.TempDir()
	for length := 0; length < len(archive); length += 16 {
		_, err := open(t, dir, archive[:length], public)
		require.ErrorIs(t, err, bundle.ErrTruncated, "cut at %d", length)
	}
}

func TestFlippedBytesAreRefused(t *testing.T) {
	archive, public := signed(t)
	dir := t.TempDir()
	// minisign leaves this one line of a signature unsigned.
	comment := bytes.Index(archive, []byte("untrusted comment: "))
	commentEnd := comment + bytes.IndexByte(archive[comment:], '\n')
	for at := 0; at < len(archive); at += 7 {
		if comment <= at && at < commentEnd {
			continue
		}
		altered := bytes.Clone(archive)
		altered[at] ^= 0x80
		_, err := open(t, dir, altered, public)
		require.ErrorIs(t, err, bundle.ErrAltered, "byte %d", at)
	}
}

func TestLaterFormatIsNamed(t *testing.T) {
	archive, _ := signed(t)
	path := filepath.Join(t.TempDir(), "bundle.tar")
	later := repack(t, archive, func(string, []byte) []byte { return []byte(`{"formatVersion": 2, "components": {}}`) })
	require.NoError(t, os.WriteFile(path, later, 0o600))
	_, err := bundle.Inspect(path)
	assert.ErrorContains(t, err, "format version 2")
}

func TestSwappedKeysAreExplained(t *testing.T) {
	private, public, err := bundle.GenerateKey()
	require.NoError(t, err)
	require.ErrorContains(t, bundle.Write(io.Discard, public, nil), "give NAME, not NAME.pub")
	archive, _ := signed(t)
	_, err = open(t, t.TempDir(), archive, private)
	assert.ErrorContains(t, err, "not a minisign public key")
}

func TestPackRefusesLinks(t *testing.T) {
	tree := fstest.MapFS{"link": {Mode: fs.ModeSymlink, Data: []byte("/etc")}}
	_, err := bundle.Pack(io.Discard, bundle.Component{Name: "x"}, tree)
	assert.ErrorContains(t, err, "link is not a regular file")
}
