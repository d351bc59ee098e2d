package plan

import (
	"cmp"
	"errors"
	"slices"

	"airlift.example/airlift/internal/condition"
)

// Next decides what to do. With no step left to take it returns nil, and an error unless the cluster is as its spec
// says. That is a Progress, or else a fault.
func Next(s State) (*Step, error) {
	s.Phase = s.ProvenPhase()
	if err := s.obstacle(); err != nil {
		return nil, err
	}
	if next := s.clearDrillStep(); next != nil {
		return next, nil
	}
	if s.Restore.Pending {
		// An earlier restore that has given up the old cluster is seen through, since this one may fail.
		if next := cmp.Or(s.switchoverStep(), s.readdressStep(), s.restoreStep()); next != nil {
			return next, nil
		}
		return nil, s.diagnoseRestore()
	}
	if s.Phase == New {
		if next := s.creationStep(); next != nil {
			return next, nil
		}
		return nil, s.diagnose(nil)
	}
	change, wait := s.membershipStep()
	next := cmp.Or(
		s.switchoverStep(),
		s.undrainStep(),
		s.drainStep(),
		s.addressStep(),
		s.rollbackStep(),
		s.hostStep(),
		s.accessStep(),
		s.rebuildStep(),
		s.autoReplaceStep(),
		change,
		s.rollingRestartStep(),
		s.maintenanceStep(),
		onAll(RemoveUpload, s.filter(func(m Member) bool { return m.HasUpload && m.Manageable() && !m.foreign() })),
	)
	if next != nil {
		return next, nil
	}
	return nil, s.diagnose(wait)
}

// obstacle is what stops all work: a sign that the store does not tell the truth.
func (s State) obstacle() error {
	var errs []error
	for _, m := range s.Members {
		fault := cmp.Or(m.Fault, m.Unfit)
		takenOver := m.Wanted && m.Admitted && condition.Has(fault, condition.OtherOwner)
		if takenOver || condition.Has(fault, condition.HostAhead) {
			errs = append(errs, m.Attribute(fault))
		}
	}
	return errors.Join(errs...)
}

// creationStep changes no host until all can be changed: a cluster is bootstrapped by all of its members.
func (s State) creationStep() *Step {
	if next := cmp.Or(s.releaseStep(), s.claimStep(), s.giveBackStep()); next != nil {
		return next
	}
	if s.Any(func(m Member) bool { return !m.Manageable() || m.Unfit != nil }) {
		return nil
	}
	return cmp.Or(s.convergeStep(), onAll(Bootstrap, s.Members))
}

func (s State) releaseStep() *Step {
	return onAll(Release, s.filter(func(m Member) bool {
		// Data under our mark that the record does not know means an old record. Only a list can tell that it may go.
		mayBeOurs := !s.Listed && m.Marked && m.foreign()
		return !m.Wanted && m.Role == NotMember && !mayBeOurs
	}))
}

func (s State) claimStep() *Step {
	return onAll(Claim, s.filter(func(m Member) bool { return m.Wanted && m.Vacant && s.Shortage == nil }))
}

// giveBackStep exchanges an unusable host only for another. With none to be had the cluster
// keeps it, so that the status shows its fault and the work goes on once that is fixed.
func (s State) giveBackStep() *Step {
	if s.MaintenanceFault != nil {
		return nil
	}
	return onOne(GiveBack, s.filter(func(m Member) bool { return m.Unusable() && m.HasSpare }))
}

func (s State) convergeStep() *Step {
	mayRun := func(m Member) bool { return m.Manageable() && m.NeedsRun && m.Unfit == nil && s.worthRepair(m) }
	return cmp.Or(
		onAll(Prepare, s.filter(mayRun)),
		onAll(Mark, s.filter(func(m Member) bool { return m.Ready() && m.MarkBehind && m.Wanted })),
	)
}

// worthRepair leaves out an unwanted member unless it serves, or its vote may be what the cluster lacks.
func (s State) worthRepair(m Member) bool {
	mayBeNeeded := !s.Known() || s.Phase < Bootstrapped || m.Votes() && !s.hasHealthyQuorum()
	return m.Wanted || m.Admitted && (mayBeNeeded || m.HealthyVoter())
}

