package etcd

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"time"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/kinds/etcd/plan"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/service"
	"airlift.example/airlift/internal/snapshot"
	"airlift.example/airlift/internal/store"
)

// A drill restores a snapshot on a stage of its own, on one member's host. However it ends, that is no fault of the
// cluster: a request gets the answer, and the weekly drill leaves a warning.

const (
	drillPeriod = 7 * 24 * time.Hour
	// drillPause follows a weekly drill that has come to no result.
	drillPause = time.Hour
	// mostDrills is how many requests one pass answers.
	mostDrills = 100
)

// drillFailure is why the weekly drill has come to no result.
type drillFailure struct {
	err error
	at  time.Time
}

func (c *cluster) requestedDrills() []store.Operation {
	return slices.DeleteFunc(slices.Clone(c.Operations()), func(o store.Operation) bool { return o.Verb != VerbVerify })
}

// weeklyDrillDue also holds for each new snapshot after one that has failed.
func (c *cluster) weeklyDrillDue() bool {
	kept := c.record.Get()
	last := slices.MaxFunc([]time.Time{kept.LastDrill, c.Resource.Status.CreateTime}, time.Time.Compare)
	due := time.Since(last) >= drillPeriod || kept.DrillFault != ""
	return due && kept.LastScheduled.After(kept.LastDrill) && time.Since(c.memory.failedDrill.at) >= drillPause
}

func (c *cluster) listDrill(seen *plan.State) {
	seen.DrillDue = len(c.requestedDrills()) > 0 || c.weeklyDrillDue()
	for i, m := range c.members {
		seen.Members[i].HasDrill = len(m.sizes(role().Text("etcd_drill_name")+"*")) > 0
		seen.Members[i].CanDrill = !m.lacks(roomToDrill(m.figures.DBSize))
	}
}

// roomToDrill is for the upload, the restored data with its log, and the member's own log.
func roomToDrill(size int64) int64 { return 2*size + 2*walRoom }

// drillJob never fails, and leaves the outcome to its finish.
func (c *cluster) drillJob(ctx context.Context, m *member) (*job, error) {
	var asked store.Operation
	if requested := c.requestedDrills(); len(requested) > 0 {
		asked = requested[0]
	}
	d, failure := c.prepareDrill(ctx, m, argumentsOf[VerifyRequest](asked).Snapshot)
	connect := c.transferConnection(m, d.about.Size)
	run := func(ctx context.Context, progress *meter) error {
		if failure != nil {
			return nil //nolint:nilerr // finish reports it
		}
		via, done, err := connect(ctx)
		if err != nil {
			failure = err
			return nil //nolint:nilerr // as above
		}
		defer done()
		failure = d.run(ctx, via, progress)
		return nil
	}
	finish := func(c *cluster) error { return c.finishDrill(asked, d, failure) }
	return &job{subject: "the restore drill on " + m.Label(), operationID: asked.ID, run: run, finish: finish}, nil
}

// prepareDrill takes an empty id for the newest scheduled snapshot.
func (c *cluster) prepareDrill(ctx context.Context, m *member, id string) (*drill, error) {
	d := &drill{snapshots: c.Snapshots, dialer: c.dialer, dataDir: c.spec.DataDir, quotaBytes: c.quotaBytes()}
	about, err := c.snapshotToDrill(id)
	if err != nil {
		return d, err
	}
	d.about = about
	if err := c.checkRoom(m, roomToDrill(about.Size), "the drill"); err != nil {
		return d, m.Attribute(err)
	}
	// The pair is made now, from the record, which the job must not read.
	pair, err := c.rootPair()
	if err != nil {
		return d, err
	}
	d.tls = c.anonymously()
	d.tls.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return pair, nil }
	d.serverPEM = c.recordOf(m).Server.PEM()
	d.tools, err = m.Push(ctx, agent.LayerRef{Name: toolsComponent, Version: c.recordOf(m).Version})
	return d, m.Attribute(err)
}

func (c *cluster) snapshotToDrill(id string) (snapshot.Info, error) {
	if id != "" {
		return c.Snapshots.Get(id)
	}
	all, err := c.Snapshots.List(c.Resource.Key())
	if err != nil {
		return snapshot.Info{}, err
	}
	for _, about := range slices.Backward(all) {
		if about.Reason == snapshot.Scheduled && about.IsOf(c.Resource) {
			return about, nil
		}
	}
	return snapshot.Info{}, snapshot.ErrNotFound
}

// finishDrill gets the zero operation for the weekly one.
func (c *cluster) finishDrill(asked store.Operation, d *drill, failure error) error {
	weekly := asked.ID == ""
	var verdict error
	switch {
	case failure != nil && weekly && errors.Is(failure, snapshot.ErrNotFound):
		return c.record.Set(func(r *record) { r.LastDrill = store.Now() })
	case failure != nil && weekly:
		c.memory.failedDrill = drillFailure{err: failure, at: time.Now()}
		return nil
	case failure != nil:
		return c.Refuse(asked, fmt.Errorf("the drill came to no result: %w", failure))
	case d.result.Failed():
		verdict = fmt.Errorf("snapshot %s has failed its restore drill: %s", d.about.ID, d.result.Error)
		c.Report(resource.Event{Type: resource.EventFailed, Step: string(plan.Drill), Message: verdict.Error()})
	default:
		message := fmt.Sprintf("snapshot %s has passed its restore drill, with %d keys", d.about.ID, d.result.Keys)
		c.Report(resource.Event{Type: resource.EventDone, Step: string(plan.Drill), Message: message})
	}
	c.wakeTarget()
	if weekly {
		c.memory.failedDrill = drillFailure{}
	}
	err := c.record.Set(func(r *record) {
		if weekly {
			r.LastDrill = store.Now()
		}
		if weekly && verdict != nil {
			r.DrillFault = verdict.Error()
		} else if verdict == nil && d.about.ClusterID == c.Resource.Key() && !d.about.Time.Before(r.LastScheduled) {
			r.DrillFault = ""
		}
	})
	switch {
	case err != nil, weekly:
		return err
	case verdict != nil:
		return c.Refuse(asked, verdict)
	}
	return c.Complete(asked)
}

// drilling allows the step once for each request.
func drilling(c *cluster, s plan.Step) service.Step {
	run := func(ctx context.Context) error { return inBackground((*cluster).drillJob)(c, ctx, s) }
	return service.Step{Run: run, Limit: service.Limit{Times: mostDrills}}
}

// refusedDrills are those that the planner has passed over, and that wait for no work that advances.
func (c *cluster) refusedDrills() []service.Refusal {
	if c.seen.Job.Action != "" {
		return nil
	}
	cause := errors.New("a drill needs a cluster whose members are all healthy and up to date, with none drained")
	var all []service.Refusal
	for _, o := range c.requestedDrills() {
		all = append(all, service.Refusal{Operation: o, Cause: cause})
	}
	return all
}

func (c *cluster) clearDrill(ctx context.Context, m *member) error {
	return m.Do(ctx, (&drill{dataDir: c.spec.DataDir}).script("clear_drill"))
}

func (c *cluster) drillWarning() error {
	if fault := c.record.Get().DrillFault; fault != "" {
		return condition.New(plan.DrillFailed, "%s", fault).
			WithRemedy("save a new snapshot, and check it with `airlift etcd snapshots verify`")
	}
	if failure := c.memory.failedDrill.err; failure != nil && !c.spec.Backup.Disabled {
		return condition.New(plan.DrillFailed, "the weekly restore drill came to no result: %s", failure.Error())
	}
	return nil
}
