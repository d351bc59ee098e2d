package etcd

import (
	"context"
	"errors"
	"io"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/kinds/etcd/plan"
	"airlift.example/airlift/internal/snapshot"
)

// uploadName is that of the pending restore's snapshot in a data directory. It is whole once it has the snapshot's
// size, and etcdutl checks its hash.
func (c *cluster) uploadName() string {
	asked, _ := c.pendingRestore()
	return "snapshot-" + asked.operationID + ".db"
}

func (c *cluster) listUploads(seen *plan.State, size int64) {
	for i, m := range c.members {
		seen.Members[i].Uploaded = m.sizeOf(c.uploadName()) == size
		seen.Members[i].CanStage = c.checkRoomToRestore(m, 2*size) == nil
	}
}

func (c *cluster) checkRoomToRestore(m *member, size int64) error {
	return m.Attribute(c.checkRoom(m, size+walRoom-m.sizeOf("snapshot*.db"), "the restore"))
}

// uploadSnapshot first makes sure that each host has room for the restored data beside the old, and this one for the
// snapshot too.
func (c *cluster) uploadSnapshot(ctx context.Context, seed *member) (*job, error) {
	asked, _ := c.pendingRestore()
	about, err := c.Snapshots.Get(asked.snapshotID)
	if err != nil {
		return nil, err
	}
	shortages := []error{c.checkRoomToRestore(seed, 2*about.Size)}
	for _, m := range c.members {
		if m != seed && m.wanted {
			shortages = append(shortages, c.checkRoomToRestore(m, about.Size))
		}
	}
	if err := errors.Join(shortages...); err != nil {
		return nil, condition.New(plan.RestoreBlocked, "nothing was restored: %w", err).NeedsOperator()
	}
	// A new host gets its data directory from its first run.
	if seed.NeedsRun && !seed.Facts.Has("data") {
		if err := seed.Converge(ctx, c.desired(seed).Run); err != nil {
			return nil, err
		}
	}
	if err := c.removeUpload(ctx, seed); err != nil {
		return nil, err
	}
	snapshots := c.Snapshots
	path := c.spec.DataDir + "/" + c.uploadName()
	connect := c.transferConnection(seed, about.Size)
	send := func(ctx context.Context, progress *meter) error {
		via, done, err := connect(ctx)
		if err != nil {
			return err
		}
		defer done()
		return upload(ctx, via, snapshots, about, path, progress)
	}
	run := func(ctx context.Context, progress *meter) error {
		return progress.guard(ctx, func(ctx context.Context) error { return send(ctx, progress) })
	}
	return &job{subject: "the snapshot's upload to " + seed.Label(), operationID: asked.operationID, run: run}, nil
}

func (c *cluster) removeUpload(ctx context.Context, m *member) error {
	return m.Do(ctx, c.script("remove_upload", nil))
}

// upload sends a snapshot to a host, decrypted. Call it within the meter's guard.
func upload(
	ctx context.Context, via hosts.Host, snapshots snapshot.Store, about snapshot.Info, path string, progress *meter,
) error {
	from, to := io.Pipe()
	defer from.Close()
	progress.begin("", about.Size)
	go func() { to.CloseWithError(snapshots.Copy(to, about.ID)) }()
	return via.Upload(ctx, path, io.TeeReader(from, progress))
}
