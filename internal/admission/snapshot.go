package admission

import (
	"errors"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/snapshot"
	"airlift.example/airlift/internal/store"
)

// Owner returns the cluster by which access to a snapshot is judged, as it was last known.
// For one that this store never knew, only rules without a condition hold.
func Owner(tx *store.Tx, rights access.Rights, action access.Action, about resource.Snapshot) (owner *resource.Resource, allowed bool, err error) {
	owner, err = tx.LastKnown(about.ClusterID)
	if errors.Is(err, store.ErrNotFound) {
		return &resource.Resource{Kind: resource.KindEtcd, Metadata: resource.Metadata{ID: about.ClusterID, Name: about.ClusterName}}, rights.AllowEverywhere(action), nil
	}
	return owner, err == nil && rights.Allow(action, owner), err
}

// Snapshot is Target for a snapshot. It returns the snapshot's Owner.
func Snapshot(tx *store.Tx, rights access.Rights, action access.Action, shelf snapshot.Shelf, id string) (*resource.Resource, error) {
	missing := Refuse(NotFound, "no snapshot has the id %q", id)
	about, err := shelf.Get(id)
	if errors.Is(err, snapshot.ErrNotFound) {
		return nil, missing
	} else if err != nil {
		return nil, Refuse(Invalid, "%s", err)
	}
	owner, visible, readErr := Owner(tx, rights, access.Read, about)
	_, allowed, err := Owner(tx, rights, action, about)
	switch err = errors.Join(readErr, err); {
	case err == nil && !visible:
		return nil, missing
	case err == nil && !allowed:
		return nil, Refuse(Forbidden, "no policy gives you the action %s on %s, whose snapshot it is", action, owner)
	}
	return owner, err
}
