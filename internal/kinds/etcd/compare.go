package etcd

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/kinds/etcd/plan"
	"airlift.example/airlift/internal/parallel"
)

// etcd does not notice a value that has changed on a member's disk. So the members' hashes are compared after any has
// restarted, before a snapshot, and at intervals. That only reads, and is a part of the observation.
//
// While a member hashes it applies no write, and as the leader renews no lease. So with a large database the members
// take turns and the leader is left out, until the planner has moved leadership.

const (
	comparisonPeriod = time.Hour
	// slowestHashing is in bytes a second.
	slowestHashing = 20 << 20
	// slowToHash is the size from which hashing can take a second.
	slowToHash = 128 << 20
	// mostComparisons allows for compactions that get in the way.
	mostComparisons = 4
)

// comparison is what this pass has found.
type comparison struct {
	tried bool
	// consistent says that all voters took part and agreed.
	consistent bool
	// failure is why no answer was reached.
	failure error
}

// observeData compares only when no more urgent step is due, since it reads all of each database.
func (c *cluster) observeData(ctx context.Context, seen *plan.State) {
	c.diverged = c.record.Get().Diverged
	if seen.Phase < plan.Bootstrapped {
		for _, m := range c.members {
			m.noteCompared() // no client has written yet
		}
		return
	}
	voters := c.comparableVoters(*seen)
	subjects := c.toHash(*seen, voters)
	if len(subjects) > 1 && c.comparisonDue(*seen, subjects, voters) {
		c.compare(ctx, seen, subjects, voters)
	}
	// After a transfer the former leader is unverified, so a comparison that fails moves leadership only once.
	if len(subjects) > 1 && !c.DryRun() && !c.Resource.Status.Paused && !needHashing(subjects, voters) {
		for _, m := range voters {
			seen.Members[slices.Index(c.members, m)].Uncompared = isUnverified(m)
		}
	}
	for i, m := range c.members {
		alone := len(c.members) == 1
		if seen.Members[i].Settled() && (alone || m.watch.ComparedRun == m.runID()) {
			m.watch.Repairs = 0
			m.watch.RepairedAt = time.Time{}
		}
	}
	seen.Consistent = c.comparison.consistent
	if c.diverged != "" && seen.Listed {
		seen.Fault = errors.Join(seen.Fault, c.divergence())
	}
}

func (c *cluster) divergence() error {
	const message = "the members' data differs, and no majority agrees (%s), so nothing is changed or backed up"
	const remedy = "bring back any member that is down; or find the one whose data is right, and run " +
		"`airlift etcd restore %s --from-member INSTANCE`"
	return condition.New(plan.DataDiffers, message, c.diverged).WithRemedy(remedy, c.commandName()).NeedsOperator()
}

// comparableVoters is empty during a change of the minor version, since those need not hash alike.
func (c *cluster) comparableVoters(seen plan.State) []*member {
	var voters []*member
	for i, m := range c.members {
		if state := seen.Members[i]; state.Votes() && state.Healthy && state.HasData {
			voters = append(voters, m)
		}
	}
	for _, m := range voters {
		if minorOf(m.versions.Server) != minorOf(voters[0].versions.Server) {
			return nil
		}
	}
	return voters
}

// takesTurns is false under the alarm CORRUPT, since no write or lease is served then anyway.
func (c *cluster) takesTurns(seen plan.State) bool {
	return c.largestDatabase() >= slowToHash && !seen.Corrupt
}

func (c *cluster) toHash(seen plan.State, voters []*member) []*member {
	if !c.takesTurns(seen) || c.diverged != "" {
		return voters
	}
	return slices.DeleteFunc(slices.Clone(voters), func(m *member) bool { return seen.Member(m.key).Leads })
}

func isUnverified(m *member) bool {
	return m.watch.ComparedRun != m.runID() || time.Since(m.watch.ComparedAt) >= comparisonPeriod
}

// needHashing also holds for followers whose hour is not over, once the leader's is. One of them is about to lead, and
// leadership would otherwise move again when its own hour ends.
func needHashing(subjects, voters []*member) bool {
	if slices.ContainsFunc(subjects, isUnverified) {
		return true
	}
	return slices.ContainsFunc(voters, func(voter *member) bool {
		due := voter.watch.ComparedAt.Add(comparisonPeriod)
		comparedEarlier := func(m *member) bool { return m.watch.ComparedAt.Before(due) }
		return !time.Now().Before(due) && slices.ContainsFunc(subjects, comparedEarlier)
	})
}

func (c *cluster) comparisonDue(seen plan.State, subjects, voters []*member) bool {
	if c.DryRun() || !seen.Known() || !seen.AuthEnabled || c.comparison.failure != nil {
		return false
	}
	next, _ := plan.Next(seen)
	unverified := needHashing(subjects, voters)
	switch {
	// A restore is the way out if no majority agrees.
	case seen.Restore.Pending && (next == nil || !next.TakesSnapshot()):
		return false
	case c.diverged != "":
		return !c.comparison.tried && (unverified || !c.takesTurns(seen))
	case next == nil:
		return unverified || seen.Corrupt && !c.comparison.tried
	}
	return next.CopiesData() && unverified || next.TakesSnapshot() && !c.comparison.tried
}

