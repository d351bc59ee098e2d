package plan

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

// Requests are what the operator has asked of one member, and is not done yet.
type Requests struct {
	RebuildAsked             bool
	RestartDue, RebootDue    bool
	DrainAsked, UndrainAsked bool
	// NewAddress says that the Machine has another private address than the member.
	NewAddress bool
	// Moving says that the member has taken a new address, and that etcd has not been seen to list it there.
	Moving bool
}

func (s State) drainStep() *Step {
	return s.asFollower(onOne(Drain, s.filter(func(m Member) bool { return m.DrainAsked && s.DrainObstacle(m) == nil })))
}

// DrainObstacle is why the cluster cannot spare the member now.
func (s State) DrainObstacle(m Member) error {
	var others []string
	for _, other := range s.Members {
		if other.Key != m.Key && other.Votes() && !other.HealthyVoter() {
			others = append(others, other.ID)
		}
	}
	switch {
	case s.Restore.Pending:
		return errors.New("a restore is under way")
	case !s.Known() || s.Phase != Bootstrapped:
		return errors.New("the cluster is not seen to have a healthy quorum")
	case !s.othersKeepQuorum(m) && len(others) > 0:
		return fmt.Errorf("the rest would have no quorum without instance %s, which is drained or not healthy",
			strings.Join(others, " and "))
	case !s.othersKeepQuorum(m):
		return errors.New("the rest would have no quorum; to accept an outage, use `airlift pause`")
	case !m.Manageable() && !m.SeenDown:
		return m.Attribute(cmp.Or(m.Fault, errors.New("its etcd is not this cluster's")))
	}
	return nil
}

// undrainStep comes before the host's run, to which a disabled unit would be drift. Starting is a step of its own.
func (s State) undrainStep() *Step {
	return onAll(Undrain, s.filter(func(m Member) bool { return m.UndrainAsked && m.Manageable() && m.Disabled }))
}

// addressStep takes a member to its Machine's new address: the record first, then by the usual steps its files, then
// the member list, and last its process.
func (s State) addressStep() *Step {
	if s.Known() && s.reconfigurable() {
		mayUpdate := func(m Member) bool { return m.AtFormerAddress && m.Ready() && (m.Healthy || s.othersKeepQuorum(m)) }
		if next := onOne(UpdatePeerURL, s.filter(mayUpdate)); next != nil {
			return next
		}
	}
	return s.readdressStep()
}

// readdressStep moves a member that still serves only while all others do.
func (s State) readdressStep() *Step {
	if s.MaintenanceFault != nil {
		return nil
	}
	due := s.filter(func(m Member) bool { return m.NewAddress && m.Manageable() })
	down := only(due, func(m Member) bool { return !m.Healthy && !m.Blocked && s.canSpareUnhealthy() })
	if len(down) > 0 {
		return onOne(Readdress, down)
	}
	if !s.stable() || s.Job.running() || s.Restore.Pending || s.Any(func(m Member) bool { return m.Moving }) {
		return nil
	}
	return s.asFollower(onOne(Readdress, leaderLast(due)))
}
