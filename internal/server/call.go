package server

import (
	"context"
	"errors"
	"log/slog"
	"net/http"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// Call is one authenticated request.
type Call struct {
	*http.Request
	// Writer is for a handler that returns Streamed, and for headers.
	Writer http.ResponseWriter
	User   resource.Actor
	// API is the handler that has received the request, for a route that works by calling others with its token.
	API http.Handler

	server       *Server
	authenticate authenticator
	// kind is set on the routes of a kind.
	kind   string
	upload *upload
}

// Streamed is the reply of a handler that has written its own.
type Streamed struct{}

// Read runs a read transaction with the caller's rights.
func (c Call) Read(look func(*store.Tx, access.Rights) error) error {
	return c.server.Store.Read(c.Context(), c.withRights(look))
}

// Write runs a write transaction with the caller's rights.
func (c Call) Write(change func(*store.Tx, access.Rights) error) error {
	return c.server.Store.Write(c.Context(), c.withRights(change))
}

func (c Call) withRights(body func(*store.Tx, access.Rights) error) func(*store.Tx) error {
	return func(tx *store.Tx) error {
		rights, err := access.Of(tx, c.User)
		if err != nil {
			return err
		}
		return body(tx, rights)
	}
}

// Target returns the resource that the route names. Existing clients want a 422 for one that is missing.
func (c Call) Target(tx *store.Tx, rights access.Rights, action access.Action) (*resource.Resource, error) {
	r, err := admission.Target(tx, rights, action, c.kind, c.PathValue("id"))
	if refusal, ok := errors.AsType[*admission.Refusal](err); ok && refusal.Reason == admission.NotFound {
		return nil, fail(http.StatusUnprocessableEntity, api.CodeNotFound, "%s", refusal.Message)
	}
	return r, err
}

// FetchTarget is Target in a transaction of its own.
func (c Call) FetchTarget(action access.Action) (r *resource.Resource, err error) {
	err = c.Read(func(tx *store.Tx, rights access.Rights) (err error) {
		r, err = c.Target(tx, rights, action)
		return err
	})
	return r, err
}

// AuditResult records a request whose work took place outside of the store, even if its client has gone.
func (c Call) AuditResult(action string, r *resource.Resource, detail string) error {
	return c.server.Store.Write(context.WithoutCancel(c.Context()), func(tx *store.Tx) error {
		return tx.Audit(c.User, action, r, detail)
	})
}

// AuditFailure records a failure that the handler cannot return, since it has begun its reply.
func (c Call) AuditFailure(action, id string, cause error) {
	c.server.auditRefusal(c.Context(), c.User, resource.AuditEntry{Action: action, ResourceID: id}, cause)
}

// Log is the daemon's.
func (c Call) Log() *slog.Logger { return c.server.Log }
