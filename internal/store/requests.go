package store

import (
	"airlift.example/airlift/internal/resource"
)

// Outcome is where a request stands.
type Outcome struct {
	// ResourceID is spelled as the client gave it.
	ResourceID string
	State      resource.State
	Error      string
}

func (tx *Tx) insertRequest(r *resource.Resource, q resource.Request) error {
	return tx.exec("INSERT INTO requests (id, resource_id, kind, state, created, user_id, user_name) VALUES ($1, $2, $3, $4, $5, $6, $7)",
		q.ID, r.Metadata.ID, r.Kind, q.State, q.CreateTime.UnixMilli(), q.CreatedByUser.ID, q.CreatedByUser.Name)
}

// Request looks up a request about a resource of the kind.
func (tx *Tx) Request(kind, id string) (Outcome, error) {
	var o Outcome
	err := tx.row("SELECT resource_id, state, error FROM requests WHERE id = $1 AND kind = $2", resource.Key(id), kind).
		Scan(&o.ResourceID, &o.State, &o.Error)
	return o, notFound(err)
}

// AdvanceRequests moves all of a resource's pending changes to state, so an
// older one shares the outcome of the one that replaced it.
func (tx *Tx) AdvanceRequests(resourceID string, state resource.State, message string) error {
	return tx.exec("UPDATE requests SET state = $1, error = $2 WHERE LOWER(resource_id) = $3 AND verb = '' AND state IN ($4, $5)",
		state, message, resource.Key(resourceID), resource.Scheduled, resource.Reconciling)
}
