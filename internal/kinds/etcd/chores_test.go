package etcd

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestChoresAndRestores(t *testing.T) {
	each := func(m seats, change func(*seat)) {
		for i := range m {
			change(&m[i])
		}
	}
	behind := func(m *seat) { m.behind = true }
	rolls := func(id string) string { return "upgrade " + id + ", prepare " + id + ", restart " + id }
	rollsLeader := "upgrade a, prepare a, hand-over a, restart a"
	for name, c := range map[string]struct {
		change func(*situation, seats)
		steps  string
	}{
		"an upgrade": {func(s *situation, m seats) {
			s.safeguard = true
			each(m, behind)
		}, "safeguard b, " + rolls("b") + ", " + rolls("c") + ", " + rollsLeader},
		"no upgrade beside a failure": {func(_ *situation, m seats) {
			each(m, behind)
			m[1].healthy = false
		}, ""},
		"no upgrade once its snapshot has failed": {func(s *situation, m seats) {
			s.safeguard, s.choreFault = true, errors.New("disk full")
			each(m, behind)
		}, ""},
		"a failed chore does not stop the schedule": {func(s *situation, _ seats) {
			s.scheduled, s.rotate, s.choreFault = true, true, errors.New("no Machine")
		}, "back-up b"},
		"an upgrade from a version that the bundle lacks": {func(_ *situation, m seats) {
			each(m, func(m *seat) { m.behind, m.needsRun, m.unfit = true, true, errors.New("no such layer") })
		}, rolls("b") + ", " + rolls("c") + ", " + rollsLeader},
		"a restore keeps the seat of a member that is still listed": {func(s *situation, m seats) {
			s.restore.pending = true
			m[2].beUnreachable()
			m[2].wanted, m[2].gone = false, true
		}, "check , stage a, silence ab, install a, open a, release c, " + joins("b")},
		"a restored member waits for old ones that run on": {func(s *situation, m seats) {
			s.succeed("a")
			m[1].fault = errors.New("cannot be stopped")
		}, "silence ac"},
		"a rollback mends the failed member": {func(s *situation, m seats) {
			s.rollingBack, m[1].behind, m[1].healthy = true, true, false
		}, rolls("b")},
		"a snapshot needs no calm": {func(s *situation, m seats) {
			s.scheduled, s.rotate = true, true
			m[1].beUnreachable()
		}, "back-up c"},
		"a rotation": {func(s *situation, _ seats) { s.rotate = true }, "rotate b, prepare abc, restart b, restart c, hand-over a, restart a"},
		"a full database": {func(s *situation, m seats) {
			s.full, s.compact = true, true
			each(m, func(m *seat) { m.fragmented, m.cramped = true, true })
		}, "compact b, defragment b, defragment c, hand-over a, defragment a, disarm a"},
		"a leader that cannot hand over is not defragmented": {func(s *situation, m seats) {
			m[0].fragmented, s.stalled = true, errors.New("the transfer timed out")
		}, ""},
		"the alarm stays while there is no room": {func(s *situation, m seats) { s.full, m[2].cramped = true, true }, ""},
		"other offers": {func(_ *situation, m seats) { m[1].misfit = true },
			"move b, claim b', prepare b', " + joins("b'") + ", remove b, release b"},
		"a restore verifies before it stops": {func(s *situation, _ seats) { s.restore.pending = true },
			"check , stage a, silence abc, install a, open a, " + joins("b") + ", " + joins("c")},
		"a restore that has failed stops nothing": {func(s *situation, _ seats) {
			s.restore.pending, s.choreFault = true, errors.New("damaged")
		}, ""},
	} {
		s := serving("abc")
		c.change(&s, s.seats)
		steps, _ := short(s)
		assert.Equal(t, c.steps, steps, name)
	}
}

func TestUpgradePaths(t *testing.T) {
	for path, refusal := range map[[2]string]string{
		{"3.6.17", "3.7.4"}: "", {"3.6.11", "3.7.0"}: "", {"3.6.17", "3.6.2"}: "",
		{"3.6.9", "3.7.4"}: "upgrade to 3.6.11 or later first", {"3.5.33", "3.7.4"}: "cannot skip", {"3.7.4", "3.6.17"}: "cannot go back",
	} {
		if err := checkUpgrade(path[0], path[1]); refusal == "" {
			require.NoError(t, err, path)
		} else {
			require.ErrorContains(t, err, refusal, path)
		}
	}
}
