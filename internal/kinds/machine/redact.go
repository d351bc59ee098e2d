package machine

import (
	"strings"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// hiddenID stands for a holder's id. It is not empty, since clients take that for a free Machine.
const hiddenID = "hidden"

// hideHolder takes the name and the id of a resource that the caller may not read out of a Machine's status.
func hideHolder(tx *store.Tx, rights access.Rights, r *resource.Resource) error {
	status := StatusOf(r)
	if status.ClaimedBy == "" || rights.AllowEverywhere(access.Read) {
		return nil
	}
	claim, err := tx.ClaimOn(r.Key())
	if err != nil {
		return err
	}
	holder, err := rights.HolderOf(claim)
	if err != nil || holder.Readable {
		return err
	}
	status.ClaimedBy = hiddenID
	status.ClaimedFor = holder.Name
	hide := strings.NewReplacer(claim.Purpose, holder.Name, claim.ResourceID, hiddenID)
	r.Status.Message = hide.Replace(r.Status.Message)
	r.Status.LastChangeRequest.ErrorMessage = hide.Replace(r.Status.LastChangeRequest.ErrorMessage)
	for i := range r.Status.Conditions {
		shown := &r.Status.Conditions[i]
		shown.Message = hide.Replace(shown.Message)
		shown.Remedy = hide.Replace(shown.Remedy)
	}
	return nil
}
