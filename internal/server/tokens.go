package server

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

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
	secret := BearerToken(r)
	if secret == "" {
		return resource.Actor{}, Unauthenticated("a bearer token is required; make one with `airlift token create`")
	}
	return store.Fetch(r.Context(), s.Store, func(tx *store.Tx) (resource.Actor, error) {
		return s.holderOf(tx, store.HashToken(secret))
	})
}

// BearerToken is empty for a request that has none.
func BearerToken(r *http.Request) string {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(secret)
}

func (s *Server) holderOf(tx *store.Tx, token store.TokenHash) (resource.Actor, error) {
	for _, own := range s.APIs {
		if own.Authenticate != nil {
			return own.Authenticate(tx, token)
		}
	}
	return resource.Actor{}, Unauthenticated("this daemon has no kind of token")
}
