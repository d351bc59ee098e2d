package etcd

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/kinds/etcd/plan"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// A step whose time grows with the database starts a job, which goes on beside the passes so that they can repair the
// cluster meanwhile. A job never writes to the store: the pass that finds it ended does. So a killed daemon loses
// only the time, and the step is due again.

const (
	// jobWait is how long the step waits. That sees most jobs to their end.
	jobWait = 5 * time.Second

	firstJobPause = 2 * time.Second
	lastJobPause  = 15 * time.Minute
	// jobPatience is how long a job may keep failing before its request does. Each try that takes long would
	// otherwise start the failure timeout anew.
	jobPatience = 10 * time.Minute
	// progressPeriod is the least time between two events that tell a job's progress.
	progressPeriod = 20 * time.Second
)

// job is the work of one step.
type job struct {
	// subject follows the words "waiting for".
	subject string
	// operationID, if set, is the operation without which the job is not wanted.
	operationID string
	// run must not use the cluster or its members, which belong to the pass that has made it.
	run func(context.Context, *meter) error
	// finish, if set, records a success in whichever pass finds it.
	finish func(*cluster) error

	step  plan.Step
	meter meter
	// underAlarm says that NOSPACE had been raised when the job began.
	underAlarm bool
	reported   time.Time

	cancel context.CancelFunc
	// detached says that no step waits any longer, so that the end needs a new pass.
	detached atomic.Bool
	ended    chan struct{}
	err      error
}

// failure is a run of failed jobs.
type failure struct {
	err       error
	count     int
	first     time.Time
	retryAt   time.Time
	memberKey string
	// requests are those that were pending. A newer one ends the pause.
	requests string
}

// jobFor prepares a job. It returns nil if there is nothing to do after all.
type jobFor func(*cluster, context.Context, *member) (*job, error)

// inBackground is for a step on one member.
func inBackground(prepare jobFor) stepWork {
	return func(c *cluster, ctx context.Context, s plan.Step) error {
		j, err := prepare(c, ctx, c.member(s.Members[0].Key))
		if err != nil {
			c.noteFailure(s, err)
		}
		if j == nil {
			return nil
		}
		c.startJob(j, s)
		select {
		case <-j.ended:
		case <-ctx.Done():
		case <-time.After(jobWait):
		}
		j.detached.Store(true)
		return c.collectJob()
	}
}

func (c *cluster) startJob(j *job, s plan.Step) {
	cancelled, cancel := context.WithCancel(context.Background())
	j.step = s
	j.underAlarm = c.seen.NoSpace
	j.cancel = cancel
	j.ended = make(chan struct{})
	c.memory.job = j
	wake := c.Wake
	key := c.Resource.Key()
	c.Background(func(ctx context.Context) {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		defer context.AfterFunc(cancelled, stop)()
		j.err = j.run(ctx, &j.meter)
		close(j.ended)
		if j.detached.Load() && ctx.Err() == nil {
			wake(Kind, key)
		}
	})
}

func (j *job) hasEnded() bool {
	select {
	case <-j.ended:
		return true
	default:
		return false
	}
}

// collectJob takes in the outcome of a job that has ended. Only a failure of the store is an error, and then the job
// stays for the next pass.
func (c *cluster) collectJob() error {
	j := c.memory.job
	if j == nil || !j.hasEnded() {
		return nil
	}
	err := j.err
	if err == nil && j.finish != nil {
		err = j.finish(c)
	}
	if ended := c.Err(); ended != nil {
		return ended
	}
	c.memory.cancelJob()
	if err != nil {
		c.noteFailure(j.step, err)
		return nil
	}
	if j.step.Action != plan.Drill {
		*c.memory.failureOf(j.step.Action) = failure{}
	}
	return nil
}

// cancelJob forgets the job, and does not wait for it to end.
func (m *memory) cancelJob() {
	if m.job != nil {
		m.job.cancel()
		m.job = nil
	}
}

func (m *memory) failureOf(action plan.Action) *failure {
	if action == plan.ScheduledSnapshot {
		return &m.failedBackup
	}
	return &m.failed
}

