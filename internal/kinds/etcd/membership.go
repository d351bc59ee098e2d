package etcd

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// maxMembers leaves the largest cluster room to replace one member by adding first.
const maxMembers = 8

// membershipStep is the next change of who belongs to the cluster. If one is
// due and would not be safe, it returns the reason instead.
func (s situation) membershipStep() (*step, error) {
	switch {
	case !s.reconfigurable():
		return nil, nil
	case !s.known():
		return s.claimStep(), nil // a stranger may turn out to be on the VM
	}
	// A dead member only raises the quorum, and may stand in the way of an addition.
	dead, wait := s.removalStep(func(m seat) bool { return !m.dependable() })
	// A release comes before a claim, which may need its Machine or its address. An unfit host is
	// exchanged before either, or an instance that is being replaced could get its old Machine back.
	if next := cmp.Or(s.giveBackStep(), dead, s.releaseStep(), s.claimStep()); next != nil {
		return next, nil
	}
	if learners := s.those(func(m seat) bool { return m.standing == learner }); len(learners) > 0 {
		next, err := s.learnerStep(learners[0])
		return next, cmp.Or(err, wait)
	}
	if joiners := s.those(func(m seat) bool { return m.wanted && m.standing == outside }); len(joiners) > 0 && s.count(seat.votes) < maxMembers {
		next, err := s.additionStep(joiners)
		return next, cmp.Or(err, wait)
	}
	return s.removalStep(func(seat) bool { return true })
}

func (s situation) reconfigurable() bool {
	return s.listed && s.secured && s.phase == founded && s.stalled == nil
}

func (s situation) learnerStep(m seat) (*step, error) {
	switch {
	case !m.ready():
		return nil, nil
	case !m.healthy && !m.started:
		return onOne(launch, []seat{m}), nil
	// etcd promotes a learner that has caught up even if it has since died,
	// which would cost a lone member its quorum.
	case !m.healthy || !m.hasData:
		return nil, nil
	}
	if voters := s.those(seat.votes); s.count(seat.dependable)+1 < quorum(len(voters)+1) {
		return nil, tooFewHealthy(promote, m, "voters", voters, quorum(len(voters)+1)-1)
	}
	return onOne(promote, []seat{m}), nil
}

func (s situation) additionStep(joiners []seat) (*step, error) {
	ready := slices.DeleteFunc(slices.Clone(joiners), func(m seat) bool { return !m.ready() })
	voters := s.those(seat.votes)
	switch needed := quorum(len(voters) + 1); {
	// An even size bears no more faults than the one below it, so it is entered only with the way out ready.
	case len(ready) == 0, len(voters)%2 == 1 && len(ready) == 1 && len(joiners) > 1:
		return nil, s.heldMachines()
	// This is etcd's own rule, from which it exempts a lone member.
	case len(voters) > 1 && s.count(seat.dependable) < needed:
		return nil, tooFewHealthy(add, ready[0], "voters", voters, needed)
	}
	return onOne(add, ready), nil
}

func (s situation) heldMachines() error {
	if s.shortage == nil || !s.any(func(m seat) bool { return !m.wanted && m.votes() }) {
		return nil
	}
	return errors.New("members leave only after the additions; to free their Machines first, apply the spec without the new instances")
}

// removalStep takes out one of the members that must go and that pass the test.
func (s situation) removalStep(test func(seat) bool) (*step, error) {
	going := s.those(func(m seat) bool { return m.standing != outside && (!m.wanted || m.lost()) && test(m) })
	// A removal that has begun may yet commit, so it is finished first. The leader goes last.
	slices.SortStableFunc(going, func(a, b seat) int { return cmp.Or(before(a.Leaving, b.Leaving), before(!a.leads, !b.leads)) })
	var wait error
	for _, m := range going {
		rest := s.those(func(other seat) bool { return other.votes() && other.key != m.key })
		heirs := slices.DeleteFunc(slices.Clone(rest), func(other seat) bool { return !other.dependable() })
		switch {
		case m.votes() && len(heirs) < quorum(len(rest)):
			wait = cmp.Or(wait, tooFewHealthy(remove, m, "voters that would remain", rest, quorum(len(rest))))
		case m.leads && m.healthy:
			slices.SortStableFunc(heirs, func(a, b seat) int { return before(a.wanted, b.wanted) })
			return &step{action: handOver, seats: []seat{m}, successor: heirs[0]}, nil
		default:
			return onOne(remove, []seat{m}), nil
		}
	}
	return nil, wait
}

// before sorts true ahead of false.
func before(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

func tooFewHealthy(a action, m seat, group string, voters []seat, needed int) error {
	if len(voters) == 0 {
		return nil // a lone member, of which trouble tells
	}
	var ailing []string
	for _, v := range voters {
		if !v.dependable() {
			ailing = append(ailing, v.id)
		}
	}
	return fmt.Errorf("%s waits: of the %d %s, %d must be healthy to keep the quorum; mend or replace instance %s",
		a.on(m.title()), len(voters), group, needed, strings.Join(ailing, ", "))
}
