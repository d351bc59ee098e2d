package etcd

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/kinds/etcd/plan"
)

// leastWaste keeps a small database from being defragmented, which blocks its member for a moment.
const leastWaste = 32 << 20

// listMaintenance compares the spec and the operations with the record and with what was observed.
func (c *cluster) listMaintenance(seen *plan.State) {
	kept := c.record.Get()
	seen.ScheduledSnapshotDue = c.scheduledSnapshotDue()
	_, seen.SnapshotDue = c.Operation(VerbSnapshot)
	seen.PasswordDue = seen.Listed && c.usesPassword() && c.password != c.spec.RootPassword
	if asked, pending := c.Operation(VerbRotateCA); pending && asked.ID != kept.RotatedFor {
		var how RotateCARequest
		_ = json.Unmarshal([]byte(asked.Arguments), &how) // admission wrote it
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

// observeSpace asks every member, at a login each, only if the witness gives cause.
func (c *cluster) observeSpace(ctx context.Context, witnessed MemberStatus, seen *plan.State) error {
	c.readAlarms(witnessed, seen)
	c.revision = witnessed.Revision
	seen.CanCompact = c.record.Get().CompactedAt != c.revision
	wasteful := func(status MemberStatus) bool {
		waste := status.DBSize - status.DBSizeInUse
		return waste >= leastWaste && (seen.NoSpace || waste >= status.DBSize/2)
	}
	// The record carries a round over to the members that a killed daemon had not got to.
	if !seen.NoSpace && !c.defragmenting && !wasteful(witnessed) {
		return nil
	}
	c.defragmenting = false
	for i, m := range c.members {
		state := &seen.Members[i]
		if !state.HealthyVoter() {
			c.defragmenting = true
			continue
		}
		status, err := c.askStatus(ctx, m)
		if err != nil {
			c.defragmenting = true
			return state.Attribute(condition.Wrap(condition.Unhealthy, err))
		}
		state.Fragmented = wasteful(status) && !m.defragmented
		state.NearQuota = status.DBSize > c.quotaBytes()*9/10
		c.defragmenting = c.defragmenting || state.Fragmented
	}
	return nil
}

func (c *cluster) readAlarms(status MemberStatus, seen *plan.State) {
	alarms := strings.Join(status.Errors, ", ")
	seen.NoSpace = strings.Contains(alarms, "NOSPACE")
	switch {
	case seen.NoSpace:
		const message = "etcd has raised the alarm NOSPACE and refuses writes, since its data has reached the quota of %d GiB"
		seen.Alarm = condition.New(plan.NearQuota, message, c.spec.QuotaGiB).
			WithRemedy("delete keys or raise quotaGiB, and it is cleared")
	case alarms != "":
		seen.Alarm = condition.New(plan.Alarm, "etcd reports: %s", alarms)
	}
}

func (c *cluster) askStatus(ctx context.Context, m *member) (MemberStatus, error) {
	client, err := c.logIn(ctx, m)
	if err != nil {
		return MemberStatus{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return client.Status(ctx)
}

func (c *cluster) quotaBytes() int64 { return int64(c.spec.QuotaGiB) << 30 }
