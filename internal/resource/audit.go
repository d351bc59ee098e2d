package resource

import "time"

// The outcomes in the audit log.
const (
	// AuditAccepted is for a change or an operation that was stored, or a secret that was given out.
	AuditAccepted = "accepted"
	AuditRefused  = "refused"
	// AuditFailed is for a fault that is not the request's.
	AuditFailed = "failed"
)

// AuditEntry is one request for a change or for a secret.
type AuditEntry struct {
	Sequence   int64     `json:"sequence"`
	Time       time.Time `json:"time"`
	User       Actor     `json:"user"`
	TokenID    string    `json:"tokenId,omitempty"`
	Action     string    `json:"action"`
	Kind       string    `json:"kind"`
	ResourceID string    `json:"resourceId"`
	Name       string    `json:"name"`
	Generation int64     `json:"generation"`
	// Detail is an operation's arguments, the secrets that were read, or why the request did not succeed.
	Detail string `json:"detail,omitempty"`
	// Outcome is empty in an entry from before outcomes were recorded.
	Outcome string `json:"outcome,omitempty"`
	// Omitted counts the requests of a flood that have no entry of their own, and for which this one stands.
	Omitted int64 `json:"omitted,omitempty"`
}
