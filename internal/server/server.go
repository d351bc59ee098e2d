// Package server serves the REST API.
package server

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"strings"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/preview"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// maxErrorMessage bounds the reply to a request that breaks very many rules.
const maxErrorMessage = 256 << 10

// Server answers for one store.
type Server struct {
	Store     *store.Store
	Admission *admission.Service
	Preview   *preview.Service
	// APIs are by kind.
	APIs map[string]API
	// NetworkOf returns the network that a subnet is in, for the labels of scrape targets.
	NetworkOf func(tx *store.Tx, subnetID string) (*resource.Resource, error)
	Metrics   http.Handler
	// Working says that the daemon has its part in the work.
	Working func() bool
	// Wake asks for a pass over a resource. Freshen, if set, adds what a later one has read than the store knows of.
	Wake    func(kind, id string)
	Freshen func(*resource.Resource)
	// Components and Addons are as in api.Daemon.
	Components map[string][]string
	Addons     []string
	// ConsoleURL is where a browser finds the console. It is empty if the daemon has no listener for one.
	ConsoleURL string
	// More are the routes of other front ends.
	More []Route
	Log  *slog.Logger

	refusals refusalLimiter
	headroom headroom
}

type authenticator func(*http.Request) (resource.Actor, error)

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
	return s.handler(func(*http.Request) (resource.Actor, error) { return resource.LocalActor(), nil })
}

// Remote returns the handler for TCP, where all but /healthz and /readyz need a token.
func (s *Server) Remote() http.Handler { return s.handler(s.checkToken) }

func (s *Server) handler(authenticate authenticator) http.Handler {
	mux := http.NewServeMux()
	lanes := newLanes()
	handle := func(pattern string, route Route) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			body := &upload{lanes: lanes, headroom: &s.headroom}
			defer body.finish(w, r)
			var reply any
			user, err := authenticate(r)
			if err == nil {
				reply, err = route.Serve(Call{
					Request: r, Writer: w, User: user, API: mux,
					server: s, authenticate: authenticate, kind: route.Kind, upload: body,
				})
			}
			if _, done := reply.(Streamed); !done {
				body.limitReply(w)
				s.respond(w, r, route, reply, err)
			}
		})
	}
	for _, r := range s.routes() {
		handle(r.Method+" "+api.Prefix+r.Path, r)
	}
	handle("GET /metrics", Route{Serve: s.metrics})
	mux.HandleFunc("GET /healthz", alive)
	mux.HandleFunc("GET /readyz", s.ready)
	handle("/", Route{Serve: noRoute})
	return mux
}

// Patterns are those of the paths that belong to the API, for a listener that serves more.
func Patterns() []string { return []string{"/api/", "/metrics", "/healthz", "/readyz"} }

func noRoute(c Call) (any, error) {
	segment, _, _ := strings.Cut(strings.TrimPrefix(c.URL.Path, api.Prefix+"/"), "/")
	message := fmt.Sprintf("there is no route %s %s", c.Method, c.URL.Path)
	if err := c.server.Store.Kinds().NotOffered(segment); err != nil {
		message += ": " + err.Error()
	}
	return nil, fail(http.StatusNotFound, api.CodeBadData, "%s", message)
}

func (s *Server) respond(w http.ResponseWriter, r *http.Request, route Route, reply any, err error) {
	status := http.StatusOK
	if err != nil {
		failure := s.classify(r, err)
		problem := api.Error{Code: failure.code, Message: resource.Shorten(failure.message, maxErrorMessage)}
		status = failure.status
		outcome, _ := reply.(api.Outcome)
		switch {
		case route.Refusal != nil:
			reply = route.Refusal(problem)
		case r.PathValue("requestId") != "":
			outcome.Error = problem
			reply = outcome
		default:
			reply = problem
		}
	}
	s.freshen(reply)
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	encode := func(to io.Writer) {
		encoder := json.NewEncoder(to)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(reply) // it fails only if the client has gone
	}
	if err == nil {
		encode(w)
		return
	}
	// With its length, a refusal is complete for a client that is still sending.
	var text bytes.Buffer
	encode(&text)
	w.Header().Set("Content-Length", strconv.Itoa(text.Len()))
	w.WriteHeader(status)
	_, _ = text.WriteTo(w)
}

// classify uses the statuses that existing clients can read; docs/api.md lists them.
func (s *Server) classify(r *http.Request, err error) *statusError {
	if known, ok := errors.AsType[*statusError](err); ok {
		return known
	}
	if errors.Is(err, access.ErrBudget) {
		return &statusError{http.StatusForbidden, api.CodeUnauthorized, access.ErrBudget.Error()}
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
	case admission.Forbidden:
		return &statusError{http.StatusForbidden, api.CodeUnauthorized, refusal.Message}
	case admission.Outdated:
		return &statusError{http.StatusPreconditionFailed, api.CodeBadData, refusal.Message}
	default:
		return &statusError{http.StatusBadRequest, api.CodeBadData, refusal.Message}
	}
}

// BadData refuses a malformed request. Its message may quote the request, and so stays out of the audit log.
func BadData(format string, args ...any) error {
	return fail(http.StatusBadRequest, api.CodeBadData, format, args...)
}

// Unauthenticated refuses a token.
func Unauthenticated(why string) error {
	return fail(http.StatusUnauthorized, api.CodeUnauthorized, "%s", why)
}
