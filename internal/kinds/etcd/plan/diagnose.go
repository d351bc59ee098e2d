package plan

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"airlift.example/airlift/internal/condition"
)

// diagnose tells all that is wrong and that no step can fix. It is nil only if every member is settled.
func (s State) diagnose(wait error) error {
	errs := []error{
		s.lostQuorum(), s.Fault, s.Shortage, s.Stalled, wait, s.Alarm, s.VersionRefused, s.MaintenanceFault,
		s.postponedMaintenance(),
	}
	for _, m := range s.Members {
		errs = append(errs, m.Attribute(s.diagnoseMember(m)))
	}
	if err := errors.Join(errs...); err != nil || s.allSettled() {
		return err
	}
	return condition.New(ChangeWaiting, "the members are not yet those of the spec")
}

// postponedMaintenance keeps maintenance that cannot be done yet from passing for done.
func (s State) postponedMaintenance() error {
	switch {
	case s.Phase != Bootstrapped, s.VersionRefused != nil, s.MaintenanceFault != nil:
		return nil // that is told instead
	case s.Any(func(m Member) bool { return m.WrongVersion }):
		return condition.New(ChangeWaiting, "the change of version waits until all members are healthy").
			WithRemedy("if one fails on the new version, set the old one back")
	case s.RotateDue, s.RetireDue, s.Any(func(m Member) bool { return m.WrongOffer }):
		return condition.New(ChangeWaiting, "the rest of the change waits until all members are healthy")
	}
	return nil
}

func (s State) diagnoseRestore() error {
	if s.MaintenanceFault != nil {
		return s.MaintenanceFault
	}
	errs := []error{condition.New(RestoreBlocked, "the restore has no host to work on"), s.Shortage}
	for _, m := range s.Members {
		errs = append(errs, m.Attribute(cmp.Or(m.Fault, m.Unfit)))
	}
	return errors.Join(errs...)
}

func (s State) diagnoseMember(m Member) error {
	switch {
	case m.Vacant, !m.Wanted && !m.Admitted && !m.foreign():
		return nil
	case m.Fault != nil && !m.Running && m.Wanted && s.Known():
		return fmt.Errorf("%w (if the host is lost for good: `airlift etcd replace %s %s`)", m.Fault, s.Name, m.ID)
	case m.Fault != nil:
		return errors.Join(m.Fault, m.Unfit)
	case m.foreign():
		return condition.New(OtherCluster, "the host has a member of another cluster, which Airlift will not touch").
			WithRemedy("stop %s and move %s away", s.Unit, s.StateDir).NeedsOperator()
	case m.Unfit != nil:
		return m.Unfit
	case !m.Admitted, s.Listed && m.Role == NotMember:
		return nil // it waits for its turn, and what holds that up is told
	case m.Role == Learner && !m.Healthy:
		cause := cmp.Or(m.HealthError, errors.New("etcd is not running"))
		return condition.New(condition.Unhealthy, "the learner has not caught up: %w", cause)
	case !m.HasData && (s.Phase < Bootstrapped || m.Running && !m.Open):
		return condition.New(Starting, "etcd is starting")
	case !m.HasData:
		return s.lostData(m)
	case !m.Healthy && m.Stale:
		const message = "etcd is not healthy and has an outdated configuration, but a restart might cost the quorum"
		return condition.New(condition.Unhealthy, message).WithRemedy("restart it by hand if you know better")
	case !m.Healthy:
		return condition.Wrap(condition.Unhealthy, cmp.Or(m.HealthError, errors.New("etcd is not healthy")))
	case m.Stale && m.Wanted:
		return condition.New(ChangeWaiting, "etcd's restart waits until all members are healthy")
	}
	return condition.Wrap(condition.Degraded, m.Degraded)
}

func (s State) lostData(m Member) error {
	gone := fmt.Sprintf("the data of instance %s is gone from %s", m.ID, s.DataDir)
	admitted := s.count(func(other Member) bool { return other.Admitted })
	empty := s.count(func(other Member) bool { return other.Admitted && other.Manageable() && !other.HasData })
	switch {
	case admitted-empty >= Quorum(admitted):
		return condition.New(DataLost, "%s; it rejoins once the others have a quorum", gone)
	case m.Healthy:
		return condition.New(DataLost, "%s, and etcd runs only until its next restart", gone).
			WithRemedy("save it now with `etcdctl snapshot save`").NeedsOperator()
	}
	return condition.New(DataLost, "%s, and etcd is never started empty", gone).
		WithRemedy("put the directory back, or use `airlift etcd restore`").NeedsOperator()
}

// lostQuorum is said only if a host has answered: an unreachable host is not a dead host.
func (s State) lostQuorum() error {
	answered := s.Any(func(m Member) bool { return m.Admitted && (m.Fault == nil || m.Running) })
	served := s.Any(func(m Member) bool { return m.Healthy })
	if s.Phase == New || !answered || served || s.Any(s.awaitsFirstStart) {
		return nil
	}
	var missing []string
	for _, m := range s.filter(func(m Member) bool { return m.Admitted && (!m.Running || !m.HasData) }) {
		missing = append(missing, m.Label)
	}
	remedy := fmt.Sprintf("let the hosts reach each other on port %d", s.PeerPort)
	if len(missing) > 0 {
		remedy = "bring back " + strings.Join(missing, ", ") + " with the data"
	}
	lastResort := s.restoreAdvice()
	if s.Phase < Bootstrapped {
		lastResort = "no client has written yet, so the cluster can also be deleted and made again"
	}
	const message = "no member that Airlift can reach has a quorum, so the membership is left as it is: %s"
	return condition.New(NoQuorum, message, remedy).WithRemedy("%s", lastResort)
}
