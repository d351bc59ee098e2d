package iam

import (
	"errors"
	"net/http"
	"time"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/schema"
	"airlift.example/airlift/internal/server"
	"airlift.example/airlift/internal/store"
)

func authenticate(tx *store.Tx, hash store.TokenHash) (resource.Actor, error) {
	token, err := tx.TokenOwner(hash)
	if errors.Is(err, store.ErrNotFound) || err == nil && token.Deleting() {
		return resource.Actor{}, server.Unauthenticated("the token is unknown or was revoked")
	}
	if err != nil {
		return resource.Actor{}, err
	}
	spec := token.Spec.(*TokenSpec)
	expiry := resource.ParseTime(spec.ExpiresAt)
	if !expiry.IsZero() && !time.Now().Before(expiry) {
		return resource.Actor{}, server.Unauthenticated("the token expired at " + *spec.ExpiresAt)
	}
	user, err := tx.Get(spec.UserID)
	if err != nil {
		return resource.Actor{}, err
	}
	return resource.Actor{ID: user.Key(), Name: user.Metadata.Name, TokenID: token.Key()}, nil
}

func issueRoute() server.Route {
	return server.Route{
		Route: schema.Route{
			Method: http.MethodPost, Path: "/user-token/{id}/issue", Kind: TokenKind,
			Summary: "Give it a new secret, and show that once", Reply: api.One{},
		},
		Audit: "issue",
		Serve: serveIssue,
	}
}

func serveIssue(c server.Call) (any, error) {
	var reply api.One
	err := c.Write(func(tx *store.Tx, rights access.Rights) error {
		token, err := c.Target(tx, rights, access.Update)
		if err != nil {
			return err
		}
		// Whoever has the secret acts as the user.
		user, err := tx.Get(token.Spec.(*TokenSpec).UserID)
		if err != nil {
			return err
		}
		if !rights.Allow(access.Use, user) {
			return admission.Refuse(admission.Forbidden, "no policy lets you use %s", rights.Name(user))
		}
		reply.Resource = token
		return issue(tx, c.User, token)
	})
	return reply, err
}

func issue(tx *store.Tx, caller resource.Actor, token *resource.Resource) error {
	secret, err := tx.IssueToken(token.Key())
	if err != nil {
		return err
	}
	token.Status.Observed = &TokenStatus{Token: secret}
	return tx.Audit(caller, "issue", token, "")
}

// issueAtFirstGet is for clients that only PUT and GET: a token's maker sees its secret at the first GET.
func issueAtFirstGet(tx *store.Tx, caller resource.Actor, token *resource.Resource) error {
	issued, err := tx.IsIssued(token.Key())
	if err != nil || issued || token.Status.CreatedByUser.ID != caller.ID {
		return err
	}
	return issue(tx, caller, token)
}
