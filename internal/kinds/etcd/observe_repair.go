package etcd

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/kinds/etcd/plan"
	"airlift.example/airlift/internal/view"
)

const (
	// walRoom is for two files of the WAL, each of which etcd allocates whole.
	walRoom = 128 << 20
	// A process that is not stopped is taken for hung only once it has had slowestStart to index its database, and has
	// then been unhealthy for hungAfter.
	slowestStart = 5 * time.Minute
	hungAfter    = 2 * time.Minute
	// leastTransfer is more than the files of a learner that has received nothing.
	leastTransfer = 1 << 20

	firstRepairPause = time.Minute
	lastRepairPause  = time.Hour
)

// watch is what must be remembered of a member to judge it over time.
type watch struct {
	UnreachableSince time.Time `json:"unreachableSince,omitzero"`
	// UnhealthySince is set while etcd runs and does not serve. Position is then how far it has come, and AdvancedAt
	// when that last changed.
	UnhealthySince time.Time `json:"unhealthySince,omitzero"`
	Position       int64     `json:"position,omitempty"`
	AdvancedAt     time.Time `json:"advancedAt,omitzero"`
	// ComparedRun is the process whose data was last compared with the others'.
	ComparedRun string    `json:"comparedRun,omitempty"`
	ComparedAt  time.Time `json:"comparedAt,omitzero"`
	// Repairs counts the rebuilds and forced restarts since the member was last found sound.
	Repairs    int       `json:"repairs,omitempty"`
	RepairedAt time.Time `json:"repairedAt,omitzero"`

	Restart restartMark `json:"restart,omitzero"`
	// RebootedAt is set until the member serves again.
	RebootedAt time.Time `json:"rebootedAt,omitzero"`
}

// since returns when a state began that may hold now, or zero if it does not.
func since(began time.Time, holds bool) time.Time {
	switch {
	case !holds:
		return time.Time{}
	case began.IsZero():
		return time.Now()
	}
	return began
}

func lastedFor(began time.Time, duration time.Duration) bool {
	return !began.IsZero() && time.Since(began) >= duration
}

// observeFailure tells why a member's etcd cannot run, if that is so.
func (c *cluster) observeFailure(ctx context.Context, m *member, state plan.Member) error {
	if state.Healthy || !state.Admitted {
		return nil
	}
	var last exit
	if m.keepsExiting() {
		last = c.lastExit(ctx, m)
		last.reason = cmp.Or(last.reason, plan.Exiting)
	}
	// On a full disk the journal may be unable to tell, and each of systemd's tries runs for a moment.
	cannotRun := last.reason != "" || !state.Running || m.uptime() < startTimeout
	unexplained := last.cause == "" && cannotRun
	if unexplained && m.lacks(walRoom/2) {
		last.reason = plan.DiskFull
	}
	return c.explain(m, last)
}

// lastExit returns the zero exit if the journal cannot be read.
func (c *cluster) lastExit(ctx context.Context, m *member) exit {
	journal, _ := m.Query(ctx, c.script("last_exits", nil))
	return parseExit(journal)
}

func (c *cluster) explain(m *member, last exit) error {
	kept := c.recordOf(m)
	message := "etcd keeps exiting"
	if last.cause != "" {
		message = "etcd cannot run, since " + last.cause
	}
	if last.quote != "" {
		message += fmt.Sprintf(" (%s)", last.quote)
	}
	switch {
	case last.reason == "":
		return nil
	case last.reason == plan.DiskFull:
		free, _ := m.freeBytes()
		return condition.New(plan.DiskFull, "disk full: etcd cannot write to %s (%s free)", c.spec.DataDir, view.Size(free)).
			WithRemedy("free %s or more there, and it starts by itself", view.Size(walRoom))
	case last.reason == plan.DiskFailed:
		return condition.New(plan.DiskFailed, "%s", message).
			WithRemedy("repair the disk, or run `airlift etcd replace %s %s`", c.commandName(), m.Slot)
	// A new version that stumbles over sound data would do so over a new copy too.
	case kept.Ran != "" && kept.Ran != kept.Version:
		return condition.New(plan.Exiting, "%s", message).WithRemedy("it last ran as version %s", kept.Ran)
	case last.reason == plan.DataDamaged:
		return condition.New(plan.DataDamaged, "%s", message)
	case last.cause != "":
		return condition.New(plan.Exiting, "%s", message).WithRemedy("fix that, and it starts by itself")
	}
	const remedy = "see `journalctl -u %s` there; if its data is the cause, run `airlift etcd rebuild %s %s`"
	return condition.New(plan.Exiting, "%s", message).WithRemedy(remedy, unit(), c.commandName(), m.Slot)
}

