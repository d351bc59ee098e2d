package plan

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

type members = []Member

// serving is a converged cluster that the first instance leads.
func serving(ids string) State {
	s := State{Name: "kv", DataDir: "/var/lib/airlift-etcd/data", Phase: Bootstrapped, Listed: true, AuthEnabled: true}
	for i, id := range strings.Split(ids, "") {
		s.Members = append(s.Members, Member{
			Key: id, ID: id, Label: "vm-" + id, Wanted: true, Intent: Intent{Admitted: true},
			HostState: HostState{HasData: true, Running: true, Open: true},
			EtcdState: EtcdState{Healthy: true, Role: Voter, Started: true, Leads: i == 0},
		})
	}
	return s
}

func (m *Member) beBare() {
	m.Intent = Intent{}
	m.HostState = HostState{NeedsRun: true}
	m.EtcdState = EtcdState{}
}

func (m *Member) beUnreachable() {
	m.HostState = HostState{Fault: errUnreachable}
	m.Healthy = false
}
func (m *Member) beWiped() {
	m.HostState = HostState{}
	m.Healthy = false
}

// short spells the steps as "action instances".
func short(s State) (string, error) {
	var steps []string
	for range forecastLimit {
		next, fault := Next(s)
		if next == nil {
			return strings.Join(steps, ", "), fault
		}
		text := string(next.Action) + " "
		for _, m := range next.Members {
			text += m.Key
		}
		steps = append(steps, text)
		s = s.after(*next)
	}
	return "no end", nil
}

func joins(id string) string {
	return "addLearner " + id + ", startLearner " + id + ", promote " + id + ", openClientPort " + id
}

