package etcd

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"airlift.example/airlift/internal/reconcile"
)

// trouble tells all that is wrong and that no step can mend. It is nil only if every seat is settled.
func (s situation) trouble(wait error) error {
	errs := []error{s.lostQuorum(), s.fault, s.shortage, s.stalled, wait, s.alarm, s.veto, s.choreFault, s.awaitsCalm()}
	for _, m := range s.seats {
		errs = append(errs, m.says(s.troubleOf(m)))
	}
	if err := errors.Join(errs...); err != nil || s.count(seat.settled) == len(s.seats) {
		return err
	}
	return errors.New("the members are not yet those of the spec")
}

// awaitsCalm keeps a chore that cannot be done yet from passing for done.
func (s situation) awaitsCalm() error {
	switch {
	case s.phase != founded, s.hindered(): // that is told instead
	case s.any(func(m seat) bool { return m.behind }):
		return errors.New("the change of version waits until all members are healthy; if one fails on the new version, set the old one back")
	case s.rotate || s.retireCA || s.any(func(m seat) bool { return m.misfit }):
		return errors.New("the rest of the change waits until all members are healthy")
	}
	return nil
}

func (s situation) restoreTrouble() error {
	if s.choreFault != nil {
		return s.choreFault
	}
	errs := []error{errors.New("the restore has no host to work on"), s.shortage}
	for _, m := range s.seats {
		errs = append(errs, m.says(cmp.Or(m.fault, m.unfit)))
	}
	return errors.Join(errs...)
}

func (m seat) says(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", m.label, err)
}

func (s situation) troubleOf(m seat) error {
	switch {
	case m.vacant, !m.wanted && !m.Admitted && !m.foreign():
		return nil
	case m.fault != nil && !m.running && m.wanted && s.known():
		return fmt.Errorf("%w (if the host is lost for good: `airlift etcd replace %s %s`)", m.fault, s.name, m.id)
	case m.fault != nil:
		return errors.Join(m.fault, m.unfit)
	case m.foreign():
		return reconcile.NeedsOperator("the host has a member of another cluster, which Airlift will not touch; stop %s and move %s away", unit, stateDir)
	case m.unfit != nil:
		return m.unfit
	case !m.Admitted, s.listed && m.standing == outside:
		return nil // it waits for its turn, and what holds that up is told
	case m.standing == learner && !m.healthy:
		return fmt.Errorf("the learner has not caught up: %w", cmp.Or(m.ailment, errors.New("etcd is not running")))
	case !m.hasData && (s.phase < founded || m.running && !m.open):
		return errors.New("etcd is starting")
	case !m.hasData:
		return s.lostData(m)
	case !m.healthy && m.stale:
		return errors.New("etcd is not healthy and has an outdated configuration, but a restart might cost the quorum; restart it by hand if you know better")
	case !m.healthy:
		return cmp.Or(m.ailment, errors.New("etcd is not healthy"))
	case m.stale && m.wanted:
		return errors.New("etcd's restart waits until all members are healthy")
	}
	return m.blemish
}

func (s situation) lostData(m seat) error {
	gone := fmt.Errorf("the data of instance %s is gone from %s", m.id, s.dataDir)
	admitted := s.count(func(other seat) bool { return other.Admitted })
	empty := s.count(func(other seat) bool { return other.Admitted && other.workable() && !other.hasData })
	switch {
	case admitted-empty >= quorum(admitted):
		return fmt.Errorf("%w; it rejoins once the others have a quorum", gone)
	case m.healthy:
		return reconcile.NeedsOperator("%w, and etcd runs only until its next restart; save it now with `etcdctl snapshot save`", gone)
	}
	return reconcile.NeedsOperator("%w, and etcd is never started empty; put the directory back, or use `airlift etcd restore`", gone)
}

// lostQuorum is said only if a host has answered: an unreachable host is not a dead host.
func (s situation) lostQuorum() error {
	seen := s.any(func(m seat) bool { return m.Admitted && (m.fault == nil || m.running) })
	restoring := s.any(func(m seat) bool { return m.key == s.seed && m.staged && !m.hasData })
	if s.phase == unborn || !seen || restoring || s.any(func(m seat) bool { return m.healthy }) {
		return nil
	}
	var missing []string
	for _, m := range s.those(func(m seat) bool { return m.Admitted && (!m.running || !m.hasData) }) {
		missing = append(missing, m.label)
	}
	remedy := fmt.Sprintf("let the hosts reach each other on port %d", peerPort)
	if len(missing) > 0 {
		remedy = "bring back " + strings.Join(missing, ", ") + " with the data"
	}
	lastResort := s.restoreAdvice()
	if s.phase < founded {
		lastResort = "no client has written yet, so the cluster can also be deleted and made again"
	}
	return fmt.Errorf("no member that Airlift can reach has a quorum, so the membership is left as it is: %s; %s", remedy, lastResort)
}
