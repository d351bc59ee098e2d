package server

import (
	"context"
	"errors"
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

// auditingRefusals records the requests to a route that do not succeed. A success is recorded with its change.
func (s *Server) auditingRefusals(r Route) Handler {
	if r.Audit == "" {
		return r.Serve
	}
	return func(c Call) (any, error) {
		reply, err := r.Serve(c)
		if err != nil {
			entry := resource.AuditEntry{Action: r.Audit, Kind: c.kind, ResourceID: c.PathValue("id")}
			s.auditRefusal(c.Context(), c.User, entry, err)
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
	entry.User = who
	entry.TokenID = who.TokenID
	entry.Omitted = omitted
	entry.Outcome, entry.Detail = describeRefusal(cause)
	entry.Detail = resource.Shorten(entry.Detail, maxRefusalDetail)
	if !resource.IsID(entry.ResourceID) {
		entry.ResourceID = ""
	}
	// Hanging up must not keep a request out of the log.
	ctx = store.LowPriority(context.WithoutCancel(ctx))
	if err := s.Store.Write(ctx, func(tx *store.Tx) error { return tx.AuditRefusal(entry) }); err != nil {
		s.Log.Error("cannot record a refused request in the audit log",
			"user", who.Name, "action", entry.Action, "error", err)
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
		window.began = now
		window.recorded = 0
	}
	if over := window.recorded - refusalsPerMinute; over >= 0 && window.omitted < 1<<over {
		window.omitted++
		return 0, false
	}
	window.recorded++
	omitted = window.omitted
	window.omitted = 0
	return omitted, true
}
