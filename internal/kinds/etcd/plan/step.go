package plan

import (
	"slices"
	"strings"
)

// forecastLimit is far above what replacing every member of the largest cluster takes.
const forecastLimit = 200

// Step is one action, done on all of its members at once.
type Step struct {
	Action  Action
	Members []Member
	// Successor is who leads after a TransferLeadership.
	Successor Member
}

// On returns the action's text, with object in the place of the members.
func (a Action) On(object string) string { return strings.Replace(table()[a].text, "%s", object, 1) }

func (s Step) String() string {
	var names []string
	for _, m := range s.Members {
		if table()[s.Action].reconfigures && m.Label != m.Title() {
			names = append(names, m.Title()+" on "+m.Label)
		} else {
			names = append(names, m.Label)
		}
	}
	return s.Action.On(strings.Join(names, ", "))
}

// Has reports whether the step is on the member with the key.
func (s Step) Has(key string) bool {
	return slices.ContainsFunc(s.Members, func(m Member) bool { return m.Key == key })
}

// CommittedTo returns the state with what the record must say before the step is taken.
// No client is let in before it says Bootstrapped, so no data can be lost to a second bootstrap.
func (s State) CommittedTo(next Step) State {
	row := table()[next.Action]
	s.Phase = max(s.Phase, row.phase)
	s.Members = slices.Clone(s.Members)
	s.change(next, func(m *Member) {
		m.Admitted = m.Admitted || row.admits
		m.Former = m.Former && !m.Admitted
		m.Leaving = m.Leaving || row.dismisses && !m.Wanted
	})
	return s
}

// Forecast returns the texts of the steps that the planner will take if each succeeds and
// nothing else happens, and the fault that would be left.
func Forecast(s State) (steps []string, fault error) {
	for range forecastLimit {
		next, fault := Next(s)
		if next == nil {
			return steps, fault
		}
		steps = append(steps, next.String())
		s = s.after(*next)
	}
	return steps, s.diagnose(nil)
}

// after is what the next observation shows if all goes well.
func (s State) after(taken Step) State {
	s = s.CommittedTo(taken)
	row := table()[taken.Action]
	if row.memberEffect != nil {
		s.change(taken, row.memberEffect)
	}
	if row.clusterEffect != nil {
		row.clusterEffect(&s, taken)
	}
	return s
}

func (s *State) change(step Step, edit func(*Member)) {
	for i := range s.Members {
		if step.Has(s.Members[i].Key) {
			edit(&s.Members[i])
		}
	}
}
