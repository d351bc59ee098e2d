package server

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

const auditPage = 1000

func (s *Server) get(c call) (any, error) {
	var r *resource.Resource
	var shown showing
	err := s.Store.Read(c.Context(), c.withRights(func(tx *store.Tx, rights access.Rights) (err error) {
		if r, err = c.target(tx, rights, access.Read); err != nil {
			return err
		}
		return shown.add(c, tx, rights, r)
	}))
	if err != nil {
		return nil, err
	}
	c.writer.Header().Set("ETag", fmt.Sprintf(`"%d"`, r.Metadata.Generation))
	return api.One{Resource: r}, s.record(c, shown)
}

// target returns the resource that the route names. Existing clients want a 422 for one that is missing.
func (c call) target(tx *store.Tx, rights access.Rights, action access.Action) (*resource.Resource, error) {
	r, err := admission.Target(tx, rights, action, c.kind, c.PathValue("id"))
	if refusal, ok := errors.AsType[*admission.Refusal](err); ok && refusal.Reason == admission.NotFound {
		return nil, fail(http.StatusUnprocessableEntity, api.CodeNotFound, "%s", refusal.Message)
	}
	return r, err
}

// showing holds those of a reply's resources for which something must be written before it is sent.
type showing struct{ secrets, tokens []*resource.Resource }

// add leaves in r only what the caller may see, and fills in a transaction's children.
func (shown *showing) add(c call, tx *store.Tx, rights access.Rights, r *resource.Resource) error {
	switch {
	case c.URL.Query().Get("secrets") == "false" || !rights.Allow(access.ReadSecrets, r):
		r.DropSecrets()
	case len(r.Secrets()) > 0:
		shown.secrets = append(shown.secrets, r)
	case r.Kind == resource.KindUserToken:
		shown.tokens = append(shown.tokens, r)
	}
	transaction, ok := r.Spec.(*resource.Transaction)
	if !ok {
		return hideHolder(tx, rights, r)
	}
	children, err := tx.Children(r.Key())
	for _, child := range children {
		if rights.Allow(access.Read, child.Resource) {
			transaction.Children = append(transaction.Children, child.Resource)
			err = errors.Join(err, shown.add(c, tx, rights, child.Resource))
		}
	}
	return err
}

// record fails the reply if it cannot log it: no secret leaves without its entry.
func (s *Server) record(c call, shown showing) error {
	if len(shown.secrets)+len(shown.tokens) == 0 {
		return nil
	}
	return s.Store.Write(c.Context(), func(tx *store.Tx) (err error) {
		for _, r := range shown.secrets {
			err = errors.Join(err, tx.AuditRead(c.user, string(access.ReadSecrets), r, strings.Join(slices.Sorted(maps.Keys(r.Secrets())), ",")))
		}
		for _, token := range shown.tokens {
			err = errors.Join(err, c.issueAtFirstSight(tx, token))
		}
		return err
	})
}

func (s *Server) outcome(c call) (any, error) {
	id := c.PathValue("requestId")
	var found store.Outcome
	err := s.Store.Read(c.Context(), c.withRights(func(tx *store.Tx, rights access.Rights) error {
		outcome, err := tx.Request(c.kind, id)
		if err != nil {
			return err
		}
		owner, err := tx.LifetimeAt(outcome.ResourceID, outcome.Created)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		if outcome.UserID != c.user.ID && !rights.AllowOwner(access.Read, owner) {
			return store.ErrNotFound
		}
		found = outcome
		return nil
	}))
	if errors.Is(err, store.ErrNotFound) {
		err = fail(http.StatusUnprocessableEntity, api.CodeNotFound, "no request about a %s has the id %q", c.kind, id)
	} else if found.State == resource.UnableToReconcile {
		err = fail(http.StatusUnprocessableEntity, api.CodeUnableToReconcile, "%s", found.Error)
	}
	return api.Outcome{Succeeded: found.State == resource.Reconciled, ResourceID: found.ResourceID}, err
}

func (s *Server) audit(c call) (any, error) {
	var reply api.AuditLog
	var err error
	if reply.Cursor, err = parseCursor(c.URL.Query().Get("after")); err != nil {
		return nil, err
	}
	err = s.Store.Read(c.Context(), c.withRights(func(tx *store.Tx, rights access.Rights) (err error) {
		if !rights.AllowEverywhere(access.Audit) {
			return fail(http.StatusForbidden, api.CodeUnauthorized, `no policy gives you the action audit on "*" without a condition`)
		}
		reply.Entries, err = tx.AuditLog(reply.Cursor, auditPage)
		return err
	}))
	if len(reply.Entries) > 0 {
		reply.Cursor = reply.Entries[len(reply.Entries)-1].Sequence
	}
	return reply, err
}
