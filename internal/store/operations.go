package store

import (
	"database/sql"

	"airlift.example/airlift/internal/resource"
)

// Operation is a request that is no change of the spec. It is polled as any request is.
type Operation struct {
	ID   string
	Verb string
	// Arguments is JSON, and holds no secret.
	Arguments string
}

// AddOperation stores a pending operation on r.
func (tx *Tx) AddOperation(r *resource.Resource, o Operation, user resource.Actor) error {
	request := resource.Request{ID: o.ID, State: resource.Scheduled, CreateTime: Now(), CreatedByUser: user}
	return tx.insertRequest(r, request, o)
}

// Operations returns a resource's pending operations, oldest first.
func (tx *Tx) Operations(resourceID string) ([]Operation, error) {
	return collect(tx, func(rows *sql.Rows) (o Operation, err error) {
		err = rows.Scan(&o.ID, &o.Verb, &o.Arguments)
		return o, err
	}, "SELECT id, verb, arguments FROM requests WHERE LOWER(resource_id) = $1 AND ended = 0 AND verb <> '' ORDER BY id",
		resource.Key(resourceID))
}

// Caller returns who asked for an operation.
func (tx *Tx) Caller(operationID string) (resource.Actor, error) {
	var who resource.Actor
	err := tx.row("SELECT user_id, user_name FROM requests WHERE id = $1", operationID).Scan(&who.ID, &who.Name)
	return who, notFound(err)
}

// EndOperation gives an operation its outcome, unless it has one.
func (tx *Tx) EndOperation(id string, state resource.State, message string) error {
	return tx.exec("UPDATE requests SET state = $1, error = $2, ended = $3 WHERE id = $4 AND ended = 0",
		state, message, Now().UnixMilli(), id)
}

// EndOperations is EndOperation for all of a resource's operations.
func (tx *Tx) EndOperations(resourceID string, state resource.State, message string) error {
	return tx.exec(
		"UPDATE requests SET state = $1, error = $2, ended = $3 WHERE LOWER(resource_id) = $4 AND ended = 0 AND verb <> ''",
		state, message, Now().UnixMilli(), resource.Key(resourceID))
}
