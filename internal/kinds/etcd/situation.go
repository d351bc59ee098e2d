package etcd

import (
	"errors"
	"slices"

	"airlift.example/airlift/internal/reconcile"
)

// situation is all that the planner knows: the spec, the record and one observation, seat by seat.
type situation struct {
	// name is the cluster's, as a command takes it.
	name, dataDir string
	phase         phase
	seats         []seat

	// listed says that a quorum has told the members, and secured that etcd demands a login.
	listed, secured bool
	// fault is why the cluster could not be asked, or why its answer allows no change.
	fault error
	// alarm is trouble to report that stands in no step's way.
	alarm error
	// stalled is why a change of membership has failed in this pass, and shortage why a claim has.
	stalled, shortage error

	chores
	restore restoration
	// seed is the seat on which the last restore was made.
	seed string
}

// seat is one instance on one VM. An instance that is being replaced has two.
type seat struct {
	// key tells the seats apart. id is the instance's, in lower case, and label names the host.
	key, id, label string
	// wanted says that the spec has the instance, and that it is to stay on this VM.
	wanted bool
	// vacant says that there is no VM yet.
	vacant bool
	commitment
	hostState
	memberState
	upkeep
}

// commitment is what the record says of a seat.
type commitment struct {
	// Admitted is set before the seat founds the cluster or is first added to it.
	Admitted bool `json:"admitted"`
	// Leaving is set before an unwanted seat is removed or released.
	Leaving bool `json:"leaving"`
	// Former says that the seat was of the cluster from before a restore, and has not joined the new one yet.
	Former bool `json:"former,omitempty"`
}

// hostState is what SSH tells of a seat.
type hostState struct {
	// fault is why nothing can be done to the host for now.
	fault error
	// unreachable says that the fault is a failure to log in, and gone that the hosting has given the VM up.
	unreachable, gone bool
	// needsRun says that the host is not as the playbook would leave it.
	needsRun bool
	// unfit is why that run cannot be made, or has failed. It does not keep etcd from being started.
	unfit error
	// marked says that the host has this cluster's owner mark, and markBehind that it lacks this generation's.
	marked, markBehind bool
	hasData            bool
	running            bool
	// stale says that the process started with another configuration or binary than is there now.
	stale bool
	// open says that the firewall admits clients.
	open bool
	// staged says that restored data waits beside the old.
	staged bool
	// written is the Unix time of the last write to the log. Every start writes, so it does not tell the data's age.
	written int64
	// committed is the last raft index that the log knows to be committed, or 0. It is read while no member serves.
	committed uint64
}

// memberState is what etcd tells of a seat.
type memberState struct {
	// healthy says that the member served a linearizable read; if not, ailment may say why.
	// So a healthy learner is alive, connected and caught up.
	healthy bool
	ailment error
	// blemish is trouble beside etcd itself, such as an addon that does not answer.
	blemish error

	// These come from the list of members.
	standing standing
	memberID uint64
	// started says that the member has run, so that the leader counts on its log.
	started bool
	leads   bool
}

type standing int

const (
	outside standing = iota
	learner
	voter
)

// entry is one line of etcd's list of members.
type entry struct {
	// seat is the key of the seat at the entry's peer address, if there is one.
	seat    string
	address string
	memberState
}

// match gives each seat its entry, and freezes the membership if the list holds a surprise.
func (s *situation) match(list []entry) {
	var surprises []error
	for _, e := range list {
		i := slices.IndexFunc(s.seats, func(m seat) bool { return m.key == e.seat })
		// A member that the record lacks is ours only if its data is on our host: the store is then an old copy.
		if i < 0 || !s.seats[i].Admitted && (!s.seats[i].hasData || s.seats[i].fault != nil) {
			surprises = append(surprises, reconcile.NeedsOperator(
				"the cluster has the member %x at %s, which Airlift does not know and will not remove; "+
					"if it is on a free Machine of the pool, grow onto that Machine; or remove it with `etcdctl member remove %[1]x`", e.memberID, e.address))
			continue
		}
		m := &s.seats[i]
		m.Admitted, m.standing, m.memberID, m.started, m.leads = true, e.standing, e.memberID, e.started, e.leads
	}
	for _, m := range s.seats {
		if m.healthy && m.standing == outside && !m.Leaving {
			surprises = append(surprises, m.says(errors.New("etcd serves here, but the others do not list it; if that lasts there are two clusters, so stop the wrong one")))
		}
	}
	s.listed, s.fault = true, errors.Join(surprises...)
}

// provenPhase corrects an old record: an open port proves that the cluster was founded.
func (s situation) provenPhase() phase {
	if s.phase == founding && s.any(func(m seat) bool { return m.open && m.Admitted }) {
		return founded
	}
	return s.phase
}

// known says that the list of members is at hand, and holds only seats.
func (s situation) known() bool { return s.listed && s.fault == nil }

func (s situation) those(test func(seat) bool) (found []seat) {
	for _, m := range s.seats {
		if test(m) {
			found = append(found, m)
		}
	}
	return found
}

func (s situation) count(test func(seat) bool) (n int) {
	for _, m := range s.seats {
		if test(m) {
			n++
		}
	}
	return n
}

func (s situation) any(test func(seat) bool) bool { return slices.ContainsFunc(s.seats, test) }

func quorum(voters int) int { return voters/2 + 1 }

func (m seat) votes() bool { return m.standing == voter }

// dependable says that the seat's vote can be counted on. etcd runs on for a while after its files are deleted.
func (m seat) dependable() bool { return m.votes() && m.healthy && m.hasData }

// foreign says that the host has an etcd that this cluster did not put there.
func (m seat) foreign() bool { return !m.Admitted && !m.Former && (m.hasData || m.open || m.running) }

// workable says that a command may be run on the host.
func (m seat) workable() bool { return !m.vacant && m.fault == nil && !m.foreign() }

// ready says that the host has all that etcd needs.
func (m seat) ready() bool { return m.workable() && !m.needsRun }

// lost says that the leader counts on a log that the host no longer has. Under its
// old id such a member could vote twice in a term, so it must leave and join anew.
func (m seat) lost() bool {
	return m.ready() && !m.hasData && (m.votes() || m.standing == learner && m.started)
}

// settled says that the seat is in its final place.
func (m seat) settled() bool { return m.wanted && m.dependable() && m.open }
