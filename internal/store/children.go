package store

import (
	"database/sql"
	"slices"

	"airlift.example/airlift/internal/resource"
)

// Child is a resource of a group, with the request that the group made of it.
type Child struct {
	*resource.Resource
	RequestID string
}

// SetChildren makes these, as they were just stored, all of a group's children.
func (tx *Tx) SetChildren(parentID string, children []*resource.Resource) error {
	stored, err := tx.childRequests(parentID)
	isStored := func(id string, child *resource.Resource) bool { return id == child.Status.LastChangeRequest.ID }
	if err != nil || slices.EqualFunc(stored, children, isStored) {
		return err
	}
	if err := tx.exec("DELETE FROM children WHERE parent_id = $1", resource.Key(parentID)); err != nil {
		return err
	}
	for i, child := range children {
		err := tx.exec("INSERT INTO children VALUES ($1, $2, $3, $4)",
			child.Key(), resource.Key(parentID), i, child.Status.LastChangeRequest.ID)
		if err != nil {
			return err
		}
	}
	return nil
}

// Children returns those of a group's children that still exist, in their order.
func (tx *Tx) Children(parentID string) ([]Child, error) {
	resources, err := tx.resources("JOIN children k ON k.child_id = r.id WHERE k.parent_id = $1 ORDER BY k.place",
		resource.Key(parentID))
	if err != nil {
		return nil, err
	}
	requests, err := tx.childRequests(parentID)
	if err != nil {
		return nil, err
	}
	children := make([]Child, len(resources))
	for i, r := range resources {
		children[i] = Child{r, requests[i]}
	}
	return children, nil
}

func (tx *Tx) childRequests(parentID string) ([]string, error) {
	return collect(tx, scanText, "SELECT request_id FROM children WHERE parent_id = $1 ORDER BY place",
		resource.Key(parentID))
}

// AwaitsChild tells whether any child's request is pending: the one that the group made of it, or with latest its
// last one. It looks from the end, since children mostly finish in their order.
func (tx *Tx) AwaitsChild(parentID string, latest bool) (bool, error) {
	request := "k.request_id"
	if latest {
		request = "(SELECT r.request_id FROM resources r WHERE r.id = k.child_id)"
	}
	found, err := collect(tx, scanText, "SELECT k.child_id FROM children k WHERE k.parent_id = $1 "+
		"AND (SELECT q.ended FROM requests q WHERE q.id = "+request+") = 0 ORDER BY k.place DESC LIMIT 1",
		resource.Key(parentID))
	return len(found) > 0, err
}

// Parent returns the group that holds a resource.
func (tx *Tx) Parent(childID string) (*resource.Resource, error) {
	return first(tx.resources("JOIN children k ON k.parent_id = r.id WHERE k.child_id = $1", resource.Key(childID)))
}

func scanText(rows *sql.Rows) (text string, err error) {
	err = rows.Scan(&text)
	return text, err
}