func (c *cluster) noteFailure(s plan.Step, cause error) {
	f := c.memory.failureOf(s.Action)
	f.first = since(f.first, true)
	f.retryAt = time.Now().Add(doubled(firstJobPause, f.count, lastJobPause))
	f.count++
	f.memberKey = s.Members[0].Key
	f.requests = c.pendingRequests()
	f.err = stepFailed(s.String(), cause)
	if time.Since(f.first) >= jobPatience {
		f.err = condition.New(condition.StepFailed, "%w", f.err).NeedsOperator()
	}
	// The pause may be over before the pass is, which must not try for ever.
	if s.Action != plan.ScheduledSnapshot {
		c.maintenanceFault = errors.Join(c.maintenanceFault, f.err)
	}
}

func (c *cluster) pendingRequests() string {
	ids := []string{c.Resource.Status.LastChangeRequest.ID}
	for _, o := range c.Operations() {
		ids = append(ids, o.ID)
	}
	return strings.Join(ids, " ")
}

// cancelUnwantedJob ends the job of an operation that is over, and any that would hold up a restore.
func (c *cluster) cancelUnwantedJob() {
	if c.memory.failed.requests != c.pendingRequests() {
		c.memory.failed = failure{}
	}
	if c.spec.Backup.Disabled {
		c.memory.failedBackup = failure{}
	}
	j := c.memory.job
	if j == nil {
		return
	}
	_, restoring := c.pendingRestore()
	stillAsked := slices.ContainsFunc(c.Operations(), func(o store.Operation) bool { return o.ID == j.operationID })
	if !stillAsked && (j.operationID != "" || restoring && !j.hasEnded()) {
		c.memory.cancelJob()
	}
}

// superviseJob tells of the job's progress. It also makes a scheduled snapshot give way when writes are refused, and
// a drill whenever the cluster needs its host.
func (c *cluster) superviseJob() {
	j := c.memory.job
	switch {
	case j == nil, j.hasEnded():
	case j.step.Action == plan.ScheduledSnapshot && c.seen.NoSpace && !j.underAlarm:
		c.memory.cancelJob()
	case j.step.Action == plan.Drill && !c.seen.CanAffordDrill():
		c.memory.cancelJob()
		c.seen.Job = plan.Job{}
	// Any other job's progress is the cluster's message, and so an event already.
	case j.step.Action == plan.Snapshot && time.Since(j.reported) >= progressPeriod:
		j.reported = time.Now()
		c.Report(resource.Event{Type: resource.EventStep, Step: string(plan.Snapshot), Message: j.describe()})
	}
}

func (c *cluster) listJob(seen *plan.State) {
	failed := c.memory.failed
	backup := c.memory.failedBackup
	for i := range seen.Members {
		key := seen.Members[i].Key
		seen.Members[i].FailedSource = key == failed.memberKey || key == backup.memberKey
	}
	j := c.memory.job
	if j != nil {
		seen.Job = plan.Job{Action: j.step.Action, Progress: j.describe()}
	}
	if time.Now().Before(failed.retryAt) && seen.MaintenanceFault == nil {
		seen.MaintenanceFault = failed.err
	}
	if seen.Job.Action != plan.ScheduledSnapshot {
		seen.BackupFault = backup.err
	}
	seen.ScheduledSnapshotDue = seen.ScheduledSnapshotDue && !time.Now().Before(backup.retryAt)
}

// continuingOperations holds the snapshots and drills that are under way, or that wait for another job.
func (c *cluster) continuingOperations() []store.Operation {
	if c.seen.Job.Action == "" {
		return nil
	}
	continuing := c.requestedDrills()
	if asked, pending := c.Operation(VerbSnapshot); pending {
		continuing = append(continuing, asked)
	}
	return continuing
}

func (j *job) describe() string {
	if _, _, progress := j.meter.read(); progress != "" {
		return j.subject + ": " + progress
	}
	return j.subject
}

// blocks may be asked of no job.
func (j *job) blocks(m *member) bool {
	return j != nil && j.step.Action == plan.Defragment && j.step.Has(m.key) && !j.hasEnded()
}

// status is nil unless there is a job that transfers a snapshot.
func (j *job) status() *Transfer {
	if j == nil {
		return nil
	}
	done, total, _ := j.meter.read()
	if total == 0 {
		return nil
	}
	return &Transfer{
		Step: string(j.step.Action), Machine: j.step.Members[0].Machine,
		Bytes: done, TotalBytes: total, Message: j.describe(),
	}
}
