package store

import (
	"database/sql"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"airlift.example/airlift/internal/resource"
)

const selectResources = `
	SELECT r.kind, r.metadata, r.spec, r.secrets, r.status, r.hidden,
		q.id, q.state, q.error, q.created, q.user_id, q.user_name,
		COALESCE(c.resource_id, ''), COALESCE(c.purpose, '')
	FROM resources r JOIN requests q ON q.id = r.request_id LEFT JOIN claims c ON c.machine_id = r.id `

func (tx *Tx) resources(condition string, args ...any) ([]*resource.Resource, error) {
	return collect(tx, tx.scanResource, selectResources+condition, args...)
}

func (tx *Tx) scanResource(rows *sql.Rows) (*resource.Resource, error) {
	var kindName, claimedBy, claimedFor string
	var metadata, spec, sealed, status, hidden []byte
	var request resource.Request
	var created int64
	err := rows.Scan(&kindName, &metadata, &spec, &sealed, &status, &hidden,
		&request.ID, &request.State, &request.ErrorMessage, &created,
		&request.CreatedByUser.ID, &request.CreatedByUser.Name, &claimedBy, &claimedFor)
	if err != nil {
		return nil, err
	}
	kind, err := tx.Kinds().Find(kindName)
	if err != nil {
		return nil, err
	}
	r := kind.New()
	if err := json.Unmarshal(metadata, &r.Metadata); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(spec, r.Spec); err != nil {
		return nil, err
	}
	r.Status, err = kind.ReadStatus(status)
	if err != nil {
		return nil, err
	}
	if err := tx.openSecrets(r, sealed, hidden); err != nil {
		return nil, err
	}
	request.CreateTime = time.UnixMilli(created).UTC()
	r.Status.LastChangeRequest = request
	if kind.SetClaim != nil {
		kind.SetClaim(r, claimedBy, claimedFor)
	}
	return r, nil
}

func (tx *Tx) openSecrets(r *resource.Resource, ofSpec, ofStatus []byte) error {
	if ofSpec != nil {
		var secrets map[string]string
		if err := tx.store.vault.open("secrets/"+r.Key(), ofSpec, &secrets); err != nil {
			return err
		}
		for path, field := range r.Spec.Secrets() {
			*field = secrets[path]
		}
	}
	_, secret := r.Status.Secret()
	if secret == nil || ofStatus == nil {
		return nil
	}
	return tx.store.vault.open("hidden/"+r.Key(), ofStatus, secret)
}

// Get returns the resource with the id, of whatever kind.
func (tx *Tx) Get(id string) (*resource.Resource, error) {
	return first(tx.resources("WHERE r.id = $1", resource.Key(id)))
}

// LastRequestID is that of the resource's last change. It costs a fraction of Get.
func (tx *Tx) LastRequestID(id string) (requestID string, err error) {
	err = tx.row("SELECT request_id FROM resources WHERE id = $1", resource.Key(id)).Scan(&requestID)
	return requestID, notFound(err)
}

// Revision changes with each change of the resource, or of one to which it refers. It costs a fraction of Get.
func (tx *Tx) Revision(id string) (string, error) {
	requests, err := collect(tx, scanText, `SELECT request_id FROM resources WHERE id = $1
		UNION ALL SELECT r.request_id FROM links l JOIN resources r ON r.id = l.to_id WHERE l.from_id = $1`, resource.Key(id))
	return strings.Join(requests, " "), err
}

// Named returns the resources of a kind that have the name.
func (tx *Tx) Named(kind, name string) ([]*resource.Resource, error) {
	return tx.resources("WHERE r.kind = $1 AND r.name = $2 ORDER BY r.id", kind, name)
}

// Find returns the resource of a kind that has the id, or else those that have it as their name.
func (tx *Tx) Find(kind, idOrName string) ([]*resource.Resource, error) {
	found, err := tx.resources("WHERE r.id = $1 AND r.kind = $2", resource.Key(idOrName), kind)
	if err != nil || len(found) > 0 {
		return found, err
	}
	return tx.Named(kind, idOrName)
}

// Page returns up to limit resources of a kind, in the order of their ids, beginning
// past afterID. If name or else folderID is set, only those that have it count.
func (tx *Tx) Page(kind, name, folderID, afterID string, limit int) ([]*resource.Resource, error) {
	switch {
	case name != "":
		return tx.resources("WHERE r.kind = $1 AND r.name = $2 AND r.id > $3 ORDER BY r.id LIMIT $4",
			kind, name, afterID, limit)
	case folderID != "":
		return tx.resources("WHERE r.kind = $1 AND r.folder_id = $2 AND r.id > $3 ORDER BY r.id LIMIT $4",
			kind, resource.Key(folderID), afterID, limit)
	}
	return tx.resources("WHERE r.kind = $1 AND r.id > $2 ORDER BY r.id LIMIT $3", kind, afterID, limit)
}

// Referrers returns the resources that refer to the id.
func (tx *Tx) Referrers(id string) ([]*resource.Resource, error) {
	return tx.resources("JOIN links l ON l.from_id = r.id WHERE l.to_id = $1 ORDER BY r.name, r.id", resource.Key(id))
}

// Users tells whether anything refers to the id. If any of those is not on its way out, it gives that one's kind.
func (tx *Tx) Users(id string) (used bool, stayingKind string, err error) {
	err = tx.row(`SELECT EXISTS (SELECT 1 FROM links WHERE to_id = $1),
		COALESCE((SELECT r.kind FROM links l JOIN resources r ON r.id = l.from_id
			WHERE l.to_id = $1 AND (r.state = $2 OR NOT r.deleting) LIMIT 1), '')`,
		resource.Key(id), resource.UnableToReconcile).Scan(&used, &stayingKind)
	return used, stayingKind, err
}

