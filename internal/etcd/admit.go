package etcd

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/hashicorp/go-version"

	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/resource"
)

// component is etcd's name in the bundle.
const component = "etcd"

// Admit is the admission rule of an Etcd.
func (c *Controller) Admit(change *admission.Change) error {
	spec, old := change.New.Spec.(*resource.Etcd), &resource.Etcd{}
	if change.Old != nil {
		old = change.Old.Spec.(*resource.Etcd)
	}
	spec.Tier = resource.TierStandard
	spec.RootPassword = cmp.Or(spec.RootPassword, rand.Text())
	spec.EtcdVersion = cmp.Or(spec.EtcdVersion, old.EtcdVersion, c.Bundle.DefaultVersion(component))
	if !change.Whole && spec.Addons == nil {
		spec.Addons = old.Addons
	}
	if !change.Whole && spec.MachineSelector == nil {
		spec.MachineSelector = old.MachineSelector
	}

	if change.Old == nil || spec.EtcdVersion != old.EtcdVersion {
		if _, err := resolveVersion(spec.EtcdVersion, c.Bundle.Versions(component)); err != nil {
			change.Add("spec.etcdVersion", "%s", err)
		}
	}
	c.Addons.Admit(&change.Problems, spec.Addons, old.Addons)
	if err := checkOneVpc(change, spec); err != nil || change.Old == nil {
		return err
	}
	return checkModify(change, spec, old)
}

// resolveVersion finds the release that a full or a minor version means.
func resolveVersion(wanted string, offered []string) (string, error) {
	var best *version.Version
	for _, text := range offered {
		candidate, err := version.NewVersion(text)
		if err == nil && means(wanted, text) && (best == nil || candidate.GreaterThan(best)) {
			best = candidate
		}
	}
	if best == nil {
		return "", fmt.Errorf("the bundle has no etcd %q; it offers %s", wanted, cmp.Or(strings.Join(offered, ", "), "none"))
	}
	return best.Original(), nil
}

func means(wanted, release string) bool {
	wanted = strings.TrimPrefix(wanted, "v")
	return wanted == release || (strings.Count(wanted, ".") == 1 && strings.HasPrefix(release, wanted+"."))
}

func checkOneVpc(change *admission.Change, spec *resource.Etcd) error {
	var first *resource.Resource
	for i, instance := range spec.Instances {
		vpc, err := change.Tx.VpcOf(instance.VpcSubnetID)
		if err != nil {
			return err
		}
		if first = cmp.Or(first, vpc); vpc.Key() != first.Key() {
			change.Add(fmt.Sprintf("spec.instances[%d].vpcSubnetId", i),
				"is in %s, and instances[0] in %s; all instances must be in one VPC", change.Rights.Name(vpc), change.Rights.Name(first))
		}
	}
	return nil
}
