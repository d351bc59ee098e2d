package etcd

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

const largestSize = 7

// checkModify compares a spec with the last accepted one.
func checkModify(change *admission.Change, spec, old *resource.Etcd) error {
	checkInstances(&change.Problems, spec, old)
	if spec.CreatePublicIPv4 != old.CreatePublicIPv4 {
		change.Add("spec.createPublicIpv4", "cannot change; set it back to %t, or create a new cluster", old.CreatePublicIPv4)
	}
	claims, err := change.Tx.ClaimsOf(change.New.Key())
	if err != nil || len(claims) == 0 {
		return err
	}
	var rec record
	if err := change.Tx.LoadRecord(change.New.Key(), &rec); err != nil {
		return err
	}
	for i, instance := range spec.Instances {
		leaving := func(c store.Claim) bool {
			return c.Slot == resource.Key(instance.ID) && !c.Retired && rec.Seats[c.ID].Leaving
		}
		if slices.ContainsFunc(claims, leaving) {
			change.Add(fmt.Sprintf("spec.instances[%d].id", i), "the removal of %q has begun; wait until it has ended, or use another id", instance.ID)
		}
	}
	for _, field := range []struct {
		path string
		same bool
	}{
		{"spec.etcdVersion", spec.EtcdVersion == old.EtcdVersion || means(spec.EtcdVersion, rec.Version)},
		{"spec.rootPassword", spec.RootPassword == old.RootPassword},
		{"spec.vmOfferId", spec.VMOfferID == old.VMOfferID},
		{"spec.volumeOfferId", spec.VolumeOfferID == old.VolumeOfferID},
		{"spec.volumeSizeGiB", spec.VolumeSizeGiB == old.VolumeSizeGiB},
	} {
		if !field.same {
			change.Add(field.path, "cannot change in an existing cluster; create a new cluster instead")
		}
	}
	return nil
}

func checkInstances(p *resource.Problems, spec, old *resource.Etcd) {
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
		p.Add("spec.instances", "one request cannot both add (%s) and remove (%s); %s, or move an instance to another VM with `airlift etcd replace`",
			strings.Join(added, ", "), strings.Join(slices.Sorted(maps.Keys(dropped)), ", "), inTwoSteps(from, "the new instances", "the old ones"))
	}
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
