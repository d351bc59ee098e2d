package hosting

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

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
	// withheld says that a Machine would be free if the claimant had the right to it.
	withheld bool
	// passedOver says why each other Machine is not free, the failing ones first.
	passedOver []string
}

// choose takes only working Machines that are fit for the kind, since a claim lasts as long as its resource.
func choose(candidates []*resource.Resource, kind string, want VMRequest) choice {
	var c choice
	var failing []string
	for _, r := range candidates {
		if r.Kind != resource.KindMachine {
			continue
		}
		switch why := misfit(r, want); {
		case why != "":
			c.passedOver = append(c.passedOver, r.Metadata.Name+" "+why)
		case r.Status.State == resource.UnableToReconcile:
			failing = append(failing, r.Status.Message)
		case r.Status.State != resource.Reconciled:
			failing = append(failing, cmp.Or(r.Status.Message, r.Metadata.Name+" is being checked"))
			c.pending++
			if r.Status.Message == "" || r.Status.State == resource.Scheduled {
				c.unchecked = append(c.unchecked, r)
			}
		case want.obstacle(r, kind) != "":
			failing = append(failing, machine.Label(r)+": "+want.obstacle(r, kind))
			c.unfit = append(c.unfit, r)
		default:
			c.free = append(c.free, r)
		}
	}
	c.free, c.passedOver = want.rank(c.free), append(failing, c.passedOver...)
	return c
}

// obstacle is why the Machine's host was last seen to be unfit for the kind, if it was.
func (w VMRequest) obstacle(r *resource.Resource, kind string) string {
	for _, verdict := range r.Status.Fitness {
		avoided := verdict.PortsOnly && w.OwnPorts
		if verdict.Kind == kind && !avoided {
			return verdict.Problem
		}
	}
	return ""
}

// rank sorts by name, and keeps Machines with a public address for those who need one.
func (w VMRequest) rank(machines []*resource.Resource) []*resource.Resource {
	rank := func(r *resource.Resource) int {
		switch r.Spec.(*resource.Machine).PublicIPv4 {
		case "":
			return 0
		case w.Preferred:
			return -1
		}
		return 1
	}
	return slices.SortedStableFunc(slices.Values(machines), func(a, b *resource.Resource) int {
		return cmp.Or(rank(a)-rank(b), strings.Compare(a.Metadata.Name, b.Metadata.Name))
	})
}

func misfit(r *resource.Resource, want VMRequest) string {
	spec := r.Spec.(*resource.Machine)
	switch {
	case r.Deleting():
		return "is being deleted"
	case r.Status.ClaimedBy != "":
		return "is claimed"
	case slices.Contains(want.Avoid, r.Key()):
		return "was given back as unfit"
	case want.Public && spec.PublicIPv4 == "":
		return "has no publicIpv4"
	case want.VMOfferID != "" && spec.VMOfferID != want.VMOfferID:
		return "has another vmOfferId"
	case want.VolumeOfferID != "" && spec.VolumeOfferID != want.VolumeOfferID:
		return "has another volumeOfferId"
	case spec.VolumeSizeGiB < want.VolumeSizeGiB:
		return "has a smaller volumeSizeGiB"
	}
	for _, key := range slices.Sorted(maps.Keys(want.Selector)) {
		if value, ok := r.Metadata.Labels[key]; !ok || value != want.Selector[key] {
			return fmt.Sprintf("lacks the label %s=%s", key, want.Selector[key])
		}
	}
	return ""
}

func (w VMRequest) requirements() string {
	var parts []string
	if w.Public {
		parts = append(parts, "a public address")
	}
	if w.VMOfferID != "" {
		parts = append(parts, "vmOfferId "+w.VMOfferID)
	}
	if w.VolumeOfferID != "" {
		parts = append(parts, "volumeOfferId "+w.VolumeOfferID)
	}
	if w.VolumeSizeGiB > 0 {
		parts = append(parts, fmt.Sprintf("a volume of at least %d GiB", w.VolumeSizeGiB))
	}
	for _, key := range slices.Sorted(maps.Keys(w.Selector)) {
		parts = append(parts, fmt.Sprintf("label %s=%s", key, w.Selector[key]))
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
