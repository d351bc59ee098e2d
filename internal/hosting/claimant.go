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

// claimant is a resource, with the rights of the user on whose behalf it claims Machines.
type claimant struct {
	resource *resource.Resource
	rights   access.Rights
	// denial follows "other Machines are free, but" in a shortage.
	denial string
}

func (c claimant) mayClaim(machine *resource.Resource) bool {
	return c.rights.Allow(access.Read, machine) && c.rights.Allow(access.Use, machine)
}

// claimantOf is the caller of a pending operation that moves the wanted slots, or else the resource's last submitter.
func claimantOf(tx *store.Tx, r *resource.Resource, wants []VMRequest) (claimant, error) {
	operationID, err := movingOperation(tx, r, wants)
	if err != nil {
		return claimant{}, err
	}
	user, role := r.Status.LastChangeRequest.CreatedByUser, "who last submitted "+r.String()
	if operationID != "" {
		role = "who asked for the operation"
		if user, err = tx.Caller(operationID); err != nil {
			return claimant{}, err
		}
	}
	rights, err := access.Of(tx, user)
	if err != nil {
		return claimant{}, err
	}
	denial := fmt.Sprintf("no policy lets %q, %s, use them", user.Name, role)
	if user.ID != "" {
		_, err := tx.Get(user.ID)
		if errors.Is(err, store.ErrNotFound) {
			denial = fmt.Sprintf("%q, %s, has been deleted", user.Name, role)
		} else if err != nil {
			return claimant{}, err
		}
	}
	return claimant{resource: r, rights: rights, denial: denial}, nil
}

// movingOperation returns the id of the latest pending replace or restore, if each wanted slot has a retired claim.
// An instance that the spec has added thus cannot borrow the rights of whoever runs an operation meanwhile.
func movingOperation(tx *store.Tx, r *resource.Resource, wants []VMRequest) (string, error) {
	claims, err := tx.ClaimsOf(r.Key())
	if err != nil {
		return "", err
	}
	for _, want := range wants {
		if !slices.ContainsFunc(claims, func(claim store.Claim) bool { return claim.Slot == want.Slot() && claim.Retired }) {
			return "", nil
		}
	}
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
