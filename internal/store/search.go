package store

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/selector"
)

// Query narrows a search. A field that is not set lets all pass.
type Query struct {
	Kind, FolderID string
	// RefersTo is the id of a resource to which they must refer.
	RefersTo string
	// Labels leaves out most of those that it does not match. The caller tests the rest.
	Labels selector.Selector
	// Unclaimed leaves out those that another resource has claimed.
	Unclaimed    bool
	LeastConcern resource.Concern
	// WithMetadata asks for all of the metadata, which takes several times as long as the id and the name.
	WithMetadata bool
}

// Match is a resource with only its kind and its metadata.
type Match struct {
	*resource.Resource
	// Concern is set only if the query has a LeastConcern.
	Concern resource.Concern
}

// Search returns the matches in the order of their kinds' names, and then of their own.
func (tx *Tx) Search(q Query) ([]Match, error) {
	conditions := []string{"TRUE"}
	var args []any
	require := func(applies bool, condition string, arg any) {
		if applies {
			args = append(args, arg)
			conditions = append(conditions, fmt.Sprintf(condition, len(args)))
		}
	}
	require(q.Kind != "", "r.kind = $%d", q.Kind)
	require(q.FolderID != "", "r.folder_id = $%d", resource.Key(q.FolderID))
	require(q.RefersTo != "", "r.id IN (SELECT from_id FROM links WHERE to_id = $%d)", resource.Key(q.RefersTo))
	for _, term := range termsOf(q.Labels) {
		require(true, "r.id IN (SELECT resource_id FROM labels WHERE term = $%d)", term)
	}
	if q.Unclaimed {
		conditions = append(conditions, "NOT EXISTS (SELECT 1 FROM claims c WHERE c.machine_id = r.id)")
	}
	// Without these two columns, an index alone answers the query.
	concern := "0"
	metadata := "''"
	if q.LeastConcern > resource.Settled {
		concern = "r.concern"
		require(true, "r.id IN (SELECT id FROM resources WHERE concern >= $%d)", int(q.LeastConcern))
	}
	if q.WithMetadata {
		metadata = "r.metadata"
	}
	query := fmt.Sprintf("SELECT r.kind, r.id, r.name, %s, %s FROM resources r WHERE %s ORDER BY r.kind, r.name, r.id",
		concern, metadata, strings.Join(conditions, " AND "))
	return collect(tx, scanMatch, query, args...)
}

func scanMatch(rows *sql.Rows) (Match, error) {
	m := Match{Resource: &resource.Resource{}}
	var metadata sql.RawBytes
	err := rows.Scan(&m.Kind, &m.Metadata.ID, &m.Metadata.Name, &m.Concern, &metadata)
	if err != nil || len(metadata) == 0 {
		return m, err
	}
	return m, json.Unmarshal(metadata, &m.Metadata)
}

// PastRequest is a request, with the resource's metadata of that time.
type PastRequest struct {
	resource.Request
	Kind     string
	Metadata resource.Metadata
	// Verb is empty for a create, an update and a delete.
	Verb string
}

// RecentRequests returns the last ones, newest first.
func (tx *Tx) RecentRequests(limit int) ([]PastRequest, error) {
	return collect(tx, func(rows *sql.Rows) (q PastRequest, err error) {
		var created int64
		var metadata []byte
		err = rows.Scan(&q.ID, &q.State, &created, &q.CreatedByUser.ID, &q.CreatedByUser.Name, &q.Kind, &q.Verb, &metadata)
		if err != nil {
			return q, err
		}
		q.CreateTime = time.UnixMilli(created).UTC()
		return q, json.Unmarshal(metadata, &q.Metadata)
	}, "SELECT id, state, created, user_id, user_name, kind, verb, metadata FROM requests ORDER BY id DESC LIMIT $1",
		limit)
}
