package command

import (
	"slices"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/kinds/machine"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// resolveKeys replaces the names of keys in a hosting command's reply with ids. The daemon submits the Machine
// with all rights, so admission would count every tenant's key of that name.
func resolveKeys(tx *store.Tx, vm *resource.Resource) error {
	for _, reference := range vm.Spec.References() {
		if reference.Kind != machine.KeyKind {
			continue
		}
		keys, err := tx.Find(reference.Kind, *reference.Value)
		if err != nil {
			return err
		}
		keys, err = operatorsKeys(tx, keys)
		if err != nil {
			return err
		}
		if len(keys) > 1 {
			// Their ids would go in a status that a tenant reads.
			return admission.Refuse(admission.Invalid, "%s: several keys have the name %q; have the command give an id",
				reference.Path, *reference.Value)
		}
		if len(keys) == 1 {
			*reference.Value = keys[0].Metadata.ID
		}
	}
	return nil
}

// operatorsKeys narrows keys of one name to those that an administrator submitted last, and then to those in the
// default folder, each if there are any. Age would not do, since a tenant can rename an older key.
func operatorsKeys(tx *store.Tx, keys []*resource.Resource) ([]*resource.Resource, error) {
	var administered []*resource.Resource
	for _, key := range keys {
		rights, err := access.Of(tx, key.Status.LastChangeRequest.CreatedByUser)
		if err != nil {
			return nil, err
		}
		if rights.AllowEverywhere(access.Update) {
			administered = append(administered, key)
		}
	}
	if len(administered) > 0 {
		keys = administered
	}
	inDefault := slices.DeleteFunc(slices.Clone(keys), func(key *resource.Resource) bool {
		return resource.Key(key.Metadata.FolderID) != resource.DefaultFolderID
	})
	if len(inDefault) > 0 {
		return inDefault, nil
	}
	return keys, nil
}
