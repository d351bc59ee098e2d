package pool

import (
	"maps"
	"math"
	"slices"

	"airlift.example/airlift/internal/resource"
)

// candidate is a free Machine.
type candidate struct {
	machine *resource.Resource
	// meets has the indices of the requests that it would do for.
	meets []int
	// value is that of the label to spread by, if labelled is set.
	value    string
	labelled bool
	// hasData says that the claimant had the host before. Its data counts for more than an even spread.
	hasData bool
}

// matching is a bipartite matching of requests and candidates, which grows by augmenting paths.
type matching struct {
	// taken has each request's candidate, or nil.
	taken   []*candidate
	byValue map[string][]*candidate
	// load counts the Machines that are held or taken, by value.
	load map[string]int
	// What has led to no open request cannot lead to one until the matching changes.
	// To remember that from one candidate to the next keeps a search linear in their number.
	triedRequests map[int]bool
	triedValues   map[string]bool
}

// match returns a candidate or nil for each request. It meets as many requests as can be met, then spreads them as
// evenly as it can, and then prefers the earlier candidates.
//
// Each round adds one Machine to the least loaded value that can have another. That greedy choice is exact, because
// the loads that can be reached are the flows of a network, which form a polymatroid.
func match(requests int, candidates []*candidate, held map[string]int) []*candidate {
	m := matching{taken: make([]*candidate, requests), byValue: map[string][]*candidate{}, load: map[string]int{}}
	maps.Copy(m.load, held)
	for _, c := range candidates {
		if c.labelled {
			m.byValue[c.value] = append(m.byValue[c.value], c)
		}
	}
	for range requests {
		if !m.addOne(candidates) {
			break
		}
	}
	return m.taken
}

func (m *matching) addOne(candidates []*candidate) bool {
	m.triedRequests = map[int]bool{}
	m.triedValues = map[string]bool{}
	byCost := map[int][]*candidate{}
	for _, c := range candidates {
		if !slices.Contains(m.taken, c) {
			byCost[m.cost(c)] = append(byCost[m.cost(c)], c)
		}
	}
	for _, cost := range slices.Sorted(maps.Keys(byCost)) {
		if slices.ContainsFunc(byCost[cost], m.add) {
			return true
		}
	}
	return false
}

func (m *matching) cost(c *candidate) int {
	switch {
	case c.hasData:
		return -1
	case c.labelled:
		return m.load[c.value]
	}
	return math.MaxInt
}

func (m *matching) add(c *candidate) bool {
	if c.labelled && !c.hasData {
		// The value's other candidates get turns of their own, in which they displace no better one.
		m.triedValues[c.value] = true
	}
	if !m.place(c) {
		return false
	}
	if c.labelled {
		m.load[c.value]++
	}
	return true
}

// place gives the candidate to an open request, or else to one whose own candidate can make way.
func (m *matching) place(c *candidate) bool {
	for _, request := range c.meets {
		if m.taken[request] == nil {
			m.taken[request] = c
			return true
		}
	}
	for _, request := range c.meets {
		if m.triedRequests[request] {
			continue
		}
		m.triedRequests[request] = true
		displaced := m.taken[request]
		if m.place(displaced) || m.substitute(displaced) {
			m.taken[request] = c
			return true
		}
	}
	return false
}

// substitute places another candidate with the same value, so that the spread does not change if this one is dropped.
func (m *matching) substitute(dropped *candidate) bool {
	if !dropped.labelled || dropped.hasData || m.triedValues[dropped.value] {
		return false
	}
	m.triedValues[dropped.value] = true
	for _, c := range m.byValue[dropped.value] {
		if !slices.Contains(m.taken, c) && m.place(c) {
			return true
		}
	}
	return false
}

// contested returns the requests that have no candidate, and those that could have been left without one instead.
func contested(taken []*candidate) []int {
	var short []int
	for request, c := range taken {
		if c == nil {
			short = append(short, request)
		}
	}
	for next := 0; next < len(short); next++ {
		for request, c := range taken {
			if !slices.Contains(short, request) && slices.Contains(c.meets, short[next]) {
				short = append(short, request)
			}
		}
	}
	slices.Sort(short)
	return short
}
