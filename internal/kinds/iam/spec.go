package iam

import (
	"fmt"

	"airlift.example/airlift/internal/resource"
)

// The User and the AccessPolicy that every store begins with. They may do anything.
const (
	AdminUserID   = "00000000000000000000000002"
	AdminPolicyID = "00000000000000000000000003"
	adminPolicy   = `{"rules": [{"action": "*", "resources": ["*"]}]}`
)

// FolderSpec is empty. Folders group resources, and nest through metadata.folderId.
type FolderSpec struct{ resource.PlainSpec }

// PolicySpec grants actions. Package access reads its content.
type PolicySpec struct {
	resource.PlainSpec
	Content string `json:"content"`
}

// Validate implements resource.Spec.
func (a *PolicySpec) Validate(p *resource.Problems) {
	p.RequireText("spec.content", a.Content, resource.MaxText)
}

// PolicyText implements access.Policy.
func (a *PolicySpec) PolicyText() string { return a.Content }

// UserSpec may do what any of its policies grants.
type UserSpec struct {
	resource.PlainSpec
	AccessPolicyIDs []string `json:"accessPolicyIds,omitempty"`
	// Email means nothing to Airlift.
	Email string `json:"email,omitempty"`
}

// References implements resource.Spec.
func (u *UserSpec) References() []resource.Reference {
	var references []resource.Reference
	for i := range u.AccessPolicyIDs {
		path := fmt.Sprintf("spec.accessPolicyIds[%d]", i)
		references = append(references, resource.Ref(path, PolicyKind, &u.AccessPolicyIDs[i]))
	}
	return references
}

// PolicyIDs implements access.Principal.
func (u *UserSpec) PolicyIDs() []string { return u.AccessPolicyIDs }

// TokenSpec is a User's bearer token for the TCP listener.
type TokenSpec struct {
	resource.PlainSpec
	UserID string `json:"userId"`
	// In a PUT, nil keeps the value.
	ExpiresAt *string `json:"expiresAt,omitempty"`
	// SendToEmail means nothing to Airlift.
	SendToEmail *bool `json:"sendToEmail,omitempty"`
}

// TokenStatus is set only in the one reply that shows a token: the store has its hash alone.
type TokenStatus struct {
	Token string `json:"token"`
}

// References implements resource.Spec.
func (t *TokenSpec) References() []resource.Reference {
	return []resource.Reference{resource.Ref("spec.userId", UserKind, &t.UserID)}
}

// Validate implements resource.Spec.
func (t *TokenSpec) Validate(p *resource.Problems) { p.CheckTime("spec.expiresAt", t.ExpiresAt) }
