package etcd

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"airlift.example/airlift/agent"
)

type seats = []seat

// serving is a converged cluster that the first instance leads.
func serving(ids string) situation {
	s := situation{name: "kv", dataDir: defaultDataDir, phase: founded, listed: true, secured: true}
	for i, id := range strings.Split(ids, "") {
		s.seats = append(s.seats, seat{
			key: id, id: id, label: "vm-" + id, wanted: true, commitment: commitment{Admitted: true},
			hostState:   hostState{hasData: true, running: true, open: true},
			memberState: memberState{healthy: true, standing: voter, started: true, leads: i == 0},
		})
	}
	return s
}

func (m *seat) beBare() {
	m.commitment, m.hostState, m.memberState = commitment{}, hostState{needsRun: true}, memberState{}
}

func (m *seat) beUnreachable() { m.hostState, m.healthy = hostState{fault: errUnreachable}, false }
func (m *seat) beWiped()       { m.hostState, m.healthy = hostState{}, false }

// short spells the steps as "action instances".
func short(s situation) (string, error) {
	words := map[action]string{
		claim: "claim", prepare: "prepare", mark: "mark", bootstrap: "found", start: "start", restart: "restart", secure: "secure", open: "open",
		add: "add", launch: "launch", promote: "promote", handOver: "hand-over", remove: "remove", release: "release",
		giveBack:    "give-back",
		setPassword: "password", saveSnapshot: "snapshot", backUp: "back-up", safeguard: "safeguard", upgrade: "upgrade", rotate: "rotate", retireCA: "retire",
		move: "move", compact: "compact", defragment: "defragment", disarm: "disarm",
		check: "check", rescue: "rescue", evacuate: "evacuate", stage: "stage", silence: "silence", install: "install",
	}
	var steps []string
	for range forecastLimit {
		next, trouble := nextStep(s)
		if next == nil {
			return strings.Join(steps, ", "), trouble
		}
		text := words[next.action] + " "
		for _, m := range next.seats {
			text += m.key
		}
		steps, s = append(steps, text), s.after(*next)
	}
	return "no end", nil
}

func joins(id string) string {
	return "add " + id + ", launch " + id + ", promote " + id + ", open " + id
}

