package store

import (
	"encoding/json"
	"time"

	"airlift.example/airlift/internal/resource"
)

// Outcome is where a request stands.
type Outcome struct {
	// ResourceID is spelled as the client gave it.
	ResourceID string
	State      resource.State
	Error      string
	// UserID is of who made the request.
	UserID  string
	Created time.Time
}

func (tx *Tx) insertRequest(r *resource.Resource, q resource.Request, o Operation) error {
	metadata, err := json.Marshal(r.Metadata)
	if err != nil {
		return err
	}
	return tx.exec(
		`INSERT INTO requests (id, resource_id, kind, state, created, user_id, user_name, metadata, verb, arguments)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)`,
		q.ID, r.Metadata.ID, r.Kind, q.State, q.CreateTime.UnixMilli(), q.CreatedByUser.ID, q.CreatedByUser.Name,
		string(metadata), o.Verb, o.Arguments)
}

// Request looks up a request about a resource of the kind.
func (tx *Tx) Request(kind, id string) (Outcome, error) {
	var o Outcome
	var created int64
	err := tx.row("SELECT resource_id, state, error, user_id, created FROM requests WHERE id = $1 AND kind = $2",
		resource.Key(id), kind).
		Scan(&o.ResourceID, &o.State, &o.Error, &o.UserID, &created)
	o.Created = time.UnixMilli(created).UTC()
	return o, notFound(err)
}

// AdvanceRequests moves all of a resource's pending changes to state, so an
// older one shares the outcome of the one that replaced it.
func (tx *Tx) AdvanceRequests(resourceID string, state resource.State, message string) error {
	var ended int64
	if !(resource.Request{State: state}).Pending() {
		ended = Now().UnixMilli()
	}
	return tx.exec(
		"UPDATE requests SET state = $1, error = $2, ended = $3 WHERE LOWER(resource_id) = $4 AND verb = '' AND ended = 0",
		state, message, ended, resource.Key(resourceID))
}