// listRepairs judges each member by its watch, which it brings up to date.
func (c *cluster) listRepairs(seen *plan.State) {
	for i, m := range c.members {
		if m.vacant() {
			continue
		}
		state := &seen.Members[i]
		m.followProgress(*state)
		state.Restarting = m.keepsExiting() && !m.mended
		state.Progress = c.progressOf(m, *state)
		state.Hung = state.Progress == "" && m.isHung(*state)
		state.BackOff = m.backOff()
		state.NoRoom = c.checkRoom(m, c.largestDatabase()+walRoom-m.sizeOf("member.removed"), "its rebuild")
		state.SeenDown = c.isSeenDown(*state, *seen)
		patience := c.spec.autoReplaceAfter()
		state.Overdue = patience > 0 && lastedFor(m.watch.UnreachableSince, patience) && state.Progress == ""
	}
}

func (m *member) followProgress(state plan.Member) {
	w := &m.watch
	w.UnreachableSince = since(w.UnreachableSince, state.Unreachable)
	if state.Healthy {
		w.RebootedAt = time.Time{}
	}
	w.UnhealthySince = since(w.UnhealthySince, state.Running && !state.Healthy && state.Admitted)
	// These are a snapshot that is being received, and a database that is being defragmented.
	position := m.sizeOf("member/snap/tmp*", "member/snap/db.tmp*")
	if state.Role == plan.Learner && m.receivedBytes() >= leastTransfer {
		position += m.sizeOf("member/snap/db", "member/snap/*.snap.db", "member/wal") + int64(m.figures.AppliedIndex)
	}
	switch {
	case w.UnhealthySince.IsZero():
		w.Position = 0
		w.AdvancedAt = time.Time{}
	case position != w.Position && position != 0:
		w.Position = position
		w.AdvancedAt = time.Now()
	}
}

// receivedBytes is how much of the data a member has that is catching up, by a snapshot or by the log.
func (m *member) receivedBytes() int64 {
	return cmp.Or(m.sizeOf("member/snap/tmp*", "member/snap/*.snap.db"), m.sizeOf("member/snap/db"))
}

func (c *cluster) progressOf(m *member, state plan.Member) string {
	recent := func(at time.Time, within time.Duration) bool { return !at.IsZero() && time.Since(at) < within }
	advancing := recent(m.watch.AdvancedAt, silenceLimit)
	switch {
	case state.Healthy, state.Failure != nil, m.Facts.Has("frozen"):
		return ""
	case recent(m.watch.RebootedAt, rebootTime) && state.Unfit == nil && !state.Drained:
		return "to reboot and serve again"
	case advancing && m.sizeOf("member/snap/db.tmp*") > 0:
		return "to be defragmented"
	case state.Blocked && !lastedFor(m.watch.UnhealthySince, silenceLimit):
		return "to be defragmented"
	case advancing:
		return "to catch up: " + describeProgress(m.receivedBytes(), c.largestDatabase(), m.uptime())
	}
	return ""
}

func (m *member) isHung(state plan.Member) bool {
	if m.Facts.Has("frozen") {
		return true
	}
	// One that answers and knows no leader is cut off or has no quorum, and a restart would change neither.
	cutOff := m.figures.known && !m.figures.HasLeader
	indexing := m.uptime() < slowestStart || time.Since(m.watch.AdvancedAt) < slowestStart
	return state.Ready() && !cutOff && !indexing && lastedFor(m.watch.UnhealthySince, hungAfter)
}

func (m *member) backOff() error {
	if m.watch.Repairs == 0 {
		return nil
	}
	next := m.watch.RepairedAt.Add(doubled(firstRepairPause, m.watch.Repairs-1, lastRepairPause))
	if !time.Now().Before(next) {
		return nil
	}
	const message = "it has failed again after a repair, so the next waits until %s"
	return condition.New(plan.BackingOff, message, next.UTC().Format(time.RFC3339)).
		WithRemedy("check the host's disk and memory, or replace the instance")
}

func doubled(first time.Duration, times int, most time.Duration) time.Duration {
	return min(first<<min(times, 16), most)
}

// checkRoom is given what needs the room, such as "its rebuild".
func (c *cluster) checkRoom(m *member, needed int64, what string) error {
	if !m.lacks(needed) {
		return nil
	}
	free, _ := m.freeBytes()
	const message = "%s needs %s in %s, which has %s free"
	short := condition.New(plan.LowDisk, message, what, view.Size(needed), c.spec.DataDir, view.Size(free))
	if aside := m.sizeOf("member.*"); aside > 0 {
		return short.WithRemedy("free some space; data that was set aside there, as member.*, takes %s", view.Size(aside))
	}
	return short.WithRemedy("free some space")
}

// isSeenDown needs the word of every healthy voter.
func (c *cluster) isSeenDown(subject plan.Member, seen plan.State) bool {
	if !seen.Known() || subject.Healthy {
		return false
	}
	return !seen.Any(func(other plan.Member) bool {
		told := c.member(other.Key).figures
		return other.HealthyVoter() && (!told.known || told.ActivePeers[subject.MemberID])
	})
}
