package plan

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestMaintenanceAndRestores(t *testing.T) {
	each := func(m members, change func(*Member)) {
		for i := range m {
			change(&m[i])
		}
	}
	behind := func(m *Member) { m.WrongVersion = true }
	rolls := func(id string) string { return "upgrade " + id + ", prepare " + id + ", restart " + id }
	rollsLeader := "upgrade a, prepare a, transferLeadership a, restart a"
	for name, c := range map[string]struct {
		change func(*State, members)
		steps  string
	}{
		"an upgrade": {func(s *State, m members) {
			s.PreUpgradeSnapshotDue = true
			each(m, behind)
		}, "preUpgradeSnapshot b, " + rolls("b") + ", " + rolls("c") + ", " + rollsLeader},
		"no upgrade beside a failure": {func(_ *State, m members) {
			each(m, behind)
			m[1].Healthy = false
		}, ""},
		"no upgrade once its snapshot has failed": {func(s *State, m members) {
			s.PreUpgradeSnapshotDue, s.MaintenanceFault = true, errors.New("disk full")
			each(m, behind)
		}, ""},
		"a failed maintenance step does not stop the schedule": {func(s *State, _ members) {
			s.ScheduledSnapshotDue, s.RotateDue, s.MaintenanceFault = true, true, errors.New("no Machine")
		}, "scheduledSnapshot b"},
		"an upgrade from a version that the bundle lacks": {func(_ *State, m members) {
			each(m, func(m *Member) { m.WrongVersion, m.NeedsRun, m.Unfit = true, true, errors.New("no such layer") })
		}, rolls("b") + ", " + rolls("c") + ", " + rollsLeader},
		"a restore keeps a member that is still listed": {func(s *State, m members) {
			s.Restore.Pending = true
			m[2].beUnreachable()
			m[2].Wanted, m[2].Gone = false, true
		}, "checkSnapshot , stageRestore a, stopOldMember ab, startRestored a, openClientPort a, release c, " + joins("b")},
		"a restored member waits for old ones that run on": {func(s *State, m members) {
			s.giveUpOldCluster("a")
			m[1].Fault = errors.New("cannot be stopped")
		}, "stopOldMember ac"},
		"a rollback fixes the failed member": {func(s *State, m members) {
			s.RollingBack, m[1].WrongVersion, m[1].Healthy = true, true, false
		}, rolls("b")},
		"a snapshot needs no stable cluster": {func(s *State, m members) {
			s.ScheduledSnapshotDue, s.RotateDue = true, true
			m[1].beUnreachable()
		}, "scheduledSnapshot c"},
		"a rotation": {func(s *State, _ members) { s.RotateDue = true }, "rotateCA b, prepare abc, restart b, restart c, transferLeadership a, restart a"},
		"a full database": {func(s *State, m members) {
			s.NoSpace, s.CanCompact = true, true
			each(m, func(m *Member) { m.Fragmented, m.NearQuota = true, true })
		}, "compact b, defragment b, defragment c, transferLeadership a, defragment a, clearAlarm a"},
		"a leader that cannot transfer leadership is not defragmented": {func(s *State, m members) {
			m[0].Fragmented, s.Stalled = true, errors.New("the transfer timed out")
		}, ""},
		"the alarm stays while there is no room": {func(s *State, m members) { s.NoSpace, m[2].NearQuota = true, true }, ""},
		"other offers": {func(_ *State, m members) { m[1].WrongOffer = true },
			"move b, claim b', prepare b', " + joins("b'") + ", remove b, release b"},
		"a restore verifies before it stops": {func(s *State, _ members) { s.Restore.Pending = true },
			"checkSnapshot , stageRestore a, stopOldMember abc, startRestored a, openClientPort a, " + joins("b") + ", " + joins("c")},
		"a restore that has failed stops nothing": {func(s *State, _ members) {
			s.Restore.Pending, s.MaintenanceFault = true, errors.New("damaged")
		}, ""},
	} {
		s := serving("abc")
		c.change(&s, s.Members)
		steps, _ := short(s)
		assert.Equal(t, c.steps, steps, name)
	}
}
