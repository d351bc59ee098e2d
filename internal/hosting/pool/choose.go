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

// choice is what some Machines have to offer.
type choice struct {
	// free holds the Machines that fit and work, best first.
	free []*resource.Resource
	// pending counts those that fit and may yet work, and unchecked holds those of them that were never tried.
	pending   int
	unchecked []*resource.Resource
	// unfit holds those that work, but whose hosts were last seen to be unfit for the service.
	unfit []*resource.Resource
	// rejections says why each other Machine is not free, the failing ones first.
	rejections []string
}

// choose takes only working Machines that are fit for the kind, since a claim lasts as long as its resource.
// A Machine is free if it would do for any of the requests.
func choose(candidates []*resource.Resource, who hosting.Claimant, requests ...hosting.VMRequest) choice {
	var c choice
	var failing []string
	for _, r := range candidates {
		if r.Kind != machine.Kind {
			continue
		}
		request := closest(r, who, requests)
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
		case isUnfit(r, who, request):
			failing = append(failing, machine.Label(r)+": "+obstacle(request, r, who.Resource.Kind))
			c.unfit = append(c.unfit, r)
		default:
			c.free = append(c.free, r)
		}
	}
	c.free = rank(who, requests, c.free)
	c.rejections = append(failing, c.rejections...)
	return c
}

// closest returns the request that the Machine comes nearest to meeting.
func closest(r *resource.Resource, who hosting.Claimant, requests []hosting.VMRequest) hosting.VMRequest {
	best := requests[0]
	for _, request := range requests {
		if mismatch(r, request) != "" {
			continue
		}
		if !isUnfit(r, who, request) {
			return request
		}
		best = request
	}
	return best
}

// isUnfit is false for a Machine that is being checked, whose last verdict may no longer hold.
func isUnfit(r *resource.Resource, who hosting.Claimant, request hosting.VMRequest) bool {
	checked := r.Status.State == resource.Reconciled
	return checked && obstacle(request, r, who.Resource.Kind) != "" && !mayTakeBack(who, r)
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
func rank(who hosting.Claimant, requests []hosting.VMRequest, machines []*resource.Resource) []*resource.Resource {
	place := func(r *resource.Resource) int {
		address := r.Spec.(*machine.Spec).PublicIPv4
		prefersIt := func(request hosting.VMRequest) bool { return request.Preferred == address }
		switch {
		case mayTakeBack(who, r):
			return -2
		case address == "":
			return 0
		case slices.ContainsFunc(requests, prefersIt):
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
	case request.MachineID != "" && r.Key() != resource.Key(request.MachineID):
		return "is not the chosen Machine"
	case resource.Key(spec.VpcSubnetID) != resource.Key(request.SubnetID):
		return "is in another subnet"
	case r.Deleting():
		return "is being deleted"
	case machine.StatusOf(r).ClaimedBy != "":
		return "is claimed"
	case r.Status.Drained:
		return "is drained"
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
