package etcd

import (
	"time"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/kinds/etcd/plan"
)

// listMaintenance compares the spec and the operations with the record and with what was observed.
func (c *cluster) listMaintenance(seen *plan.State) {
	kept := c.record.Get()
	seen.ScheduledSnapshotDue = c.scheduledSnapshotDue()
	_, seen.SnapshotDue = c.Operation(VerbSnapshot)
	c.listDrill(seen)
	seen.PasswordDue = seen.Listed && c.usesPassword() && c.password != c.spec.RootPassword
	if asked, pending := c.Operation(VerbRotateCA); pending && asked.ID != kept.RotatedFor {
		how := argumentsOf[RotateCARequest](asked)
		seen.RotateDue = !how.Finish
		seen.RetireDue = how.Finish
	}

	seen.RollingBack = kept.Version == kept.oldestVersion()
	seen.PreUpgradeSnapshotDue = !seen.RollingBack && kept.SnapshotBefore != kept.Version
	if agreed := c.clusterVersion(); agreed != "" && minorOf(kept.Version) < minorOf(agreed) {
		const message = "the cluster has moved on to etcd %s and cannot go back to %s"
		seen.VersionRefused = condition.New(plan.VersionRefused, message, agreed, kept.Version).
			WithRemedy("set etcdVersion forward again").NeedsOperator()
	}
	for i, m := range c.members {
		if !m.vacant() && m.wanted {
			seen.Members[i].WrongVersion = c.recordOf(m).Version != kept.Version
			seen.Members[i].WrongOffer = c.recordOf(m).Offer != offerOf(c.spec)
		}
	}
}

func (c *cluster) scheduledSnapshotDue() bool {
	last := c.record.Get().LastScheduled
	if last.IsZero() {
		last = c.Resource.Status.CreateTime
	}
	return !c.spec.Backup.Disabled && !c.triedScheduledSnapshot && time.Since(last) >= c.spec.Backup.Every()
}

// clusterVersion is the newest that a member has told.
func (c *cluster) clusterVersion() string {
	newest := ""
	for _, m := range c.members {
		if minorOf(m.versions.Cluster) > minorOf(newest) {
			newest = m.versions.Cluster
		}
	}
	return newest
}
