package plan

import (
	"errors"
	"fmt"
	"slices"

	"airlift.example/airlift/internal/condition"
)

var (
	errUnreachable = errors.New("unreachable")
	errUnfit       = condition.New(condition.PreflightFailed, "a port is in use").NeedsOperator()
	errOtherOwner  = condition.New(condition.OtherOwner, "the host has another owner").NeedsOperator()
)

// vm is a claim, its part of the record, and the truth about its host.
type vm struct {
	key, slot       string
	retired, vacant bool
	Intent

	prepared, markBehind, running, stale, open bool
	// data is the member id in the data directory, and joinedAs that of the last launch.
	data, joinedAs uint64

	// Faults: no power, no power ever again, no SSH, no link to peers, an etcd that will not start.
	off, gone, noSSH, isolated, broken bool
	// unfit says that the host fails its preflight, and fragmented that its database is mostly unused.
	unfit, fragmented bool
	// hollow says that the files were deleted under a running etcd, which goes on until it stops.
	hollow bool
	// fault is what the present pass holds against the host.
	fault error
}

// raftMember is what etcd knows of a member.
type raftMember struct {
	id               uint64
	at               *vm
	learner, started bool
}

// world is a model of etcd, the hosts and the store. It knows etcd's rules and nothing of the planner's.
type world struct {
	spec  []string
	vms   []*vm
	phase Phase

	members               []*raftMember
	leader                *raftMember
	authEnabled, everOpen bool
	poolEmpty             bool
	serial                uint64

	stalled, shortage error
	// violate reports a broken promise.
	violate func(format string, args ...any)
}

func (w *world) next() uint64 {
	w.serial++
	return w.serial
}

func (w *world) wanted(v *vm) bool { return !v.retired && slices.Contains(w.spec, v.slot) }

func (w *world) vm(key string) *vm {
	return w.vms[slices.IndexFunc(w.vms, func(v *vm) bool { return v.key == key })]
}

func (w *world) memberAt(v *vm) *raftMember {
	for _, m := range w.members {
		if m.at == v {
			return m
		}
	}
	return nil
}

func (m *raftMember) intact() bool { return !m.at.gone && m.at.data == m.id && !m.at.hollow }
func (m *raftMember) active() bool { return m.at.data == m.id && m.at.running && !m.at.isolated }

// tally counts the voters, and those of them that pass the test.
func (w *world) tally(test func(*raftMember) bool) (passing, voters int) {
	for _, m := range w.members {
		if !m.learner {
			voters++
			if test(m) {
				passing++
			}
		}
	}
	return passing, voters
}

func (w *world) majority(test func(*raftMember) bool) bool {
	passing, voters := w.tally(test)
	return 2*passing > voters
}

func (w *world) hasQuorum() bool { return w.majority((*raftMember).active) }

// settle lets etcd do what it does by itself.
func (w *world) settle() {
	defer func() {
		for _, v := range w.vms {
			if v.hollow && !v.running {
				v.hollow, v.data = false, 0
			}
		}
	}()
	if !w.hasQuorum() {
		w.leader = nil
		return
	}
	for _, m := range w.members {
		m.started = m.started || m.active()
		if !m.learner && m.active() && (w.leader == nil || !w.leader.active() || !slices.Contains(w.members, w.leader)) {
			w.leader = m
		}
	}
	for _, v := range w.vms {
		if m := w.memberAt(v); !v.isolated && (m == nil || m.id != v.data) {
			v.running = false // it has been told of its removal
		}
	}
}

// beginPass is a restart of the daemon, or the next pass.
func (w *world) beginPass() {
	w.stalled, w.shortage = nil, nil
	w.vms = slices.DeleteFunc(w.vms, func(v *vm) bool { return v.vacant })
	for _, slot := range w.spec {
		if !slices.ContainsFunc(w.vms, func(v *vm) bool { return v.slot == slot && !v.retired }) {
			w.vms = append(w.vms, &vm{key: fmt.Sprint(slot, w.next()), slot: slot, vacant: true})
		}
	}
	for _, v := range w.vms {
		v.fault = nil
	}
}

