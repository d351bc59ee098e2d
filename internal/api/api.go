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
}

// Applied answers POST apply, with one result for each resource, in their order.
type Applied struct {
	Results []Result `json:"results"`
}

// Result is what became of one applied resource.
type Result struct {
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	Action string `json:"action"`
	Accepted
}

// Events answers GET events. Cursor is the `after` of the next call.
type Events struct {
	Events []resource.Event `json:"events"`
	Cursor int64            `json:"cursor"`
}
