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
	case bootstrap, start, restart:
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
	case bootstrap, start, restart, launch:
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
