package machine

import (
	"context"
	"errors"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// DuplicateHost says that two Machines are one host.
const DuplicateHost condition.Reason = "DuplicateHost"

// OwnPin names the pinned host key of the Machine itself, which holds whatever its address becomes.
const OwnPin = ""

// HostKey returns the key that a hop must show: that of the spec, or else the one that was pinned under pinName.
func HostKey(tx *store.Tx, machineID, pinName string, hop Hop) (string, error) {
	if hop.HostKey != "" {
		return hop.HostKey, nil
	}
	return tx.PinnedHostKey(machineID, pinName)
}

// checkIdentity lets the Machine that was first seen on a host keep it, unless only the other one is in use.
// This is for an early message: what keeps the two apart on the host is the owner mark.
func checkIdentity(tx *store.Tx, r *resource.Resource, identity string) error {
	other, err := tx.MachineOnHost(identity)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	onlyThisIsInUse := StatusOf(r).ClaimedBy != "" && StatusOf(other).ClaimedBy == ""
	if other.Key() == r.Key() || onlyThisIsInUse {
		return nil
	}
	name := "a Machine of another folder"
	if resource.Key(other.Metadata.FolderID) == resource.Key(r.Metadata.FolderID) {
		name = Label(other)
	}
	return condition.New(DuplicateHost, "it is the same host as %s", name).
		WithRemedy("correct its addresses, or delete one of the two").NeedsOperator()
}

// identify records which host the Machine is. An empty identity says that this is not known.
func (c Controller) identify(ctx context.Context, r *resource.Resource, identity string) error {
	return c.Store.Update(ctx, func(tx *store.Tx) error {
		if err := checkIdentity(tx, r, identity); err != nil {
			return err
		}
		return tx.SetHostIdentity(r.Key(), identity)
	})
}
