package resource

import "fmt"

// The User and the AccessPolicy that every store begins with. They may do anything.
const (
	AdminUserID   = "00000000000000000000000002"
	AdminPolicyID = "00000000000000000000000003"
	AdminPolicy   = `{"rules": [{"action": "*", "resources": ["*"]}]}`
)

// LocalActor is whoever has opened the daemon's unix socket.
func LocalActor() Actor { return Actor{Name: "local"} }

// DaemonActor is the daemon, acting by itself.
func DaemonActor() Actor { return Actor{Name: "airlift"} }

// Privileged tells whether the actor is LocalActor or DaemonActor, which have all rights. The zero Actor has none.
// Stored requests know the two only by their names; a User of such a name differs by having an id.
func (a Actor) Privileged() bool { return a == LocalActor() || a == DaemonActor() }

// AccessPolicy grants actions. Package access reads its content.
type AccessPolicy struct {
	plain
	Content string `json:"content"`
}

// Validate implements Spec.
func (a *AccessPolicy) Validate(p *Problems) { p.requireText("spec.content", a.Content, maxText) }

// User may do what any of its policies grants.
type User struct {
	plain
	AccessPolicyIDs []string `json:"accessPolicyIds,omitempty"`
	// Email means nothing to Airlift.
	Email string `json:"email,omitempty"`
}

// References implements Spec.
func (u *User) References() []Reference {
	var references []Reference
	for i := range u.AccessPolicyIDs {
		references = append(references, Reference{fmt.Sprintf("spec.accessPolicyIds[%d]", i), KindAccessPolicy, &u.AccessPolicyIDs[i]})
	}
	return references
}

// UserToken is a User's bearer token for the TCP listener.
type UserToken struct {
	plain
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

// References implements Spec.
func (t *UserToken) References() []Reference {
	return []Reference{{"spec.userId", KindUser, &t.UserID}}
}

// Validate implements Spec.
func (t *UserToken) Validate(p *Problems) { p.checkTime("spec.expiresAt", t.ExpiresAt) }
