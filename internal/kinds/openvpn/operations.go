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
