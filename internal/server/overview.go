package server

import (
	"errors"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

const (
	changesShown = 20
	// changesSearched bounds the work for a caller who may read few of the resources.
	changesSearched = 300
)

func (s *Server) changes(c Call) (any, error) {
	reply := api.Changes{Changes: []api.Change{}}
	err := c.Read(func(tx *store.Tx, rights access.Rights) error {
		rights = rights.RememberingFolders()
		requests, err := tx.RecentRequests(changesSearched)
		if err != nil {
			return err
		}
		for _, q := range requests {
			owner, err := tx.LifetimeAt(q.Metadata.ID, q.CreateTime)
			if err != nil && !errors.Is(err, store.ErrNotFound) {
				return err
			}
			if q.CreatedByUser != resource.DaemonActor() && rights.AllowOwner(access.Read, owner) {
				reply.Changes = append(reply.Changes, api.Change{
					Time: q.CreateTime, User: q.CreatedByUser, Action: actionOf(q), State: q.State,
					Kind: q.Kind, Name: q.Metadata.Name, ResourceID: q.Metadata.ID,
				})
			}
			if len(reply.Changes) == changesShown {
				break
			}
		}
		return nil
	})
	return reply, err
}

func actionOf(q store.PastRequest) string {
	switch {
	case q.Verb != "":
		return q.Verb
	case !q.Metadata.DeleteTime.IsZero():
		return "delete"
	case q.Metadata.Generation == 1:
		return "create"
	}
	return "update"
}

func (s *Server) rights(c Call) (any, error) {
	reply := api.Rights{User: c.User, Kinds: map[string][]string{}}
	err := c.Read(func(tx *store.Tx, rights access.Rights) error {
		reply.Audit = rights.AllowEverywhere(access.Audit)
		for _, kind := range tx.Kinds() {
			reply.Kinds[kind.Name] = actionsWhere(func(a access.Action) bool { return rights.AllowSomewhere(a, kind.Name) })
		}
		r, err := tx.Get(c.URL.Query().Get("resourceId"))
		if errors.Is(err, store.ErrNotFound) {
			return nil
		}
		if err == nil && rights.Allow(access.Read, r) {
			reply.Resource = actionsWhere(func(a access.Action) bool { return rights.Allow(a, r) })
		}
		return err
	})
	return reply, err
}

func actionsWhere(allowed func(access.Action) bool) []string {
	names := []string{}
	for _, action := range access.Actions() {
		if action != access.Audit && allowed(action) {
			names = append(names, string(action))
		}
	}
	return names
}

func (s *Server) daemon(Call) (any, error) {
	reply := api.Daemon{Problems: []string{}, Components: s.Components, Addons: s.Addons}
	if fault := s.Store.WriteFault(); fault != nil {
		reply.Problems = append(reply.Problems, "the daemon can change and repair nothing: "+fault.Error())
	}
	if !s.Working() {
		reply.Problems = append(reply.Problems, "the daemon has no part in the work now; its log says why")
	}
	return reply, nil
}

// observe stores its request in the status, where any daemon's pass finds it.
func (s *Server) observe(c Call) (any, error) {
	return struct{}{}, c.Write(func(tx *store.Tx, rights access.Rights) error {
		r, err := c.Target(tx, rights, access.Read)
		if err != nil {
			return err
		}
		r.Status.PendingObservation = resource.NewID()
		tx.AfterCommit(func() { s.Wake(r.Kind, r.Key()) })
		return tx.SetStatus(r)
	})
}
