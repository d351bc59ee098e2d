package etcd

import (
	"errors"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/snapshot"
	"airlift.example/airlift/internal/store"
)

// ownerOfSnapshot returns the cluster that a snapshot was saved for, which a later resource with the same id is not.
// It is the zero Lifetime if this store never knew the cluster.
func ownerOfSnapshot(tx *store.Tx, about snapshot.Info) (store.Lifetime, error) {
	// The daemon makes a snapshot's id, while the time of an imported one is the caller's word.
	owner, err := tx.LifetimeAt(about.ClusterID, resource.TimeOfID(about.ID))
	if errors.Is(err, store.ErrNotFound) || err == nil && owner.Kind != Kind {
		return store.Lifetime{}, nil
	}
	return owner, err
}

// authorizeSnapshot is admission.Target for a snapshot. It returns the snapshot's cluster, as far as that is known.
func authorizeSnapshot(
	tx *store.Tx, rights access.Rights, action access.Action, snapshots snapshot.Store, id string,
) (*resource.Resource, error) {
	missing := admission.Refuse(admission.NotFound, "no snapshot has the id %q", id)
	about, err := snapshots.Get(id)
	if errors.Is(err, snapshot.ErrNotFound) {
		return nil, missing
	} else if err != nil {
		return nil, admission.Refuse(admission.Invalid, "%s", err)
	}
	owner, err := ownerOfSnapshot(tx, about)
	if err != nil {
		return nil, err
	}
	cluster := owner.Resource
	if cluster == nil {
		metadata := resource.Metadata{ID: about.ClusterID, Name: about.ClusterName}
		cluster = &resource.Resource{Kind: Kind, Metadata: metadata}
	}
	switch {
	case !rights.AllowOwner(access.Read, owner):
		return nil, missing
	case !rights.AllowOwner(action, owner):
		return nil, admission.Refuse(
			admission.Forbidden,
			"no policy gives you the action %s on %s, whose snapshot it is",
			action,
			cluster,
		)
	}
	return cluster, nil
}
