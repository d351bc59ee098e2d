package openvpn

import (
	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// Replace reads the operation that moves a server to another VM.
func (c Controller) Replace([]byte) (admission.Operation, error) {
	var caller access.Rights
	return admission.Operation{
		Arguments: struct{}{},
		Authorize: func(_ *store.Tx, rights access.Rights) error {
			caller = rights
			return nil
		},
		Begin: func(tx *store.Tx, r *resource.Resource) error {
			requests, err := vmRequests(tx, r)
			if err != nil {
				return err
			}
			return c.Hosting.ReplaceAs(tx, caller, r, requests[0])
		},
	}, nil
}

// VerbRekey is the operation that revokes a user's certificate and issues another.
const VerbRekey = "rekey"

// Rekey reads that operation. The server carries it out, and the user's own pass waits for that.
func (d Dependents) Rekey([]byte) (admission.Operation, error) {
	return admission.Operation{
		Arguments: struct{}{},
		Begin: func(tx *store.Tx, user *resource.Resource) error {
			status := resource.StatusOf[UserStatus](user)
			if status == nil {
				return admission.Refuse(admission.InUse, "%s has no certificate yet", user)
			}
			status.Rekeys++
			tx.AfterCommit(func() { d.Wake(ServerKind, resource.Key(user.Spec.(*UserSpec).OpenVpnID)) })
			return tx.SetStatus(user)
		},
	}, nil
}

func rekeyIsPending(r *resource.Resource) bool {
	status := resource.StatusOrZero[UserStatus](r)
	return status.Rekeys > status.RekeysDone
}
