package etcd

import (
	"cmp"
	"slices"
)

// chores is what the spec, the operations and the clock ask of a cluster beside its membership.
type chores struct {
	password bool
	// snapshot is on request, and scheduled by the clock. safeguard is the one before an upgrade.
	snapshot, scheduled, safeguard bool
	rotate, retireCA               bool
	// rollingBack says that the wanted version is the one that the cluster ran before.
	rollingBack bool
	// full is etcd's NOSPACE alarm, and compact says that history can be dropped to make room.
	full, compact bool
	// veto is why no member may change its version, and choreFault why a chore has failed in this pass.
	veto, choreFault error
}

// upkeep is what a seat lacks.
type upkeep struct {
	// behind says that it is set to another version than the wanted one.
	behind bool
	// misfit says that its VM does not have the offers of the spec.
	misfit bool
	// fragmented says that defragmenting would free much, and cramped that its data is near the quota.
	fragmented, cramped bool
	// spare says that the pool has another Machine for it. That is asked only about an unusable one.
	spare bool
}

func (c chores) hindered() bool { return c.veto != nil || c.choreFault != nil }

// calm says that every member is in place, healthy and up to date. One whose run
// fails may still be upgraded, since the bundle may have dropped its version.
func (s situation) calm() bool {
	return s.known() && s.count(func(m seat) bool {
		return m.settled() && m.workable() && !m.stale && (!m.needsRun || m.behind && m.unfit != nil && s.veto == nil)
	}) == len(s.seats)
}

// choreStep does all but snapshots one member at a time, and only in a calm cluster.
func (s situation) choreStep() *step {
	if !s.known() || !s.secured {
		return nil
	}
	serving := leaderLast(s.those(func(m seat) bool { return m.dependable() && m.workable() }))
	when := func(due bool, a action) *step {
		if !due {
			return nil
		}
		return onOne(a, serving)
	}
	if s.choreFault != nil {
		return when(s.scheduled, backUp)
	}
	next := cmp.Or(when(s.password, setPassword), when(s.snapshot, saveSnapshot))
	if behind := s.those(func(m seat) bool { return m.behind && s.veto == nil }); s.calm() {
		next = cmp.Or(next,
			when(s.full && s.compact, compact),
			s.asFollower(onOne(defragment, leaderLast(s.those(func(m seat) bool { return m.fragmented })))),
			when(s.full && !s.any(func(m seat) bool { return m.cramped }), disarm),
			when(len(behind) > 0 && s.safeguard, safeguard),
			onOne(upgrade, leaderLast(behind)),
			when(s.rotate, rotate),
			when(s.retireCA, retireCA),
			onOne(move, leaderLast(s.those(func(m seat) bool { return m.misfit && s.shortage == nil }))),
		)
	}
	return cmp.Or(next, when(s.scheduled, backUp))
}

// rollbackStep gives its old version back to a member that does not come up on the new one.
func (s situation) rollbackStep() *step {
	return onOne(upgrade, s.those(func(m seat) bool {
		return s.rollingBack && s.veto == nil && m.behind && m.workable() && !m.healthy && s.maySpareAiling()
	}))
}

func leaderLast(seats []seat) []seat {
	return slices.SortedStableFunc(slices.Values(seats), func(a, b seat) int { return before(!a.leads, !b.leads) })
}

// restoration is a restore that has not yet taken the old cluster's place.
type restoration struct {
	pending bool
	// survivor is the seat whose data is yet to be saved as the snapshot, and checked says that the snapshot was read through.
	survivor string
	checked  bool
	// evacuated says that the instances whose hosts did not answer have been given other VMs, where there were any.
	evacuated bool
}

// restoreStep builds one new member beside the old cluster, and stops nothing. The others then join it as learners.
func (s situation) restoreStep() *step {
	if s.choreFault != nil {
		return nil
	}
	switch r := s.restore; {
	case r.survivor != "":
		return onOne(rescue, s.those(func(m seat) bool { return m.key == r.survivor && m.workable() && m.hasData }))
	case !r.checked:
		return &step{action: check}
	case !r.evacuated && s.any(seat.astray):
		return onAll(evacuate, s.those(seat.astray))
	}
	return cmp.Or(
		onAll(release, s.those(func(m seat) bool {
			return !m.wanted && (m.gone && !s.listed || !m.Admitted && !m.Former && !m.foreign())
		})),
		s.claimStep(),
		s.giveBackStep(),
		onOne(stage, s.those(func(m seat) bool { return m.wanted && m.workable() && m.unfit == nil })),
	)
}

func (m seat) astray() bool { return m.wanted && m.unreachable }

// successionStep ends the old cluster before the restored member starts, and again wherever an old member returns.
func (s situation) successionStep() *step {
	silent := !s.any(func(m seat) bool { return m.Former && m.running })
	return cmp.Or(
		onAll(silence, s.those(func(m seat) bool { return m.Former && m.workable() && (m.running || m.hasData) })),
		onOne(install, s.those(func(m seat) bool { return silent && m.key == s.seed && m.ready() && m.staged && !m.hasData })),
	)
}
