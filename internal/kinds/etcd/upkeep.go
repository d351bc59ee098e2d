package etcd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/snapshot"
	"airlift.example/airlift/internal/store"
)

// longTimeout is for calls that go through the whole database.
const longTimeout = time.Hour

// errAgain has the pass look at everything anew, since the record now asks for other files on the hosts.
var errAgain = errors.New("the record has changed")

// doChore returns errAgain, or an error of the store. The chore's own failure shows in the next situation.
func (c *cluster) doChore(ctx context.Context, s step, members []*member) error {
	c.backedUp = c.backedUp || s.action == backUp
	if c.done[s.String()]++; c.done[s.String()] > 2 {
		c.choreFault = fmt.Errorf("%s did not have the intended effect", s)
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, longTimeout)
	defer cancel()
	err := c.chore(ctx, s.action, members)
	if ended := c.pass.Err(); ended != nil {
		return ended
	}
	if err == nil || errors.Is(err, errAgain) {
		c.pass.Advanced()
		return err
	}
	c.choreFault = errors.Join(c.choreFault, fmt.Errorf("%s failed: %w", s, err))
	return nil
}

func (c *cluster) chore(ctx context.Context, a action, members []*member) error {
	switch a {
	case check:
		return c.checkSnapshot(ctx)
	case evacuate:
		return c.evacuate(ctx, members)
	case rescue:
		return c.rescue(ctx, members[0])
	case stage:
		return c.stage(ctx, members[0])
	case upgrade:
		c.editSeat(members[0], func(kept *seatRecord) { kept.Version, kept.Outdated = c.record.Version, true })
		return c.again()
	case rotate, retireCA:
		return c.changeAuthority(a)
	case move:
		return c.move(ctx, c.wantFor(members[0]))
	case giveBack:
		return c.giveBack(ctx, members[0])
	}
	client, err := c.logIn(ctx, members[0])
	if err != nil {
		return err
	}
	switch a {
	case setPassword:
		return c.setPassword(ctx, client)
	case compact:
		return c.compact(ctx, client)
	case defragment:
		return c.defragment(ctx, client, members[0])
	case disarm:
		return disarmNoSpace(ctx, client)
	}
	return c.takeSnapshot(ctx, a, client, members[0])
}

func (c *cluster) again() error {
	if err := c.save(); err != nil {
		return err
	}
	return errAgain
}

// setPassword first records both passwords, since after a kill either may be the one in force.
func (c *cluster) setPassword(ctx context.Context, client *clientv3.Client) error {
	c.record.Password, c.record.NextPassword = c.password, c.spec.RootPassword
	if err := c.save(); err != nil {
		return err
	}
	defer c.logOut()
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if _, err := client.UserChangePassword(ctx, rootUser, c.spec.RootPassword); err != nil {
		return err
	}
	c.password = c.spec.RootPassword
	return nil
}

func (c *cluster) changeAuthority(a action) (err error) {
	asked, _ := c.operation(VerbRotateCA)
	c.record.RotatedFor = asked.ID
	if a == retireCA {
		c.record.Authority = c.record.Authority.Alone()
	} else if c.record.Authority, err = c.record.Authority.Successor(authorityName(c.resource)); err != nil {
		return err
	}
	return c.again()
}

func (c *cluster) wantFor(m *member) hosting.VMRequest {
	return wantOf(c.spec, c.spec.Instances[slices.IndexFunc(c.spec.Instances, func(i Instance) bool { return resource.Key(i.ID) == m.Slot })])
}

// move gives an instance another VM. It returns errAgain if it did.
func (c *cluster) move(ctx context.Context, want hosting.VMRequest) error {
	err := c.Store.Write(ctx, func(tx *store.Tx) error {
		if err := c.pass.Guard(tx); err != nil {
			return err
		}
		return c.Hosting.Replace(tx, c.resource, want)
	})
	if err != nil {
		return err
	}
	return errAgain
}

func (c *cluster) compact(ctx context.Context, client *clientv3.Client) error {
	if _, err := client.Compact(ctx, c.revision, clientv3.WithCompactPhysical()); err != nil && !errors.Is(err, rpctypes.ErrCompacted) {
		return err
	}
	c.record.CompactedAt = c.revision
	return c.save()
}

// defragment does nothing to a member that has been elected since the observation: the planner hands over first.
func (c *cluster) defragment(ctx context.Context, client *clientv3.Client, m *member) error {
	status, err := c.askStatus(ctx, m)
	if err != nil {
		return err
	}
	if status.Leader == m.memberID && !m.leads {
		return nil
	}
	m.defragmented = true
	maintenance := etcdserverpb.NewMaintenanceClient(client.ActiveConnection())
	_, err = maintenance.Defragment(ctx, &etcdserverpb.DefragmentRequest{})
	return err
}

// disarmNoSpace leaves any other alarm to the operator.
func disarmNoSpace(ctx context.Context, client *clientv3.Client) error {
	list, err := client.AlarmList(ctx)
	if err != nil {
		return err
	}
	for _, alarm := range list.Alarms {
		if alarm.Alarm == etcdserverpb.AlarmType_NOSPACE {
			if _, err := client.AlarmDisarm(ctx, (*clientv3.AlarmMember)(alarm)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *cluster) takeSnapshot(ctx context.Context, a action, client *clientv3.Client, m *member) error {
	about := snapshot.Info{ID: resource.NewID(), Reason: snapshot.Scheduled, Version: m.version}
	asked, _ := c.operation(VerbSnapshot)
	switch a {
	case saveSnapshot:
		about.ID, about.Reason = asked.ID, snapshot.Manual
	case safeguard:
		about.Reason = snapshot.Upgrade
	}
	about, err := c.saveSnapshot(ctx, client, about)
	if err != nil {
		return err
	}
	switch c.record.LastSnapshot = about.Time; a {
	case saveSnapshot:
		c.pass.Complete(asked)
		return c.save()
	case safeguard:
		c.record.SafeguardedFor = c.record.Version
	default:
		c.record.LastScheduled = about.Time
	}
	if err := c.save(); err != nil {
		return err
	}
	return c.Snapshots.PruneOwn(c.resource, about.Reason, c.spec.Backup.Keep)
}

func (c *cluster) saveSnapshot(ctx context.Context, client *clientv3.Client, about snapshot.Info) (snapshot.Info, error) {
	// Linearizable, so the member has every write that was acknowledged before now.
	read, err := client.Get(ctx, "airlift", clientv3.WithCountOnly())
	if err != nil {
		return about, err
	}
	about.ClusterID, about.ClusterName, about.Revision = c.resource.Key(), c.resource.Metadata.Name, read.Header.Revision
	if about.Time.IsZero() {
		about.Time = store.Now()
	}
	stream, err := client.SnapshotWithVersion(ctx)
	if err != nil {
		return about, err
	}
	defer stream.Snapshot.Close()
	if about, err = c.Snapshots.Save(about, stream.Snapshot); err == nil {
		c.pass.Report(resource.Event{Type: resource.EventStep, Message: fmt.Sprintf("saved snapshot %s at revision %d", about.ID, about.Revision)})
	}
	return about, err
}
