// Package resource defines the kinds of resource: their types, their defaults,
// and the rules that need no other resource. It does no I/O.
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

// Reference is a field that holds the id, or in a request also the name, of another resource.
type Reference struct {
	Path  string
	Kind  string
	Value *string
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
		references = append(references, Reference{"metadata.folderId", KindFolder, &r.Metadata.FolderID})
	}
	return references
}

// Secrets returns the secret fields of the spec and of the status that have a value, by path.
func (r *Resource) Secrets() map[string]*string {
	secrets := map[string]*string{"status.config": r.Status.Secret()}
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
	p.requireText("metadata.name", r.Metadata.Name, 253)
	p.limitText("metadata.description", r.Metadata.Description, 4096)
	p.checkLabels("metadata.labels", r.Metadata.Labels)
	r.Spec.Validate(p)
}
