package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

const (
	linkLifetime = time.Minute
	// SessionLifetime is how long a login to the console lasts.
	SessionLifetime = 12 * time.Hour
)

// Sessions returns the API for the console, which gives a session's secret as the bearer token. No listener may
// serve it.
func (s *Server) Sessions() http.Handler {
	return s.handler(func(r *http.Request) (resource.Actor, error) {
		return store.Fetch(r.Context(), s.Store, func(tx *store.Tx) (resource.Actor, error) {
			return s.userOfSession(tx, BearerToken(r))
		})
	})
}

// userOfSession judges the session's token anew, so that a session ends with it.
func (s *Server) userOfSession(tx *store.Tx, secret string) (resource.Actor, error) {
	token, err := tx.LoginToken(secret, false)
	if errors.Is(err, store.ErrNotFound) {
		return resource.Actor{}, Unauthenticated("the session has ended")
	}
	if err != nil {
		return resource.Actor{}, err
	}
	return s.userOfLogin(tx, token)
}

func (s *Server) userOfLogin(tx *store.Tx, token store.TokenHash) (resource.Actor, error) {
	if token == store.LocalLogin {
		return resource.LocalActor(), nil
	}
	return s.holderOf(tx, token)
}

func (s *Server) consoleLink(c Call) (any, error) {
	if s.ConsoleURL == "" {
		return nil, admission.Refuse(admission.InUse, "the daemon has no listener for a browser; restart it with "+
			"--listen 127.0.0.1:8080, which for the package goes in AIRLIFT_OPTIONS in /etc/default/airlift")
	}
	login := store.Login{
		IsLink:  true,
		Token:   store.HashToken(BearerToken(c.Request)),
		Expires: store.Now().Add(linkLifetime),
	}
	if c.User.Privileged() {
		login.Token = store.LocalLogin
	}
	link := api.ConsoleLink{ExpiresAt: login.Expires}
	err := c.Write(func(tx *store.Tx, _ access.Rights) error {
		code, err := tx.AddLogin(login)
		if err != nil {
			return err
		}
		link.Path = "/login?code=" + code
		link.URL = s.ConsoleURL + link.Path
		return tx.AuditRead(c.User, "consoleLink", &resource.Resource{}, "")
	})
	return link, err
}

// Credentials open a session. They are a link's code, or else a token.
type Credentials struct {
	Code, Token string
	// From is the browser's address, for the audit log.
	From string
}

// LogIn returns the secret of a new session, or why the credentials are refused.
func (s *Server) LogIn(ctx context.Context, given Credentials) (secret, refusal string, err error) {
	// Those who have no valid credentials must not get to wait for the store's writer.
	err = s.Store.Read(ctx, func(tx *store.Tx) error {
		_, _, err := s.checkCredentials(tx, given)
		return err
	})
	if err == nil {
		secret, err = s.openSession(ctx, given)
	}
	if _, refused := errors.AsType[*statusError](err); refused {
		cause := fmt.Errorf("from %s: %w", given.From, err)
		s.auditRefusal(ctx, resource.Actor{}, resource.AuditEntry{Action: "login"}, cause)
		return "", err.Error(), nil
	}
	return secret, "", err
}

func (s *Server) openSession(ctx context.Context, given Credentials) (secret string, err error) {
	err = s.Store.Write(ctx, func(tx *store.Tx) error {
		token, user, err := s.checkCredentials(tx, given)
		if err != nil {
			return err
		}
		if err := tx.RemoveLogin(given.Code); err != nil {
			return err
		}
		secret, err = tx.AddLogin(store.Login{Token: token, Expires: store.Now().Add(SessionLifetime)})
		if err != nil {
			return err
		}
		return tx.Audit(user, "login", &resource.Resource{}, "from "+given.From)
	})
	return secret, err
}

func (s *Server) checkCredentials(tx *store.Tx, given Credentials) (store.TokenHash, resource.Actor, error) {
	token := store.HashToken(given.Token)
	if given.Code != "" {
		var err error
		token, err = tx.LoginToken(given.Code, true)
		if errors.Is(err, store.ErrNotFound) {
			err = Unauthenticated("the link has been used or has expired; `airlift console` prints a new one")
		}
		if err != nil {
			return "", resource.Actor{}, err
		}
	}
	user, err := s.userOfLogin(tx, token)
	return token, user, err
}

// LogOut ends a session, unless it has ended already.
func (s *Server) LogOut(ctx context.Context, secret string) error {
	user, err := store.Fetch(ctx, s.Store, func(tx *store.Tx) (resource.Actor, error) {
		return s.userOfSession(tx, secret)
	})
	if _, ended := errors.AsType[*statusError](err); ended {
		return nil
	}
	if err != nil {
		return err
	}
	return s.Store.Write(ctx, func(tx *store.Tx) error {
		if err := tx.RemoveLogin(secret); err != nil {
			return err
		}
		return tx.Audit(user, "logout", &resource.Resource{}, "")
	})
}
