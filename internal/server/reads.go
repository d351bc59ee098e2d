package server

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

func (s *Server) get(c call) (any, error) {
	r, err := store.Fetch(c.Context(), s.Store, c.load)
	if err != nil {
		return nil, err
	}
	c.header.Set("ETag", fmt.Sprintf(`"%d"`, r.Metadata.Generation))
	return api.One{Resource: r}, nil
}

// load returns the resource that the route names.
func (c call) load(tx *store.Tx) (*resource.Resource, error) {
	r, err := tx.Get(c.PathValue("id"))
	if errors.Is(err, store.ErrNotFound) || (err == nil && r.Kind != c.kind) {
		return nil, fail(http.StatusUnprocessableEntity, api.CodeNotFound, "no %s has the id %q", c.kind, c.PathValue("id"))
	}
	return r, err
}

func (s *Server) outcome(c call) (any, error) {
	id := c.PathValue("requestId")
	found, err := store.Fetch(c.Context(), s.Store, func(tx *store.Tx) (store.Outcome, error) { return tx.Request(c.kind, id) })
	if errors.Is(err, store.ErrNotFound) {
		err = fail(http.StatusUnprocessableEntity, api.CodeNotFound, "no request about a %s has the id %q", c.kind, id)
	} else if found.State == resource.UnableToReconcile {
		err = fail(http.StatusUnprocessableEntity, api.CodeUnableToReconcile, "%s", found.Error)
	}
	return api.Outcome{Succeeded: found.State == resource.Reconciled, ResourceID: found.ResourceID}, err
}

func (s *Server) events(c call) (any, error) {
	query := c.URL.Query()
	reply := api.Events{Events: []resource.Event{}}
	var err error
	if after := query.Get("after"); after == "now" {
		reply.Cursor, err = store.Fetch(c.Context(), s.Store, (*store.Tx).LastEvent)
		return reply, err
	} else if after != "" {
		if reply.Cursor, err = strconv.ParseInt(after, 10, 64); err != nil {
			return nil, badData(`after: %q is neither a cursor nor "now"`, after)
		}
	}
	reply.Events, err = store.Fetch(c.Context(), s.Store, func(tx *store.Tx) ([]resource.Event, error) {
		return tx.Events(query.Get("resourceId"), reply.Cursor)
	})
	if len(reply.Events) > 0 {
		reply.Cursor = reply.Events[len(reply.Events)-1].Sequence
	}
	return reply, err
}
