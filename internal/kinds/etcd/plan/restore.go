package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"airlift.example/airlift/internal/condition"
)

// Restore is one that has not yet taken the old cluster's place.
type Restore struct {
	Pending bool
	// Survivor is the key of the member whose data is yet to be saved as the snapshot.
	Survivor string
	// Checked says that the snapshot was read through.
	Checked bool
	// Evacuated says that the instances whose hosts did not answer have been given other VMs, where there were any.
	Evacuated bool
}

// restoreStep builds one new member beside the old cluster, and stops nothing. The others then join it as learners.
// The old cluster is kept running during a transfer.
func (s State) restoreStep() *Step {
	unreachable := s.filter(func(m Member) bool { return m.Wanted && m.Unreachable })
	switch {
	case s.Job.running(), s.MaintenanceFault != nil:
		return s.reviveStep()
	case s.Restore.Survivor != "":
		return onOne(SaveSurvivor, s.filter(func(m Member) bool {
			return m.Key == s.Restore.Survivor && m.Manageable() && m.HasData
		}))
	case !s.Restore.Checked:
		return &Step{Action: CheckSnapshot}
	case !s.Restore.Evacuated && len(unreachable) > 0:
		return onAll(Evacuate, unreachable)
	}
	mayGo := func(m Member) bool {
		neverJoined := !m.Admitted && !m.Former && !m.foreign()
		return !m.Wanted && (neverJoined || m.Gone && !s.Listed)
	}
	return cmp.Or(
		onAll(Release, s.filter(mayGo)),
		s.claimStep(),
		s.giveBackStep(),
		s.stagingStep(),
	)
}

func (s State) stagingStep() *Step {
	hosts := s.filter(func(m Member) bool { return m.Wanted && m.Manageable() && m.Unfit == nil })
	slices.SortStableFunc(hosts, func(a, b Member) int { return TrueFirst(a.CanStage, b.CanStage) })
	return cmp.Or(
		onOne(StageRestore, only(hosts, func(m Member) bool { return m.Uploaded })),
		onOne(UploadSnapshot, hosts),
	)
}

// switchoverStep ends the old cluster before the restored member starts, and again wherever an old member returns.
func (s State) switchoverStep() *Step {
	old := s.filter(func(m Member) bool { return m.Former && m.Manageable() && (m.Running || m.HasData) })
	if len(old) > 0 {
		return onAll(StopOldMember, old)
	}
	if s.Any(func(m Member) bool { return m.Former && m.Running }) {
		return nil
	}
	return onOne(StartRestored, s.filter(func(m Member) bool { return m.Ready() && s.awaitsFirstStart(m) }))
}

// awaitsFirstStart says that the member has the restored data, and has not been started on it yet.
func (s State) awaitsFirstStart(m Member) bool { return m.Key == s.Seed && m.Staged && !m.HasData }

// RestoreDone says that the restored cluster serves, although instances may still be missing.
func (s State) RestoreDone() bool {
	seedServes := s.Any(func(m Member) bool { return m.Key == s.Seed && m.Settled() })
	joining := s.Any(func(m Member) bool {
		return m.Wanted && !m.Unreachable && !m.Vacant && !m.Settled() && m.Role != NotMember
	})
	return !s.Restore.Pending && seedServes && !joining
}

// IsLearner needs no quorum: a joiner's client port is opened only once it has been promoted.
func (s State) IsLearner(m Member) bool {
	if s.Listed {
		return m.Role == Learner
	}
	return s.Phase == Bootstrapped && m.Admitted && m.HasData && !m.Open && m.Key != s.Seed
}

// survivors returns the members with data that a restore can name: voters first, and of those the newest first.
func (s State) survivors() []Member {
	found := s.filter(func(m Member) bool {
		inSpec := s.Any(func(other Member) bool { return other.Wanted && other.ID == m.ID })
		return inSpec && m.Admitted && m.HasData
	})
	slices.SortStableFunc(found, func(a, b Member) int {
		return cmp.Or(
			TrueFirst(!s.IsLearner(a), !s.IsLearner(b)),
			TrueFirst(a.Healthy, b.Healthy),
			cmp.Compare(b.CommitIndex, a.CommitIndex),
		)
	})
	return found
}

// RestoreSource picks among an instance's members, of which it has two while it is being replaced.
func (s State) RestoreSource(id string) (Member, error) {
	survivors := s.survivors()
	at := slices.IndexFunc(survivors, func(m Member) bool { return m.ID == id })
	const refusal = "nothing was restored: instance %s %s"
	switch {
	case at < 0:
		return Member{}, condition.New(RestoreBlocked, refusal, id, "does not answer, or has no data").NeedsOperator()
	case survivors[at].Role == Learner:
		return Member{}, condition.New(RestoreBlocked, refusal, id, "is a learner").
			WithRemedy("name a voter").NeedsOperator()
	case survivors[at].Differs:
		return Member{}, condition.New(RestoreBlocked, refusal, id, "has data that differs from the majority's").
			WithRemedy("name another").NeedsOperator()
	}
	return survivors[at], nil
}

// restoreAdvice is the last resort of a cluster without a quorum.
func (s State) restoreAdvice() string {
	voters := slices.DeleteFunc(s.survivors(), func(m Member) bool {
		return s.IsLearner(m) || m.Differs || condition.Has(m.Failure, DataDamaged)
	})
	if len(voters) == 0 {
		return fmt.Sprintf("if that cannot be done: `airlift etcd restore %s --from SNAPSHOT`", s.Name)
	}
	var unread []string
	for _, m := range voters {
		if m.CommitIndex == 0 {
			unread = append(unread, m.ID)
		}
	}
	const advice = "if they are lost for good: `airlift etcd restore %s --from-member %s`"
	if len(voters) == 1 || len(unread) == 0 {
		return fmt.Sprintf(advice, s.Name, voters[0].ID)
	}
	return fmt.Sprintf(advice+" (which is newest is not known: the log of instance %s cannot be read)",
		s.Name, "INSTANCE", strings.Join(unread, ", "))
}
