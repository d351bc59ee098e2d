package etcd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/snapshot"
	"airlift.example/airlift/internal/store"
)

// Verify reads the operation that runs a restore drill on one of the cluster's hosts.
func (c *Controller) Verify(body []byte) (admission.Operation, error) {
	var asked VerifyRequest
	err := readBody(body, &asked)
	asked.Snapshot = resource.Key(asked.Snapshot)
	if err == nil && asked.Snapshot == "" {
		err = admission.Refuse(admission.Invalid, "snapshot: is required")
	}
	return admission.Operation{
		Arguments: asked,
		// The data goes to a host, where its owner can read it.
		Authorize: func(tx *store.Tx, rights access.Rights) error {
			_, err := authorizeSnapshot(tx, rights, access.ReadSecrets, c.Snapshots, asked.Snapshot)
			return err
		},
		Begin: func(tx *store.Tx, r *resource.Resource) error {
			if _, err := bootstrappedRecord(tx, r); err != nil {
				return err
			}
			return c.checkRestore(tx, r, RestoreRequest{Snapshot: asked.Snapshot})
		},
	}, err
}

// Latest returns a LatestSnapshot: the cluster's newest that is whole, and has not failed a drill.
func (c *Controller) Latest(ctx context.Context, r *resource.Resource, _ []byte) (any, error) {
	all, err := c.Snapshots.List(r.Key())
	if err != nil {
		return nil, err
	}
	var reply LatestSnapshot
	for _, about := range slices.Backward(all) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if !about.IsOf(r) {
			continue
		}
		if about.Verification.Failed() {
			reply.Skipped = append(reply.Skipped, fmt.Sprintf("%s has failed its restore drill", about.ID))
			continue
		}
		err := c.Snapshots.Copy(io.Discard, about.ID)
		if errors.Is(err, snapshot.ErrDamaged) {
			reply.Skipped = append(reply.Skipped, fmt.Sprintf("%s is damaged", about.ID))
			continue
		}
		reply.Snapshot = about
		return reply, err
	}
	const remedy = "`airlift recover --snapshots-only` fetches those on a BackupTarget"
	if len(reply.Skipped) > 0 {
		return nil, admission.Refuse(admission.Invalid,
			"each snapshot of %s is damaged or has failed its restore drill; %s", r, remedy)
	}
	return nil, admission.Refuse(admission.Invalid, "%s has no snapshot; %s", r, remedy)
}
