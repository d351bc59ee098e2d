package backuptarget

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"airlift.example/airlift/internal/backup"
	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/kinds/machine"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/registry"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/snapshot"
	"airlift.example/airlift/internal/store"
)

const (
	// StepCopy is the name under which a target's events are.
	StepCopy = "copy"

	// jobWait is how long a pass waits for a round. That sees most to their end.
	jobWait = 2 * time.Second
	// checkPeriod is how often a target is looked at while there is nothing new for it.
	checkPeriod = 5 * time.Minute
)

type controller struct {
	*registry.Runtime
	// memories holds a *memory by the key of each target.
	memories sync.Map
}

// memory is what the daemon remembers of a target between passes, and may forget at any time.
type memory struct {
	running *job
	// last is the last job that has ended.
	last    *job
	endedAt time.Time
}

// Reconcile implements reconcile.Controller.
func (c *controller) Reconcile(ctx context.Context, pass *reconcile.Pass) error {
	pass.KeepBackoff()
	stored, _ := c.memories.LoadOrStore(pass.Resource.Key(), &memory{})
	m := stored.(*memory)
	next, err := c.prepare(ctx, pass.Resource)
	if err != nil {
		return err
	}
	request := pass.Resource.Status.LastChangeRequest
	if m.running != nil && m.running.requestID != request.ID {
		m.running.cancel(context.Canceled)
		<-m.running.ended
		m.running = nil
	}
	if m.last != nil && m.last.requestID != request.ID {
		m.last = nil
	}
	// A failure that has just come in is tried again only after the loop's back-off.
	justFailed := m.collect(pass) && m.last.err != nil
	if m.running == nil && !justFailed && m.isDue(next) {
		next.probe = m.last == nil || m.last.err != nil
		m.running = c.start(next)
		awaitBriefly(m.running.ended)
		m.running.detached.Store(true)
		m.collect(pass)
	}
	// The round has changed the notes beside the local snapshots.
	now, err := c.prepare(ctx, pass.Resource)
	if err != nil {
		return err
	}
	pass.Publish(m.observation(now))
	return m.outcome(now, request.Pending())
}

func (c *controller) prepare(ctx context.Context, target *resource.Resource) (*round, error) {
	r := &round{target: target, store: c.Store, archive: backup.Archive{Local: c.Snapshots}}
	var referrers []*resource.Resource
	err := c.Store.Read(ctx, func(tx *store.Tx) (err error) {
		if server := r.spec().SFTP; server != nil {
			key, err := tx.Get(server.PrivateKeyID)
			if err != nil {
				return err
			}
			r.key = key.Spec.(*machine.KeySpec)
		}
		referrers, err = tx.Referrers(target.Key())
		return err
	})
	if err != nil {
		return nil, err
	}
	all, err := c.Snapshots.List("")
	if err != nil {
		return nil, err
	}
	byCluster := map[string][]snapshot.Info{}
	for _, about := range all {
		byCluster[about.ClusterID] = append(byCluster[about.ClusterID], about)
	}
	for _, cluster := range referrers {
		spec, isSource := cluster.Spec.(Source)
		if !isSource {
			continue
		}
		_, keep := spec.CopiesTo()
		own := slices.DeleteFunc(byCluster[cluster.Key()], func(about snapshot.Info) bool { return !about.IsOf(cluster) })
		r.sources = append(r.sources, source{cluster: cluster, keep: keep, snapshots: own})
	}
	r.deleted, err = c.Snapshots.Deleted(target.Key())
	return r, err
}

func (m *memory) isDue(next *round) bool {
	if m.last == nil {
		return true
	}
	if !isClosed(m.last.returned) {
		return false // each further try would hang too, and would hold a thread
	}
	schedule := next.spec().State
	stateDue := schedule.isOn() && time.Since(m.last.result.lastStateBackup) >= schedule.every()
	return m.last.err != nil || m.last.digest != next.digest() || stateDue || time.Since(m.endedAt) >= checkPeriod
}

// collect takes in a job that has ended, and tells whether there was one.
func (m *memory) collect(pass *reconcile.Pass) bool {
	if m.running == nil || !isClosed(m.running.ended) {
		return false
	}
	m.last = m.running
	m.running = nil
	m.endedAt = time.Now()
	for _, message := range m.last.result.events {
		pass.Report(resource.Event{Type: resource.EventStep, Step: StepCopy, Message: message})
	}
	return true
}

// observation keeps the last figures of a target that does not answer.
func (m *memory) observation(now *round) reconcile.Observation {
	status := resource.StatusOrZero[Status](now.target)
	status.Pending = now.pending()
	if m.last == nil {
		if now.target.Status.Observed == nil {
			return reconcile.Observation{}
		}
		return reconcile.Observation{Status: &status}
	}
	found := m.last.result
	status.Up = m.last.err == nil
	if status.Up {
		status.Snapshots = found.snapshots
	}
	if status.Up || !found.lastStateBackup.IsZero() {
		status.LastStateBackup = found.lastStateBackup
	}
	observation := reconcile.Observation{Status: &status}
	if len(found.damaged) > 0 {
		const message = "these snapshots are damaged in the snapshot directory, and were not copied: %s"
		observation.Warnings = []error{condition.New(SnapshotDamaged, message, strings.Join(found.damaged, ", ")).
			WithRemedy("save a new one, delete these, and check the daemon's disk")}
	}
	return observation
}

// outcome fails a pending request at once, since a new target that does not work is most likely mistyped.
func (m *memory) outcome(now *round, requested bool) error {
	if m.last == nil {
		return reconcile.Advancing("the first round of copying")
	}
	if m.last.err == nil {
		return nil
	}
	fault := condition.New(TargetFailed, "%s: %s", now.spec().String(), strings.TrimSuffix(m.last.err.Error(), ".")).
		WithRemedy("check the server, its free space and the login; the copying catches up by itself")
	if requested {
		return fault.NeedsOperator()
	}
	return fault
}

// Delete implements reconcile.Controller. The copies stay where they are.
func (c *controller) Delete(_ context.Context, pass *reconcile.Pass) error {
	if stored, found := c.memories.LoadAndDelete(pass.Resource.Key()); found && stored.(*memory).running != nil {
		stored.(*memory).running.cancel(context.Canceled)
		<-stored.(*memory).running.ended
	}
	return c.Snapshots.ForgetTarget(pass.Resource.Key())
}
