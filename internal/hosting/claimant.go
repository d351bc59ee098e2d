package hosting

import (
	"errors"
	"fmt"
	"slices"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// Claimant is a resource, with the rights of the user on whose behalf it claims Machines.
type Claimant struct {
	Resource *resource.Resource
	rights   access.Rights
	// Denial follows "other Machines are free, but" in a shortage.
	Denial string
}

// MayClaim needs the actions read and use.
func (c Claimant) MayClaim(machine *resource.Resource) bool {
	return c.rights.Allow(access.Read, machine) && c.rights.Allow(access.Use, machine)
}

// MayRead reports whether a message to the claimant may tell of the Machine.
func (c Claimant) MayRead(machine *resource.Resource) bool {
	return c.rights.Allow(access.Read, machine)
}

// MayTakeBack reports whether the claimant may have a free host that still has the owner mark of the resource with
// that id, and so its data. Callers choose ids, and the store has forgotten whose that data is. So, as for the
// snapshots of an unknown cluster, only a rule without a condition counts.
func (c Claimant) MayTakeBack(markedBy string) bool {
	return markedBy != "" && markedBy == c.Resource.Key() && c.rights.AllowEverywhere(access.ReadSecrets)
}

// ClaimantOf is the caller of a pending operation that moves the requested slots, or else the resource's last
// submitter.
func ClaimantOf(tx *store.Tx, r *resource.Resource, requests []VMRequest) (Claimant, error) {
	operationID, err := movingOperation(tx, r, requests)
	if err != nil {
		return Claimant{}, err
	}
	return claimantFor(tx, r, operationID)
}

// claimantFor takes the caller of the operation, or without one the resource's last submitter.
func claimantFor(tx *store.Tx, r *resource.Resource, operationID string) (_ Claimant, err error) {
	user := r.Status.LastChangeRequest.CreatedByUser
	role := "who last submitted " + r.String()
	if operationID != "" {
		role = "who asked for the operation"
		user, err = tx.Caller(operationID)
		if err != nil {
			return Claimant{}, err
		}
	}
	rights, err := access.Of(tx, user)
	if err != nil {
		return Claimant{}, err
	}
	denial := fmt.Sprintf("no policy lets %q, %s, use them", user.Name, role)
	if user.ID != "" {
		_, err := tx.Get(user.ID)
		if errors.Is(err, store.ErrNotFound) {
			denial = fmt.Sprintf("%q, %s, has been deleted", user.Name, role)
		} else if err != nil {
			return Claimant{}, err
		}
	}
	return Claimant{Resource: r, rights: rights, Denial: denial}, nil
}

// movingOperation returns the id of the latest pending replace or restore, if each requested slot has a retired claim.
// An instance that the spec has added thus cannot borrow the rights of whoever runs an operation meanwhile.
func movingOperation(tx *store.Tx, r *resource.Resource, requests []VMRequest) (string, error) {
	claims, err := tx.ClaimsOf(r.Key())
	if err != nil {
		return "", err
	}
	for _, request := range requests {
		isRetired := func(claim store.Claim) bool { return claim.Slot == request.Slot() && claim.Retired }
		if !slices.ContainsFunc(claims, isRetired) {
			return "", nil
		}
	}
	return lastMovingOperation(tx, r)
}

func lastMovingOperation(tx *store.Tx, r *resource.Resource) (string, error) {
	operations, err := tx.Operations(r.Key())
	if err != nil {
		return "", err
	}
	for _, o := range slices.Backward(operations) {
		if o.Verb == api.VerbReplace || o.Verb == api.VerbRestore {
			return o.ID, nil
		}
	}
	return "", nil
}
