package openvpn

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/parallel"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/schema"
	apiserver "airlift.example/airlift/internal/server"
	"airlift.example/airlift/internal/service"
	"airlift.example/airlift/internal/store"
)

const (
	defaultSince = 24 * time.Hour
	mostSessions = 5000
)

func sessionsRoute(env *service.Env) apiserver.Route {
	return apiserver.Route{
		Serve: func(c apiserver.Call) (any, error) { return listSessions(env, c) },
		Route: schema.Route{
			Method: http.MethodGet, Path: SessionsPath, Summary: "List VPN sessions and refused logins",
			Reply: SessionList{}, Parameters: []string{"server", "user", "since", "limit", "after"},
		},
	}
}

// sessionQuery names a server and a user by id or by name, since either may have been deleted.
type sessionQuery struct {
	store.ActivityQuery
	server, user string
}

func readSessionQuery(values url.Values) (q sessionQuery, err error) {
	q = sessionQuery{server: values.Get("server"), user: values.Get("user")}
	since := defaultSince
	if text := values.Get("since"); text != "" {
		since, err = time.ParseDuration(text)
		if err != nil || since < 0 {
			return q, apiserver.BadData("since: %.80q is not a time such as 30m or 24h", text)
		}
	}
	q.Since = time.Now().Add(-since)
	q.Limit = mostSessions
	if text := values.Get("limit"); text != "" {
		q.Limit, err = strconv.Atoi(text)
		if err != nil || q.Limit < 1 || q.Limit > mostSessions {
			return q, apiserver.BadData("limit: %.80q is not from 1 to %d", text, mostSessions)
		}
	}
	if text := values.Get("after"); text != "" {
		if _, err := fmt.Sscanf(text, "%d_%s", &q.After.Ended, &q.After.ID); err != nil {
			return q, apiserver.BadData("after: %.80q is not the next of a former reply", text)
		}
	}
	if resource.IsID(q.server) {
		q.ResourceID = q.server
	}
	if resource.IsID(q.user) {
		q.SubjectID = q.user
	}
	return q, nil
}

func listSessions(env *service.Env, c apiserver.Call) (SessionList, error) {
	list := SessionList{Sessions: []Session{}}
	q, err := readSessionQuery(c.URL.Query())
	if err != nil {
		return list, err
	}
	var servers []*resource.Resource
	err = c.Read(func(tx *store.Tx, rights access.Rights) (err error) {
		servers, err = tx.Page(ServerKind, "", "", "", math.MaxInt32)
		servers = slices.DeleteFunc(servers, func(r *resource.Resource) bool {
			return !isNamed(r, q.server) || !rights.Allow(access.Read, r)
		})
		return err
	})
	if err != nil {
		return list, err
	}
	open, problems := visitServers(c.Context(), env, servers)
	list.Problems = problems
	err = c.Read(func(tx *store.Tx, rights access.Rights) error {
		return sessionReader{tx, rights, map[store.Party]party{}}.fill(&list, q)
	})
	for i, s := range list.Sessions {
		if now, isOpen := open[s.ServerID+s.ID]; isOpen && s.State == SessionConnected {
			list.Sessions[i].BytesReceived = now.Received
			list.Sessions[i].BytesSent = now.Sent
		}
	}
	return list, err
}

// isNamed holds for any resource if the name is empty.
func isNamed(r *resource.Resource, name string) bool {
	return name == "" || r != nil && (r.Metadata.Name == name || strings.EqualFold(r.Metadata.ID, name))
}

