package etcd

import (
	"errors"
	"strings"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/kinds/etcd/plan"
)

// leastWaste keeps a small database from being defragmented, which blocks its member for a moment.
const leastWaste = 32 << 20

func (c *cluster) readAlarms(status MemberStatus, seen *plan.State) {
	alarms := strings.Join(status.Errors, ", ")
	seen.NoSpace = strings.Contains(alarms, AlarmNoSpace)
	seen.Corrupt = strings.Contains(alarms, AlarmCorrupt)
	switch {
	case seen.Corrupt:
		seen.Alarm = condition.New(plan.Alarm, "etcd has raised the alarm CORRUPT and refuses writes").
			WithRemedy("Airlift clears it once all members of a cluster of several are found to have the same data")
	case seen.NoSpace:
		const message = "etcd has raised the alarm NOSPACE and refuses writes, since its data has reached the quota of %d GiB"
		remedy := "delete keys or raise quotaGiB, and it is cleared"
		if c.spec.tuning().DisableDefragmentation {
			remedy = "delete keys and defragment each member, which tuning leaves to you, or raise quotaGiB"
		}
		seen.Alarm = condition.New(plan.NearQuota, message, c.spec.QuotaGiB).WithRemedy("%s", remedy)
	case alarms != "":
		seen.Alarm = condition.New(plan.Alarm, "etcd reports: %s", alarms)
	}
}

// listSpace allows one compaction in a pass. Leases that expire move the revision even under the alarm, so there is
// always more to compact.
func (c *cluster) listSpace(seen *plan.State) {
	seen.CanCompact = !c.compacted && c.record.Get().CompactedAt != c.revision
	for i, m := range c.members {
		state := &seen.Members[i]
		noRoom := c.checkRoomToDefragment(m, seen.NoSpace)
		state.Fragmented = c.isFragmented(m, seen.NoSpace) && noRoom == nil && !m.defragmented
		state.NearQuota = !m.figures.known || m.figures.DBSize > c.quotaBytes()*9/10
		if seen.NoSpace {
			seen.Alarm = errors.Join(seen.Alarm, state.Attribute(noRoom))
		}
	}
}

func (c *cluster) isFragmented(m *member, noSpace bool) bool {
	waste := m.figures.DBSize - m.figures.DBSizeInUse
	worthIt := waste >= leastWaste && (noSpace || waste >= m.figures.DBSize/2)
	return worthIt && !c.spec.tuning().DisableDefragmentation
}

// checkRoomToDefragment allows for the copy that etcd makes of what is in use.
func (c *cluster) checkRoomToDefragment(m *member, noSpace bool) error {
	if !c.isFragmented(m, noSpace) {
		return nil
	}
	return c.checkRoom(m, m.figures.DBSizeInUse+walRoom, "defragmenting")
}

func (c *cluster) quotaBytes() int64 { return int64(c.spec.QuotaGiB) << 30 }
