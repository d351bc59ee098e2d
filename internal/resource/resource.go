// Package resource defines the envelope that every kind of resource shares, and helpers to validate a spec.
// It knows no kind and does no I/O.
package resource

import (
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"
)

// APIVersion is the one version of the envelope.
const APIVersion = "v1"

// Resource is the envelope of every kind.
type Resource struct {
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Metadata   Metadata `json:"metadata"`
	Spec       Spec     `json:"spec"`
	Status     Status   `json:"status,omitzero"`
}

// Metadata is the part of a resource that is the same for every kind.
type Metadata struct {
	ID          string            `json:"id,omitempty"`
	Name        string            `json:"name"`
	Description string            `json:"description,omitempty"`
	FolderID    string            `json:"folderId,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	// DeleteProtection is nil in a request that leaves it as it is.
	DeleteProtection *bool `json:"deleteProtection,omitempty"`
	// Generation and DeleteTime are read-only.
	Generation int64     `json:"generation,omitempty"`
	DeleteTime time.Time `json:"deleteTime,omitzero"`
}

// Spec is what a kind adds to the envelope.
type Spec interface {
	// References returns the fields that name another resource.
	References() []Reference
	// Secrets returns the fields that are stored encrypted, by path.
	Secrets() map[string]*string
	// Validate checks the rules that need nothing but the spec.
	Validate(*Problems)
}

// PlainSpec is embedded by a spec that defines only some of Spec's methods.
type PlainSpec struct{}

// References implements Spec.
func (PlainSpec) References() []Reference { return nil }

// Secrets implements Spec.
func (PlainSpec) Secrets() map[string]*string { return nil }

// Validate implements Spec.
func (PlainSpec) Validate(*Problems) {}

// Reference is a field that holds the id, or in a request also the name, of another resource.
type Reference struct {
	Path  string
	Kind  string
	Value *string
	// NoWait says that the referrer is created without waiting for the target to be.
	NoWait bool
}

// Ref returns a Reference.
func Ref(path, kind string, value *string) Reference {
	return Reference{Path: path, Kind: kind, Value: value}
}

// NewID returns a new ULID.
func NewID() string { return Key(ulid.Make().String()) }

// IsID reports whether text is a ULID, in either case.
func IsID(text string) bool {
	_, err := ulid.ParseStrict(text)
	return err == nil
}

// Key is the form in which ids are compared. An id is shown as it was given.
func Key(id string) string { return strings.ToLower(id) }

// Key returns the resource's id in the form for comparing.
func (r *Resource) Key() string { return Key(r.Metadata.ID) }

// String names the resource in messages.
func (r *Resource) String() string { return fmt.Sprintf("%s %.253q", r.Kind, r.Metadata.Name) }

// Deleting reports whether a delete was accepted.
func (r *Resource) Deleting() bool { return !r.Metadata.DeleteTime.IsZero() }

// Protected reports whether deleteProtection is set.
func (r *Resource) Protected() bool {
	return r.Metadata.DeleteProtection != nil && *r.Metadata.DeleteProtection
}

// References returns the spec's references, and the folder if there is one.
func (r *Resource) References() []Reference {
	references := r.Spec.References()
	if r.Metadata.FolderID != "" {
		references = append(references, Ref("metadata.folderId", KindFolder, &r.Metadata.FolderID))
	}
	return references
}

// Secrets returns the secret fields of the spec and of the status that have a value, by path.
func (r *Resource) Secrets() map[string]*string {
	path, value := r.Status.Secret()
	secrets := map[string]*string{path: value}
	maps.Copy(secrets, r.Spec.Secrets())
	maps.DeleteFunc(secrets, func(_ string, secret *string) bool { return secret == nil || *secret == "" })
	return secrets
}

// DropSecrets empties them. An empty secret keeps its value when applied.
func (r *Resource) DropSecrets() {
	for _, secret := range r.Secrets() {
		*secret = ""
	}
}

// Validate checks the rules that need nothing but the resource.
func (r *Resource) Validate(p *Problems) {
	if r.Metadata.ID != "" && !IsID(r.Metadata.ID) {
		p.Add("metadata.id", "%q is not a ULID (26 characters of Crockford's base 32)", r.Metadata.ID)
	}
	p.RequireText("metadata.name", r.Metadata.Name, 253)
	p.LimitText("metadata.description", r.Metadata.Description, 4096)
	p.CheckLabels("metadata.labels", r.Metadata.Labels)
	r.Spec.Validate(p)
}
