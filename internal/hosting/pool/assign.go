package pool

import (
	"maps"
	"slices"
	"strings"

	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// assignment says which Machine each request would get.
type assignment struct {
	survey
	// offered is what all the subnets have for all the requests.
	offered choice
	// machines has an entry for each request, which is nil if the request is part of a shortage.
	machines  []*resource.Resource
	shortages []shortage
}

// assign only reads. With includeUnchecked, a Machine that is yet to be checked counts as working.
func assign(
	tx *store.Tx, who hosting.Claimant, requests []hosting.VMRequest, includeUnchecked bool,
) (assignment, error) {
	s, err := readSurvey(tx, who, requests)
	if err != nil {
		return assignment{}, err
	}
	return s.assign(includeUnchecked), nil
}

func (s survey) assign(includeUnchecked bool) assignment {
	var allowed []*resource.Resource
	for _, key := range slices.Sorted(maps.Keys(s.subnets)) {
		allowed = append(allowed, s.subnets[key].allowed...)
	}
	a := assignment{survey: s, offered: choose(allowed, s.who, s.requests...)}
	free := a.offered.free
	if includeUnchecked {
		free = rank(s.who, s.requests, slices.Concat(free, a.offered.unchecked))
	}
	var candidates []*candidate
	for _, r := range free {
		candidates = append(candidates, s.candidateOf(r))
	}
	taken := match(len(s.requests), candidates, s.held)
	short := contested(taken)
	a.machines = make([]*resource.Resource, len(taken))
	for i, c := range taken {
		if !slices.Contains(short, i) {
			a.machines[i] = c.machine
		}
	}
	for _, group := range s.groupRivals(short, taken) {
		a.shortages = append(a.shortages, s.shortageOf(group, taken))
	}
	slices.SortStableFunc(a.shortages, func(x, y shortage) int {
		return strings.Compare(resource.Key(x.requests[0].SubnetID), resource.Key(y.requests[0].SubnetID))
	})
	return a
}

func (s survey) candidateOf(r *resource.Resource) *candidate {
	c := &candidate{machine: r, hasData: mayTakeBack(s.who, r)}
	if s.spreadBy != "" {
		c.value, c.labelled = r.Metadata.Labels[s.spreadBy]
	}
	for i, request := range s.requests {
		if mismatch(r, request) == "" && !isUnfit(r, s.who, request) {
			c.meets = append(c.meets, i)
		}
	}
	return c
}

// groupRivals divides requests into groups that need the same Machines, since each group has a remedy of its own.
func (s survey) groupRivals(requests []int, taken []*candidate) [][]int {
	areRivals := func(i, j int) bool {
		x, y := s.requests[i], s.requests[j]
		alike := resource.Key(x.SubnetID) == resource.Key(y.SubnetID) && requirements(x) == requirements(y)
		meetsBoth := func(c *candidate) bool {
			return c != nil && slices.Contains(c.meets, i) && slices.Contains(c.meets, j)
		}
		return alike || slices.ContainsFunc(taken, meetsBoth)
	}
	var groups [][]int
	for _, i := range requests {
		merged := []int{i}
		var others [][]int
		for _, group := range groups {
			if slices.ContainsFunc(group, func(j int) bool { return areRivals(i, j) }) {
				merged = append(merged, group...)
			} else {
				others = append(others, group)
			}
		}
		slices.Sort(merged)
		groups = slices.Concat(others, [][]int{merged})
	}
	return groups
}

func (s survey) shortageOf(group []int, taken []*candidate) shortage {
	var short shortage
	for _, i := range group {
		short.requests = append(short.requests, s.requests[i])
		if taken[i] != nil {
			short.met++
		}
	}
	short.choice = choose(s.subnetOf(short.requests[0]).allowed, s.who, short.requests...)
	return short
}

// decisive returns the Machines that would be claimed and, for each shortage, those that may have been fixed.
func (a assignment) decisive() []*resource.Resource {
	machines := slices.DeleteFunc(slices.Clone(a.machines), func(r *resource.Resource) bool { return r == nil })
	for _, short := range a.shortages {
		for _, r := range short.unfit[:min(len(short.unfit), reassessedAtOnce)] {
			if !slices.Contains(machines, r) {
				machines = append(machines, r)
			}
		}
	}
	return machines
}
