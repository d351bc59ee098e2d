package bundle

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"slices"
)

var documentPattern = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]*$`)

// Document is a file that describes a bundle, such as its bill of materials.
// The signature covers it, and no host gets it.
type Document struct {
	Name    string
	Content []byte
}

// listing is a document's entry in the manifest.
type listing struct {
	Name   string `json:"name"`
	Digest string `json:"digest"`
	Size   int64  `json:"size"`
}

func (d Document) listing() listing {
	return listing{d.Name, fmt.Sprintf("%s%x", digestPrefix, sha256.Sum256(d.Content)), int64(len(d.Content))}
}

func (l listing) entryName() string { return "documents/" + l.Name }

func validateListings(all []listing) error {
	seen := map[string]bool{}
	for _, l := range all {
		switch {
		case !documentPattern.MatchString(l.Name):
			return fmt.Errorf("document name %q may hold only a-z, 0-9, ., - and _", l.Name)
		case seen[l.Name]:
			return fmt.Errorf("document %s is listed twice", l.Name)
		}
		seen[l.Name] = true
	}
	return nil
}

type noDocumentError string

func (e noDocumentError) Error() string      { return "the bundle has no " + string(e) }
func (noDocumentError) Is(target error) bool { return target == fs.ErrNotExist }

// Document returns the content of the named document, checked against the manifest.
// The error for one that the manifest does not list matches fs.ErrNotExist.
func (b *Bundle) Document(name string) ([]byte, error) {
	at := slices.IndexFunc(b.documents, func(l listing) bool { return l.Name == name })
	if at < 0 {
		return nil, noDocumentError(name)
	}
	listed := b.documents[at]
	entry := b.entries[listed.entryName()]
	if entry == nil {
		return nil, fmt.Errorf("%w: %s is missing", ErrAltered, name)
	}
	if entry.Size() != listed.Size {
		return nil, fmt.Errorf("%w: %s has %d bytes, not %d", ErrAltered, name, entry.Size(), listed.Size)
	}
	content, err := io.ReadAll(io.NewSectionReader(entry, 0, listed.Size))
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", name, err)
	}
	if (Document{name, content}).listing() != listed {
		return nil, fmt.Errorf("%w: %s does not match its digest", ErrAltered, name)
	}
	return content, nil
}
