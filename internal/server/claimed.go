package server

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
	status := &r.Status
	if status.MachineStatus == nil || status.ClaimedBy == "" || rights.AllowEverywhere(access.Read) {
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
	status.ClaimedBy, status.ClaimedFor = hiddenID, holder.Name
	hide := strings.NewReplacer(claim.Purpose, holder.Name, claim.ResourceID, hiddenID)
	status.Message = hide.Replace(status.Message)
	status.LastChangeRequest.ErrorMessage = hide.Replace(status.LastChangeRequest.ErrorMessage)
	return nil
}
