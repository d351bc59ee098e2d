package etcd

import (
	"cmp"
	"errors"
	"slices"

	"airlift.example/airlift/agent"
)

// nextStep decides what to do, and does no I/O. With no step left to take it
// returns nil, and an error unless the cluster is as its spec says.
func nextStep(s situation) (*step, error) {
	s.phase = s.provenPhase()
	if err := s.obstacle(); err != nil {
		return nil, err
	}
	if s.restore.pending {
		// An earlier restore that has given up the old cluster is seen through, since this one may fail.
		if next := cmp.Or(s.successionStep(), s.restoreStep()); next != nil {
			return next, nil
		}
		return nil, s.restoreTrouble()
	}
	if s.phase == unborn {
		if next := s.birthStep(); next != nil {
			return next, nil
		}
		return nil, s.trouble(nil)
	}
	change, wait := s.membershipStep()
	if next := cmp.Or(s.successionStep(), s.rollbackStep(), s.hostStep(), s.accessStep(), change, s.rollStep(), s.choreStep()); next != nil {
		return next, nil
	}
	return nil, s.trouble(wait)
}

// obstacle is what stops all work: a sign that the store does not tell the truth.
func (s situation) obstacle() error {
	var errs []error
	for _, m := range s.seats {
		fault := cmp.Or(m.fault, m.unfit)
		if errors.Is(fault, agent.ErrHostAhead) || errors.Is(fault, agent.ErrOtherOwner) && m.wanted && m.Admitted {
			errs = append(errs, m.says(fault))
		}
	}
	return errors.Join(errs...)
}

// birthStep changes no host until all can be changed: a cluster is founded by all of its members.
func (s situation) birthStep() *step {
	if next := cmp.Or(s.releaseStep(), s.claimStep(), s.giveBackStep()); next != nil {
		return next
	}
	if s.any(func(m seat) bool { return !m.workable() || m.unfit != nil }) {
		return nil
	}
	return cmp.Or(s.convergeStep(), onAll(bootstrap, s.seats))
}

func (s situation) releaseStep() *step {
	// Data under our mark that the record does not know means an old record, and only a list can tell that it may go.
	return onAll(release, s.those(func(m seat) bool {
		return !m.wanted && m.standing == outside && (s.listed || !m.marked || !m.foreign())
	}))
}

func (s situation) claimStep() *step {
	return onAll(claim, s.those(func(m seat) bool { return m.wanted && m.vacant && s.shortage == nil }))
}

func (s situation) convergeStep() *step {
	return cmp.Or(
		onAll(prepare, s.those(func(m seat) bool { return m.workable() && m.needsRun && m.unfit == nil && s.worthCare(m) })),
		onAll(mark, s.those(func(m seat) bool { return m.ready() && m.markBehind && m.wanted })),
	)
}

// worthCare leaves out an unwanted seat unless it serves, or its vote may be what the cluster lacks.
func (s situation) worthCare(m seat) bool {
	short := !s.known() || s.phase < founded || m.votes() && s.count(seat.dependable) < quorum(s.count(seat.votes))
	return m.wanted || m.Admitted && (short || m.dependable())
}

// hostStep is the work that needs no answer from the cluster, and takes no serving member down.
func (s situation) hostStep() *step {
	return cmp.Or(
		s.convergeStep(),
		onAll(bootstrap, s.those(s.mayFound)),
		onAll(start, s.those(func(m seat) bool { return m.workable() && !m.running && s.mayResume(m) })),
		// Its old configuration may be what ails it.
		onOne(restart, s.those(func(m seat) bool { return m.wantsRestart() && !m.healthy && s.mayResume(m) && s.maySpareAiling() })),
	)
}

// mayFound needs a sight of every founder that stays, since an open port on one would prove the record old.
func (s situation) mayFound(m seat) bool {
	unseen := s.any(func(other seat) bool { return other.Admitted && other.wanted && other.fault != nil })
	return s.phase == founding && !unseen && m.Admitted && m.ready() && !m.running && !m.hasData && !m.started
}

// mayResume leaves out data that is known to be of a former member.
func (s situation) mayResume(m seat) bool {
	return m.hasData && !m.Former && s.worthCare(m) && (!s.known() || m.votes() || m.started)
}

// wantsRestart needs the member's data and repaired files, without which it might not come back.
func (m seat) wantsRestart() bool { return m.ready() && m.running && m.stale && m.hasData }

// maySpareAiling allows for a member that still votes although it serves no client. It
// can be spared if the others are a quorum, or if it is known that nobody is served anyway.
func (s situation) maySpareAiling() bool {
	if s.known() {
		return s.count(seat.dependable) >= quorum(s.count(seat.votes))
	}
	return !s.any(func(m seat) bool { return m.healthy || m.Admitted && m.fault != nil })
}

// accessStep lets clients in, and only once etcd demands a login.
func (s situation) accessStep() *step {
	serving := s.those(func(m seat) bool { return m.workable() && m.votes() && m.healthy })
	awaited := func(m seat) bool { return m.wanted && m.votes() && !m.healthy && !m.lost() }
	switch {
	case !s.known(), s.phase < founded && s.any(awaited):
		return nil
	case !s.secured:
		return onOne(secure, serving)
	}
	return onAll(open, s.those(func(m seat) bool { return m.workable() && m.dependable() && m.wanted && !m.open }))
}

// rollStep waits until all are in place and healthy, so a roll stops at the first member that does not come back.
func (s situation) rollStep() *step {
	if !s.known() || s.count(seat.settled) < len(s.seats) {
		return nil
	}
	return s.asFollower(onOne(restart, leaderLast(s.those(seat.wantsRestart))))
}

// asFollower puts a transfer of leadership before a step that stalls or stops the leader. A stalled leader
// stays the leader and renews no lease, so leases expire although their clients keep them alive.
func (s situation) asFollower(next *step) *step {
	if next == nil || !next.seats[0].leads {
		return next
	}
	successors := s.those(func(m seat) bool { return m.dependable() && !m.leads })
	switch {
	case len(successors) == 0:
		return next
	case s.stalled != nil:
		return nil
	}
	// Leadership goes to a member that has had its turn, so that it need not move again.
	waiting := func(m seat) bool { return m.stale || m.fragmented || m.behind }
	successor := slices.MinFunc(successors, func(a, b seat) int { return before(!waiting(a), !waiting(b)) })
	return &step{action: handOver, seats: next.seats, successor: successor}
}

func onAll(a action, seats []seat) *step {
	if len(seats) == 0 {
		return nil
	}
	return &step{action: a, seats: seats}
}

func onOne(a action, seats []seat) *step { return onAll(a, seats[:min(1, len(seats))]) }
