package server

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

const auditPage = 1000

func (s *Server) get(c Call) (any, error) {
	var r *resource.Resource
	var shown showing
	err := c.Read(func(tx *store.Tx, rights access.Rights) (err error) {
		r, err = c.Target(tx, rights, access.Read)
		if err != nil {
			return err
		}
		return shown.add(c, tx, rights, r)
	})
	if err != nil {
		return nil, err
	}
	c.Writer.Header().Set("ETag", fmt.Sprintf(`"%d"`, r.Metadata.Generation))
	return api.One{Resource: r}, s.record(c, shown)
}

// showing holds those of a reply's resources for which something must be written before it is sent.
type showing struct {
	// secrets have their reading audited, and reveals are for API.Reveal.
	secrets, reveals []*resource.Resource
	// noSecrets leaves them out whatever the caller has asked for.
	noSecrets bool
}

// add leaves in r only what the caller may see, and fills in a group's children.
func (shown *showing) add(c Call, tx *store.Tx, rights access.Rights, r *resource.Resource) error {
	own := c.server.APIs[r.Kind]
	if own.Redact != nil {
		if err := own.Redact(tx, rights, r); err != nil {
			return err
		}
	}
	switch {
	case shown.noSecrets, c.URL.Query().Get("secrets") == "false", !rights.Allow(access.ReadSecrets, r):
		r.DropSecrets()
	case len(r.Secrets()) > 0:
		shown.secrets = append(shown.secrets, r)
	case own.Reveal != nil:
		shown.reveals = append(shown.reveals, r)
	}
	group, isGroup := r.Spec.(*resource.Group)
	if !isGroup {
		return nil
	}
	children, err := tx.Children(r.Key())
	if err != nil {
		return err
	}
	for _, child := range children {
		if !rights.Allow(access.Read, child.Resource) {
			continue
		}
		group.Add(tx.Kinds().Named(child.Kind), child.Resource)
		if err := shown.add(c, tx, rights, child.Resource); err != nil {
			return err
		}
	}
	return nil
}

// record fails the reply if it cannot log it: no secret leaves without its entry.
func (s *Server) record(c Call, shown showing) error {
	if len(shown.secrets)+len(shown.reveals) == 0 {
		return nil
	}
	return s.Store.Write(c.Context(), func(tx *store.Tx) error {
		for _, r := range shown.secrets {
			paths := strings.Join(slices.Sorted(maps.Keys(r.Secrets())), ",")
			if err := tx.AuditRead(c.User, string(access.ReadSecrets), r, paths); err != nil {
				return err
			}
		}
		for _, r := range shown.reveals {
			if err := s.APIs[r.Kind].Reveal(tx, c.User, r); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *Server) outcome(c Call) (any, error) {
	id := c.PathValue("requestId")
	var found store.Outcome
	err := c.Read(func(tx *store.Tx, rights access.Rights) error {
		outcome, err := tx.Request(c.kind, id)
		if err != nil {
			return err
		}
		owner, err := tx.LifetimeAt(outcome.ResourceID, outcome.Created)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		if outcome.UserID != c.User.ID && !rights.AllowOwner(access.Read, owner) {
			return store.ErrNotFound
		}
		found = outcome
		return nil
	})
	if errors.Is(err, store.ErrNotFound) {
		err = fail(http.StatusUnprocessableEntity, api.CodeNotFound, "no request about a %s has the id %q", c.kind, id)
	} else if found.State == resource.UnableToReconcile {
		err = fail(http.StatusUnprocessableEntity, api.CodeUnableToReconcile, "%s", found.Error)
	}
	return api.Outcome{Succeeded: found.State == resource.Reconciled, ResourceID: found.ResourceID}, err
}

func (s *Server) audit(c Call) (any, error) {
	query := c.URL.Query()
	size, err := pageSize(query.Get("maxPageSize"))
	if err != nil {
		return nil, err
	}
	read := (*store.Tx).AuditLog
	cursor := query.Get("after")
	if query.Has("before") {
		read = (*store.Tx).AuditLogBefore
		cursor = cmp.Or(query.Get("before"), strconv.FormatInt(math.MaxInt64, 10))
	}
	var reply api.AuditLog
	reply.Cursor, err = parseCursor(cursor)
	if err != nil {
		return nil, err
	}
	err = c.Read(func(tx *store.Tx, rights access.Rights) (err error) {
		if !rights.AllowEverywhere(access.Audit) {
			return fail(http.StatusForbidden, api.CodeUnauthorized,
				`no policy gives you the action audit on "*" without a condition`)
		}
		reply.Entries, err = read(tx, reply.Cursor, cmp.Or(size, auditPage))
		return err
	})
	if len(reply.Entries) > 0 {
		reply.Cursor = reply.Entries[len(reply.Entries)-1].Sequence
	}
	return reply, err
}
