package plan

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"airlift.example/airlift/internal/condition"
)

// Progress stands in place of a fault if all that is left is slow work that advances. It follows the words
// "waiting for".
type Progress string

func (p Progress) Error() string { return "waiting for " + string(p) }

// diagnose tells all that is wrong and that no step can fix. It is nil only if every member is settled or drained.
func (s State) diagnose(wait error) error {
	faults := []error{
		s.lostQuorum(), s.Fault, s.Shortage, s.Stalled, s.Alarm, s.VersionRefused, s.MaintenanceFault, s.BackupFault,
	}
	postponed := []error{wait, s.postponedMaintenance()}
	for _, m := range s.Members {
		fault := s.diagnoseMember(m)
		if fault == nil {
			postponed = append(postponed, m.Attribute(s.postponedFor(m)))
		} else if m.needsRebuild() && s.Known() && m.Ready() {
			fault = errors.Join(fault, s.rebuildObstacle(m))
		}
		faults = append(faults, m.Attribute(fault))
	}
	fault := errors.Join(faults...)
	waiting := errors.Join(postponed...)
	whole := !s.Any(func(m Member) bool { return !m.Settled() && (!m.Drained || !m.Wanted || !m.Votes()) })
	switch progress := s.progress(); {
	case fault != nil:
		return errors.Join(fault, waiting)
	case waiting == nil && whole && s.jobIsRoutine():
		return nil
	case progress != "":
		return progress
	case waiting != nil:
		return waiting
	}
	return condition.New(ChangeWaiting, "the members are not yet those of the spec")
}

// jobIsRoutine says that no job keeps the cluster from being as its spec says.
func (s State) jobIsRoutine() bool {
	return !s.Job.running() || s.Job.Action == Snapshot || s.Job.Action == ScheduledSnapshot || s.Job.Action == Drill
}

func (s State) progress() Progress {
	for _, m := range s.Members {
		if m.Progress != "" {
			return Progress(m.Label + " " + m.Progress)
		}
	}
	return Progress(s.Job.Progress)
}

// postponedMaintenance keeps maintenance that cannot be done yet from passing for done.
func (s State) postponedMaintenance() error {
	toldInstead := s.VersionRefused != nil || s.MaintenanceFault != nil
	switch {
	case s.Phase != Bootstrapped, toldInstead:
		return nil
	case s.Any(func(m Member) bool { return m.WrongVersion }):
		return condition.New(ChangeWaiting, "the change of version waits until all members are healthy").
			WithRemedy("if one fails on the new version, set the old one back")
	case s.RotateDue, s.RetireDue, s.Any(func(m Member) bool { return m.WrongOffer }):
		return condition.New(ChangeWaiting, "the rest of the change waits until all members are healthy")
	}
	return nil
}

// postponedFor is what is still to be done to a member that has no fault.
func (s State) postponedFor(m Member) error {
	const untilHealthy = "waits until all members are healthy, and none is drained"
	switch {
	case !m.Wanted:
		return nil
	case m.RebuildAsked:
		return cmp.Or(s.rebuildObstacle(m), error(condition.New(ChangeWaiting, "its rebuild waits until it has joined")))
	case m.RebootDue:
		return condition.New(ChangeWaiting, "its reboot "+untilHealthy)
	case m.NewAddress, m.AtFormerAddress:
		return condition.New(ChangeWaiting, "the change of its address "+untilHealthy)
	case m.RestartDue, m.Stale && m.Healthy:
		return condition.New(ChangeWaiting, "etcd's restart "+untilHealthy)
	}
	return nil
}

func (s State) diagnoseRestore() error {
	switch {
	case s.MaintenanceFault != nil:
		return s.MaintenanceFault
	case s.Job.running():
		return Progress(s.Job.Progress)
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
	case m.Progress != "", m.Drained && m.Votes():
		return nil
	// What follows from the cause, such as a step that has failed, would only hide it.
	case m.Failure != nil && (!s.Listed || m.Role != NotMember):
		return errors.Join(m.Failure, m.Unfit)
	case m.Fault != nil && !m.Running && m.Wanted && s.Known() && !m.Drained:
		return s.lostHost(m)
	case m.Fault != nil:
		return errors.Join(m.Fault, m.Unfit)
	case m.foreign():
		return condition.New(OtherCluster, "the host has a member of another cluster, which Airlift will not touch").
			WithRemedy("stop %s and move %s away", s.Unit, s.StateDir).NeedsOperator()
	case m.Unfit != nil:
		return m.Unfit
	case !m.Admitted, s.Listed && m.Role == NotMember:
		return nil // it waits for its turn, and what holds that up is told
	case m.Hung:
		return errors.Join(condition.New(Hung, "etcd is hung: its process is there, but does nothing"), m.BackOff)
	case m.Differs:
		return condition.New(DataDiffers, "its data differs from that of the majority, so it may serve wrong values")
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
	}
	return condition.Wrap(condition.Degraded, m.Degraded)
}

func (s State) lostHost(m Member) error {
	switch {
	case condition.Has(m.Fault, condition.StepFailed):
		return m.Fault
	case s.IsGivenUp(m) && !m.HasSpare:
		return fmt.Errorf("%w (it is due to be replaced, but no Machine is free for it)", m.Fault)
	case m.Overdue && !m.SeenDown:
		return fmt.Errorf("%w (it is not replaced, since the other members still reach its etcd)", m.Fault)
	}
	return fmt.Errorf("%w (if the host is lost for good: `airlift etcd replace %s %s`)", m.Fault, s.Name, m.ID)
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
	admitted := s.filter(func(m Member) bool { return m.Admitted })
	loneIsComing := len(admitted) == 1 && admitted[0].Progress != ""
	if s.Phase == New || !answered || served || loneIsComing || s.Any(s.awaitsFirstStart) {
		return nil
	}
	var missing []string
	for _, m := range only(admitted, func(m Member) bool { return !m.Running || !m.HasData || m.Failure != nil }) {
		missing = append(missing, m.Label)
	}
	remedy := fmt.Sprintf("let the hosts reach each other on port %d", s.PeerPort)
	if len(missing) > 0 {
		remedy = "bring back " + strings.Join(missing, ", ") + " with the data"
	}
	if len(admitted) > 1 && s.count(func(m Member) bool { return m.Moving }) >= Quorum(len(admitted)) {
		remedy = "etcd learns of a new address only through a quorum, so give the hosts and their Machines " +
			"the former addresses back, and change one at a time"
	}
	lastResort := s.restoreAdvice()
	if s.Phase < Bootstrapped {
		lastResort = "no client has written yet, so the cluster can also be deleted and made again"
	}
	const message = "no member that Airlift can reach has a quorum, so the membership is left as it is: %s"
	return condition.New(NoQuorum, message, remedy).WithRemedy("%s", lastResort)
}
