// Package api defines the bodies of the REST API. docs/api.md is its specification.
//
// Existing clients fail on any key that they do not know at the top level of a
// reply, so the replies to PUT, DELETE, GET, request and get-by-labels gain none.
package api

import (
	"encoding/json"

	"airlift.example/airlift/internal/resource"
)

// Prefix starts every route.
const Prefix = "/api/v1"

// SocketName is the daemon's socket, in its state directory.
const SocketName = "airlift.sock"

// The error codes.
const (
	CodeUnauthorized       = "Unauthorized"
	CodeBadData            = "BadData"
	CodeUnknown            = "Unknown"
	CodeNotFound           = "NotFound"
	CodeMissingID          = "MissingIdField"
	CodeMissingName        = "MissingNameField"
	CodeDeleteProtected    = "ResourceIsDeleteProtected"
	CodeUnableToReconcile  = "UnableToReconcile"
	CodePageSizeTooBig     = "PageSizeTooBig"
	CodeEnumeratorNotFound = "EnumeratorNotFound"
)

// Error is the part that any reply may have.
type Error struct {
	Code    string `json:"errorCode,omitempty"`
	Message string `json:"errorMessage,omitempty"`
}

// Accepted answers a PUT or a DELETE.
type Accepted struct {
	RequestID  string `json:"requestId"`
	ResourceID string `json:"resourceId"`
}

// One answers a GET.
type One struct {
	Resource *resource.Resource `json:"resource"`
}

// Outcome answers the polling of a request. Its two own keys are present even in an error.
type Outcome struct {
	Succeeded  bool   `json:"succeeded"`
	ResourceID string `json:"scheduledResourceId"`
	Error
}

// Page answers get-by-labels.
type Page struct {
	Resources  []*resource.Resource `json:"resources"`
	Pagination Pagination           `json:"pagination"`
}

// Pagination has a null EnumeratorID on the last page.
type Pagination struct {
	EnumeratorID *string `json:"enumeratorId"`
}

// Apply is the body of POST apply: whole resources, accepted together or not at all.
type Apply struct {
	Resources []json.RawMessage `json:"resources"`
	Prune     *Prune            `json:"prune,omitempty"`
}

// Prune also deletes the resources that an Apply leaves out, within a folder, label selectors or both.
type Prune struct {
	// Folder is a name or an id. What is in the folders inside it stays.
	Folder    string   `json:"folder,omitempty"`
	Selectors []string `json:"labelSelectors,omitempty"`
	// Only, unless null, holds the ids that a plan has shown. The request is refused if any other would be deleted.
	Only []string `json:"only"`
}

// Applied answers POST apply, with one result for each resource, in their order, and then for each child of a
// transaction and each that is pruned.
type Applied struct {
	Results []Result `json:"results"`
}

// Result is what became of one applied resource.
type Result struct {
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	Action string `json:"action"`
	Paused bool   `json:"paused,omitempty"`
	Accepted
}

// Events answers GET events. Cursor is the `after` of the next call.
type Events struct {
	Events []resource.Event `json:"events"`
	Cursor int64            `json:"cursor"`
}

// Plans answers POST plan, whose body is an Apply, with one plan for each resource, in their order.
type Plans struct {
	Plans []Plan `json:"plans"`
}

// Plan is what applying one resource would do.
type Plan struct {
	// ID is set only for a resource that would be pruned.
	ID      string        `json:"id,omitempty"`
	Kind    string        `json:"kind"`
	Name    string        `json:"name"`
	Action  string        `json:"action"`
	Changes []FieldChange `json:"changes,omitempty"`
	Claims  []Claim       `json:"claims,omitempty"`
	Steps   []string      `json:"steps,omitempty"`
	// Warnings tell what the change costs those who use the resource.
	Warnings []string `json:"warnings,omitempty"`
	// Obstacle is what would still be wrong after the steps.
	Obstacle string `json:"obstacle,omitempty"`
	Paused   bool   `json:"paused,omitempty"`
}

// FieldChange lacks From or To where the field is absent, and both for a secret.
type FieldChange struct {
	Path   string          `json:"path"`
	From   json.RawMessage `json:"from,omitempty"`
	To     json.RawMessage `json:"to,omitempty"`
	Secret bool            `json:"secret,omitempty"`
}

// Claim is a VM that an instance would get. It names no Machine if a hosting command is to make it.
type Claim struct {
	Instance    string `json:"instance,omitempty"`
	Machine     string `json:"machine,omitempty"`
	PrivateIPv4 string `json:"privateIpV4,omitempty"`
	PublicIPv4  string `json:"publicIpV4,omitempty"`
}

// The verbs that are not one kind's own. Operations are posted to /KIND/ID/VERB and answered with Accepted.
const (
	VerbPause  = "pause"
	VerbResume = "resume"
	// VerbRefresh brings a service's hosts to the daemon's content.
	VerbRefresh = "refresh"
	// The service that holds a host answers these two.
	VerbDrain   = "drain"
	VerbUndrain = "undrain"
	// These two may move a service to other VMs, which are then claimed with the caller's rights.
	VerbReplace = "replace"
	VerbRestore = "restore"
)

// AuditLog answers GET audit. Cursor is the `after` of the next call, and the last page is empty.
type AuditLog struct {
	Entries []resource.AuditEntry `json:"entries"`
	Cursor  int64                 `json:"cursor"`
}

// TargetGroup is one entry of the answer to GET targets, in the form of Prometheus's HTTP service discovery.
type TargetGroup struct {
	Targets []string          `json:"targets"`
	Labels  map[string]string `json:"labels"`
}
