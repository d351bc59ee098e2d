package store

import (
	"database/sql"

	"airlift.example/airlift/internal/resource"
)

// Child is a resource of a group, with the request that the group made of it.
type Child struct {
	*resource.Resource
	RequestID string
}

// SetChildren makes these, as they were just stored, all of a group's children.
func (tx *Tx) SetChildren(parentID string, children []*resource.Resource) error {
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
	requests, err := collect(tx, scanText, "SELECT request_id FROM children WHERE parent_id = $1 ORDER BY place",
		resource.Key(parentID))
	if err != nil {
		return nil, err
	}
	children := make([]Child, len(resources))
	for i, r := range resources {
		children[i] = Child{r, requests[i]}
	}
	return children, nil
}

// Parent returns the group that holds a resource.
func (tx *Tx) Parent(childID string) (*resource.Resource, error) {
	return first(tx.resources("JOIN children k ON k.parent_id = r.id WHERE k.child_id = $1", resource.Key(childID)))
}

func scanText(rows *sql.Rows) (text string, err error) {
	err = rows.Scan(&text)
	return text, err
}
