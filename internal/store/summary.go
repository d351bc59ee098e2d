package store

import (
	"database/sql"

	"airlift.example/airlift/internal/resource"
)

// Brief is as much of a resource as it takes to queue it.
type Brief struct {
	Kind, ID string
	State    resource.State
	// Asked says that a request or an operation is pending.
	Asked bool
}

func (tx *Tx) briefs(condition string, args ...any) ([]Brief, error) {
	// Against a bare column, SQLite would not use its index of LOWER(resource_id).
	return collect(tx, func(rows *sql.Rows) (b Brief, err error) {
		err = rows.Scan(&b.Kind, &b.ID, &b.State, &b.Asked)
		return b, err
	}, "SELECT r.kind, r.id, r.state, EXISTS (SELECT 1 FROM requests q WHERE LOWER(q.resource_id) = LOWER(r.id) "+
		"AND q.ended = 0) FROM resources r "+condition, args...)
}

// Briefs returns one for every resource.
func (tx *Tx) Briefs() ([]Brief, error) { return tx.briefs("") }

// Waiters returns the resources that may be waiting for this one: its Transaction, those that refer
// to it and are not Reconciled, and those to which it refers that are being deleted.
func (tx *Tx) Waiters(id string) ([]Brief, error) {
	return tx.briefs(`WHERE r.id IN (SELECT parent_id FROM children WHERE child_id = $1
		UNION SELECT w.id FROM links l JOIN resources w ON w.id = l.from_id WHERE l.to_id = $1 AND w.state <> $2
		UNION SELECT w.id FROM links l JOIN resources w ON w.id = l.to_id WHERE l.from_id = $1 AND w.deleting)`,
		resource.Key(id), resource.Reconciled)
}

// Tally is the number of resources of one kind in one state.
type Tally struct {
	Kind  string
	State resource.State
	Count int
}

// Tallies leaves out those that are 0.
func (tx *Tx) Tallies() ([]Tally, error) {
	return collect(tx, func(rows *sql.Rows) (t Tally, err error) {
		err = rows.Scan(&t.Kind, &t.State, &t.Count)
		return t, err
	}, "SELECT kind, state, COUNT(*) FROM resources GROUP BY kind, state")
}

// OfKind returns all resources of one kind.
func (tx *Tx) OfKind(kind string) ([]*resource.Resource, error) {
	return tx.resources("WHERE r.kind = $1 ORDER BY r.id", kind)
}

// Services returns all resources of the kinds that run on hosts.
func (tx *Tx) Services() ([]*resource.Resource, error) { return tx.services("") }

// ServicesWithin returns the services that refer to something that refers to the id, as those in a network's subnets
// do.
func (tx *Tx) ServicesWithin(id string) ([]*resource.Resource, error) {
	return tx.services(`AND r.id IN (SELECT service.from_id FROM links service
		JOIN links part ON part.from_id = service.to_id WHERE part.to_id = $2)`, resource.Key(id))
}

func (tx *Tx) services(condition string, args ...any) ([]*resource.Resource, error) {
	var all []*resource.Resource
	for _, kind := range tx.Kinds().Hosted() {
		found, err := tx.resources("WHERE r.kind = $1 "+condition+" ORDER BY r.id", append([]any{kind.Name}, args...)...)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}
