package server

import (
	"context"
	"errors"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

const (
	// refusalsPerMinute is for each user. It keeps a flood away from the store's one writer.
	refusalsPerMinute = 60
	maxRefusalDetail  = 500
)

// auditedAction names what a route does in the audit log. It is empty for one that changes nothing and is no
// request for a secret.
func (s *Server) auditedAction(r route) string {
	verb := path.Base(r.Path)
	action, isAction := s.Actions[r.Kind][verb]
	switch {
	case r.Path == "/snapshots/{id}" && r.Method == http.MethodGet:
		return "exportSnapshot"
	case r.Path == "/snapshots/{id}":
		return "deleteSnapshot"
	case r.Method == http.MethodGet, verb == "plan", isAction && action.Needs == access.Read:
		return ""
	case r.Method == http.MethodPut:
		return "apply"
	case r.Method == http.MethodDelete:
		return "delete"
	case verb == "import":
		return "importSnapshot"
	}
	return verb
}

// auditingRefusals records the requests to a route that do not succeed. A success is recorded with its change.
func (s *Server) auditingRefusals(r route) handler {
	action := s.auditedAction(r)
	if action == "" {
		return r.serve
	}
	return func(c call) (any, error) {
		reply, err := r.serve(c)
		if err != nil {
			s.auditRefusal(c.Context(), c.user, resource.AuditEntry{Action: action, Kind: c.kind, ResourceID: c.PathValue("id")}, err)
		}
		return reply, err
	}
}

// auditRefusal only logs its own failure, since the caller is to hear of the first one.
func (s *Server) auditRefusal(ctx context.Context, who resource.Actor, entry resource.AuditEntry, cause error) {
	omitted, record := s.refusals.admit(who.ID+"/"+who.Name, time.Now())
	if !record {
		return
	}
	entry.User, entry.TokenID, entry.Omitted = who, who.TokenID, omitted
	entry.Outcome, entry.Detail = describeRefusal(cause)
	entry.Detail = resource.Shorten(entry.Detail, maxRefusalDetail)
	if !resource.IsID(entry.ResourceID) {
		entry.ResourceID = ""
	}
	// Hanging up must not keep a request out of the log.
	ctx = store.Yielding(context.WithoutCancel(ctx))
	if err := s.Store.Write(ctx, func(tx *store.Tx) error { return tx.AuditRefusal(entry) }); err != nil {
		s.Log.Error("cannot record a refused request in the audit log", "user", who.Name, "action", entry.Action, "error", err)
	}
}

func describeRefusal(cause error) (outcome, detail string) {
	known, isStatus := errors.AsType[*statusError](cause)
	_, isRefusal := errors.AsType[*admission.Refusal](cause)
	switch {
	case isStatus && known.code == api.CodeBadData:
		// The message may quote a body that was not understood, and so a secret in it.
		return resource.AuditRefused, "the request is malformed"
	case isStatus, isRefusal, errors.Is(cause, access.ErrBudget):
		return resource.AuditRefused, strings.ReplaceAll(cause.Error(), "\n", "; ")
	}
	return resource.AuditFailed, cause.Error()
}

// refusalLimiter counts each user's refusals by the minute. All who lack a valid token are one user. Its zero value is
// ready.
type refusalLimiter struct {
	mu     sync.Mutex
	byUser map[string]*refusalWindow
}

type refusalWindow struct {
	began    time.Time
	recorded int
	omitted  int64
}

// admit tells whether a refusal gets an entry, and for how many before it that entry stands. Past the limit the gaps
// between entries double, so the log shows a flood and about its size while it lasts.
func (l *refusalLimiter) admit(user string, now time.Time) (omitted int64, record bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byUser == nil {
		l.byUser = map[string]*refusalWindow{}
	}
	window := l.byUser[user]
	if window == nil {
		window = &refusalWindow{}
		l.byUser[user] = window
	}
	if now.Sub(window.began) >= time.Minute {
		window.began, window.recorded = now, 0
	}
	if over := window.recorded - refusalsPerMinute; over >= 0 && window.omitted < 1<<over {
		window.omitted++
		return 0, false
	}
	window.recorded++
	omitted, window.omitted = window.omitted, 0
	return omitted, true
}

// auditResult records a request whose work took place outside of the store, even if its client has gone.
func (s *Server) auditResult(c call, action string, r *resource.Resource, detail string) error {
	return s.Store.Write(context.WithoutCancel(c.Context()), func(tx *store.Tx) error {
		return tx.Audit(c.user, action, r, detail)
	})
}
