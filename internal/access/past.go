package access

import (
	"errors"

	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// AllowOwner is Allow for the owner of something that can outlive it. An owner that is gone is judged as it last was,
// in the folders that it was in. For the zero Lifetime, an unknown owner, only rules without a condition hold.
func (rights Rights) AllowOwner(action Action, owner store.Lifetime) bool {
	switch {
	case owner.Resource == nil:
		return rights.AllowEverywhere(action)
	case owner.Exists:
		return rights.Allow(action, owner.Resource)
	}
	// last is the resource whose folder is asked for next.
	last := owner
	return rights.allowIn(action, owner.Resource, func(id string) (*resource.Resource, error) {
		if id == resource.Key(owner.Metadata.FolderID) || id == owner.Key() {
			last = owner
		}
		// A folder's id can be taken again too.
		folder, err := rights.tx.LifetimeAt(id, last.Changed)
		last = folder
		return folder.Resource, err
	})
}

// Holder is what a user may know of the resource that has claimed a Machine, and do with it.
type Holder struct {
	// Name is the claim's purpose, or only a kind if the resource is not Readable.
	Name              string
	Readable, Secrets bool
}

// HolderOf judges the resource that made a claim.
func (rights Rights) HolderOf(claim store.Claim) (Holder, error) {
	owner, err := rights.tx.LifetimeOfClaim(claim)
	if errors.Is(err, store.ErrNotFound) {
		owner = store.Lifetime{}
	} else if err != nil {
		return Holder{}, err
	}
	switch {
	case rights.AllowOwner(Read, owner):
		return Holder{Name: claim.Purpose, Readable: true, Secrets: rights.AllowOwner(ReadSecrets, owner)}, nil
	case owner.Resource == nil:
		return Holder{Name: "another user's resource"}, nil
	}
	return Holder{Name: "another user's " + owner.Kind}, nil
}
