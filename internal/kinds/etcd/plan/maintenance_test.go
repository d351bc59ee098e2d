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
			s.PreUpgradeSnapshotDue = true
			s.MaintenanceFault = errors.New("disk full")
			each(m, behind)
		}, ""},
		"a failed maintenance step does not stop the schedule": {func(s *State, _ members) {
			s.ScheduledSnapshotDue = true
			s.RotateDue = true
			s.MaintenanceFault = errors.New("no Machine")
		}, "scheduledSnapshot b"},
		"an upgrade from a version that the bundle lacks": {func(_ *State, m members) {
			each(m, func(m *Member) {
				m.WrongVersion = true
				m.NeedsRun = true
				m.Unfit = errors.New("no such layer")
			})
		}, rolls("b") + ", " + rolls("c") + ", " + rollsLeader},
		"a restore keeps a member that is still listed": {func(s *State, m members) {
			s.Restore.Pending = true
			m[2].beUnreachable()
			m[2].Wanted = false
			m[2].Gone = true
		}, "checkSnapshot , uploadSnapshot a, stageRestore a, stopOldMember ab, startRestored a, " +
			"openClientPort a, release c, " + joins("b")},
		"a restored member waits for old ones that run on": {func(s *State, m members) {
			s.giveUpOldCluster("a")
			m[1].Fault = errors.New("cannot be stopped")
		}, "stopOldMember ac"},
		"a rollback fixes the failed member": {func(s *State, m members) {
			s.RollingBack = true
			m[1].WrongVersion = true
			m[1].Healthy = false
		}, rolls("b")},
		"a snapshot needs no stable cluster": {func(s *State, m members) {
			s.ScheduledSnapshotDue = true
			s.RotateDue = true
			m[1].beUnreachable()
		}, "scheduledSnapshot c"},
		"a rotation": {
			func(s *State, _ members) { s.RotateDue = true },
			"rotateCA b, prepare abc, restart b, restart c, transferLeadership a, restart a",
		},
		"a full database": {func(s *State, m members) {
			s.NoSpace = true
			s.CanCompact = true
			each(m, func(m *Member) {
				m.Fragmented = true
				m.NearQuota = true
			})
		}, "compact b, defragment b, defragment c, transferLeadership a, defragment a, clearAlarm a"},
		"a leader that cannot transfer leadership is not defragmented": {func(s *State, m members) {
			m[0].Fragmented = true
			s.Stalled = errors.New("the transfer timed out")
		}, ""},
		"the alarm stays while there is no room": {func(s *State, m members) {
			s.NoSpace = true
			m[2].NearQuota = true
		}, ""},
		"other offers": {func(_ *State, m members) { m[1].WrongOffer = true },
			"move b, claim b', prepare b', " + joins("b'") + ", remove b, release b"},
		"a restore verifies before it stops": {func(s *State, _ members) { s.Restore.Pending = true },
			"checkSnapshot , uploadSnapshot a, stageRestore a, stopOldMember abc, startRestored a, openClientPort a, " +
				joins("b") + ", " + joins("c")},
		"a restore that has failed stops nothing": {func(s *State, _ members) {
			s.Restore.Pending = true
			s.MaintenanceFault = errors.New("damaged")
		}, ""},
	} {
		s := serving("abc")
		c.change(&s, s.Members)
		steps, _ := short(s)
		assert.Equal(t, c.steps, steps, name)
	}
}