// compare stalls the leader after all if the subjects differ and are no majority without it.
func (c *cluster) compare(ctx context.Context, seen *plan.State, subjects, voters []*member) {
	size := len(c.membersWhere(func(m plan.Member) bool { return seen.Member(m.Key).Votes() }))
	groups, err := c.groupByData(ctx, subjects, c.takesTurns(*seen))
	if len(groups) > 1 && len(groups[0]) < plan.Quorum(size) && len(subjects) < len(voters) {
		subjects = voters
		groups, err = c.groupByData(ctx, subjects, c.takesTurns(*seen))
	}
	c.comparison = comparison{tried: true, failure: err}
	if err != nil {
		return
	}
	c.comparison.consistent = len(groups[0]) == size
	c.diverged = ""
	if len(groups) > 1 && len(groups[0]) < plan.Quorum(size) {
		c.diverged = describeGroups(groups)
	}
	for _, m := range subjects {
		m.noteCompared()
		c.allowAnotherTransfer(m)
		if c.diverged == "" {
			seen.Members[slices.Index(c.members, m)].Differs = !slices.Contains(groups[0], m)
		}
	}
}

func (m *member) noteCompared() {
	if run := m.runID(); run != "" {
		m.watch.ComparedRun = run
		m.watch.ComparedAt = time.Now()
	}
}

// groupByData returns the groups of members that agree, the largest first. It believes a difference only if it has
// seen the same one twice.
func (c *cluster) groupByData(ctx context.Context, voters []*member, inTurn bool) ([][]*member, error) {
	timeout := callTimeout + time.Duration(c.largestDatabase()/slowestHashing)*time.Second
	if inTurn {
		timeout *= time.Duration(len(voters))
	}
	var earlier string
	failure := errors.New("their hashes keep changing")
	for range mostComparisons {
		hashes, err := c.hashAll(ctx, voters, inTurn, timeout)
		if errors.Is(err, rpctypes.ErrCompacted) {
			failure = err
			continue
		}
		if err != nil {
			return nil, err
		}
		groups := groupBy(voters, hashes)
		if len(groups) == 1 || describeGroups(groups) == earlier {
			return groups, nil
		}
		earlier = describeGroups(groups)
	}
	return nil, failure
}

// hashAll fails with ErrCompacted if a compaction has come between the members' answers. The hash of a member that
// lacks the revision is zero.
func (c *cluster) hashAll(ctx context.Context, voters []*member, inTurn bool, timeout time.Duration) ([]Hash, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// The first login finds the password that the others then use at once.
	first, err := c.logIn(ctx, voters[0])
	if err != nil {
		return nil, voters[0].Attribute(err)
	}
	revision, err := first.Revision(ctx)
	if err != nil {
		return nil, voters[0].Attribute(err)
	}
	hashes := make([]Hash, len(voters))
	atOnce := len(voters)
	if inTurn {
		atOnce = 1
	}
	for group := range slices.Chunk(voters, atOnce) {
		errs := parallel.Each(group, func(m *member) (err error) {
			hashes[slices.Index(voters, m)], err = c.hashAt(ctx, m, revision)
			return m.Attribute(err)
		})
		if err := errors.Join(errs...); err != nil {
			return nil, err
		}
	}
	answered := slices.DeleteFunc(slices.Clone(hashes), func(h Hash) bool { return h == Hash{} })
	if slices.ContainsFunc(answered, func(h Hash) bool { return h.CompactRevision != answered[0].CompactRevision }) {
		return nil, rpctypes.ErrCompacted
	}
	return hashes, nil
}

func (c *cluster) hashAt(ctx context.Context, m *member, revision int64) (Hash, error) {
	client, err := c.logIn(ctx, m)
	if err != nil {
		return Hash{}, err
	}
	// After a linearizable read the member has applied all that the revision covers.
	reached, err := client.Revision(ctx)
	if err != nil || reached < revision {
		return Hash{}, err
	}
	// Asked for the revision of a compaction, as that of an idle cluster soon is, etcd gives the hash that it
	// remembers from then, unless it has restarted. Asked for its newest, it reads the data.
	if reached == revision {
		if newest, err := client.Hash(ctx, 0); err != nil || newest.Revision == revision {
			return newest, err
		}
	}
	return client.Hash(ctx, revision)
}

func groupBy(voters []*member, hashes []Hash) [][]*member {
	byHash := map[Hash][]*member{}
	for i, m := range voters {
		byHash[hashes[i]] = append(byHash[hashes[i]], m)
	}
	return slices.SortedFunc(maps.Values(byHash), func(a, b []*member) int {
		if len(a) != len(b) {
			return len(b) - len(a)
		}
		return strings.Compare(a[0].key, b[0].key)
	})
}

func describeGroups(groups [][]*member) string {
	var texts []string
	for _, group := range groups {
		var ids []string
		for _, m := range group {
			ids = append(ids, m.Slot)
		}
		texts = append(texts, strings.Join(ids, " and "))
	}
	return strings.Join(texts, " against ")
}