// visitServers brings the store up to date, and returns the open sessions by their server's id and their own.
func visitServers(
	ctx context.Context, env *service.Env, servers []*resource.Resource,
) (open map[string]entry, problems []string) {
	type visit struct {
		server *resource.Resource
		facts  service.Facts
	}
	var visits []*visit
	for _, r := range servers {
		visits = append(visits, &visit{server: r})
	}
	failures := parallel.Each(visits, func(v *visit) (err error) {
		status := resource.StatusOrZero[ServerStatus](v.server)
		if !status.Serving {
			return errors.New("it is not serving")
		}
		v.facts, err = history{Env: env, serverID: v.server.Key()}.visit(ctx, resource.Key(status.MachineID), chunksInAPass)
		if err == nil && !v.facts.Has("history") {
			return errors.New("its host runs older content, which keeps no history; `airlift refresh` changes that")
		}
		return err
	})
	open = map[string]entry{}
	for i, v := range visits {
		if failures[i] != nil {
			problems = append(problems, fmt.Sprintf("%s may have later sessions: %s", v.server, failures[i]))
		}
		for _, e := range readEntries(v.facts["session"]) {
			open[v.server.Key()+e.ID] = e
		}
	}
	return open, problems
}

// sessionReader shows a session to whoever may read its user. If that is unknown, the server counts.
type sessionReader struct {
	tx      *store.Tx
	rights  access.Rights
	parties map[store.Party]party
}

// party has no resource if the store knows none.
type party struct {
	resource *resource.Resource
	readable bool
}

func (r sessionReader) fill(list *SessionList, q sessionQuery) error {
	wanted := q.Limit
	q.Limit = mostSessions
	if q.ResourceID != "" || q.SubjectID != "" {
		q.Limit = wanted + 1
	}
	for {
		batch, err := r.tx.Activities(q.ActivityQuery)
		if err != nil || len(batch) == 0 {
			return err
		}
		for _, a := range batch {
			session, shown, err := r.sessionOf(a, q)
			if err != nil {
				return err
			}
			if shown && len(list.Sessions) == wanted {
				list.Next = fmt.Sprintf("%d_%s", q.After.Ended, q.After.ID)
				return nil
			}
			if shown {
				list.Sessions = append(list.Sessions, session)
			}
			q.After = a.Place()
		}
	}
}

func (r sessionReader) sessionOf(a store.Activity, q sessionQuery) (s Session, shown bool, err error) {
	server, err := r.party(a.Resource, ServerKind)
	if err != nil || server.resource == nil {
		return s, false, err
	}
	user, err := r.party(a.Subject, UserKind)
	if err != nil {
		return s, false, err
	}
	allowed := user.readable || user.resource == nil && server.readable
	// A name that the caller may not read finds nothing.
	ofServer := q.ResourceID != "" || q.server == "" || server.readable && isNamed(server.resource, q.server)
	if !allowed || !ofServer || q.SubjectID == "" && !isNamed(user.resource, q.user) {
		return s, false, nil
	}
	s = sessionFrom(a)
	if server.readable {
		s.Server = server.resource.Metadata.Name
	}
	if user.readable {
		s.User = user.resource.Metadata.Name
	}
	return s, true, nil
}

func (r sessionReader) party(p store.Party, kind string) (party, error) {
	if known, isKnown := r.parties[p]; isKnown {
		return known, nil
	}
	lifetime, err := r.tx.LifetimeAt(p.ID, p.Created)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return party{}, err
	}
	var found party
	if err == nil && lifetime.Kind == kind {
		found = party{lifetime.Resource, r.rights.AllowOwner(access.Read, lifetime)}
	}
	r.parties[p] = found
	return found, nil
}

func sessionFrom(a store.Activity) Session {
	e := entryOf(a)
	s := Session{
		ID: a.ID, ServerID: a.Resource.ID, UserID: a.Subject.ID, State: SessionEnded, Source: e.Source,
		TunnelIPv4: e.Address, Began: unixTime(e.Began), Ended: a.Ended, BytesReceived: e.Received, BytesSent: e.Sent,
		Reason: e.Reason, Attempts: e.Attempts,
	}
	switch {
	case e.Attempts > 0:
		s.State = SessionRefused
	case a.Ended.IsZero():
		s.State = SessionConnected
	case e.Ended == 0:
		s.Reason = leftItsHost // the store has ended it, with its server
	}
	return s
}
