package server

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// heartbeat is how often an idle stream gets a comment, and has its token checked again.
const heartbeat = 5 * time.Second

const (
	tailPages    = 10
	tailSearched = tailPages * store.EventsKept
)

func parseCursor(text string) (int64, error) {
	cursor, err := strconv.ParseInt(cmp.Or(text, "0"), 10, 64)
	if err != nil {
		return 0, BadData("after: %q is no cursor", text)
	}
	return cursor, nil
}

func (s *Server) events(c Call) (any, error) {
	var cursor int64
	var err error
	if after := cmp.Or(c.Header.Get("Last-Event-ID"), c.URL.Query().Get("after")); after == "now" {
		cursor, err = store.Fetch(c.Context(), s.Store, (*store.Tx).LastEvent)
	} else {
		cursor, err = parseCursor(after)
	}
	if err != nil {
		return nil, err
	}
	if c.URL.Query().Has("tail") {
		return s.lastEvents(c)
	}
	if c.URL.Query().Get("follow") == "true" {
		s.stream(c, cursor)
		return Streamed{}, nil
	}
	return s.eventsPast(c, cursor)
}

// lastEvents looks only among the newest tailSearched, unless they are one resource's.
func (s *Server) lastEvents(c Call) (any, error) {
	count, err := strconv.Atoi(c.URL.Query().Get("tail"))
	if err != nil || count < 0 || count > tailSearched {
		return nil, BadData("tail: %q is not a number from 0 to %d", c.URL.Query().Get("tail"), tailSearched)
	}
	last := api.Events{Events: []resource.Event{}}
	if c.URL.Query().Get("resourceId") == "" {
		last.Cursor, err = store.Fetch(c.Context(), s.Store, func(tx *store.Tx) (int64, error) {
			return tx.EventCursorBefore(tailSearched)
		})
	}
	// One page more than that takes is for the events that come meanwhile.
	for pages := 0; err == nil && pages <= tailPages; pages++ {
		var page api.Events
		page, err = s.eventsPast(c, last.Cursor)
		last.Cursor = page.Cursor
		if len(page.Events) == 0 {
			break
		}
		last.Events = append(last.Events, page.Events...)
	}
	last.Events = last.Events[max(0, len(last.Events)-count):]
	return last, err
}

// eventsPast is empty only at the end of the log, however many of the events the caller may not read.
func (s *Server) eventsPast(c Call, cursor int64) (api.Events, error) {
	page := api.Events{Events: []resource.Event{}, Cursor: cursor}
	err := c.Read(func(tx *store.Tx, rights access.Rights) error {
		reader := eventReader{tx: tx, rights: rights, judged: map[string]verdict{}}
		for len(page.Events) == 0 {
			events, err := tx.Events(c.URL.Query().Get("resourceId"), page.Cursor)
			if err != nil || len(events) == 0 {
				return err
			}
			for _, e := range events {
				owner, err := reader.judge(e)
				if err != nil {
					return err
				}
				page.Cursor = e.Sequence
				if owner.readable {
					e.Kind = owner.kind
					e.Name = owner.name
					page.Events = append(page.Events, e)
				}
			}
		}
		return nil
	})
	return page, err
}

// eventReader judges events in the order of the log, and remembers what it can.
type eventReader struct {
	tx     *store.Tx
	rights access.Rights
	// judged is by resource id. It holds only resources that exist, since all later events of the id are theirs.
	judged map[string]verdict
}

// verdict is about the resource that an event belongs to. Its kind and name are empty if the store has forgotten it.
type verdict struct {
	readable   bool
	kind, name string
}

func (r eventReader) judge(e resource.Event) (verdict, error) {
	if known, ok := r.judged[e.ResourceID]; ok {
		return known, nil
	}
	readsAll := r.rights.AllowEverywhere(access.Read)
	owner, err := r.tx.LifetimeOfEvent(e)
	if errors.Is(err, store.ErrNotFound) {
		return verdict{readable: readsAll}, nil
	}
	if err != nil {
		return verdict{}, err
	}
	found := verdict{readsAll || r.rights.AllowOwner(access.Read, owner), owner.Kind, owner.Metadata.Name}
	if owner.Exists {
		r.judged[e.ResourceID] = found
	}
	return found, nil
}

// stream sends server-sent events until anything fails. The client then connects again, and is told why.
func (s *Server) stream(c Call, cursor int64) {
	c.Writer.Header().Set("Content-Type", "text/event-stream")
	c.Writer.Header().Set("Cache-Control", "no-store")
	for output := http.NewResponseController(c.Writer); ; {
		next := s.Store.NextEvent()
		_, authErr := c.authenticate(c.Request)
		page, err := s.eventsPast(c, cursor)
		if authErr != nil || err != nil {
			return
		}
		_ = output.SetWriteDeadline(time.Now().Add(time.Minute)) // a test's recorder has none
		for _, e := range page.Events {
			text, _ := json.Marshal(e) // it has only plain fields
			fmt.Fprintf(c.Writer, "id: %d\ndata: %s\n\n", e.Sequence, text)
		}
		cursor = page.Cursor
		if len(page.Events) > 0 {
			continue
		}
		if output.Flush() != nil {
			return
		}
		select {
		case <-c.Context().Done():
			return
		case <-next:
		case <-time.After(heartbeat):
			fmt.Fprint(c.Writer, ":\n\n")
		}
	}
}