func TestPlans(t *testing.T) {
	for name, c := range map[string]struct {
		ids          string
		change       func(*State, members)
		steps, fault string
	}{
		"converged": {"abc", func(*State, members) {}, "", ""},
		"stopped": {"abc", func(_ *State, m members) {
			m[1].Running = false
			m[1].Healthy = false
		}, "start b", ""},
		"drifted on two hosts": {"abc", func(_ *State, m members) {
			m[0].NeedsRun = true
			m[2].NeedsRun = true
		}, "prepare ac", ""},
		"stale, the leader last": {"abc", func(_ *State, m members) {
			m[0].Stale = true
			m[1].Stale = true
		}, "restart b, transferLeadership a, restart a", ""},
		"a lone member restarts as the leader": {"a", func(_ *State, m members) { m[0].Stale = true }, "restart a", ""},
		"a leader that cannot transfer leadership is not restarted": {"abc", func(s *State, m members) {
			m[0].Stale = true
			s.Stalled = errors.New("the transfer timed out")
		}, "", "the transfer timed out"},
		"stale beside a failure": {"abc", func(_ *State, m members) {
			m[0].Stale = true
			m[1].Healthy = false
		}, "", "vm-a: etcd's restart waits"},
		"stale but not repaired": {"abc", func(_ *State, m members) {
			m[0].Stale = true
			m[0].NeedsRun = true
			m[0].Unfit = errUnreachable
		}, "", "vm-a: unreachable"},
		"unhealthy and stale": {"abc", func(_ *State, m members) {
			m[0].Stale = true
			m[0].Healthy = false
		}, "restart a", ""},
		"unhealthy and stale, while an unreachable member may be serving": {"abc", func(s *State, m members) {
			s.Listed = false
			m[0].Stale = true
			m[0].Healthy = false
			m[2].Healthy = false
			m[1].beUnreachable()
		}, "", "a restart might cost the quorum"},
		"an unreachable member stays, and repair goes on": {"abc", func(_ *State, m members) {
			m[0].beUnreachable()
			m[1].NeedsRun = true
		}, "prepare b", "vm-a: unreachable (if the host is lost for good: `airlift etcd replace kv a`)"},
		"another owner stops all work": {"abc", func(_ *State, m members) {
			m[0].Fault = errOtherOwner
			m[1].NeedsRun = true
		}, "", "vm-a: the host has another owner"},

		"a create": {"abc", func(s *State, m members) {
			*s = State{Members: m}
			for i := range m {
				m[i].beBare()
				m[i].Vacant = true
			}
		}, "claim abc, prepare abc, bootstrap abc, enableAuth a, openClientPort abc", ""},
		"a create changes no host while one fails its preflight": {"abc", func(s *State, m members) {
			*s = State{Members: m}
			for i := range m {
				m[i].beBare()
			}
			m[2].Unfit = errors.New("no tar")
		}, "", "vm-c: no tar"},
		"a create leaves alone an open gate that is not ours": {"a", func(s *State, m members) {
			*s = State{Members: m}
			m[0].beBare()
			m[0].Open = true
		}, "", "vm-a: the host has a member of another cluster"},
		"a record from before the bootstrap wipes no member": {"a", func(s *State, m members) {
			*s = State{Members: m}
			m[0].Wanted = false
			m[0].Admitted = false
			m[0].Marked = true
			m[0].EtcdState = EtcdState{}
		}, "", "which Airlift will not touch"},

		"a create exchanges an unfit host before it changes any": {"abc", func(s *State, m members) {
			*s = State{Members: m}
			for i := range m {
				m[i].beBare()
			}
			m[2].Unfit = errUnfit
			m[2].HasSpare = true
		}, "giveBack c, release c, claim c', prepare abc', bootstrap abc', enableAuth a, openClientPort abc'", ""},
		"a joiner's unfit host is exchanged": {"abc", func(_ *State, m members) {
			m[2].beBare()
			m[2].Unfit = errUnfit
			m[2].HasSpare = true
		}, "giveBack c, release c, claim c', prepare c', " + joins("c'"), ""},
		"a joiner's host with another owner is exchanged": {"abc", func(_ *State, m members) {
			m[2].beBare()
			m[2].Fault = errOtherOwner
			m[2].HasSpare = true
		}, "giveBack c, release c, claim c', prepare c', " + joins("c'"), ""},
		"an unfit host stays while there is no other": {"abc", func(_ *State, m members) {
			m[2].beBare()
			m[2].Unfit = errUnfit
		}, "", "vm-c: a port is in use"},
		"a lost link does not make a host unfit": {"abc", func(_ *State, m members) {
			m[2].beBare()
			m[2].Unfit = errUnreachable
			m[2].HasSpare = true
		}, "", "vm-c: unreachable"},
		"a member's host is never given back": {"abc", func(_ *State, m members) {
			m[2].NeedsRun = true
			m[2].Unfit = errUnfit
			m[2].HasSpare = true
		}, "", "vm-c: a port is in use"},
		"data under the cluster's mark is never given back": {"a", func(s *State, m members) {
			*s = State{Members: m}
			m[0].Admitted = false
			m[0].Marked = true
			m[0].HasSpare = true
			m[0].EtcdState = EtcdState{}
		}, "", "which Airlift will not touch"},

		"a grow": {"abc", func(_ *State, m members) {
			m[1].beBare()
			m[2].beBare()
		}, "prepare bc, " + joins("b") + ", " + joins("c"), ""},
		"a grow does not stop at an even size if it can tell": {"abc", func(_ *State, m members) {
			m[1].beBare()
			m[2].beBare()
			m[2].HasData = true
		}, "prepare b", "vm-c: the host has a member of another cluster"},
		"a grow beside a dead member": {"abcde", func(_ *State, m members) {
			m[2].beUnreachable()
			m[3].beBare()
			m[4].beBare()
		}, "prepare de", "adding instance d as a learner waits: of the 3 voters, 3 must be healthy to keep the quorum; " +
			"repair or replace instance c"},
		"a grow that needs the Machines of a shrink": {"abcde", func(s *State, m members) {
			m[1].Wanted = false
			m[2].Wanted = false
			s.Shortage = errors.New("too few")
			m[3] = Member{Key: "d", Wanted: true, Vacant: true}
			m[4] = Member{Key: "e", Wanted: true, Vacant: true}
		}, "", "to free their Machines first, apply the spec without the new instances"},
		"a shrink takes the leader last": {"abc", func(_ *State, m members) {
			m[0].Wanted = false
			m[1].Wanted = false
		},
			"remove b, release b, transferLeadership a, remove a, release a", ""},
		"a shrink takes the dead first": {"abcde", func(_ *State, m members) {
			m[3].Wanted = false
			m[4].Wanted = false
			m[4].beUnreachable()
		}, "remove e, release e, remove d, release d", ""},
		"a shrink to an unhealthy member": {"abc", func(_ *State, m members) {
			m[0].Wanted = false
			m[1].Wanted = false
			m[2].Healthy = false
		},
			"", "removing instance b from the cluster waits: of the 2 voters that would remain, " +
				"2 must be healthy to keep the quorum; repair or replace instance c"},
		"a live member is replaced by adding first": {"ab", func(_ *State, m members) {
			m[0].Wanted = false
			m[1].beBare()
		}, "prepare b, " + joins("b") + ", transferLeadership a, remove a, release a", ""},
		"a dead member is replaced by removing first": {"abcd", func(_ *State, m members) {
			m[2].Wanted = false
			m[2].beUnreachable()
			m[3].beBare()
		}, "prepare d, remove c, release c, " + joins("d"), ""},
		"there is no ninth member": {"abcdefghi", func(_ *State, m members) {
			m[5].Wanted = false
			m[6].Wanted = false
			m[7].beBare()
			m[8].beBare()
		}, "prepare hi, " + joins("h") + ", remove f, release f, " + joins("i") + ", remove g, release g", ""},

		"a lost disk": {"abc", func(_ *State, m members) { m[2].beWiped() }, "remove c, " + joins("c"), ""},
		"a lost disk, and a record from before the bootstrap": {"abc", func(s *State, m members) {
			s.Phase = Bootstrapping
			m[2].beWiped()
		}, "remove c, " + joins("c"), ""},
		"a member that runs on deleted files does not hold up a grow": {"abcde", func(_ *State, m members) {
			m[0].HasData = false
			m[3].beBare()
			m[4].beBare()
		}, "prepare de, transferLeadership a, remove a, " + joins("a") + ", " + joins("d") + ", " + joins("e"), ""},
		"a lone member's lost disk": {"a", func(s *State, m members) {
			s.Listed = false
			m[0].EtcdState = EtcdState{}
			m[0].beWiped()
		}, "", "vm-a: the data of instance a is gone from /var/lib/airlift-etcd/data, and etcd is never started empty"},
		"a lone member that runs on deleted files": {
			"a", func(_ *State, m members) { m[0].HasData = false }, "", "save it now",
		},
		"no quorum": {"abcde", func(s *State, m members) {
			s.Listed = false
			m[4].Wanted = false
			for i := range m {
				m[i].EtcdState = EtcdState{}
			}
			m[0].Running = false
			m[1].beUnreachable()
			m[2].beWiped()
			m[3].beUnreachable()
		}, "start a", "the membership is left as it is: bring back vm-b, vm-c, vm-d with the data"},
		"an unknown member freezes the membership": {"abc", func(s *State, m members) {
			m[2].Wanted = false
			s.Match([]Entry{{Address: "https://10.0.0.9:2380", EtcdState: EtcdState{MemberID: 0xf00}}})
		}, "", "the member f00 at https://10.0.0.9:2380, which Airlift does not know and will not remove"},
		"a member that was added by hand on a joiner's host is unknown": {"abc", func(s *State, m members) {
			m[2].beBare()
			m[2].NeedsRun = false
			s.Match([]Entry{{Key: "c", EtcdState: EtcdState{Role: Voter, Started: true}}})
		}, "", "which Airlift does not know"},
		"a member that serves outside the list is not wiped": {"abc", func(s *State, m members) {
			m[2].Role = NotMember
			s.Match(nil)
		}, "", "vm-c: etcd serves here, but the others do not list it"},
	} {
		t.Run(name, func(t *testing.T) {
			s := serving(c.ids)
			c.change(&s, s.Members)
			steps, fault := short(s)
			assert.Equal(t, c.steps, steps)
			if c.fault == "" {
				assert.NoError(t, fault)
			} else {
				assert.ErrorContains(t, fault, c.fault)
			}
		})
	}
}
