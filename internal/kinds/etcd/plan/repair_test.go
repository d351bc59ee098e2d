package plan

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"airlift.example/airlift/internal/condition"
)

func (m *Member) keepExiting(reason condition.Reason) {
	m.Running = false
	m.Healthy = false
	m.Restarting = true
	m.Failure = condition.New(reason, "it cannot run")
}

func TestRepairsAndRequests(t *testing.T) {
	rebuilds := func(id string) string { return "rebuild " + id + ", remove " + id + ", " + joins(id) }
	for name, c := range map[string]struct {
		ids          string
		change       func(*State, members)
		steps, fault string
	}{
		"damage":      {"abc", func(_ *State, m members) { m[1].keepExiting(DataDamaged) }, rebuilds("b"), ""},
		"a full disk": {"abc", func(_ *State, m members) { m[1].keepExiting(DiskFull) }, "", "vm-b: it cannot run"},
		"an unknown cause is no damage": {
			"abc", func(_ *State, m members) { m[1].keepExiting(Exiting) }, "", "vm-b: it cannot run",
		},
		"two are rebuilt in turn": {"abcde", func(_ *State, m members) {
			m[1].keepExiting(DataDamaged)
			m[2].Differs = true
		}, rebuilds("b") + ", " + rebuilds("c"), ""},
		"a leader that differs passes on no data": {"abc", func(_ *State, m members) {
			m[0].Differs = true
			m[0].NoRoom = errors.New("no room")
		}, "transferLeadership a", "no room"},
		"one that differs is never backed up": {"abc", func(s *State, m members) {
			s.SnapshotDue = true
			m[1].Differs = true
			m[1].BackOff = errors.New("too soon")
		}, "snapshot c", "too soon"},
		"a request does not cost the quorum": {"abc", func(_ *State, m members) {
			m[1].RebuildAsked = true
			m[2].beUnreachable()
		}, "", "vm-b: its rebuild waits until the other members are a healthy quorum"},
		"the owner comes before a start": {"abc", func(_ *State, m members) {
			m[1].keepExiting(Exiting)
			m[1].Misowned = true
		}, "fixOwnership b, start b", ""},
		"a hung member is left while an unreachable one may be serving": {"abc", func(s *State, m members) {
			s.Listed = false
			m[0].Healthy = false
			m[0].Hung = true
			m[1].Healthy = false
			m[2].beUnreachable()
		}, "", "vm-a: etcd is hung"},
		"a drain of the leader": {
			"abc", func(_ *State, m members) { m[0].DrainAsked = true }, "transferLeadership a, drain a", "",
		},
		"only one of two drains": {"abc", func(_ *State, m members) {
			m[1].DrainAsked = true
			m[2].DrainAsked = true
		}, "drain b", ""},
		"a drain holds up restarts": {"abc", func(_ *State, m members) {
			m[1].DrainAsked = true
			m[2].RestartDue = true
		}, "drain b", "vm-c: etcd's restart waits until all members are healthy, and none is drained"},
		"a job holds up restarts, and no repair": {"abc", func(s *State, m members) {
			s.Job = Job{Action: ScheduledSnapshot, Progress: "the snapshot"}
			m[1].Stale = true
			m[2].Running = false
			m[2].Healthy = false
		}, "start c", "waiting for the snapshot"},
		"progress does not hide a fault": {"abcde", func(_ *State, m members) {
			m[1].Healthy = false
			m[1].Progress = "to catch up"
			m[2].beUnreachable()
		}, "", "vm-c: unreachable"},
		"new addresses, the leader last": {"abc", func(_ *State, m members) {
			m[0].NewAddress = true
			m[2].NewAddress = true
		}, "readdress c, prepare c, updatePeerURL c, restart c, transferLeadership a, " +
			"readdress a, prepare a, updatePeerURL a, restart a", ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := serving(c.ids)
			for i := range s.Members {
				s.Members[i].MemberID = uint64(i + 1)
			}
			c.change(&s, s.Members)
			steps, fault := short(s)
			assert.Equal(t, c.steps, steps)
			if c.fault == "" {
				assert.NoError(t, fault)
			} else {
				assert.ErrorContains(t, fault, c.fault)
			}
		})
	}
}
