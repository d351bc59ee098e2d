package server

import (
	"context"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/schema"
	"airlift.example/airlift/internal/store"
)

// API is what one kind adds to the routes that every kind has. Each part is optional.
type API struct {
	// Actions are by verb.
	Actions map[string]Action
	// Routes are for what fits no Action, such as a download.
	Routes []Route
	// Redact takes out of a resource in a reply what the caller may not know. The server itself takes out secrets.
	Redact func(*store.Tx, access.Rights, *resource.Resource) error
	// Reveal runs in a write transaction, before the reply to a GET of one resource by a caller who asks for its secrets
	// and may read them. It is for a secret that is made only to be shown.
	Reveal func(tx *store.Tx, caller resource.Actor, r *resource.Resource) error
	// Authenticate returns whose bearer token this is, or fails with Unauthenticated. Only one kind may have it.
	Authenticate func(tx *store.Tx, token store.TokenHash) (resource.Actor, error)
	// Targets returns a service's metrics endpoints, and a subnet of the network in which they can be reached.
	Targets func(*resource.Resource) (subnetID string, targets []Target)
}

// Action answers POST /KIND/ID/VERB at once, where an operation is stored and polled.
type Action struct {
	// Needs is the right to it. One that needs more than read is audited.
	Needs access.Action
	// These describe the route. Body and Reply are values of their types.
	Summary     string
	Body, Reply any
	Run         func(ctx context.Context, r *resource.Resource, body []byte) (any, error)
}

// Route is one line of the API: what the OpenAPI document says of it, and what serves it.
type Route struct {
	schema.Route
	// Audit is the action under which a request that does not succeed goes in the audit log. It is empty for a route
	// that changes nothing and gives out no secret. A success is recorded by the handler, with its change.
	Audit string
	Serve Handler
	// Refusal, if set, gives an error the body that the route's clients expect.
	Refusal func(api.Error) any
}

// Handler returns a reply to encode, or an error.
type Handler func(Call) (any, error)

// Target is one metrics endpoint.
type Target struct {
	Job string
	// Host is a Machine's name.
	Host    string
	Address string
	Port    int
	// Path is empty for Prometheus's default.
	Path string
}
