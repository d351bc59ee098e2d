package etcd

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/kinds/backuptarget"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/snapshot"
	"airlift.example/airlift/internal/store"
)

// largeDatabase is the size from which a transfer takes long enough to need care: a connection of its own, so that it
// does not delay the passes' commands, and a copy on the host. etcd reuses no page while it streams a snapshot, so a
// slow stream would grow the database towards its quota.
const largeDatabase = 32 << 20

var errNotSavedOnHost = errors.New("the snapshot could not be saved on the host")

func (c *cluster) requestedSnapshot(ctx context.Context, m *member) (*job, error) {
	asked, _ := c.Operation(VerbSnapshot)
	j, err := c.snapshotJob(ctx, m, asked.ID, snapshot.Manual, func(c *cluster, saved snapshot.Info) error {
		if err := c.record.Set(func(r *record) { r.LastSnapshot = saved.Time }); err != nil {
			return err
		}
		return c.Complete(asked)
	})
	if err != nil {
		return nil, err
	}
	j.operationID = asked.ID
	return j, nil
}

func (c *cluster) scheduledSnapshot(ctx context.Context, m *member) (*job, error) {
	c.triedScheduledSnapshot = true
	return c.rotatingSnapshot(ctx, m, snapshot.Scheduled, func(r *record) { r.LastScheduled = r.LastSnapshot })
}

func (c *cluster) preUpgradeSnapshot(ctx context.Context, m *member) (*job, error) {
	version := c.record.Get().Version
	return c.rotatingSnapshot(ctx, m, snapshot.Upgrade, func(r *record) { r.SnapshotBefore = version })
}

// rotatingSnapshot takes one, prunes the older ones with the same reason, and notes it in the record.
func (c *cluster) rotatingSnapshot(ctx context.Context, m *member, reason string, note func(*record)) (*job, error) {
	return c.snapshotJob(ctx, m, resource.NewID(), reason, func(c *cluster, saved snapshot.Info) error {
		if err := c.Snapshots.PruneOwn(c.Resource, reason, c.spec.Backup.Keep); err != nil {
			return err
		}
		return c.record.Set(func(r *record) {
			r.LastSnapshot = saved.Time
			note(r)
		})
	})
}

func (c *cluster) snapshotJob(
	ctx context.Context, m *member, id, reason string, finish func(*cluster, snapshot.Info) error,
) (*job, error) {
	client, err := c.logIn(ctx, m)
	if err != nil {
		return nil, err
	}
	about, err := c.describeSnapshot(ctx, client, snapshot.Info{ID: id, Reason: reason, Version: m.versions.Server})
	if err != nil {
		return nil, err
	}
	d := &download{snapshots: c.Snapshots, about: about, size: m.figures.DBSize, logIn: c.rootLogin(m)}
	d.onHost = c.savingScript(ctx, m)
	connect := c.transferConnection(m, d.size)
	run := func(ctx context.Context, progress *meter) error {
		return progress.guard(ctx, func(ctx context.Context) error {
			via, done, err := connect(ctx)
			if err != nil {
				return err
			}
			defer done()
			return d.run(ctx, via, progress)
		})
	}
	return &job{subject: "the snapshot from " + m.Label(), run: run, finish: func(c *cluster) error {
		c.reportSnapshot(d.about)
		defer c.wakeTarget()
		return finish(c, d.about)
	}}, nil
}

func (c *cluster) wakeTarget() {
	if id, _ := c.spec.CopiesTo(); id != "" {
		c.Wake(backuptarget.Kind, resource.Key(id))
	}
}

// transferConnection returns how a job gets its connection to the member's host, and lets go of it.
func (c *cluster) transferConnection(m *member, size int64) func(context.Context) (hosts.Host, func(), error) {
	shared := m.Conn()
	connections := c.Connections
	machineID := m.MachineID
	return func(ctx context.Context) (hosts.Host, func(), error) {
		if size < largeDatabase {
			return shared, func() {}, nil
		}
		own, err := connections.Fresh(ctx, machineID)
		return own, func() { _ = own.Close() }, err
	}
}

func (c *cluster) describeSnapshot(ctx context.Context, client Client, about snapshot.Info) (snapshot.Info, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	// After a linearizable read the member has every write that was acknowledged before now.
	revision, err := client.Revision(ctx)
	about.ClusterID = c.Resource.Key()
	about.ClusterName = c.Resource.Metadata.Name
	about.Revision = revision
	if about.Time.IsZero() {
		about.Time = store.Now()
	}
	return about, err
}

func (c *cluster) reportSnapshot(saved snapshot.Info) {
	message := fmt.Sprintf("saved snapshot %s at revision %d", saved.ID, saved.Revision)
	c.Report(resource.Event{Type: resource.EventStep, Message: message})
}

// savingScript returns nil if the snapshot is to be streamed from etcd instead. That always works, so nothing that
// goes wrong here is a failure.
func (c *cluster) savingScript(ctx context.Context, m *member) *hosts.Script {
	size := m.figures.DBSize
	version := c.recordOf(m).Version
	if size < largeDatabase || m.lacks(size+2*walRoom) || !slices.Contains(c.Bundle.Versions(toolsComponent), version) {
		return nil
	}
	tools, err := m.Push(ctx, agent.LayerRef{Name: toolsComponent, Version: version})
	if err != nil {
		return nil
	}
	vars := hosts.Vars{"tools": tools, "endpoint": "https://" + m.at(clientPort()), "password": c.password}
	vars["authorities"] = c.record.Get().daemonTrusts()
	return new(c.script("send_snapshot", vars))
}

// download brings one snapshot into the daemon's store.
type download struct {
	snapshots snapshot.Store
	// about gets its size at the end.
	about snapshot.Info
	// size is the one to expect.
	size   int64
	onHost *hosts.Script
	logIn  func(context.Context, hosts.Host) (Client, error)
}

func (d *download) run(ctx context.Context, via hosts.Host, progress *meter) error {
	if d.onHost != nil {
		if err := d.throughHostsDisk(ctx, via, progress); !errors.Is(err, errNotSavedOnHost) || ctx.Err() != nil {
			return err
		}
	}
	client, err := d.logIn(ctx, via)
	if err != nil {
		return err
	}
	defer client.Close()
	return d.stream(ctx, client, progress)
}

func (d *download) stream(ctx context.Context, client Client, progress *meter) error {
	data, err := client.Snapshot(ctx)
	if err != nil {
		return err
	}
	defer data.Close()
	return d.save(data, progress)
}

func (d *download) save(data io.Reader, progress *meter) (err error) {
	progress.begin("", d.size)
	d.about, err = d.snapshots.Save(d.about, io.TeeReader(data, progress))
	return err
}

func (d *download) throughHostsDisk(ctx context.Context, via hosts.Host, progress *meter) error {
	from, to := io.Pipe()
	defer from.Close()
	go func() { to.CloseWithError(via.QueryTo(ctx, *d.onHost, to)) }()
	output := bufio.NewReader(from)
	progress.begin("saving it on the host, ", d.size)
	var saved int64
	for {
		line, err := output.ReadString('\n')
		if err != nil {
			return fmt.Errorf("%w: %w", errNotSavedOnHost, err)
		}
		if _, err := fmt.Sscanf(line, "sending %d", &d.size); err == nil {
			return d.save(output, progress)
		}
		// Only bytes count here: etcdctl uses a little processor time even while its source is frozen.
		if report, ok := parseWorkReport(line); ok && report.bytes > saved {
			progress.advance(report.bytes - saved)
			saved = report.bytes
		}
	}
}