// Put stores a resource with a new request from user, and marks both Scheduled.
// Its references must be ids.
func (tx *Tx) Put(r *resource.Resource, user resource.Actor) error {
	request := resource.Request{ID: resource.NewID(), State: resource.Scheduled, CreateTime: Now(), CreatedByUser: user}
	if r.Status.CreateTime.IsZero() {
		r.Status.CreateTime = request.CreateTime
		r.Status.CreatedByUser = user
	}
	r.Status.State = resource.Scheduled
	r.Status.Message = ""
	r.Status.LastChangeRequest = request
	if err := tx.insertRequest(r, request, Operation{}); err != nil {
		return err
	}

	spec, sealed, specErr := tx.splitSpec(r)
	metadata, metadataErr := json.Marshal(r.Metadata)
	status, hidden, statusErr := tx.splitStatus(r)
	if err := errors.Join(specErr, metadataErr, statusErr); err != nil {
		return err
	}
	if err := tx.recordLifetime(r, string(metadata), request.CreateTime); err != nil {
		return err
	}
	err := tx.exec(`
		INSERT INTO resources (id, kind, name, metadata, spec, secrets, status, request_id, hidden, deleting, state,
			folder_id, concern)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)
		ON CONFLICT (id) DO UPDATE SET name = $3, metadata = $4, spec = $5, secrets = $6, status = $7,
			request_id = $8, hidden = $9, deleting = $10, state = $11, folder_id = $12, concern = $13`,
		r.Key(), r.Kind, r.Metadata.Name, string(metadata), string(spec), sealed, status, request.ID, hidden,
		r.Deleting(), r.Status.State, resource.Key(r.Metadata.FolderID), int(r.Status.Concern()))
	if err != nil {
		return err
	}
	if err := tx.relink(r); err != nil {
		return err
	}
	if err := tx.indexLabels(r); err != nil {
		return err
	}
	return tx.indexAddresses(r)
}

// splitSpec encodes the spec without its secrets, and seals those. sealed is nil for a kind that has none.
func (tx *Tx) splitSpec(r *resource.Resource) (spec []byte, sealed any, err error) {
	fields := r.Spec.Secrets()
	secrets := map[string]string{}
	for path, field := range fields {
		secrets[path] = *field
		*field = ""
	}
	spec, err = json.Marshal(r.Spec)
	for path, field := range fields {
		*field = secrets[path]
	}
	if err == nil && len(secrets) > 0 {
		sealed, err = tx.store.vault.seal("secrets/"+r.Key(), secrets)
	}
	return spec, sealed, err
}

func (tx *Tx) relink(r *resource.Resource) error {
	if err := tx.exec("DELETE FROM links WHERE from_id = $1", r.Key()); err != nil {
		return err
	}
	for _, reference := range r.References() {
		err := tx.exec("INSERT INTO links VALUES ($1, $2) ON CONFLICT DO NOTHING", r.Key(), resource.Key(*reference.Value))
		if err != nil {
			return err
		}
	}
	return nil
}

// splitStatus encodes the status without its secret, which it seals, and without
// the last request, which is read from its own table.
func (tx *Tx) splitStatus(r *resource.Resource) (status string, sealed any, err error) {
	if _, secret := r.Status.Secret(); secret != nil && *secret != "" {
		kept := *secret
		*secret = ""
		defer func() { *secret = kept }()
		sealed, err = tx.store.vault.seal("hidden/"+r.Key(), kept)
		if err != nil {
			return "", nil, err
		}
	}
	plain := r.Status
	plain.LastChangeRequest = resource.Request{}
	text, err := json.Marshal(plain)
	return string(text), sealed, err
}

// SetStatus stores r's status, and nothing else of it.
func (tx *Tx) SetStatus(r *resource.Resource) error {
	status, hidden, err := tx.splitStatus(r)
	if err != nil {
		return err
	}
	err = tx.exec("UPDATE resources SET status = $1, hidden = $2, state = $3, concern = $4 WHERE id = $5",
		status, hidden, r.Status.State, int(r.Status.Concern()), r.Key())
	if err != nil {
		return err
	}
	// An address can be in the status alone.
	return tx.indexAddresses(r)
}

// Remove forgets a resource, and ends its pending requests as successes. Nothing may refer to it.
func (tx *Tx) Remove(id string) error {
	if err := tx.AdvanceRequests(id, resource.Reconciled, ""); err != nil {
		return err
	}
	if err := tx.EndOperations(id, resource.Reconciled, ""); err != nil {
		return err
	}
	if err := tx.endActivities(id); err != nil {
		return err
	}
	return tx.exec("DELETE FROM resources WHERE id = $1", resource.Key(id))
}

// LoadRecord reads a controller's private record. It leaves into alone if there is none.
func (tx *Tx) LoadRecord(id string, into any) error {
	var sealed []byte
	err := tx.row("SELECT record FROM resources WHERE id = $1", resource.Key(id)).Scan(&sealed)
	if err != nil || sealed == nil {
		return notFound(err)
	}
	return tx.store.vault.open("record/"+resource.Key(id), sealed, into)
}

// SaveRecord stores a controller's private record, encrypted.
func (tx *Tx) SaveRecord(id string, record any) error {
	sealed, err := tx.store.vault.seal("record/"+resource.Key(id), record)
	if err != nil {
		return err
	}
	return tx.exec("UPDATE resources SET record = $1 WHERE id = $2", sealed, resource.Key(id))
}

// Now is the time, at the precision that the store keeps.
func Now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }
