package etcd

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/agent"
)

var errUnreachable = errors.New("unreachable")

func serving(id string) memberState {
	return memberState{id: id, label: id, hasData: true, running: true, open: true, healthy: true}
}

func TestNextStep(t *testing.T) {
	type members = []*memberState
	for name, c := range map[string]struct {
		phase         phase
		damage        func(members)
		step, trouble string
	}{
		"converged":              {founded, func(members) {}, "", ""},
		"stopped":                {founded, func(m members) { m[1].running, m[1].healthy = false, false }, "starting etcd on b", ""},
		"drifted on two hosts":   {founded, func(m members) { m[0].needsRun, m[2].needsRun = true, true }, "preparing a, c", ""},
		"stale, one at a time":   {founded, func(m members) { m[0].stale, m[1].stale = true, true }, "restarting etcd on a", ""},
		"stale beside a failure": {founded, func(m members) { m[0].stale, m[1].healthy = true, false }, "", "a: etcd's restart waits"},
		"stale but not repaired": {founded, func(m members) { m[0].stale, m[0].needsRun, m[0].unfit = true, true, errUnreachable }, "", "a: unreachable"},
		"repair goes on beside an unreachable host": {founded, func(m members) {
			*m[0] = memberState{id: "a", label: "a", fault: errUnreachable}
			m[1].needsRun = true
		}, "preparing b", ""},
		"another owner stops all work": {founded, func(m members) { m[0].fault, m[1].needsRun = agent.ErrOtherOwner, true }, "", "a: the host has another owner"},
		"lost data":                    {founded, func(m members) { *m[2] = memberState{id: "c", label: "c"} }, "", "the data of instance c is gone"},
		"lost data, and a record from before the founding": {
			founding, func(m members) { *m[2] = memberState{id: "c", label: "c"} }, "", "the data of instance c is gone",
		},
		"data that is not ours": {unborn, func(members) {}, "", "has a member of another cluster"},
		"an open gate that is not ours": {unborn, func(m members) {
			for _, each := range m {
				*each = memberState{id: each.id, label: each.id, open: each.id == "b"}
			}
		}, "", "b: the host has a member of another cluster"},
		"ailing and stale": {founded, func(m members) { m[0].stale, m[0].healthy = true, false }, "restarting etcd on a", ""},
		"ailing and stale, while an unreachable member may be serving": {founded, func(m members) {
			m[0].stale, m[0].healthy, m[2].healthy = true, false, false
			*m[1] = memberState{id: "b", label: "b", fault: errUnreachable}
		}, "", "a restart might cost the quorum"},
		"no host is changed while one fails its preflight": {unborn, func(m members) {
			for _, each := range m {
				*each = memberState{id: each.id, label: each.id, needsRun: true}
			}
			m[2].unfit = errors.New("no tar")
		}, "", "c: no tar"},
	} {
		t.Run(name, func(t *testing.T) {
			seen := observation{members: []memberState{serving("a"), serving("b"), serving("c")}, secured: true}
			c.damage(members{&seen.members[0], &seen.members[1], &seen.members[2]})
			next, trouble := nextStep(seen, c.phase)
			if c.step == "" {
				assert.Nil(t, next)
			} else if assert.NotNil(t, next) {
				assert.Equal(t, c.step, next.String())
			}
			if c.trouble == "" {
				assert.NoError(t, trouble)
			} else {
				assert.ErrorContains(t, trouble, c.trouble)
			}
		})
	}
}

// model is a cluster and its record, as far as the planner can affect them.
type model struct {
	hosts       []memberState
	unreachable []bool
	secured     bool
	phase       phase
	// everOpen says that a client may have written.
	everOpen bool
}

func (m *model) voters() int {
	return len(slices.DeleteFunc(slices.Clone(m.hosts), func(h memberState) bool { return !h.running }))
}

func (m *model) hasQuorum() bool { return m.voters() > len(m.hosts)/2 }