func (w *world) observe() State {
	w.settle()
	s := State{Name: "kv", Phase: w.phase, Stalled: w.stalled, Shortage: w.shortage}
	for _, v := range w.vms {
		m := Member{Key: v.key, ID: v.slot, Label: v.key, Wanted: w.wanted(v), Vacant: v.vacant, Intent: v.Intent}
		if v.off || v.gone || v.noSSH {
			v.fault = errUnreachable
		}
		m.Fault = v.fault
		if !v.vacant && !errors.Is(v.fault, errUnreachable) {
			m.NeedsRun = !v.prepared
			m.MarkBehind = v.markBehind
			m.HasData = v.data != 0 && !v.hollow
			m.Running = v.running
			m.Stale = v.stale && v.running
			m.Open = v.open
			member := w.memberAt(v)
			m.Healthy = member != nil && member.active() && w.hasQuorum()
			m.Fragmented = v.fragmented && m.Healthy
			if v.unfit && m.NeedsRun {
				m.Unfit, m.HasSpare = errUnfit, !w.poolEmpty
			}
		}
		s.Members = append(s.Members, m)
	}
	if s.Any(func(m Member) bool { return m.Healthy && !w.memberAt(w.vm(m.Key)).learner }) {
		var list []Entry
		for _, m := range w.members {
			e := Entry{
				Key:       m.at.key,
				EtcdState: EtcdState{Role: Voter, MemberID: m.id, Started: m.started, Leads: m == w.leader},
			}
			if m.learner {
				e.Role = Learner
			}
			list = append(list, e)
		}
		s.AuthEnabled = w.authEnabled
		s.Match(list)
	}
	return s
}

// take stores the record and then does the step on the members for which happens says so, since a crash may come at
// any point.
func (w *world) take(s State, next Step, happens func() bool) {
	committed := s.CommittedTo(next)
	for _, m := range committed.Members {
		w.vm(m.Key).Intent = m.Intent
		if w.phase == New && committed.Phase == Bootstrapping {
			w.members = append(w.members, &raftMember{id: w.next(), at: w.vm(m.Key)})
		}
	}
	w.phase = committed.Phase

	hadQuorum := w.hasQuorum()
	disrupts := next.Action == Restart || next.Action == Defragment
	if disrupts && w.leader != nil && w.leader.at.key == next.Members[0].Key {
		if _, voters := w.tally((*raftMember).active); voters > 1 {
			w.violate("%s while it leads", next)
		}
	}
	if (table()[next.Action].reconfigures || next.Action == StartLearner || disrupts) && len(next.Members) != 1 {
		w.violate("%s: not one at a time", next)
	}
	if table()[next.Action].reconfigures && !hadQuorum {
		w.violate("%s: without a quorum", next)
	}
	for _, m := range next.Members {
		if v := w.vm(m.Key); !happens() {
			continue
		} else if table()[next.Action].reconfigures {
			w.reconfigure(next, v)
		} else {
			w.workOn(next, v)
		}
	}
	w.settle()
	_, voters := w.tally((*raftMember).active)
	switch {
	case hadQuorum && !w.hasQuorum():
		w.violate("%s gave up the quorum", next)
	case len(w.members)-voters > 1:
		w.violate("%s made a second learner", next)
	case len(w.members) > 8:
		w.violate("%s made a ninth member", next)
	}
}

