package etcd

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/view"
)

const (
	largestSize  = 7
	fixedForLife = "cannot change; set it back to %s, or restore a snapshot into a new cluster"
)

// checkModify compares a spec with the last accepted one.
func checkModify(change *admission.Change, spec, old *Spec) error {
	checkInstances(&change.Problems, spec, old)
	if spec.CreatePublicIPv4 != old.CreatePublicIPv4 {
		change.Add("spec.createPublicIpv4", "cannot change; set it back to %t, or create a new cluster", old.CreatePublicIPv4)
	}
	if spec.ClientAuth != old.ClientAuth {
		change.Add("spec.clientAuth", fixedForLife, old.ClientAuth)
	}
	checkQuota(change, spec, old)
	held, err := hosting.Allocations(change.Tx, change.New)
	if err != nil || len(held) == 0 {
		return err
	}
	var rec record
	if err := change.Tx.LoadRecord(change.New.Key(), &rec); err != nil {
		return err
	}
	checkReturns(&change.Problems, spec, old, held, rec)
	if spec.DataDir != old.DataDir {
		change.Add("spec.dataDir", fixedForLife, old.DataDir)
	}
	// A larger size that no instance has got yet can be taken back.
	largest := 0
	for _, kept := range rec.Members {
		largest = max(largest, kept.Offer.GiB)
	}
	if spec.VolumeSizeGiB < old.VolumeSizeGiB && (spec.VolumeSizeGiB < largest || len(rec.Members) == 0) {
		const problem = "cannot shrink from %d to %d; restore a snapshot into a new cluster instead"
		change.Add("spec.volumeSizeGiB", problem, old.VolumeSizeGiB, spec.VolumeSizeGiB)
	}
	return nil
}

// checkQuota refuses a quota with which etcd would take no more writes.
func checkQuota(change *admission.Change, spec, old *Spec) {
	var largest int64
	for _, instance := range resource.StatusOrZero[Status](change.Old).Instances {
		largest = max(largest, instance.DBSizeBytes)
	}
	if spec.QuotaGiB < old.QuotaGiB && largest >= int64(spec.QuotaGiB)<<30 {
		const problem = "%d GiB is below the database's size of %s; delete keys, and lower it once the database has shrunk"
		change.Add("spec.quotaGiB", problem, spec.QuotaGiB, view.Size(largest))
	}
}

// checkReturns is about ids that were dropped and come back.
// Until its removal has begun, such an id is the same member.
func checkReturns(p *resource.Problems, spec, old *Spec, held []hosting.Allocation, rec record) {
	const remedy = "wait until it has ended, or use another id"
	for i, instance := range spec.Instances {
		slot := resource.Key(instance.ID)
		at := slices.IndexFunc(held, func(h hosting.Allocation) bool { return h.Fills(slot) })
		if at < 0 || hasInstance(old, slot) {
			continue
		}
		switch h := held[at]; {
		case rec.Members[h.ID].Leaving:
			p.Add(fmt.Sprintf("spec.instances[%d].id", i), "the removal of %q has begun; %s", instance.ID, remedy)
		case h.Machine == nil || resource.Key(h.Machine.SubnetID) != resource.Key(instance.VpcSubnetID):
			const problem = "%q may still be in another subnet, and its removal is pending; %s"
			p.Add(fmt.Sprintf("spec.instances[%d].vpcSubnetId", i), problem, instance.ID, remedy)
		}
	}
}

func checkInstances(p *resource.Problems, spec, old *Spec) {
	from, to := len(old.Instances), len(spec.Instances)
	if max(from-to, to-from) > 2 {
		p.Add("spec.instances", "cannot go from %d to %d instances in one request; apply %s", from, to, route(from, to))
	}
	dropped := map[string]string{}
	for _, instance := range old.Instances {
		dropped[resource.Key(instance.ID)] = resource.Key(instance.VpcSubnetID)
	}
	var added []string
	for i, instance := range spec.Instances {
		subnet, stays := dropped[resource.Key(instance.ID)]
		delete(dropped, resource.Key(instance.ID))
		if !stays {
			added = append(added, instance.ID)
		} else if subnet != resource.Key(instance.VpcSubnetID) {
			p.Add(fmt.Sprintf("spec.instances[%d].vpcSubnetId", i), "an instance's subnet cannot change; to move %q, %s",
				instance.ID, inTwoSteps(from, "a new instance in that subnet", "the old one"))
		}
	}
	if len(added) > 0 && len(dropped) > 0 {
		const problem = "one request cannot both add (%s) and remove (%s); %s, " +
			"or move an instance to another VM with `airlift etcd replace`"
		removed := strings.Join(slices.Sorted(maps.Keys(dropped)), ", ")
		remedy := inTwoSteps(from, "the new instances", "the old ones")
		p.Add("spec.instances", problem, strings.Join(added, ", "), removed, remedy)
	}
}

func hasInstance(spec *Spec, slot string) bool {
	return slices.ContainsFunc(spec.Instances, func(i Instance) bool { return resource.Key(i.ID) == slot })
}

func route(from, to int) string {
	stride := 2
	if to < from {
		stride = -2
	}
	var moves []string
	for ; from != to; from += stride {
		moves = append(moves, fmt.Sprintf("%d to %d", from, from+stride))
	}
	return strings.Join(moves, ", then ")
}

func inTwoSteps(size int, coming, going string) string {
	if size == largestSize {
		return fmt.Sprintf("shrink to %d and drop %s, then grow with %s", size-2, going, coming)
	}
	return fmt.Sprintf("grow to %d with %s, then shrink and drop %s", size+2, coming, going)
}
