package plan

// These are the expected effects that several actions share.

func converged(m *Member) {
	m.NeedsRun = false
	m.MarkBehind = false
	m.Degraded = nil
	m.Restarting = false
}

func started(m *Member) {
	m.Staged = false
	m.HasData = true
	m.Running = true
	m.Stale = false
	m.Healthy = true
	m.Started = true
	m.RestartDue = false
	m.Repair = Repair{}
}

// replaceVMs makes the step's members unwanted, and adds a vacant one for each.
func replaceVMs(s *State, taken Step) {
	s.change(taken, func(m *Member) {
		m.Wanted = false
		m.WrongOffer = false
	})
	for _, old := range taken.Members {
		successor := Member{Key: old.Key + "'", ID: old.ID, Label: old.Title(), Wanted: true, Vacant: true}
		s.Members = append(s.Members, successor)
	}
}

// regainQuorum has no list to go by, so it takes all that were admitted for voters.
func regainQuorum(s *State, _ Step) {
	if s.Listed || s.Fault != nil {
		return
	}
	up := func(m Member) bool { return m.Admitted && m.Running && m.HasData }
	s.Listed = s.count(up) >= Quorum(s.count(func(m Member) bool { return m.Admitted }))
	s.AuthEnabled = s.Listed && s.Phase == Bootstrapped
	for i := range s.Members {
		m := &s.Members[i]
		m.Healthy = s.Listed && up(*m)
		if s.Listed && m.Admitted {
			m.Role = Voter
			m.Started = m.HasData || s.Phase == Bootstrapped
		}
	}
}

func (s *State) outdateAll() {
	for i := range s.Members {
		s.Members[i].NeedsRun = true
		s.Members[i].Stale = true
	}
}

// giveUpOldCluster leaves only the data that is staged on the seed.
func (s *State) giveUpOldCluster(seed string) {
	s.Restore = Restore{}
	s.Seed = seed
	s.Phase = Bootstrapped
	s.Listed = false
	s.Fault = nil
	for i := range s.Members {
		m := &s.Members[i]
		m.Former = m.Former || m.Admitted
		m.Admitted = false
		m.EtcdState = EtcdState{}
		m.MemberMaintenance = MemberMaintenance{}
		m.Repair = Repair{}
		m.Differs = false
		m.Rebuilding = 0
		if m.Key == seed {
			m.Staged = true
			m.HasUpload = false
			m.NeedsRun = false
			m.MarkBehind = false
		}
	}
}