func TestPlans(t *testing.T) {
	for name, c := range map[string]struct {
		ids            string
		change         func(*situation, seats)
		steps, trouble string
	}{
		"converged":                            {"abc", func(*situation, seats) {}, "", ""},
		"stopped":                              {"abc", func(_ *situation, m seats) { m[1].running, m[1].healthy = false, false }, "start b", ""},
		"drifted on two hosts":                 {"abc", func(_ *situation, m seats) { m[0].needsRun, m[2].needsRun = true, true }, "prepare ac", ""},
		"stale, the leader last":               {"abc", func(_ *situation, m seats) { m[0].stale, m[1].stale = true, true }, "restart b, hand-over a, restart a", ""},
		"a lone member restarts as the leader": {"a", func(_ *situation, m seats) { m[0].stale = true }, "restart a", ""},
		"a leader that cannot hand over is not restarted": {"abc", func(s *situation, m seats) {
			m[0].stale, s.stalled = true, errors.New("the transfer timed out")
		}, "", "the transfer timed out"},
		"stale beside a failure": {"abc", func(_ *situation, m seats) { m[0].stale, m[1].healthy = true, false }, "", "vm-a: etcd's restart waits"},
		"stale but not repaired": {"abc", func(_ *situation, m seats) { m[0].stale, m[0].needsRun, m[0].unfit = true, true, errUnreachable }, "", "vm-a: unreachable"},
		"ailing and stale":       {"abc", func(_ *situation, m seats) { m[0].stale, m[0].healthy = true, false }, "restart a", ""},
		"ailing and stale, while an unreachable member may be serving": {"abc", func(s *situation, m seats) {
			s.listed, m[0].stale, m[0].healthy, m[2].healthy = false, true, false, false
			m[1].beUnreachable()
		}, "", "a restart might cost the quorum"},
		"an unreachable member stays, and repair goes on": {"abc", func(_ *situation, m seats) {
			m[0].beUnreachable()
			m[1].needsRun = true
		}, "prepare b", "vm-a: unreachable (if the host is lost for good: `airlift etcd replace kv a`)"},
		"another owner stops all work": {"abc", func(_ *situation, m seats) { m[0].fault, m[1].needsRun = agent.ErrOtherOwner, true }, "", "vm-a: the host has another owner"},

		"a create": {"abc", func(s *situation, m seats) {
			*s = situation{seats: m}
			for i := range m {
				m[i].beBare()
				m[i].vacant = true
			}
		}, "claim abc, prepare abc, found abc, secure a, open abc", ""},
		"a create changes no host while one fails its preflight": {"abc", func(s *situation, m seats) {
			*s = situation{seats: m}
			for i := range m {
				m[i].beBare()
			}
			m[2].unfit = errors.New("no tar")
		}, "", "vm-c: no tar"},
		"a create leaves alone an open gate that is not ours": {"a", func(s *situation, m seats) {
			*s = situation{seats: m}
			m[0].beBare()
			m[0].open = true
		}, "", "vm-a: the host has a member of another cluster"},
		"a record from before the founding wipes no member": {"a", func(s *situation, m seats) {
			*s = situation{seats: m}
			m[0].wanted, m[0].Admitted, m[0].marked, m[0].memberState = false, false, true, memberState{}
		}, "", "which Airlift will not touch"},

		"a create exchanges an unfit host before it changes any": {"abc", func(s *situation, m seats) {
			*s = situation{seats: m}
			for i := range m {
				m[i].beBare()
			}
			m[2].unfit, m[2].spare = errUnfit, true
		}, "give-back c, release c, claim c', prepare abc', found abc', secure a, open abc'", ""},
		"a joiner's unfit host is exchanged": {"abc", func(_ *situation, m seats) {
			m[2].beBare()
			m[2].unfit, m[2].spare = errUnfit, true
		}, "give-back c, release c, claim c', prepare c', " + joins("c'"), ""},
		"a joiner's host with another owner is exchanged": {"abc", func(_ *situation, m seats) {
			m[2].beBare()
			m[2].fault, m[2].spare = agent.ErrOtherOwner, true
		}, "give-back c, release c, claim c', prepare c', " + joins("c'"), ""},
		"an unfit host stays while there is no other": {"abc", func(_ *situation, m seats) {
			m[2].beBare()
			m[2].unfit = errUnfit
		}, "", "vm-c: a port is in use"},
		"a lost link does not make a host unfit": {"abc", func(_ *situation, m seats) {
			m[2].beBare()
			m[2].unfit, m[2].spare = errUnreachable, true
		}, "", "vm-c: unreachable"},
		"a member's host is never given back": {"abc", func(_ *situation, m seats) {
			m[2].needsRun, m[2].unfit, m[2].spare = true, errUnfit, true
		}, "", "vm-c: a port is in use"},
		"data under the cluster's mark is never given back": {"a", func(s *situation, m seats) {
			*s = situation{seats: m}
			m[0].Admitted, m[0].marked, m[0].spare, m[0].memberState = false, true, true, memberState{}
		}, "", "which Airlift will not touch"},

		"a grow": {"abc", func(_ *situation, m seats) {
			m[1].beBare()
			m[2].beBare()
		}, "prepare bc, " + joins("b") + ", " + joins("c"), ""},
		"a grow does not stop at an even size if it can tell": {"abc", func(_ *situation, m seats) {
			m[1].beBare()
			m[2].beBare()
			m[2].hasData = true
		}, "prepare b", "vm-c: the host has a member of another cluster"},
		"a grow beside a dead member": {"abcde", func(_ *situation, m seats) {
			m[2].beUnreachable()
			m[3].beBare()
			m[4].beBare()
		}, "prepare de", "adding instance d as a learner waits: of the 3 voters, 3 must be healthy to keep the quorum; mend or replace instance c"},
		"a grow that needs the Machines of a shrink": {"abcde", func(s *situation, m seats) {
			m[1].wanted, m[2].wanted, s.shortage = false, false, errors.New("too few")
			m[3], m[4] = seat{key: "d", wanted: true, vacant: true}, seat{key: "e", wanted: true, vacant: true}
		}, "", "to free their Machines first, apply the spec without the new instances"},
		"a shrink takes the leader last": {"abc", func(_ *situation, m seats) { m[0].wanted, m[1].wanted = false, false },
			"remove b, release b, hand-over a, remove a, release a", ""},
		"a shrink takes the dead first": {"abcde", func(_ *situation, m seats) {
			m[3].wanted, m[4].wanted = false, false
			m[4].beUnreachable()
		}, "remove e, release e, remove d, release d", ""},
		"a shrink to an unhealthy member": {"abc", func(_ *situation, m seats) { m[0].wanted, m[1].wanted, m[2].healthy = false, false, false },
			"", "removing instance b from the cluster waits: of the 2 voters that would remain, 2 must be healthy to keep the quorum; mend or replace instance c"},
		"a live member is replaced by adding first": {"ab", func(_ *situation, m seats) {
			m[0].wanted = false
			m[1].beBare()
		}, "prepare b, " + joins("b") + ", hand-over a, remove a, release a", ""},
		"a dead member is replaced by removing first": {"abcd", func(_ *situation, m seats) {
			m[2].wanted = false
			m[2].beUnreachable()
			m[3].beBare()
		}, "prepare d, remove c, release c, " + joins("d"), ""},
		"there is no ninth member": {"abcdefghi", func(_ *situation, m seats) {
			m[5].wanted, m[6].wanted = false, false
			m[7].beBare()
			m[8].beBare()
		}, "prepare hi, " + joins("h") + ", remove f, release f, " + joins("i") + ", remove g, release g", ""},

		"a lost disk": {"abc", func(_ *situation, m seats) { m[2].beWiped() }, "remove c, " + joins("c"), ""},
		"a lost disk, and a record from before the founding": {"abc", func(s *situation, m seats) {
			s.phase = founding
			m[2].beWiped()
		}, "remove c, " + joins("c"), ""},
		"a member that runs on deleted files does not hold up a grow": {"abcde", func(_ *situation, m seats) {
			m[0].hasData = false
			m[3].beBare()
			m[4].beBare()
		}, "prepare de, hand-over a, remove a, " + joins("a") + ", " + joins("d") + ", " + joins("e"), ""},
		"a lone member's lost disk": {"a", func(s *situation, m seats) {
			s.listed, m[0].memberState = false, memberState{}
			m[0].beWiped()
		}, "", "vm-a: the data of instance a is gone from /var/lib/airlift-etcd/data, and etcd is never started empty"},
		"a lone member that runs on deleted files": {"a", func(_ *situation, m seats) { m[0].hasData = false }, "", "save it now"},
		"no quorum": {"abcde", func(s *situation, m seats) {
			s.listed, m[4].wanted = false, false
			for i := range m {
				m[i].memberState = memberState{}
			}
			m[0].running = false
			m[1].beUnreachable()
			m[2].beWiped()
			m[3].beUnreachable()
		}, "start a", "the membership is left as it is: bring back vm-b, vm-c, vm-d with the data"},
		"a stranger freezes the membership": {"abc", func(s *situation, m seats) {
			m[2].wanted = false
			s.match([]entry{{address: "https://10.0.0.9:2380", memberState: memberState{memberID: 0xf00}}})
		}, "", "the member f00 at https://10.0.0.9:2380, which Airlift does not know and will not remove"},
		"a member that was added by hand on a joiner's host is a stranger": {"abc", func(s *situation, m seats) {
			m[2].beBare()
			m[2].needsRun = false
			s.match([]entry{{seat: "c", memberState: memberState{standing: voter, started: true}}})
		}, "", "which Airlift does not know"},
		"a member that serves outside the list is not wiped": {"abc", func(s *situation, m seats) {
			m[2].standing = outside
			s.match(nil)
		}, "", "vm-c: etcd serves here, but the others do not list it"},
	} {
		t.Run(name, func(t *testing.T) {
			s := serving(c.ids)
			c.change(&s, s.seats)
			steps, trouble := short(s)
			assert.Equal(t, c.steps, steps)
			if c.trouble == "" {
				assert.NoError(t, trouble)
			} else {
				assert.ErrorContains(t, trouble, c.trouble)
			}
		})
	}
}

func TestResolveVersion(t *testing.T) {
	offered := []string{"3.6.9", "3.6.17", "3.7.4", "3.60.1"}
	for wanted, release := range map[string]string{"3.6": "3.6.17", "3.6.9": "3.6.9", "v3.7.4": "3.7.4", "3": "", "3.6.1": "", "3.5": "", "latest": ""} {
		got, err := resolveVersion(wanted, offered)
		assert.Equal(t, release, got, wanted)
		assert.Equal(t, release == "", err != nil, wanted)
	}
}