func (w *world) reconfigure(s Step, v *vm) {
	m := w.memberAt(v)
	active, voters := w.tally((*raftMember).active)
	switch s.Action {
	case AddLearner:
		if m != nil || voters > 1 && 2*active <= voters+1 {
			w.violate("etcd would refuse %s", s)
		}
		w.members = append(w.members, &raftMember{id: w.next(), at: v, learner: true})
	case Promote:
		if !m.learner || !m.active() {
			w.violate("%s, which is no live learner", s)
		}
		m.learner = false
	case TransferLeadership:
		w.leader = w.memberAt(w.vm(s.Successor.Key))
		if w.leader == m || w.leader.learner || !w.leader.active() {
			w.violate("%s to %s, which cannot lead", s, s.Successor.Key)
		}
	case Remove:
		w.checkRemoval(s, m)
		w.members = slices.DeleteFunc(w.members, func(other *raftMember) bool { return other == m })
	}
}

func (w *world) checkRemoval(s Step, m *raftMember) {
	seen := func(other *raftMember) bool { return other.active() && !errors.Is(other.at.fault, errUnreachable) }
	joining := slices.ContainsFunc(
		w.vms,
		func(v *vm) bool { return w.wanted(v) && (w.memberAt(v) == nil || w.memberAt(v).learner) },
	)
	switch {
	case w.wanted(m.at) && (m.intact() || m.at.fault != nil):
		w.violate("%s, which stays and may have its data", s)
	case m.learner || !seen(m):
	case m == w.leader:
		w.violate("%s while it leads", s)
	case m.at.hollow:
	case joining && len(w.members) < 8:
		w.violate("%s before the additions", s)
	case slices.ContainsFunc(w.members, func(other *raftMember) bool { return !w.wanted(other.at) && !seen(other) }):
		w.violate("%s before a dead one", s)
	}
}

func (w *world) workOn(s Step, v *vm) {
	m := w.memberAt(v)
	if v.fault != nil && s.Action != Release {
		w.violate("%s, which has a fault", s)
	}
	switch s.Action {
	case Claim:
		v.vacant = w.poolEmpty
		if v.vacant {
			w.shortage = errors.New("too few free Machines")
		}
	case Release:
		if m != nil || w.wanted(v) {
			w.violate("%s, which is a member or is wanted", s)
		}
		w.vms = slices.DeleteFunc(w.vms, func(other *vm) bool { return other == v })
	case GiveBack:
		if m != nil || v.data != 0 || !v.unfit || w.poolEmpty {
			w.violate("%s, which is a member, has data, is fit or has no successor", s)
		}
		v.retired = true
		w.beginPass()
	case Defragment:
		v.fragmented = false
	case Prepare, Mark:
		v.prepared, v.markBehind = true, false
	case EnableAuth:
		w.authEnabled = true
	case OpenClientPort:
		v.open, w.everOpen = true, true
		if !w.authEnabled || m.learner {
			w.violate("%s, which may not ask for a login", s)
		}
	default:
		w.startEtcd(s, v, m)
	}
}

func (w *world) startEtcd(s Step, v *vm, m *raftMember) {
	switch s.Action {
	case Bootstrap:
		if w.everOpen {
			w.violate("%s after clients were let in", s)
		}
		if m.started && len(w.members) > 1 {
			v.fault = errors.New("member has already been bootstrapped")
			return
		}
	case StartLearner:
		if m == nil || !m.learner || m.started {
			w.violate("%s, whose log the leader counts on", s)
		}
		if v.joinedAs != m.id {
			v.joinedAs, v.data, v.running, v.open, v.hollow = m.id, 0, false, false, false
		}
	case Restart:
		hadQuorum := w.hasQuorum()
		v.running = false
		if !v.stale || hadQuorum && !w.hasQuorum() && len(w.members) > 1 {
			w.violate("%s without need, or at the cost of the quorum", s)
		}
	}
	if v.data == 0 && (s.Action == Start || s.Action == Restart) {
		w.violate("%s, which has no data", s)
	}
	if v.broken || v.isolated && v.data == 0 && s.Action == StartLearner {
		v.fault = errors.New("etcd does not start")
		return
	}
	v.running, v.stale = true, false
	if v.data == 0 {
		v.data = m.id
	}
}
