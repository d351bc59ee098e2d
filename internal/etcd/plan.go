package etcd

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/reconcile"
)

// observation is all that the planner knows of a cluster.
type observation struct {
	members []memberState
	// secured says that etcd demands a login. It means nothing if fault is set.
	secured bool
	// fault is why the cluster as a whole could not be asked, or what is wrong with it.
	fault error
	// alarm is trouble to report that stands in no step's way.
	alarm error
}

// memberState is one instance and its host.
type memberState struct {
	id string
	// label names the host in messages.
	label string
	// fault is why nothing can be done to the host for now.
	fault error

	// needsRun says that the host is not as the playbook would leave it.
	needsRun bool
	// unfit is why that run cannot be made, or has failed. It does not keep etcd from being started.
	unfit error
	// markBehind says that the host's owner mark is of an earlier generation.
	markBehind bool
	hasData    bool
	running    bool
	// stale says that the process started with another configuration or binary than is there now.
	stale bool
	// open says that the firewall admits clients.
	open bool

	// healthy says that the member served a linearizable read; if not, ailment may say why.
	healthy    bool
	ailment    error
	addonFault error
}

type action string

const (
	prepare   action = "preparing"
	mark      action = "updating the owner mark on"
	bootstrap action = "founding the cluster on"
	start     action = "starting etcd on"
	restart   action = "restarting etcd on"
	secure    action = "turning on authentication through"
	open      action = "opening the client port on"
)

// phase is the least that the record must say before the action is taken. No
// client is let in before it says founded, so no data can be lost to a second founding.
func (a action) phase() phase {
	switch a {
	case bootstrap:
		return founding
	case secure, open:
		return founded
	default:
		return unborn
	}
}

// step is one action, done on all of its members at once.
type step struct {
	action  action
	members []memberState
}

func (s step) String() string {
	var labels []string
	for _, m := range s.members {
		labels = append(labels, m.label)
	}
	return string(s.action) + " " + strings.Join(labels, ", ")
}

// nextStep decides what to do, and does no I/O. With no step left to take it
// returns nil, and an error unless the cluster is as its spec says.
func nextStep(seen observation, p phase) (*step, error) {
	p = seen.provenPhase(p)
	if err := seen.obstacle(p); err != nil {
		return nil, err
	}
	if s := cmp.Or(seen.hostStep(p), seen.clusterStep(p)); s != nil {
		return s, nil
	}
	return nil, seen.trouble()
}

// provenPhase corrects an old record: an open port proves that the cluster was founded.
func (o observation) provenPhase(recorded phase) phase {
	if recorded == founding && slices.ContainsFunc(o.members, func(m memberState) bool { return m.open }) {
		return founded
	}
	return recorded
}

// obstacle is what stops all work on the cluster.
func (o observation) obstacle(p phase) error {
	var errs []error
	for _, m := range o.members {
		fault := cmp.Or(m.fault, m.unfit)
		disowned := errors.Is(fault, agent.ErrOtherOwner) || errors.Is(fault, agent.ErrHostAhead)
		switch {
		// A cluster is founded by all of its members or not at all.
		case disowned, fault != nil && p < founded:
			errs = append(errs, fmt.Errorf("%s: %w", m.label, fault))
		case p == unborn && (m.hasData || m.open || m.running):
			errs = append(errs, reconcile.NeedsOperator(
				"%s: the host has a member of another cluster, which Airlift will not touch; stop %s and move %s away", m.label, unit, stateDir))
		}
	}
	return errors.Join(errs...)
}

// hostStep is the work that needs no answer from the cluster, and takes no serving member down.
func (o observation) hostStep(p phase) *step {
	return cmp.Or(
		o.onAll(prepare, func(m memberState) bool { return m.needsRun && m.unfit == nil }),
		o.onAll(mark, func(m memberState) bool { return m.markBehind && !m.needsRun }),
		o.onAll(bootstrap, func(m memberState) bool { return !m.running && !m.hasData && p < founded }),
		o.onAll(start, func(m memberState) bool { return !m.running && m.hasData }),
		// Its old configuration may be what ails it.
		o.onOne(restart, func(m memberState) bool { return m.wantsRestart() && !m.healthy && o.maySpareAiling() }),
	)
}

func (o observation) clusterStep(p phase) *step {
	switch {
	case o.fault != nil:
		return nil
	case !o.secured && p < founded && o.healthyCount() < len(o.members):
		return nil
	case !o.secured:
		return o.onOne(secure, func(m memberState) bool { return m.healthy })
	}
	return cmp.Or(
		o.onAll(open, func(m memberState) bool { return m.healthy && !m.open }),
		// Only while all are healthy, so a roll stops at the first member that does not come back.
		o.onOne(restart, func(m memberState) bool { return m.wantsRestart() && o.healthyCount() == len(o.members) }),
	)
}

// wantsRestart needs the member's data and repaired files, without which it might not come back.
func (m memberState) wantsRestart() bool { return m.running && m.stale && m.hasData && !m.needsRun }

// maySpareAiling allows for a member that still votes although it serves no client. It
// can be spared if the others are a quorum, or if it is known that nobody is served anyway.
func (o observation) maySpareAiling() bool {
	allSeen := !slices.ContainsFunc(o.members, func(m memberState) bool { return m.fault != nil })
	return o.healthyCount() >= o.quorum() || (o.healthyCount() == 0 && allSeen)
}

func (o observation) quorum() int { return len(o.members)/2 + 1 }

func (o observation) healthyCount() int {
	return len(slices.DeleteFunc(slices.Clone(o.members), func(m memberState) bool { return !m.healthy }))
}

// matching returns the members that pass the test and can be worked on.
func (o observation) matching(test func(memberState) bool) []memberState {
	return slices.DeleteFunc(slices.Clone(o.members), func(m memberState) bool { return m.fault != nil || !test(m) })
}

func (o observation) onAll(a action, test func(memberState) bool) *step {
	if members := o.matching(test); len(members) > 0 {
		return &step{a, members}
	}
	return nil
}

func (o observation) onOne(a action, test func(memberState) bool) *step {
	if members := o.matching(test); len(members) > 0 {
		return &step{a, members[:1]}
	}
	return nil
}

// trouble tells all that is wrong and that no step can mend.
func (o observation) trouble() error {
	errs := []error{o.fault, o.alarm}
	for _, m := range o.members {
		if err := m.trouble(); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", m.label, err))
		}
	}
	return errors.Join(errs...)
}

func (m memberState) trouble() error {
	switch {
	case m.fault != nil || m.unfit != nil:
		return errors.Join(m.fault, m.unfit)
	case !m.hasData && m.running && !m.open:
		return errors.New("etcd is starting")
	case !m.hasData:
		return reconcile.NeedsOperator("the data of instance %s is gone from %s, and etcd is not started without it; put it back, or create a new cluster", m.id, dataDir)
	case !m.healthy && m.stale:
		return errors.New("etcd is not healthy and has an outdated configuration, but a restart might cost the quorum; restart it by hand if you know better")
	case !m.healthy:
		return cmp.Or(m.ailment, errors.New("etcd is not healthy"))
	case m.stale:
		return errors.New("etcd's restart waits until all members are healthy")
	}
	return m.addonFault
}
