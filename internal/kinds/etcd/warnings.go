package etcd

import (
	"slices"
	"time"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/kinds/etcd/plan"
	"airlift.example/airlift/internal/pki"
	"airlift.example/airlift/internal/view"
)

const (
	// fewestSlowFsyncs keeps one hiccup of an idle disk from being a warning.
	fewestSlowFsyncs = 5
	// backupGrace is the least time by which a snapshot may be late, since taking one takes time.
	backupGrace = 10 * time.Minute
)

func (c *cluster) warnings() []error {
	var all []error
	offered := c.Bundle.Versions(component)
	for _, m := range c.members {
		if version := c.recordOf(m).Version; !m.vacant() && !slices.Contains(offered, version) {
			missing := condition.New(plan.VersionMissing, "the bundle has no etcd %s, which is in use", version)
			all = append(all, missing.WithRemedy("the cluster cannot be repaired or grown until it is upgraded"))
		}
	}
	for _, m := range c.members {
		all = append(all, m.Warnings()...)
		all = append(all, m.Attribute(c.diskWarning(m)), m.Attribute(c.fsyncWarning(m)), m.Attribute(m.outsideWarning))
	}
	all = append(all, c.quotaWarning(), c.backupWarning(), c.comparisonWarning(), c.spreadWarning(), c.authorityWarning())
	all = append(all, c.siteWarnings()...)
	all = append(all, c.targetWarning, c.drillWarning())
	all = slices.DeleteFunc(all, func(warning error) bool { return warning == nil })
	return slices.CompactFunc(all, func(a, b error) bool { return a.Error() == b.Error() })
}

// diskWarning comes while there is still time: a full quota only refuses writes, and a full disk stops etcd.
func (c *cluster) diskWarning(m *member) error {
	if !m.figures.known {
		return nil
	}
	size := m.figures.DBSize
	if toGrow := c.quotaBytes() - size; toGrow > size {
		return c.checkRoom(m, toGrow+walRoom, "the database's growth to its quota")
	}
	return c.checkRoom(m, size+walRoom, "a second copy of the database, as for defragmenting,")
}

func (c *cluster) fsyncWarning(m *member) error {
	recent := c.recentFsyncs(m)
	if recent.Slow < fewestSlowFsyncs || recent.Slow*100 < recent.All {
		return nil
	}
	const message = "the disk is slow: %d of the WAL's last %d fsyncs took over %s, " +
		"which delays writes and can cost a leader"
	return condition.New(plan.SlowDisk, message, recent.Slow, recent.All, SlowFsync).
		WithRemedy("give etcd a faster disk, or one of its own")
}

func (c *cluster) quotaWarning() error {
	size := c.largestDatabase()
	if c.seen.NoSpace || size < c.quotaBytes()*8/10 {
		return nil
	}
	const message = "the database takes %d%% of the quota of %d GiB, at which etcd refuses writes"
	return condition.New(plan.NearQuota, message, size*100/c.quotaBytes(), c.spec.QuotaGiB).
		WithRemedy("delete keys, shorten tuning.historyRetention or raise quotaGiB")
}

func (c *cluster) backupWarning() error {
	kept := c.record.Get()
	last := slices.MaxFunc([]time.Time{kept.LastSnapshot, c.Resource.Status.CreateTime}, time.Time.Compare)
	every := c.spec.Backup.Every()
	if c.spec.Backup.Disabled || kept.Phase != plan.Bootstrapped || time.Since(last) < every+max(backupGrace, every/10) {
		return nil
	}
	const message = "the backup is overdue: no snapshot for %s, and backup.interval is %s"
	return condition.New(plan.BackupOverdue, message, view.Age(last), c.spec.Backup.Interval).
		WithRemedy("a snapshot needs a healthy member and a cluster that is not paused")
}

func (c *cluster) comparisonWarning() error {
	if c.comparison.failure == nil {
		return nil
	}
	return condition.New(plan.NotCompared, "the members' data could not be compared: %s", c.comparison.failure.Error())
}

func (c *cluster) authorityWarning() error {
	if !pki.Due(c.record.Get().Authority.Certificate, time.Now()) {
		return nil
	}
	return condition.New(plan.CAExpiring, "the CA is in the last third of its life").
		WithRemedy("run `airlift etcd rotate-ca`")
}