// hostStep is the work that needs no answer from the cluster, and takes no serving member down.
func (s State) hostStep() *Step {
	// Its old configuration may be why it is unhealthy.
	spare := s.filter(func(m Member) bool {
		return !m.Healthy && !m.Blocked && s.mayResume(m) && s.canSpareUnhealthy()
	})
	return cmp.Or(
		s.convergeStep(),
		onAll(Bootstrap, s.filter(s.mayBootstrap)),
		s.reviveStep(),
		onOne(Reboot, only(spare, Member.needsReboot)),
		onOne(Restart, only(spare, Member.needsRestart)),
	)
}

// mayBootstrap needs a sight of every first member that stays, since an open port on one would prove the record old.
func (s State) mayBootstrap(m Member) bool {
	unseen := s.Any(func(other Member) bool { return other.Admitted && other.Wanted && other.Fault != nil })
	neverRan := !m.Running && !m.HasData && !m.Started
	return s.Phase == Bootstrapping && !unseen && m.Admitted && m.Ready() && neverRan
}

// mayResume leaves out data that is known to be of a former member.
func (s State) mayResume(m Member) bool {
	return m.HasData && !m.Former && s.worthRepair(m) && (!s.Known() || m.Votes() || m.Started)
}

// canSpareUnhealthy allows for a member that still votes although it serves no client. It
// can be spared if the others are a quorum, or if it is known that nobody is served anyway.
func (s State) canSpareUnhealthy() bool {
	if s.Known() {
		return s.hasHealthyQuorum()
	}
	return !s.Any(func(m Member) bool { return m.Healthy || m.Admitted && m.Fault != nil })
}

// accessStep lets clients in, and only once etcd demands a login.
func (s State) accessStep() *Step {
	awaited := func(m Member) bool { return m.Wanted && m.Votes() && !m.Healthy && !m.Lost() }
	switch {
	case !s.Known(), s.Phase < Bootstrapped && s.Any(awaited):
		return nil
	case !s.AuthEnabled:
		return onOne(EnableAuth, s.filter(func(m Member) bool { return m.Manageable() && m.Votes() && m.Healthy }))
	}
	return onAll(OpenClientPort, s.filter(func(m Member) bool {
		return m.Manageable() && m.HealthyVoter() && m.Wanted && !m.Open
	}))
}

// rollingRestartStep waits until all are in place and healthy, so it stops at the first that does not come back.
func (s State) rollingRestartStep() *Step {
	if !s.Known() || !s.allSettled() || s.Job.running() {
		return nil
	}
	return s.asFollower(cmp.Or(
		onOne(Reboot, leaderLast(s.filter(Member.needsReboot))),
		onOne(Restart, leaderLast(s.filter(Member.needsRestart))),
	))
}

// asFollower puts a transfer of leadership before a step that stalls or stops the leader. A stalled leader
// stays the leader and renews no lease, so leases expire although their clients keep them alive.
func (s State) asFollower(next *Step) *Step {
	if next == nil || !next.Members[0].Leads {
		return next
	}
	successors := s.filter(func(m Member) bool { return m.HealthyVoter() && !m.Leads })
	switch {
	case len(successors) == 0:
		return next
	case s.Stalled != nil:
		return nil
	}
	// Leadership goes to a member that has had its turn, so that it need not move again.
	waiting := func(m Member) bool {
		return m.Stale || m.Fragmented || m.WrongVersion || m.RestartDue || m.RebootDue || m.NewAddress
	}
	successor := slices.MinFunc(successors, func(a, b Member) int { return TrueFirst(!waiting(a), !waiting(b)) })
	return &Step{Action: TransferLeadership, Members: next.Members, Successor: successor}
}

func leaderLast(members []Member) []Member {
	return slices.SortedStableFunc(slices.Values(members), func(a, b Member) int { return TrueFirst(!a.Leads, !b.Leads) })
}

func only(members []Member, test func(Member) bool) []Member {
	return slices.DeleteFunc(slices.Clone(members), func(m Member) bool { return !test(m) })
}

func onAll(a Action, members []Member) *Step {
	if len(members) == 0 {
		return nil
	}
	return &Step{Action: a, Members: members}
}

func onOne(a Action, members []Member) *Step { return onAll(a, members[:min(1, len(members))]) }