func (m *model) observe() observation {
	var seen observation
	for i, h := range m.hosts {
		h.healthy = h.running && m.hasQuorum()
		if m.unreachable[i] {
			h = memberState{id: h.id, label: h.label, fault: errUnreachable}
		}
		seen.members, seen.secured = append(seen.members, h), seen.secured || (h.healthy && m.secured)
	}
	return seen
}

// take does a step on the members for which reached says so, since a crash may come at any point.
func (m *model) take(t *testing.T, s step, reached func() bool) {
	m.phase = max(m.phase, s.action.phase())
	for _, chosen := range s.members {
		i := slices.IndexFunc(m.hosts, func(h memberState) bool { return h.id == chosen.id })
		require.False(t, m.unreachable[i])
		if !reached() {
			continue
		}
		switch h := &m.hosts[i]; s.action {
		case prepare:
			h.needsRun, h.markBehind = false, false
		case mark:
			h.markBehind = false
		case bootstrap:
			require.False(t, m.everOpen, "founded again after clients were let in")
			h.hasData, h.running, h.stale = true, true, false
		case start:
			require.True(t, h.hasData)
			h.running, h.stale = true, false
		case restart:
			require.Len(t, s.members, 1)
			if chosen.healthy && len(m.hosts) > 1 {
				require.Equal(t, len(m.hosts), m.voters(), "a serving member is restarted while another is down")
			}
			h.stale = false
		case secure:
			m.secured = true
		case open:
			require.True(t, m.secured, "opened before authentication is on")
			h.open, m.everOpen = true, true
		}
	}
}

func (m *model) damage(random *rand.Rand) {
	i := random.IntN(len(m.hosts))
	switch h := &m.hosts[i]; random.IntN(30) {
	case 0, 1:
		h.running = false
	case 2, 3:
		h.needsRun, h.stale = true, h.running
	case 4:
		h.markBehind = true
	case 5:
		m.unreachable[i] = true
	case 6, 7, 8:
		clear(m.unreachable)
	case 9:
		*h = memberState{id: h.id, label: h.label, needsRun: true}
	}
}

func TestPlannerIsSafeAndConverges(t *testing.T) {
	converged, histories := 0, 3000
	for seed := range histories {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		size := []int{1, 3, 5, 7}[seed%4]
		m := &model{unreachable: make([]bool, size)}
		for i := range size {
			m.hosts = append(m.hosts, memberState{id: fmt.Sprint(i), label: fmt.Sprintf("seed %d host %d", seed, i), needsRun: true})
		}
		for range random.IntN(60) {
			m.damage(random)
			if next, _ := nextStep(m.observe(), m.phase); next != nil {
				m.take(t, *next, func() bool { return random.IntN(4) > 0 })
			}
		}

		clear(m.unreachable)
		next, trouble := nextStep(m.observe(), m.phase)
		for steps := 0; next != nil; steps++ {
			require.Less(t, steps, 20, "seed %d does not end", seed)
			m.take(t, *next, func() bool { return true })
			next, trouble = nextStep(m.observe(), m.phase)
		}
		if slices.ContainsFunc(m.hosts, func(h memberState) bool { return !h.hasData }) {
			require.ErrorIs(t, trouble, agent.ErrNeedsOperator, "seed %d", seed)
			continue
		}
		require.NoError(t, trouble, "seed %d", seed)
		for _, h := range m.hosts {
			require.True(t, h.running && h.open && !h.stale && !h.needsRun && !h.markBehind, "%+v", h)
		}
		converged++
	}
	assert.Greater(t, converged, histories/3, "too few histories test convergence")
}

func TestResolveVersion(t *testing.T) {
	offered := []string{"3.6.9", "3.6.17", "3.7.4", "3.60.1"}
	for wanted, release := range map[string]string{"3.6": "3.6.17", "3.6.9": "3.6.9", "v3.7.4": "3.7.4", "3": "", "3.6.1": "", "3.5": "", "latest": ""} {
		got, err := resolveVersion(wanted, offered)
		assert.Equal(t, release, got, wanted)
		assert.Equal(t, release == "", err != nil, wanted)
	}
}
