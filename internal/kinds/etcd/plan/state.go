// Package plan decides what to do next to an etcd cluster. It does no I/O: the controller describes the cluster in a
// State, takes the step that Next returns, and observes again.
package plan

import (
	"errors"
	"slices"

	"airlift.example/airlift/internal/condition"
)

// Phase is how far a cluster's bootstrap has come. It never goes back. The record stores its number.
type Phase int

const (
	// New says that no member was ever allowed to start.
	New Phase = iota
	// Bootstrapping says that the first members may start on empty disks. No client can have written yet.
	Bootstrapping
	// Bootstrapped says that only a learner may start on an empty disk.
	Bootstrapped
)

// State is all that the planner knows: the spec, the record and one observation.
type State struct {
	// These are for messages. Name is the cluster's, as a command takes it.
	Name, DataDir, StateDir, Unit string
	PeerPort                      int

	Phase   Phase
	Members []Member

	// Listed says that a quorum has returned the member list, and AuthEnabled that etcd demands a login.
	Listed, AuthEnabled bool
	// Fault is why the cluster could not be asked, or why its answer allows no change.
	Fault error
	// Alarm is a fault to report that blocks no step.
	Alarm error
	// Stalled is why a change of membership has failed in this pass, and Shortage why a claim has.
	Stalled, Shortage error

	// Job is the slow work that runs beside the passes, if any.
	Job Job

	Maintenance
	Restore Restore
	// Seed is the key of the member on which the last restore was made.
	Seed string
}

// Job is a step that goes on while repairs are made. A cluster has one at a time.
type Job struct {
	// Action is empty if there is none.
	Action Action
	// Progress follows the words "waiting for".
	Progress string
}

func (j Job) running() bool { return j.Action != "" }

// Entry is one line of etcd's member list.
type Entry struct {
	// Key is that of the Member at the entry's peer address, if there is one.
	Key     string
	Address string
	EtcdState
}

// Match gives each member its entry, and freezes the membership if the list holds a surprise.
func (s *State) Match(list []Entry) {
	var surprises []error
	for _, e := range list {
		i := slices.IndexFunc(s.Members, func(m Member) bool { return m.Key == e.Key })
		if i < 0 || !s.Members[i].mayBeListed() {
			surprises = append(surprises, unknownMember(e))
			continue
		}
		m := &s.Members[i]
		m.Admitted = true
		m.Role = e.Role
		m.MemberID = e.MemberID
		m.Started = e.Started
		m.Leads = e.Leads
		m.AtFormerAddress = e.AtFormerAddress
	}
	for i := range s.Members {
		m := &s.Members[i]
		m.followList()
		if m.Healthy && m.Role == NotMember && !m.Leaving && m.Rebuilding == 0 {
			unlisted := condition.New(UnlistedMember, "etcd serves here, but the others do not list it").
				WithRemedy("if that lasts there are two clusters, so stop the wrong one")
			surprises = append(surprises, m.Attribute(unlisted))
		}
	}
	s.Listed = true
	s.Fault = errors.Join(surprises...)
}

func unknownMember(e Entry) error {
	const message = "the cluster has the member %x at %s, which Airlift does not know and will not remove"
	const remedy = "if it is on a free Machine of the pool, grow onto that Machine; " +
		"or remove it with `etcdctl member remove %x`"
	return condition.New(UnknownMember, message, e.MemberID, e.Address).WithRemedy(remedy, e.MemberID).NeedsOperator()
}

// ProvenPhase corrects an old record: an open client port proves that the bootstrap has ended.
func (s State) ProvenPhase() Phase {
	if s.Phase == Bootstrapping && s.Any(func(m Member) bool { return m.Open && m.Admitted }) {
		return Bootstrapped
	}
	return s.Phase
}

// Known says that the member list is at hand, and holds no surprise.
func (s State) Known() bool { return s.Listed && s.Fault == nil }

// Member returns the one with the key, or the zero Member.
func (s State) Member(key string) Member {
	for _, m := range s.Members {
		if m.Key == key {
			return m
		}
	}
	return Member{}
}

// Any reports whether a member passes the test.
func (s State) Any(test func(Member) bool) bool { return slices.ContainsFunc(s.Members, test) }

func (s State) filter(test func(Member) bool) []Member {
	var found []Member
	for _, m := range s.Members {
		if test(m) {
			found = append(found, m)
		}
	}
	return found
}

func (s State) count(test func(Member) bool) int {
	n := 0
	for _, m := range s.Members {
		if test(m) {
			n++
		}
	}
	return n
}

func (s State) hasHealthyQuorum() bool {
	return s.count(Member.HealthyVoter) >= Quorum(s.count(Member.Votes))
}

// othersKeepQuorum says that the cluster would serve on if the member were down.
func (s State) othersKeepQuorum(m Member) bool {
	others := s.count(func(other Member) bool { return other.Key != m.Key && other.HealthyVoter() })
	return s.Known() && others >= Quorum(s.count(Member.Votes))
}

func (s State) allSettled() bool { return s.count(Member.Settled) == len(s.Members) }

// Quorum is the smallest majority of so many voters.
func Quorum(voters int) int { return voters/2 + 1 }

// TrueFirst is a comparison that sorts true ahead of false.
func TrueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
