package plan

import (
	"cmp"

	"airlift.example/airlift/internal/condition"
)

// Repair is what is known of a member that does not serve as it should.
type Repair struct {
	// Failure is why etcd keeps exiting, or cannot run. Its reason is DataDamaged if the data is the cause.
	Failure error
	// Restarting says that systemd starts it again and again, so that one more start would add nothing.
	Restarting bool
	// Hung says that the process runs and gets nowhere.
	Hung bool
	// Progress is set while the member is on its way back by itself. It follows "waiting for" and the member's label.
	Progress string
	// Blocked says that the cluster's job keeps the member from serving.
	Blocked bool
	// BackOff is set while the last repair is too recent for another, since the member has not been sound after it.
	BackOff error
	// NoRoom is set if the disk cannot hold a second copy of the data.
	NoRoom error
	// SeenDown says that no healthy voter is connected to it, and Overdue that its host has been out of reach for
	// longer than the spec's autoReplaceAfter.
	SeenDown, Overdue bool
}

// reviveStep makes the repairs that keep a member's data and its place, the cheapest first.
func (s State) reviveStep() *Step {
	resumable := s.filter(func(m Member) bool { return m.Manageable() && s.mayResume(m) })
	mayKill := func(m Member) bool {
		belongs := m.Manageable() && (s.mayResume(m) || m.Wanted && m.isJoining())
		return belongs && m.Hung && m.BackOff == nil && s.canSpareUnhealthy()
	}
	return cmp.Or(
		onAll(FixOwnership, only(resumable, func(m Member) bool { return m.Misowned })),
		onAll(Start, only(resumable, func(m Member) bool { return !m.Running && !m.Restarting })),
		onOne(RestartHung, s.filter(mayKill)),
	)
}

// rebuildStep only decides. The member is then one that must leave, and afterwards one to add, as after a wipe.
func (s State) rebuildStep() *Step {
	if !s.Known() || !s.reconfigurable() {
		return nil
	}
	// A learner gets its data from the leader.
	wrongLeader := s.filter(func(m Member) bool { return m.Differs && m.Leads && m.Healthy })
	if next := s.asFollower(onOne(Rebuild, wrongLeader)); next != nil && next.Action == TransferLeadership {
		return next
	}
	return onOne(Rebuild, s.filter(func(m Member) bool {
		return m.needsRebuild() && m.Ready() && s.rebuildObstacle(m) == nil
	}))
}

func (m Member) needsRebuild() bool {
	countedOn := m.Votes() || m.Role == Learner && m.Started || m.isJoining()
	broken := m.Differs || condition.Has(m.Failure, DataDamaged)
	return m.Wanted && m.HasData && countedOn && !m.awaitsRemoval() && (broken || m.RebuildAsked)
}

func (s State) rebuildObstacle(m Member) error {
	underWay := s.filter(func(other Member) bool {
		return other.Key != m.Key && other.Rebuilding != 0 && other.Wanted && other.Manageable()
	})
	switch {
	case !s.othersKeepQuorum(m):
		return condition.New(ChangeWaiting, "its rebuild waits until the other members are a healthy quorum")
	case len(underWay) > 0:
		return condition.New(ChangeWaiting, "its rebuild waits for that of instance %s", underWay[0].ID)
	case m.NoRoom != nil:
		return m.NoRoom
	case !m.RebuildAsked:
		return m.BackOff
	}
	return nil
}

// followList ends what held only for an id that the list no longer has.
func (m *Member) followList() {
	if m.Role == NotMember {
		m.Differs = false
	}
	if m.Settled() && !m.awaitsRemoval() {
		m.Rebuilding = 0
	}
}

// autoReplaceStep needs the other members' word too, since a host that only Airlift cannot reach is not dead.
func (s State) autoReplaceStep() *Step {
	joining := s.Any(func(m Member) bool { return m.Wanted && !m.Votes() && !m.Unreachable })
	if !s.reconfigurable() || s.MaintenanceFault != nil || joining {
		return nil
	}
	return onOne(AutoReplace, s.filter(func(m Member) bool { return s.IsGivenUp(m) && m.HasSpare }))
}

// IsGivenUp says that the member is to move to a spare, if there is one.
func (s State) IsGivenUp(m Member) bool {
	return m.Wanted && m.Overdue && m.SeenDown && s.othersKeepQuorum(m)
}
