// Package server serves the REST API.
package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"

	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/preview"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

const maxBody = 16 << 20

// Server answers for one store.
type Server struct {
	Store     *store.Store
	Admission *admission.Service
	Preview   *preview.Service
	// Actions are by kind and then by verb.
	Actions map[string]map[string]Action
	Log     *slog.Logger
}

// Action answers POST /KIND/ID/VERB at once, where an operation is stored and polled.
type Action func(ctx context.Context, r *resource.Resource, body []byte) (any, error)

// call is one authenticated request.
type call struct {
	*http.Request
	header http.Header
	user   resource.User
	// kind is set on the routes of a kind.
	kind string
}

// route returns a reply to encode, or an error.
type route func(call) (any, error)

// statusError is an error with its form on the wire.
type statusError struct {
	status        int
	code, message string
}

func (e *statusError) Error() string { return e.message }

func fail(status int, code, format string, args ...any) error {
	return &statusError{status, code, fmt.Sprintf(format, args...)}
}

// Local returns the handler for the unix socket, whose file mode is its guard.
func (s *Server) Local() http.Handler {
	return s.routes(func(*http.Request) (resource.User, error) { return resource.User{Name: "local"}, nil })
}

// Remote returns the handler for TCP, where every request needs a token.
func (s *Server) Remote() http.Handler { return s.routes(s.checkToken) }

func (s *Server) routes(authenticate func(*http.Request) (resource.User, error)) http.Handler {
	mux := http.NewServeMux()
	handle := func(pattern, kind string, serve route) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			r.Body = http.MaxBytesReader(w, r.Body, maxBody)
			var reply any
			user, err := authenticate(r)
			if err == nil {
				reply, err = serve(call{r, w.Header(), user, kind})
			}
			s.respond(w, r, reply, err)
		})
	}
	for _, kind := range resource.Kinds() {
		base := api.Prefix + "/" + kind.Segment
		handle("PUT "+base, kind.Name, s.put)
		handle("GET "+base+"/{id}", kind.Name, s.get)
		handle("DELETE "+base+"/{id}", kind.Name, s.delete)
		handle("GET "+base+"/get-by-labels", kind.Name, s.list)
		handle("GET "+base+"/request/{requestId}", kind.Name, s.outcome)
		verbs := slices.Collect(maps.Keys(s.Admission.Verbs[kind.Name]))
		if kind.Hosted {
			verbs = append(verbs, api.VerbPause, api.VerbResume)
		}
		for _, verb := range verbs {
			handle("POST "+base+"/{id}/"+verb, kind.Name, s.order(verb))
		}
		for verb, action := range s.Actions[kind.Name] {
			handle("POST "+base+"/{id}/"+verb, kind.Name, s.act(action))
		}
	}
	handle("POST "+api.Prefix+"/user-token/{id}/issue", resource.KindUserToken, s.issueToken)
	handle("POST "+api.Prefix+"/apply", "", s.apply)
	handle("POST "+api.Prefix+"/plan", "", s.plan)
	handle("GET "+api.Prefix+"/events", "", s.events)
	handle("/", "", func(c call) (any, error) {
		return nil, fail(http.StatusNotFound, api.CodeBadData, "there is no route %s %s", c.Method, c.URL.Path)
	})
	return mux
}

func (s *Server) checkToken(r *http.Request) (resource.User, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") || token == "" {
		return resource.User{}, fail(http.StatusUnauthorized, api.CodeUnauthorized, "a bearer token is required; make one with `airlift token create`")
	}
	owner, err := store.Fetch(r.Context(), s.Store, func(tx *store.Tx) (*resource.Resource, error) { return tx.TokenOwner(strings.TrimSpace(token)) })
	if errors.Is(err, store.ErrNotFound) || (err == nil && owner.Deleting()) {
		return resource.User{}, fail(http.StatusUnauthorized, api.CodeUnauthorized, "the token is unknown or was revoked")
	}
	if err != nil {
		return resource.User{}, err
	}
	return resource.User{ID: owner.Metadata.ID, Name: owner.Metadata.Name}, nil
}

func (s *Server) respond(w http.ResponseWriter, r *http.Request, reply any, err error) {
	status := http.StatusOK
	if err != nil {
		failure := s.classify(r, err)
		problem := api.Error{Code: failure.code, Message: failure.message}
		status = failure.status
		if outcome, _ := reply.(api.Outcome); r.PathValue("requestId") != "" {
			outcome.Error = problem
			reply = outcome
		} else {
			reply = problem
		}
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(reply) // it fails only if the client has gone
}

// classify uses the statuses that existing clients can read; docs/api.md lists them.
func (s *Server) classify(r *http.Request, err error) *statusError {
	if known, ok := errors.AsType[*statusError](err); ok {
		return known
	}
	refusal, ok := errors.AsType[*admission.Refusal](err)
	if !ok {
		if r.Context().Err() == nil {
			s.Log.Error("a request failed", "method", r.Method, "path", r.URL.Path, "error", err)
		}
		return &statusError{http.StatusInternalServerError, api.CodeUnknown, err.Error()}
	}
	switch refusal.Reason {
	case admission.NotFound:
		return &statusError{http.StatusNotFound, api.CodeNotFound, refusal.Message}
	case admission.Protected:
		return &statusError{http.StatusUnprocessableEntity, api.CodeDeleteProtected, refusal.Message}
	case admission.InUse:
		return &statusError{http.StatusUnprocessableEntity, api.CodeBadData, refusal.Message}
	case admission.Outdated:
		return &statusError{http.StatusPreconditionFailed, api.CodeBadData, refusal.Message}
	default:
		return &statusError{http.StatusBadRequest, api.CodeBadData, refusal.Message}
	}
}

func badData(format string, args ...any) error {
	return fail(http.StatusBadRequest, api.CodeBadData, format, args...)
}

func (c call) body() ([]byte, error) {
	text, err := io.ReadAll(c.Body)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, badData("the body is larger than %d MiB", maxBody>>20)
	}
	if err != nil {
		return nil, badData("read the body: %s", err)
	}
	return text, nil
}
