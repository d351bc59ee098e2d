package bundle

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
)

// The reasons for which Open refuses a bundle. Test for them with errors.Is.
var (
	ErrUnsigned  = errors.New("the bundle is unsigned")
	ErrWrongKey  = errors.New("the bundle is signed by another key")
	ErrTruncated = errors.New("the bundle is truncated")
	ErrAltered   = errors.New("the bundle was altered")
)

// Bundle is an open, verified bundle. It is safe for concurrent use.
type Bundle struct {
	Manifest
	file      *os.File
	entries   entries
	documents []listing
}

// Open checks the bundle at path: the manifest against publicKey (the text of
// a minisign public key) and all else against the manifest. Layers are read
// from the file until Close, so replace a bundle by renaming a new one over it.
func Open(path string, publicKey []byte) (*Bundle, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	b := &Bundle{file: file}
	if err := b.verify(publicKey); err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return b, nil
}

// Inspect returns the manifest of the bundle at path, without verifying it.
func Inspect(path string) (Manifest, error) {
	file, err := os.Open(path)
	if err != nil {
		return Manifest{}, err
	}
	defer file.Close()
	_, text, err := readIndex(file)
	if err != nil {
		return Manifest{}, fmt.Errorf("%s: %w", path, err)
	}
	m, err := parseManifest(text)
	return m.Manifest, err
}

// Layer returns a component's layer. An empty version means the default one.
// The error for a layer that the bundle lacks says what it has instead.
func (b *Bundle) Layer(name, version, architecture string) (Layer, error) {
	return b.LayerFor(name, version, architecture, "")
}

// LayerFor is Layer, and also finds a layer that is only for the given OS release.
func (b *Bundle) LayerFor(name, version, architecture, osRelease string) (Layer, error) {
	wanted := Component{Architecture: architecture}
	if version == "" {
		version = b.DefaultVersion(name)
	}
	var others []string
	for _, c := range b.Components {
		if c.Name != name {
			continue
		}
		if c.OSRelease != "" {
			wanted.OSRelease = osRelease
		}
		fitsRelease := c.OSRelease == "" || c.OSRelease == osRelease
		if c.Version == version && c.Architecture == architecture && fitsRelease {
			return Layer{Component: c, Data: b.entries[c.entryName()]}, nil
		}
		others = append(others, c.Version+" for "+c.Platform())
	}
	if len(others) == 0 {
		return Layer{}, fmt.Errorf("the bundle has no %s", name)
	}
	return Layer{}, fmt.Errorf("the bundle has no %s %s for %s, only %s",
		name, version, wanted.Platform(), strings.Join(others, ", "))
}

// Close closes the bundle's file.
func (b *Bundle) Close() error { return b.file.Close() }

func (b *Bundle) verify(publicKey []byte) error {
	index, text, err := readIndex(b.file)
	if err != nil {
		return err
	}
	b.entries = index
	signature, err := index.readSmall(signatureName)
	if err != nil {
		return err
	}
	if err := checkSignature(text, signature, publicKey); err != nil {
		return err
	}
	m, err := parseManifest(text)
	if err != nil {
		return err
	}
	b.Manifest = m.Manifest
	b.documents = m.Documents

	listed := map[string]bool{manifestName: true, signatureName: true}
	for _, c := range b.Components {
		listed[c.entryName()] = true
		if err := verifyEntry(c, index[c.entryName()]); err != nil {
			return err
		}
	}
	for _, d := range b.documents {
		listed[d.entryName()] = true
		if _, err := b.Document(d.Name); err != nil {
			return err
		}
	}
	for name := range index {
		if !listed[name] {
			return fmt.Errorf("%w: it holds %q, which its manifest does not list", ErrAltered, name)
		}
	}
	return nil
}

func verifyEntry(c Component, entry *io.SectionReader) error {
	switch {
	case entry == nil:
		return fmt.Errorf("%w: layer %s %s is missing", ErrAltered, c.Name, c.Version)
	case entry.Size() != c.Size:
		return fmt.Errorf("%w: layer %s %s has %d bytes, not %d", ErrAltered, c.Name, c.Version, entry.Size(), c.Size)
	}
	return Layer{Component: c, Data: entry}.Verify()
}
