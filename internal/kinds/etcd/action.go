package etcd

import (
	"fmt"
	"slices"
	"strings"
)

// action is a kind of step, as a phrase with a place for the seats.
type action string

const (
	claim     action = "finding a VM for %s"
	prepare   action = "preparing %s"
	mark      action = "updating the owner mark on %s"
	bootstrap action = "founding the cluster on %s"
	start     action = "starting etcd on %s"
	restart   action = "restarting etcd on %s"
	secure    action = "turning on authentication through %s"
	open      action = "opening the client port on %s"
	add       action = "adding %s as a learner"
	launch    action = "starting the learner on %s"
	promote   action = "promoting %s to a voter"
	handOver  action = "moving leadership away from %s"
	remove    action = "removing %s from the cluster"
	release   action = "wiping and releasing %s"
	giveBack  action = "finding another VM in place of %s, which is unfit"

	setPassword  action = "changing the root password through %s"
	saveSnapshot action = "saving a snapshot from %s"
	backUp       action = "saving the scheduled snapshot from %s"
	safeguard    action = "saving a snapshot before the upgrade, from %s"
	upgrade      action = "changing the version of %s"
	rotate       action = "making a new CA%.0s"
	retireCA     action = "dropping the former CA%.0s"
	move         action = "moving the instance on %s to a VM with the new offers"
	compact      action = "dropping old revisions through %s"
	defragment   action = "defragmenting %s"
	disarm       action = "clearing the alarm NOSPACE through %s"

	rescue   action = "saving the data of %s"
	check    action = "checking the snapshot%s"
	evacuate action = "finding other VMs in place of %s"
	stage    action = "restoring and verifying the data on %s"
	silence  action = "stopping the former member on %s"
	install  action = "starting the restored member on %s"
)

// reconfigures says that the action is a call to etcd that changes who votes or leads.
func (a action) reconfigures() bool {
	return slices.Contains([]action{add, promote, handOver, remove}, a)
}

// isChore says that the action is one of doChore's.
func (a action) isChore() bool {
	return slices.Contains([]action{setPassword, saveSnapshot, backUp, safeguard, upgrade, rotate, retireCA, move, giveBack, compact, defragment, disarm, rescue, check, evacuate, stage}, a)
}

func (a action) on(object string) string { return fmt.Sprintf(string(a), object) }

// step is one action, done on all of its seats at once.
type step struct {
	action action
	seats  []seat
	// successor is who leads after a handOver.
	successor seat
}

func (s step) String() string {
	var names []string
	for _, m := range s.seats {
		if s.action.reconfigures() && m.label != m.title() {
			names = append(names, m.title()+" on "+m.label)
		} else {
			names = append(names, m.label)
		}
	}
	return s.action.on(strings.Join(names, ", "))
}

// title is also the label of a seat that has no VM yet.
func (m seat) title() string { return "instance " + m.id }

func (s step) has(key string) bool {
	return slices.ContainsFunc(s.seats, func(m seat) bool { return m.key == key })
}

// committedTo returns the situation with what the record must say before the step is taken.
// No client is let in before it says founded, so no data can be lost to a second founding.
func (s situation) committedTo(next step) situation {
	switch next.action {
	case bootstrap:
		s.phase = max(s.phase, founding)
	case secure, open:
		s.phase = founded
	}
	s.seats = slices.Clone(s.seats)
	for i := range s.seats {
		if m := &s.seats[i]; next.has(m.key) {
			m.Admitted = m.Admitted || next.action == bootstrap || next.action == add || next.action == install
			m.Former = m.Former && !m.Admitted
			m.Leaving = m.Leaving || !m.wanted && (next.action == remove || next.action == release)
		}
	}
	return s
}
