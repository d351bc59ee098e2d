package store

import (
	"encoding/json"
	"time"

	"airlift.example/airlift/internal/resource"
)

// Lifetime is one of the resources that have had an id. Callers choose ids, so a new resource can have the id of a
// deleted one, and must not inherit its snapshots, events, requests or hosts.
type Lifetime struct {
	// Resource has only its kind and its last metadata.
	*resource.Resource
	// Changed is when that metadata was stored.
	Changed time.Time
	// Exists says that the resource has not been removed.
	Exists bool
}

// LifetimeAt returns the last resource that was created with the id by that time.
func (tx *Tx) LifetimeAt(id string, at time.Time) (Lifetime, error) {
	return tx.lifetime("l.created <= $2", id, at.UnixMilli())
}

// LifetimeOfEvent returns the resource that an event is about.
func (tx *Tx) LifetimeOfEvent(e resource.Event) (Lifetime, error) {
	return tx.lifetime("l.after_event < $2", e.ResourceID, e.Sequence)
}

// LifetimeOfClaim returns the resource that made a claim.
func (tx *Tx) LifetimeOfClaim(claim Claim) (Lifetime, error) {
	if claim.DroppedAt > 0 {
		return tx.LifetimeAt(claim.ResourceID, resource.TimeOfID(claim.ID))
	}
	holder, err := tx.Get(claim.ResourceID)
	return Lifetime{Resource: holder, Exists: true}, err
}

func (tx *Tx) lifetime(condition, id string, bound int64) (Lifetime, error) {
	found := Lifetime{Resource: &resource.Resource{}}
	var metadata string
	var changed int64
	err := tx.row(`SELECT l.kind, l.metadata, l.changed,
			EXISTS (SELECT 1 FROM resources r WHERE r.id = l.resource_id)
			AND NOT EXISTS (SELECT 1 FROM lifetimes n WHERE n.resource_id = l.resource_id AND n.sequence > l.sequence)
		FROM lifetimes l WHERE l.resource_id = $1 AND `+condition+` ORDER BY l.sequence DESC LIMIT 1`,
		resource.Key(id), bound).Scan(&found.Kind, &metadata, &changed, &found.Exists)
	if err != nil {
		return Lifetime{}, notFound(err)
	}
	if metadata == "" {
		return Lifetime{}, ErrNotFound
	}
	found.Changed = time.UnixMilli(changed).UTC()
	return found, json.Unmarshal([]byte(metadata), &found.Metadata)
}

// recordLifetime runs before r itself is stored, since that is how it knows a new resource.
func (tx *Tx) recordLifetime(r *resource.Resource, metadata string, at time.Time) error {
	var exists bool
	if err := tx.row("SELECT COUNT(*) > 0 FROM resources WHERE id = $1", r.Key()).Scan(&exists); err != nil {
		return err
	}
	if exists {
		return tx.exec(`UPDATE lifetimes SET metadata = $1, changed = $2
			WHERE sequence = (SELECT MAX(sequence) FROM lifetimes WHERE resource_id = $3)`,
			metadata, at.UnixMilli(), r.Key())
	}
	return tx.exec(`INSERT INTO lifetimes (resource_id, kind, created, after_event, metadata, changed)
		VALUES ($1, $2, $3, (SELECT COALESCE(MAX(sequence), 0) FROM events), $4, $3)`,
		r.Key(), r.Kind, at.UnixMilli(), metadata)
}
