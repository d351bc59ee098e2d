package etcd

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"strings"

	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/kinds/authority"
	"airlift.example/airlift/internal/kinds/etcd/plan"
	"airlift.example/airlift/internal/kinds/network"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/service"
	"airlift.example/airlift/internal/service/addon"
)

// component is etcd's name in the bundle.
const component = "etcd"

// Admit is the admission rule of an Etcd.
func (c *Controller) Admit(change *admission.Change) error {
	spec := change.New.Spec.(*Spec)
	old := &Spec{}
	if change.Old != nil {
		old = change.Old.Spec.(*Spec)
	}
	spec.Tier = service.TierStandard
	spec.RootPassword = cmp.Or(spec.RootPassword, rand.Text())
	spec.EtcdVersion = cmp.Or(spec.EtcdVersion, old.EtcdVersion, c.Bundle.DefaultVersion(component))
	if !change.Whole {
		keepAbsent(spec, old)
		// A selector that was kept may conflict with one that was sent.
		spec.validatePlacement(&change.Problems)
	}
	backup := *cmp.Or(spec.Backup, &Backup{})
	backup.Interval = cmp.Or(backup.Interval, "24h")
	backup.Keep = cmp.Or(backup.Keep, 7)
	spec.Backup = &backup
	spec.ClientAuth = cmp.Or(strings.ToLower(spec.ClientAuth), AuthPassword)
	spec.QuotaGiB = cmp.Or(spec.QuotaGiB, 2)
	spec.DataDir = cmp.Or(spec.DataDir, defaultDataDir())
	dropEmpty(spec)

	if change.Old == nil || spec.EtcdVersion != old.EtcdVersion {
		if err := c.checkVersion(change, spec.EtcdVersion); err != nil {
			return err
		}
	}
	authorityID, err := authority.AdmitUse(change, spec.CertificateAuthorityID, old.CertificateAuthorityID)
	if err != nil {
		return err
	}
	spec.CertificateAuthorityID = authorityID
	ports := addon.TCP(clientPort(), peerPort(), metricsPort(), role().Int("etcd_split_http_port"))
	c.Addons.Admit(&change.Problems, spec.Addons, old.Addons, ports...)
	if err := checkOneVpc(change, spec); err != nil || change.Old == nil {
		return err
	}
	return checkModify(change, spec, old)
}

// checkVersion compares with what is running, not with the last spec.
func (c *Controller) checkVersion(change *admission.Change, wanted string) error {
	var rec record
	if change.Old != nil {
		if err := change.Tx.LoadRecord(change.New.Key(), &rec); err != nil {
			return err
		}
	}
	release, err := rec.releaseFor(wanted, c.Bundle.Versions(component))
	if err == nil && release != rec.Version {
		_, err = resolveVersion(release, c.Bundle.Versions(component))
	}
	if err == nil && rec.Phase != plan.New {
		err = checkUpgrade(rec.oldestVersion(), release)
	}
	if err != nil {
		change.Add("spec.etcdVersion", "%s", err)
	}
	return nil
}

func keepAbsent(spec, old *Spec) {
	spec.Backup = cmp.Or(spec.Backup, old.Backup)
	if spec.Backup != nil && old.Backup != nil {
		spec.Backup.TargetID = cmp.Or(spec.Backup.TargetID, old.Backup.TargetID)
	}
	spec.ClientAuth = cmp.Or(spec.ClientAuth, old.ClientAuth)
	spec.QuotaGiB = cmp.Or(spec.QuotaGiB, old.QuotaGiB)
	spec.DataDir = cmp.Or(spec.DataDir, old.DataDir)
	spec.Tuning = cmp.Or(spec.Tuning, old.Tuning)
	spec.SpreadBy = cmp.Or(spec.SpreadBy, old.SpreadBy)
	spec.AutoReplaceAfter = cmp.Or(spec.AutoReplaceAfter, old.AutoReplaceAfter)
	for i, instance := range spec.Instances {
		for _, before := range old.Instances {
			if instance.MachineSelector == nil && resource.Key(before.ID) == resource.Key(instance.ID) {
				spec.Instances[i].MachineSelector = before.MachineSelector
			}
		}
	}
	spec.Addons = addon.KeepAbsent(spec.Addons, old.Addons)
	if spec.MachineSelector == nil {
		spec.MachineSelector = old.MachineSelector
	}
	if spec.AllowedClientCIDRs == nil {
		spec.AllowedClientCIDRs = old.AllowedClientCIDRs
	}
	if spec.ExtraSANs == nil {
		spec.ExtraSANs = old.ExtraSANs
	}
}

// dropEmpty gives a field that was cleared the same form as one that was never set.
func dropEmpty(spec *Spec) {
	if textOf(spec.Backup.TargetID) == "" {
		spec.Backup.TargetID = nil
	}
	if textOf(spec.SpreadBy) == "" {
		spec.SpreadBy = nil
	}
	if textOf(spec.AutoReplaceAfter) == "" {
		spec.AutoReplaceAfter = nil
	}
	if spec.Tuning != nil && *spec.Tuning == (Tuning{}) {
		spec.Tuning = nil
	}
}

func checkOneVpc(change *admission.Change, spec *Spec) error {
	var first *resource.Resource
	for i, instance := range spec.Instances {
		vpc, err := network.VpcOf(change.Tx, instance.VpcSubnetID)
		if err != nil {
			return err
		}
		first = cmp.Or(first, vpc)
		if vpc.Key() != first.Key() {
			const problem = "is in %s, and instances[0] in %s; all instances must be in one VPC"
			field := fmt.Sprintf("spec.instances[%d].vpcSubnetId", i)
			change.Add(field, problem, change.Rights.Name(vpc), change.Rights.Name(first))
		}
	}
	return nil
}
