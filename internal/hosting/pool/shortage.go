package pool

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/resource"
)

// shortage is a group of requests in one subnet that have fewer Machines between them than they need.
type shortage struct {
	choice
	requests []hosting.VMRequest
	// met counts the requests that could have a Machine.
	met int
}

// unusableError says why a chosen Machine cannot be taken. It is a shortage, though more Machines would not help.
type unusableError string

func (e unusableError) Error() string { return "the chosen Machine cannot be used: " + string(e) }

// Is serves errors.Is.
func (unusableError) Is(target error) bool { return target == hosting.ErrShortage }

// explainAll returns nil if each request has a Machine.
func (a assignment) explainAll() error {
	var faults []error
	for _, short := range a.shortages {
		if short.met == 0 && short.requests[0].MachineID != "" {
			faults = append(faults, a.explainChosen(short.requests[0]))
		} else {
			faults = append(faults, a.explain(short))
		}
	}
	return errors.Join(faults...)
}

// explain neither names nor counts the Machines that are forbidden.
func (s survey) explain(short shortage) error {
	subnet := s.subnetOf(short.requests[0])
	fault := condition.New(condition.Shortage, "%w in subnet %q%s: %d needed, %d free%s", hosting.ErrShortage,
		subnet.name, s.describe(short.requests), len(short.requests), short.met, summarize(short.rejections))
	lacking := len(short.requests) - short.met
	register := fmt.Sprintf("register %d more Machines", lacking)
	if lacking == 1 {
		register = "register 1 more Machine"
	}
	switch {
	case lacking <= short.pending:
		return fault
	case len(choose(subnet.denied, s.who, short.requests...).free) > 0:
		return condition.New(condition.Shortage, "%w; other Machines are free, but %s", fault, s.who.Denial).
			WithRemedy("repeat the request as a user who may read and use them, or %s", register).NeedsOperator()
	case len(short.rejections) > 0:
		return fault.WithRemedy("%s, or fix one of these", register).NeedsOperator()
	}
	return fault.WithRemedy("%s", register).NeedsOperator()
}

// explainChosen says the same of a Machine that the claimant may not read as of one that does not exist.
func (s survey) explainChosen(request hosting.VMRequest) error {
	fault := func(format string, args ...any) *condition.Error {
		return condition.New(condition.Shortage, "%w", unusableError(fmt.Sprintf(format, args...)))
	}
	chosen := s.chosen[request.MachineID]
	if chosen == nil {
		return fault("no Machine has the id %q", request.MachineID).NeedsOperator()
	}
	if !s.who.MayClaim(chosen) {
		return fault("no policy gives the action use on %s", chosen).
			WithRemedy("repeat the request as a user who may use it, or choose another").NeedsOperator()
	}
	verdict := choose([]*resource.Resource{chosen}, s.who, request)
	why := fault("%s", strings.Join(verdict.rejections, ", "))
	if verdict.pending > 0 {
		return why
	}
	return why.WithRemedy("choose another, or let the pool choose").NeedsOperator()
}

// describe tells what some of the requests ask for. It names their instances only if the requests differ.
func (s survey) describe(some []hosting.VMRequest) string {
	common := requirements(some[0])
	differs := func(request hosting.VMRequest) bool { return requirements(request) != common }
	if !slices.ContainsFunc(s.requests, differs) {
		return common
	}
	var each []string
	for _, request := range some {
		each = append(each, "instance "+request.Instance+requirements(request))
	}
	return " for " + strings.Join(each, " and ")
}

func requirements(request hosting.VMRequest) string {
	var parts []string
	if request.MachineID != "" {
		parts = append(parts, "the id "+request.MachineID)
	}
	if request.Public {
		parts = append(parts, "a public address")
	}
	if request.VMOfferID != "" {
		parts = append(parts, "vmOfferId "+request.VMOfferID)
	}
	if request.VolumeOfferID != "" {
		parts = append(parts, "volumeOfferId "+request.VolumeOfferID)
	}
	if request.VolumeSizeGiB > 0 {
		parts = append(parts, fmt.Sprintf("a volume of at least %d GiB", request.VolumeSizeGiB))
	}
	for _, key := range slices.Sorted(maps.Keys(request.Selector)) {
		parts = append(parts, fmt.Sprintf("label %s=%s", key, request.Selector[key]))
	}
	if len(parts) == 0 {
		return ""
	}
	return " with " + strings.Join(parts, ", ")
}

func summarize(reasons []string) string {
	const shown = 5
	if len(reasons) == 0 {
		return ""
	}
	if len(reasons) > shown {
		reasons = append(reasons[:shown], fmt.Sprintf("and %d more", len(reasons)-shown))
	}
	return " (" + strings.Join(reasons, ", ") + ")"
}
