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
	if c.URL.Query().Get("follow") == "true" {
		s.stream(c, cursor)
		return Streamed{}, nil
	}
	return s.eventsPast(c, cursor)
}

// eventsPast is empty only at the end of the log, however many of the events the caller may not read.
func (s *Server) eventsPast(c Call, cursor int64) (api.Events, error) {
	page := api.Events{Events: []resource.Event{}, Cursor: cursor}
	err := c.Read(func(tx *store.Tx, rights access.Rights) error {
		reader := eventReader{tx: tx, rights: rights, judged: map[string]bool{}}
		for len(page.Events) == 0 {
			events, err := tx.Events(c.URL.Query().Get("resourceId"), page.Cursor)
			if err != nil || len(events) == 0 {
				return err
			}
			for _, e := range events {
				readable, err := reader.mayRead(e)
				if err != nil {
					return err
				}
				page.Cursor = e.Sequence
				if readable {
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
	judged map[string]bool
}

func (r eventReader) mayRead(e resource.Event) (bool, error) {
	if r.rights.AllowEverywhere(access.Read) {
		return true, nil
	}
	if readable, known := r.judged[e.ResourceID]; known {
		return readable, nil
	}
	owner, err := r.tx.LifetimeOfEvent(e)
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	readable := r.rights.AllowOwner(access.Read, owner)
	if owner.Exists {
		r.judged[e.ResourceID] = readable
	}
	return readable, nil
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
