package server

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// checkToken audits a token that it refuses. A request without one has tried nothing.
func (s *Server) checkToken(r *http.Request) (resource.Actor, error) {
	who, err := s.lookUpToken(r)
	if _, refused := errors.AsType[*statusError](err); refused && r.Header.Get("Authorization") != "" {
		cause := fmt.Errorf("from %s: %w", r.RemoteAddr, err)
		s.auditRefusal(r.Context(), resource.Actor{}, resource.AuditEntry{Action: "authenticate"}, cause)
	}
	return who, err
}

func (s *Server) lookUpToken(r *http.Request) (resource.Actor, error) {
	refuse := func(why string) (resource.Actor, error) {
		return resource.Actor{}, fail(http.StatusUnauthorized, api.CodeUnauthorized, "%s", why)
	}
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") || secret == "" {
		return refuse("a bearer token is required; make one with `airlift token create`")
	}
	return store.Fetch(r.Context(), s.Store, func(tx *store.Tx) (resource.Actor, error) {
		token, err := tx.TokenOwner(strings.TrimSpace(secret))
		if errors.Is(err, store.ErrNotFound) || err == nil && token.Deleting() {
			return refuse("the token is unknown or was revoked")
		}
		if err != nil {
			return resource.Actor{}, err
		}
		spec := token.Spec.(*resource.UserToken)
		if expiry := resource.ParseTime(spec.ExpiresAt); !expiry.IsZero() && !time.Now().Before(expiry) {
			return refuse("the token expired at " + *spec.ExpiresAt)
		}
		user, err := tx.Get(spec.UserID)
		if err != nil {
			return resource.Actor{}, err
		}
		return resource.Actor{ID: user.Key(), Name: user.Metadata.Name, TokenID: token.Key()}, nil
	})
}

func (s *Server) issueToken(c call) (any, error) {
	var reply api.One
	err := s.Store.Write(c.Context(), c.withRights(func(tx *store.Tx, rights access.Rights) (err error) {
		if reply.Resource, err = c.target(tx, rights, access.Update); err != nil {
			return err
		}
		// Whoever has the secret acts as the user.
		user, err := tx.Get(reply.Resource.Spec.(*resource.UserToken).UserID)
		if err != nil {
			return err
		}
		if !rights.Allow(access.Use, user) {
			return fail(http.StatusForbidden, api.CodeUnauthorized, "no policy lets you use %s", rights.Name(user))
		}
		return c.issue(tx, reply.Resource)
	}))
	return reply, err
}

func (c call) issue(tx *store.Tx, token *resource.Resource) error {
	secret, err := tx.IssueToken(token.Key())
	token.Status.TokenStatus = &resource.TokenStatus{Token: secret}
	return errors.Join(err, tx.Audit(c.user, "issue", token, ""))
}

// issueAtFirstSight is for clients that only PUT and GET: a token's maker sees its secret at the first GET.
func (c call) issueAtFirstSight(tx *store.Tx, token *resource.Resource) error {
	issued, err := tx.IsIssued(token.Key())
	if err != nil || issued || token.Status.CreatedByUser.ID != c.user.ID {
		return err
	}
	return c.issue(tx, token)
}
