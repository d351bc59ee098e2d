package etcd

import "slices"

// forecastLimit is far above what replacing every member of the largest cluster takes.
const forecastLimit = 200

// forecast returns the steps that the planner will take if each succeeds and
// nothing else happens, and the trouble that would be left.
func forecast(s situation) (steps []string, trouble error) {
	for range forecastLimit {
		next, trouble := nextStep(s)
		if next == nil {
			return steps, trouble
		}
		steps, s = append(steps, next.String()), s.after(*next)
	}
	return steps, s.trouble(nil)
}

func (s situation) after(taken step) situation {
	s = s.committedTo(taken)
	for i := range s.seats {
		m := &s.seats[i]
		if taken.has(m.key) {
			m.undergo(taken.action)
		}
		if taken.action == handOver {
			m.leads = m.key == taken.successor.key
		}
	}
	switch taken.action {
	case secure:
		s.secured = true
	case release:
		s.seats = slices.DeleteFunc(s.seats, func(m seat) bool { return taken.has(m.key) })
	case setPassword, saveSnapshot, backUp, safeguard, compact, disarm, rotate, retireCA:
		s.finish(taken.action)
	case move, evacuate, giveBack:
		for _, old := range taken.seats {
			s.seats = append(s.seats, seat{key: old.key + "'", id: old.id, label: old.title(), wanted: true, vacant: true})
		}
		s.restore.evacuated = s.restore.evacuated || taken.action == evacuate
	case rescue, check:
		s.restore.survivor, s.restore.checked = "", taken.action == check
	case stage:
		s.succeed(taken.seats[0].key)
	case bootstrap, start, restart, install:
		s.regainQuorum()
	}
	return s
}

func (m *seat) undergo(a action) {
	switch a {
	case claim:
		m.vacant, m.needsRun = false, true
	case prepare, mark:
		m.needsRun, m.markBehind, m.blemish = false, false, nil
	case upgrade:
		m.behind, m.needsRun, m.unfit, m.stale = false, true, nil, m.running
	case move, evacuate, giveBack:
		m.wanted, m.misfit = false, false
	case defragment:
		m.fragmented, m.cramped = false, false
	case silence:
		m.hasData, m.running, m.open = false, false, false
	case bootstrap, start, restart, launch, install:
		m.staged = false
		m.hasData, m.running, m.stale, m.healthy, m.started = true, true, false, true, true
		m.open = m.open && a != launch
	case open:
		m.open = true
	case add:
		m.standing = learner
	case promote:
		m.standing = voter
	case remove:
		m.memberState, m.running = memberState{}, false
	}
}

func (s *situation) finish(a action) {
	due := map[action]*bool{
		setPassword: &s.password, saveSnapshot: &s.snapshot, backUp: &s.scheduled, safeguard: &s.safeguard,
		compact: &s.compact, disarm: &s.full, rotate: &s.rotate, retireCA: &s.retireCA,
	}
	if *due[a] = false; a == disarm {
		s.alarm = nil
	}
	for i := range s.seats {
		if a == rotate || a == retireCA {
			s.seats[i].needsRun, s.seats[i].stale = true, true
		}
	}
}

// succeed gives up the old cluster for the one that is staged.
func (s *situation) succeed(seed string) {
	s.restore, s.seed, s.phase, s.listed, s.fault = restoration{}, seed, founded, false, nil
	for i := range s.seats {
		m := &s.seats[i]
		m.Former, m.Admitted, m.memberState, m.upkeep = m.Former || m.Admitted, false, memberState{}, upkeep{}
		if m.key == seed {
			m.staged, m.needsRun, m.markBehind = true, false, false
		}
	}
}

// regainQuorum has no list to go by, so it takes all that were admitted for voters.
func (s *situation) regainQuorum() {
	if s.listed || s.fault != nil {
		return
	}
	up := func(m seat) bool { return m.Admitted && m.running && m.hasData }
	s.listed = s.count(up) >= quorum(s.count(func(m seat) bool { return m.Admitted }))
	s.secured = s.listed && s.phase == founded
	for i := range s.seats {
		m := &s.seats[i]
		if m.healthy = s.listed && up(*m); s.listed && m.Admitted {
			m.standing, m.started = voter, m.hasData || s.phase == founded
		}
	}
}
