package etcd

import (
	"context"
	"fmt"
	"time"

	"airlift.example/airlift/internal/kinds/etcd/plan"
	"airlift.example/airlift/internal/pki"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/snapshot"
	"airlift.example/airlift/internal/store"
)

// upgrade changes only the record. The member's run and its restart follow as steps of their own.
func (c *cluster) upgrade(_ context.Context, m *member) error {
	return c.recordAndReload(func(r *record) {
		r.editMember(m, func(kept *memberRecord) {
			kept.Version = r.Version
			kept.Outdated = true
		})
	})
}

func (c *cluster) rotateCA(context.Context, plan.Step) error {
	successor, err := c.record.Get().Authority.Successor(authorityName(c.Resource))
	if err != nil {
		return err
	}
	return c.changeAuthority(successor)
}

func (c *cluster) retireCA(context.Context, plan.Step) error {
	return c.changeAuthority(c.record.Get().Authority.Alone())
}

func (c *cluster) changeAuthority(next pki.Authority) error {
	asked, _ := c.Operation(VerbRotateCA)
	return c.recordAndReload(func(r *record) {
		r.RotatedFor = asked.ID
		r.Authority = next
	})
}

func (c *cluster) compact(ctx context.Context, m *member) error {
	client, err := c.logIn(ctx, m)
	if err != nil {
		return err
	}
	if err := client.Compact(ctx, c.revision); err != nil {
		return err
	}
	return c.record.Set(func(r *record) { r.CompactedAt = c.revision })
}

// defragment does nothing to a member that has been elected since the observation: the planner moves leadership first.
func (c *cluster) defragment(ctx context.Context, m *member) error {
	c.allowAnotherTransfer(m)
	client, err := c.logIn(ctx, m)
	if err != nil {
		return err
	}
	status, err := c.askStatus(ctx, m)
	if err != nil {
		return err
	}
	if seen := c.seen.Member(m.key); status.LeaderID == seen.MemberID && !seen.Leads {
		return nil
	}
	m.defragmented = true
	return client.Defragment(ctx)
}

func (c *cluster) clearAlarm(ctx context.Context, m *member) error {
	client, err := c.logIn(ctx, m)
	if err != nil {
		return err
	}
	return client.ClearNoSpace(ctx)
}

func (c *cluster) requestedSnapshot(ctx context.Context, m *member) error {
	asked, _ := c.Operation(VerbSnapshot)
	taken, err := c.takeSnapshot(ctx, m, asked.ID, snapshot.Manual)
	if err != nil {
		return err
	}
	if err := c.Complete(asked); err != nil {
		return err
	}
	return c.record.Set(func(r *record) { r.LastSnapshot = taken })
}

func (c *cluster) scheduledSnapshot(ctx context.Context, m *member) error {
	c.triedScheduledSnapshot = true
	return c.rotatingSnapshot(ctx, m, snapshot.Scheduled, func(r *record) { r.LastScheduled = r.LastSnapshot })
}

func (c *cluster) preUpgradeSnapshot(ctx context.Context, m *member) error {
	return c.rotatingSnapshot(ctx, m, snapshot.Upgrade, func(r *record) { r.SnapshotBefore = r.Version })
}

// rotatingSnapshot takes one, notes it in the record, and prunes the older ones with the same reason.
func (c *cluster) rotatingSnapshot(ctx context.Context, m *member, reason string, note func(*record)) error {
	taken, err := c.takeSnapshot(ctx, m, resource.NewID(), reason)
	if err != nil {
		return err
	}
	err = c.record.Set(func(r *record) {
		r.LastSnapshot = taken
		note(r)
	})
	if err != nil {
		return err
	}
	return c.Snapshots.PruneOwn(c.Resource, reason, c.spec.Backup.Keep)
}

func (c *cluster) takeSnapshot(ctx context.Context, m *member, id, reason string) (taken time.Time, err error) {
	client, err := c.logIn(ctx, m)
	if err != nil {
		return time.Time{}, err
	}
	about, err := c.saveSnapshot(ctx, client, snapshot.Info{ID: id, Reason: reason, Version: m.versions.Server})
	return about.Time, err
}

func (c *cluster) saveSnapshot(ctx context.Context, client Client, about snapshot.Info) (snapshot.Info, error) {
	// After a linearizable read the member has every write that was acknowledged before now.
	revision, err := client.Revision(ctx)
	if err != nil {
		return about, err
	}
	about.ClusterID = c.Resource.Key()
	about.ClusterName = c.Resource.Metadata.Name
	about.Revision = revision
	if about.Time.IsZero() {
		about.Time = store.Now()
	}
	stream, err := client.Snapshot(ctx)
	if err != nil {
		return about, err
	}
	defer stream.Close()
	about, err = c.Snapshots.Save(about, stream)
	if err != nil {
		return about, err
	}
	message := fmt.Sprintf("saved snapshot %s at revision %d", about.ID, about.Revision)
	c.Report(resource.Event{Type: resource.EventStep, Message: message})
	return about, nil
}
