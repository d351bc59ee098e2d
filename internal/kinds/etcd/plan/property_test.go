package plan

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// history is a world under an operator and under faults.
type history struct {
	world
	*rand.Rand
	// reckless lets faults destroy the data of a majority, from which nothing can recover.
	reckless bool
	log      []string
	taken    map[Action]int
}

func newHistory(t *testing.T, seed int) *history {
	h := &history{Rand: rand.New(rand.NewPCG(uint64(seed), 0)), reckless: seed%5 == 4, taken: map[Action]int{}}
	h.violate = func(format string, args ...any) {
		t.Fatalf("seed %d: %s, after:\n%s", seed, fmt.Sprintf(format, args...), strings.Join(h.log, "\n"))
	}
	for i := range 1 + 2*(seed%4) {
		h.spec = append(h.spec, string(rune('a'+i)))
	}
	h.beginPass()
	return h
}

func (h *history) note(format string, args ...any) {
	h.log = append(h.log, fmt.Sprintf(format, args...))
}

// step takes the planner's next step, if there is one.
func (h *history) step(happens func() bool) (took *Step, fault error) {
	s := h.observe()
	next, fault := Next(s)
	if next != nil {
		h.note("%s", next)
		h.taken[next.Action]++
		h.take(s, *next, happens)
	}
	return next, fault
}

// finish takes steps without faults until there is none.
func (h *history) finish() (steps []string, fault error) {
	for range forecastLimit {
		took, fault := h.step(func() bool { return true })
		if took == nil {
			return steps, fault
		}
		steps = append(steps, took.String())
	}
	h.violate("the planner does not end")
	return nil, nil
}

// respecify submits a spec that admission would accept. It often brings back ids that were just dropped.
func (h *history) respecify() {
	free := slices.DeleteFunc(strings.Split("abcdefghij", ""), func(id string) bool {
		return slices.Contains(h.spec, id) ||
			slices.ContainsFunc(h.vms, func(v *vm) bool { return v.slot == id && !v.retired && v.Leaving })
	})
	if len(h.spec) == 1 || len(h.spec) < 7 && len(free) >= 2 && h.IntN(2) == 0 {
		from := h.IntN(max(1, min(3, len(free)-1)))
		if len(free) >= 2 {
			h.spec = append(h.spec, free[from:from+2]...)
		}
	} else {
		h.Shuffle(len(h.spec), func(i, j int) { h.spec[i], h.spec[j] = h.spec[j], h.spec[i] })
		h.spec = h.spec[2:]
	}
	for _, v := range h.vms {
		v.markBehind = true
	}
	h.note("! spec %v", h.spec)
	h.beginPass()
}

func (h *history) replace(v *vm) {
	if h.wanted(v) && !v.vacant {
		h.note("! replace %s", v.key)
		v.retired = true
		h.beginPass()
	}
}

// recoverable says that a majority of the voters has its data, or can still be bootstrapped.
func (h *history) recoverable(without *vm) bool {
	return len(h.members) == 0 || h.majority(func(m *raftMember) bool {
		return m.at != without && (m.intact() || h.phase < Bootstrapped && !m.started && !m.at.gone)
	})
}

func (h *history) disturb() {
	v := h.vms[h.IntN(len(h.vms))]
	mayDestroy := h.reckless || h.recoverable(v)
	events := map[int]func(){
		0: h.respecify,
		1: h.respecify,
		2: func() { h.replace(v) },
		3: func() { h.poolEmpty = true },
		4: h.repair,
		5: h.repair,
		6: h.beginPass,
	}
	if !v.vacant {
		events[7] = func() { v.running = false }
		events[8] = func() { v.prepared, v.stale = false, v.running }
		events[9] = func() { v.off, v.running = true, false }
		events[10] = func() { v.noSSH = true }
		events[11] = func() { v.isolated = true }
		events[17] = func() { v.fragmented = true }
		events[18] = func() { v.unfit = true }
		events[19] = h.spoilNewHosts
		events[12] = func() { v.broken, v.running = true, false }
	}
	if !v.vacant && mayDestroy {
		events[13] = func() { v.data, v.joinedAs, v.running = 0, 0, false }
		events[14] = func() { v.data, v.joinedAs, v.running, v.prepared, v.open = 0, 0, false, false, false }
		events[16] = func() { v.hollow = v.running && h.phase == Bootstrapped }
		events[15] = func() { v.gone, v.running = true, false }
	}
	if n := h.IntN(45); events[n] != nil {
		h.note("! event %d at %s", n, v.key)
		events[n]()
	}
}

func (h *history) spoilNewHosts() {
	for _, v := range h.vms {
		v.unfit = v.unfit || !v.vacant && !v.prepared
	}
}

func (h *history) repair() {
	h.poolEmpty = false
	for _, v := range h.vms {
		v.off, v.noSSH, v.isolated, v.broken, v.unfit = false, false, false, false, false
	}
}

func (h *history) isAsSpecified() bool {
	return len(h.vms) == len(h.spec) && len(h.members) == len(h.spec) && h.authEnabled &&
		!slices.ContainsFunc(h.vms, func(v *vm) bool {
			m := h.memberAt(v)
			return !h.wanted(v) || m == nil || m.learner || !m.active() || !v.open || !v.prepared || v.stale || v.markBehind ||
				v.hollow ||
				v.fragmented
		})
}

func TestPlannerKeepsQuorumAndConverges(t *testing.T) {
	taken, beyondRepair := map[Action]int{}, 0
	for seed := range 4000 {
		h := newHistory(t, seed)
		for range h.IntN(120) {
			h.disturb()
			crash := h.IntN(5) == 0
			took, fault := h.step(func() bool { return !crash || h.IntN(2) == 0 })
			if took == nil && fault == nil && !h.isAsSpecified() {
				h.violate("Reconciled too early")
			}
			if took == nil || crash {
				h.beginPass()
			}
		}

		h.note("! the faults stop")
		h.repair()
		for _, v := range slices.Clone(h.vms) {
			if v.gone {
				h.replace(v)
			}
		}
		var fault error
		for range 3 {
			h.beginPass()
			_, fault = h.finish()
		}
		switch {
		case h.reckless && !h.recoverable(nil) && fault != nil:
			beyondRepair++
		case fault != nil || !h.isAsSpecified():
			h.violate("not converged: %v", fault)
		}
		for a, n := range h.taken {
			taken[a] += n
		}
	}
	assert.Len(t, taken, 16, "every action is exercised")
	for a, n := range taken {
		assert.Greater(t, n, 500, a)
	}
	assert.Greater(t, beyondRepair, 100)
}

func TestForecastIsWhatHappens(t *testing.T) {
	for seed := range 300 {
		h := newHistory(t, seed)
		for round := range 6 {
			foreseen, fault := Forecast(h.observe())
			require.NoError(t, fault)
			steps, fault := h.finish()
			require.NoError(t, fault)
			require.Equal(t, foreseen, steps, "seed %d", seed)
			if round > 0 {
				require.Zero(t, h.taken[Restart]+h.taken[Start], "a member that stays is left running")
			}
			if h.respecify(); h.IntN(3) == 0 {
				h.replace(h.vms[h.IntN(len(h.vms))])
			}
		}
	}
}
