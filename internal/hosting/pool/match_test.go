package pool

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/kinds/machine"
	"airlift.example/airlift/internal/resource"
)

// score is lower for a better matching. In the order of their weight, it has the requests that are not met, the
// hosts without the claimant's data, the other Machines without the label, and the sum of the squares of the loads.
func score(taken []*candidate, held map[string]int) []int {
	result := make([]int, 4)
	load := maps.Clone(held)
	for _, c := range taken {
		if c == nil {
			result[0]++
			continue
		}
		if !c.hasData {
			result[1]++
		}
		if c.labelled {
			load[c.value]++
		} else if !c.hasData {
			result[2]++
		}
	}
	for _, count := range load {
		result[3] += count * count
	}
	return result
}

// eachMatching visits every way to fill the rest of taken.
func eachMatching(requests int, candidates, taken []*candidate, visit func([]*candidate)) {
	if len(taken) == requests {
		visit(taken)
		return
	}
	eachMatching(requests, candidates, append(taken, nil), visit)
	for _, c := range candidates {
		if slices.Contains(c.meets, len(taken)) && !slices.Contains(taken, c) {
			eachMatching(requests, candidates, append(taken, c), visit)
		}
	}
}

func randomCandidates(random *rand.Rand, requests int) []*candidate {
	candidates := make([]*candidate, random.IntN(9))
	density := 0.2 + 0.6*random.Float64()
	for i := range candidates {
		c := &candidate{value: fmt.Sprint(random.IntN(4)), labelled: random.IntN(5) > 0}
		for request := range requests {
			if random.Float64() < density {
				c.meets = append(c.meets, request)
			}
		}
		candidates[i] = c
	}
	// With several, which of them are taken is left to their order.
	if len(candidates) > 0 && random.IntN(4) == 0 {
		candidates[0].hasData = true
	}
	return candidates
}

func TestMatchIsAsGoodAsBruteForce(t *testing.T) {
	for seed := range uint64(5000) {
		random := rand.New(rand.NewPCG(seed, 0))
		requests := 1 + random.IntN(5)
		candidates := randomCandidates(random, requests)
		held := map[string]int{"0": random.IntN(3), "1": random.IntN(2)}

		taken := match(requests, candidates, held)
		for request, c := range taken {
			if c != nil {
				require.Contains(t, c.meets, request, "seed %d", seed)
				require.Equal(t, request, slices.Index(taken, c), "seed %d: taken twice", seed)
			}
		}
		got := score(taken, held)
		best := got
		canGoWithout := map[int]bool{}
		eachMatching(requests, candidates, nil, func(other []*candidate) {
			result := score(other, held)
			if slices.Compare(result, best) < 0 {
				best = result
			}
			for request, c := range other {
				if c == nil && result[0] == got[0] {
					canGoWithout[request] = true
				}
			}
		})
		require.Equal(t, best, got, "seed %d", seed)
		require.Equal(t, slices.Sorted(maps.Keys(canGoWithout)), contested(taken), "seed %d", seed)
	}
}

func TestWithoutSpreadTheEarliestCandidatesAreTaken(t *testing.T) {
	for seed := range uint64(1000) {
		random := rand.New(rand.NewPCG(seed, 1))
		requests := 1 + random.IntN(4)
		candidates := randomCandidates(random, requests)
		for _, c := range candidates {
			c.labelled = false
		}
		weigh := func(taken []*candidate) (weight int) {
			for i, c := range candidates {
				if slices.Contains(taken, c) {
					weight += 1 << (len(candidates) - i)
				}
			}
			return weight
		}
		best := 0
		eachMatching(requests, candidates, nil, func(other []*candidate) { best = max(best, weigh(other)) })
		require.Equal(t, best, weigh(match(requests, candidates, nil)), "seed %d", seed)
	}
}

// BenchmarkAssign has one request that only the last Machine meets, so that a search passes all the others.
func BenchmarkAssign(b *testing.B) {
	for _, size := range []int{1000, 10_000} {
		var machines []*resource.Resource
		for i := range size {
			name := fmt.Sprintf("vm-%05d", i)
			labels := map[string]string{"name": name, "rack": fmt.Sprint(i % 50)}
			r := &resource.Resource{
				Kind: machine.Kind, Metadata: resource.Metadata{Name: name, Labels: labels}, Spec: &machine.Spec{},
			}
			r.Status.State = resource.Reconciled
			r.Status.Observed = &machine.Status{}
			machines = append(machines, r)
		}
		s := survey{
			who:      hosting.Claimant{Resource: &resource.Resource{}},
			requests: make([]hosting.VMRequest, 7),
			subnets:  map[string]subnet{"": {allowed: machines}},
			spreadBy: "rack",
		}
		s.requests[6].Selector = map[string]string{"name": machines[size-1].Metadata.Name}
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				require.Empty(b, s.assign(false).shortages)
			}
		})
	}
}
