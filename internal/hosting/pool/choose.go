package pool

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/kinds/machine"
	"airlift.example/airlift/internal/resource"
)

// choice is what a subnet has to offer.
type choice struct {
	// free holds the Machines that fit and work, best first.
	free []*resource.Resource
	// pending counts those that fit and may yet work, and unchecked holds those of them that were never tried.
	pending   int
	unchecked []*resource.Resource
	// unfit holds those that work, but whose hosts were last seen to be unfit for the service.
	unfit []*resource.Resource
	// forbidden says that a Machine would be free if the claimant had the right to it.
	forbidden bool
	// rejections says why each other Machine is not free, the failing ones first.
	rejections []string
}

// choose takes only working Machines that are fit for the kind, since a claim lasts as long as its resource.
func choose(candidates []*resource.Resource, who hosting.Claimant, request hosting.VMRequest) choice {
	var c choice
	var failing []string
	for _, r := range candidates {
		if r.Kind != machine.Kind {
			continue
		}
		switch why := mismatch(r, request); {
		case why != "":
			c.rejections = append(c.rejections, r.Metadata.Name+" "+why)
		case r.Status.State == resource.UnableToReconcile:
			failing = append(failing, r.Status.Message)
		case r.Status.State != resource.Reconciled:
			failing = append(failing, cmp.Or(r.Status.Message, r.Metadata.Name+" is being checked"))
			c.pending++
			if r.Status.Message == "" || r.Status.State == resource.Scheduled {
				c.unchecked = append(c.unchecked, r)
			}
		case obstacle(request, r, who.Resource.Kind) != "" && !mayTakeBack(who, r):
			failing = append(failing, machine.Label(r)+": "+obstacle(request, r, who.Resource.Kind))
			c.unfit = append(c.unfit, r)
		default:
			c.free = append(c.free, r)
		}
	}
	c.free = rank(who, request, c.free)
	c.rejections = append(failing, c.rejections...)
	return c
}

// obstacle is why the Machine's host was last seen to be unfit for the kind, if it was.
func obstacle(request hosting.VMRequest, r *resource.Resource, kind string) string {
	for _, verdict := range machine.StatusOf(r).Fitness {
		avoided := verdict.PortsOnly && request.OwnPorts
		if verdict.Kind == kind && !avoided {
			return verdict.Problem
		}
	}
	return ""
}

func mayTakeBack(who hosting.Claimant, r *resource.Resource) bool {
	return slices.ContainsFunc(machine.StatusOf(r).Fitness, func(verdict machine.Fitness) bool {
		return who.MayTakeBack(verdict.MarkedBy)
	})
}

// rank puts first the hosts that the claimant had before, since they may have its data. It sorts the rest by name,
// and keeps Machines with a public address for those who need one.
func rank(who hosting.Claimant, request hosting.VMRequest, machines []*resource.Resource) []*resource.Resource {
	place := func(r *resource.Resource) int {
		if mayTakeBack(who, r) {
			return -2
		}
		switch r.Spec.(*machine.Spec).PublicIPv4 {
		case "":
			return 0
		case request.Preferred:
			return -1
		}
		return 1
	}
	return slices.SortedStableFunc(slices.Values(machines), func(a, b *resource.Resource) int {
		return cmp.Or(place(a)-place(b), strings.Compare(a.Metadata.Name, b.Metadata.Name))
	})
}

func mismatch(r *resource.Resource, request hosting.VMRequest) string {
	spec := r.Spec.(*machine.Spec)
	switch {
	case r.Deleting():
		return "is being deleted"
	case machine.StatusOf(r).ClaimedBy != "":
		return "is claimed"
	case slices.Contains(request.Avoid, r.Key()):
		return "was given back as unfit"
	case request.Public && spec.PublicIPv4 == "":
		return "has no publicIpv4"
	case request.VMOfferID != "" && spec.VMOfferID != request.VMOfferID:
		return "has another vmOfferId"
	case request.VolumeOfferID != "" && spec.VolumeOfferID != request.VolumeOfferID:
		return "has another volumeOfferId"
	case spec.VolumeSizeGiB < request.VolumeSizeGiB:
		return "has a smaller volumeSizeGiB"
	}
	for _, key := range slices.Sorted(maps.Keys(request.Selector)) {
		if value, ok := r.Metadata.Labels[key]; !ok || value != request.Selector[key] {
			return fmt.Sprintf("lacks the label %s=%s", key, request.Selector[key])
		}
	}
	return ""
}

func requirements(request hosting.VMRequest) string {
	var parts []string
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
