package plan

import (
	"cmp"
	"slices"
)

// Maintenance is what the spec, the operations and the clock ask of a cluster beside its membership.
type Maintenance struct {
	PasswordDue bool
	// SnapshotDue is on request.
	SnapshotDue, ScheduledSnapshotDue, PreUpgradeSnapshotDue bool
	RotateDue, RetireDue, DrillDue                           bool
	// RollingBack says that the wanted version is the one that the cluster ran before.
	RollingBack bool
	// NoSpace is etcd's alarm, and CanCompact says that history can be dropped to make room.
	NoSpace, CanCompact bool
	// Corrupt is etcd's alarm, and Consistent says that all members have just been found to have the same data.
	Corrupt, Consistent bool
	// BackupFault is why the last scheduled snapshot has failed. It holds up nothing else.
	BackupFault error
	// VersionRefused is why no member may change its version.
	VersionRefused error
	// MaintenanceFault is why a step of maintenance or of a restore has failed in this pass.
	MaintenanceFault error
}

// MemberMaintenance is what one member needs.
type MemberMaintenance struct {
	// WrongVersion says that it is set to another version than the wanted one.
	WrongVersion bool
	// WrongOffer says that its VM does not have the offers of the spec.
	WrongOffer bool
	// Fragmented says that defragmenting would free much.
	Fragmented, NearQuota bool
	// HasSpare says that there is another VM for it. That is asked only about one that is unusable or given up.
	HasSpare bool
	// FailedSource says that the last snapshot from it has failed.
	FailedSource bool
	// Uploaded says that its host has the snapshot to restore, and CanStage that it has the room to restore it.
	Uploaded, CanStage bool
	// Uncompared says that its data is due to be compared with the others', which must wait while it leads.
	Uncompared bool
	// HasDrill says that its host has files of a restore drill, and CanDrill that it has the room for one.
	HasDrill, CanDrill bool
}

// stable says that every member is in place, healthy and up to date.
func (s State) stable() bool {
	return s.Known() && len(s.Members) == s.count(func(m Member) bool {
		// One whose run fails may still be upgraded, since the bundle may have dropped its version.
		awaitsUpgrade := m.WrongVersion && m.Unfit != nil && s.VersionRefused == nil
		return m.Settled() && m.Manageable() && !m.Stale && (!m.NeedsRun || awaitsUpgrade)
	})
}

// maintenanceStep changes members one at a time, and only in a stable cluster. Snapshots and the password need less.
func (s State) maintenanceStep() *Step {
	if !s.Known() || !s.AuthEnabled {
		return nil
	}
	serving := leaderLast(s.filter(func(m Member) bool { return m.HealthyVoter() && m.Manageable() }))
	slices.SortStableFunc(serving, func(a, b Member) int { return TrueFirst(!a.FailedSource, !b.FailedSource) })
	when := func(due bool, a Action) *Step {
		if !due {
			return nil
		}
		return onOne(a, serving)
	}
	switch {
	case s.Job.running():
		return when(s.PasswordDue && s.MaintenanceFault == nil, SetPassword)
	case s.MaintenanceFault != nil:
		return when(s.ScheduledSnapshotDue, ScheduledSnapshot)
	}
	next := cmp.Or(when(s.PasswordDue, SetPassword), when(s.SnapshotDue, Snapshot))
	if s.stable() {
		toUpgrade := s.filter(func(m Member) bool { return m.WrongVersion && s.VersionRefused == nil })
		next = cmp.Or(next,
			when(s.Corrupt && s.Consistent, ClearCorruptAlarm),
			when(s.NoSpace && s.CanCompact, Compact),
			s.asFollower(onOne(Defragment, leaderLast(s.filter(func(m Member) bool { return m.Fragmented })))),
			when(s.NoSpace && !s.Any(func(m Member) bool { return m.NearQuota }), ClearAlarm),
			when(len(toUpgrade) > 0 && s.PreUpgradeSnapshotDue, PreUpgradeSnapshot),
			onOne(Upgrade, leaderLast(toUpgrade)),
			when(s.RotateDue, RotateCA),
			when(s.RetireDue, RetireCA),
			onOne(Move, leaderLast(s.filter(func(m Member) bool { return m.WrongOffer && s.Shortage == nil }))),
		)
	}
	return cmp.Or(next, when(s.ScheduledSnapshotDue, ScheduledSnapshot), s.comparisonStep(), s.drillStep())
}

// comparisonStep only moves leadership. The comparison itself is a part of the next observation.
func (s State) comparisonStep() *Step {
	if !s.stable() || len(s.Members) == 1 {
		return nil
	}
	return s.asFollower(onOne(TransferLeadership, s.filter(func(m Member) bool { return m.Uncompared && m.Leads })))
}

// CanAffordDrill says that the cluster has nothing to repair or to change, and so a host to spare for a while.
func (s State) CanAffordDrill() bool {
	return s.stable() && !s.NoSpace && !s.Any(func(m Member) bool { return m.RestartDue || m.RebootDue || m.WrongVersion })
}

// drillStep spares the leader, unless only its host has the room.
func (s State) drillStep() *Step {
	if !s.DrillDue || !s.CanAffordDrill() {
		return nil
	}
	hosts := leaderLast(slices.Clone(s.Members))
	slices.SortStableFunc(hosts, func(a, b Member) int { return TrueFirst(a.CanDrill, b.CanDrill) })
	return onOne(Drill, hosts)
}

// clearDrillStep removes what a drill has left that was cut short.
func (s State) clearDrillStep() *Step {
	if s.Job.Action == Drill {
		return nil
	}
	return onAll(ClearDrill, s.filter(func(m Member) bool { return m.HasDrill && m.Manageable() && m.Admitted }))
}

// rollbackStep gives its old version back to a member that does not come up on the new one.
func (s State) rollbackStep() *Step {
	if !s.RollingBack || s.VersionRefused != nil || !s.canSpareUnhealthy() {
		return nil
	}
	return onOne(Upgrade, s.filter(func(m Member) bool { return m.WrongVersion && m.Manageable() && !m.Healthy }))
}

// CopiesData says that the step passes a member's data on, which must not be done with data that differs.
func (s Step) CopiesData() bool { return s.TakesSnapshot() || s.Action == AddLearner }

// TakesSnapshot says that the step saves one.
func (s Step) TakesSnapshot() bool {
	return slices.Contains([]Action{Snapshot, ScheduledSnapshot, PreUpgradeSnapshot, SaveSurvivor}, s.Action)
}
