package plan

import (
	"cmp"
	"slices"
	"strings"

	"airlift.example/airlift/internal/condition"
)

// maxMembers leaves the largest cluster room to replace one member by adding first.
const maxMembers = 8

// membershipStep is the next change of who belongs to the cluster. If one is
// due and would not be safe, it returns the reason instead.
func (s State) membershipStep() (*Step, error) {
	switch {
	case !s.reconfigurable():
		return nil, nil
	case !s.Known():
		return s.claimStep(), nil // an unknown member may turn out to be on the VM
	}
	// A dead member only raises the quorum, and may stand in the way of an addition.
	dead, wait := s.removalStep(func(m Member) bool { return !m.HealthyVoter() })
	// A release comes before a claim, which may need its Machine or its address. An unfit host is
	// exchanged before either, or an instance that is being replaced could get its old Machine back.
	if next := cmp.Or(s.giveBackStep(), dead, s.releaseStep(), s.claimStep()); next != nil {
		return next, nil
	}
	if learners := s.filter(func(m Member) bool { return m.Role == Learner }); len(learners) > 0 {
		next, err := s.learnerStep(learners[0])
		return next, cmp.Or(err, wait)
	}
	joiners := s.filter(func(m Member) bool { return m.Wanted && m.Role == NotMember })
	if len(joiners) > 0 && s.count(Member.Votes) < maxMembers {
		next, err := s.additionStep(joiners)
		return next, cmp.Or(err, wait)
	}
	return s.removalStep(func(Member) bool { return true })
}

func (s State) reconfigurable() bool {
	return s.Listed && s.AuthEnabled && s.Phase == Bootstrapped && s.Stalled == nil
}

func (s State) learnerStep(m Member) (*Step, error) {
	switch {
	case !m.Ready(), !m.Healthy && m.isJoining() && (m.Running || m.Restarting):
		return nil, nil
	case !m.Healthy && !m.Started:
		return onOne(StartLearner, []Member{m}), nil
	// etcd promotes a learner that has caught up even if it has since died,
	// which would cost a lone member its quorum.
	case !m.Healthy || !m.HasData:
		return nil, nil
	}
	voters := s.filter(Member.Votes)
	neededBesideIt := Quorum(len(voters)+1) - 1
	if s.count(Member.HealthyVoter) < neededBesideIt {
		return nil, tooFewHealthy(Promote, m, "voters", voters, neededBesideIt)
	}
	return onOne(Promote, []Member{m}), nil
}

func (s State) additionStep(joiners []Member) (*Step, error) {
	ready := slices.DeleteFunc(slices.Clone(joiners), func(m Member) bool { return !m.Ready() })
	voters := s.filter(Member.Votes)
	needed := Quorum(len(voters) + 1)
	// An even size bears no more faults than the one below it, so it is entered only with the way out ready.
	wouldStayEven := len(voters)%2 == 1 && len(ready) == 1 && len(joiners) > 1
	switch {
	case len(ready) == 0, wouldStayEven:
		return nil, s.heldMachines()
	// This is etcd's own rule, from which it exempts a lone member.
	case len(voters) > 1 && s.count(Member.HealthyVoter) < needed:
		return nil, tooFewHealthy(AddLearner, ready[0], "voters", voters, needed)
	}
	return onOne(AddLearner, ready), nil
}

func (s State) heldMachines() error {
	if s.Shortage == nil || !s.Any(func(m Member) bool { return !m.Wanted && m.Votes() }) {
		return nil
	}
	return condition.New(ChangeWaiting, "members leave only after the additions").
		WithRemedy("to free their Machines first, apply the spec without the new instances")
}

// removalStep takes out one of the members that must go and that pass the test.
func (s State) removalStep(test func(Member) bool) (*Step, error) {
	going := s.filter(func(m Member) bool { return m.mustLeave() && test(m) })
	// A removal that has begun may yet commit, so it is finished first. The leader goes last.
	slices.SortStableFunc(going, func(a, b Member) int {
		return cmp.Or(TrueFirst(a.Leaving, b.Leaving), TrueFirst(!a.Leads, !b.Leads))
	})
	var wait error
	for _, m := range going {
		rest := s.filter(func(other Member) bool { return other.Votes() && other.Key != m.Key })
		healthy := slices.DeleteFunc(slices.Clone(rest), func(other Member) bool { return !other.HealthyVoter() })
		needed := Quorum(len(rest))
		switch {
		case m.Votes() && len(healthy) < needed:
			wait = cmp.Or(wait, tooFewHealthy(Remove, m, "voters that would remain", rest, needed))
		case m.Leads && m.Healthy:
			slices.SortStableFunc(healthy, func(a, b Member) int { return TrueFirst(a.Wanted, b.Wanted) })
			return &Step{Action: TransferLeadership, Members: []Member{m}, Successor: healthy[0]}, nil
		default:
			return onOne(Remove, []Member{m}), nil
		}
	}
	return nil, wait
}

func tooFewHealthy(a Action, m Member, group string, voters []Member, needed int) error {
	if len(voters) == 0 {
		return nil // a lone member, of which diagnose tells
	}
	var unhealthy []string
	for _, v := range voters {
		if !v.HealthyVoter() {
			unhealthy = append(unhealthy, v.ID)
		}
	}
	const message = "%s waits: of the %d %s, %d must be healthy to keep the quorum"
	return condition.New(ChangeWaiting, message, a.On(m.Title()), len(voters), group, needed).
		WithRemedy("repair or replace instance %s", strings.Join(unhealthy, ", "))
}
