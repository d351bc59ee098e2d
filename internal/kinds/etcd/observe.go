package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/kinds/etcd/plan"
	"airlift.example/airlift/internal/parallel"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/service"
	"airlift.example/airlift/internal/service/addon"
)

// Observe implements service.Deployment. It looks at every host, and then asks the cluster.
func (c *cluster) Observe(ctx context.Context) error {
	seen := c.newState()
	parallel.Each(c.members, func(m *member) error {
		c.observeHost(ctx, m)
		state := c.stateOf(m)
		m.watch = c.recordOf(m).Watch
		state.Blocked = c.memory.job.blocks(m)
		state.EtcdState = c.observeServices(ctx, m, state)
		state.Failure = c.observeFailure(ctx, m, state)
		state.Requests = c.listRequests(m)
		if !state.Healthy {
			state.Unfit = errors.Join(state.Unfit, c.checkRoutes(m))
		}
		seen.Members[slices.Index(c.members, m)] = state
		return nil
	})
	c.observeLogs(ctx, &seen)
	c.observeCluster(ctx, &seen)
	seen.Phase = seen.ProvenPhase()
	c.listRepairs(&seen)
	c.listMaintenance(&seen)
	c.listSpace(&seen)
	c.listRestore(&seen)
	c.listJob(&seen)
	c.observeSpares(ctx, &seen)
	c.observeData(ctx, &seen)
	c.seen = seen
	return nil
}

func (c *cluster) newState() plan.State {
	return plan.State{
		Name:        c.commandName(),
		DataDir:     c.spec.DataDir,
		StateDir:    role().Text("etcd_state_dir"),
		Unit:        unit(),
		PeerPort:    peerPort(),
		Phase:       c.record.Get().Phase,
		Members:     make([]plan.Member, len(c.members)),
		Stalled:     c.stalled,
		Shortage:    c.Shortage,
		Maintenance: plan.Maintenance{MaintenanceFault: c.maintenanceFault},
	}
}

func (c *cluster) commandName() string {
	return service.CommandWord(c.Resource.Metadata.Name, c.Resource.Metadata.ID)
}

func (c *cluster) observeHost(ctx context.Context, m *member) {
	desire := func() (service.Desired, error) {
		c.completeFacts(m)
		return c.desired(m), c.checkDisk(m)
	}
	inspected := m.Observe(ctx, c.probe(m), desire)
	if m.Fault == nil && m.Conn() != nil {
		m.Fault = c.checkDisk(m)
	}
	if inspected && m.Facts.Has("occupied") && !m.Marked {
		const message = "%s is not empty, and would be emptied when the host is released"
		occupied := condition.New(condition.PreflightFailed, message, c.spec.DataDir).
			WithRemedy("give dataDir a directory of its own").NeedsOperator()
		m.Unfit = errors.Join(m.Unfit, occupied)
	}
}

// checkDisk fails if the last probe found no data, and that data may only be late.
func (c *cluster) checkDisk(m *member) error {
	kept := c.recordOf(m)
	switch {
	case m.Facts.Has("data"), !kept.Admitted && !kept.Former:
		return nil
	case m.Facts.Has("unmounted"):
		return condition.New(plan.DiskNotReady, "the disk of %s is not mounted", c.spec.DataDir).
			WithRemedy("start %s", m.fact("unmounted"))
	case len(kept.Mount) > len(m.fact("mount")):
		return condition.New(plan.DiskNotReady, "nothing is mounted at %s, which held the data", kept.Mount).
			WithRemedy("mount that disk, or an empty one")
	case m.Facts.Has("booting"):
		return condition.New(plan.DiskNotReady, "the host is booting or shutting down, and shows no data yet")
	}
	return nil
}

// observeServices asks even a member whose host has a fault, for the status.
func (c *cluster) observeServices(ctx context.Context, m *member, host plan.Member) plan.EtcdState {
	var state plan.EtcdState
	m.versions = Versions{}
	m.addons = addon.Sighting{}
	m.figures = figures{}
	m.outsideWarning = nil
	switch {
	case !host.Running, host.Former:
	case m.Facts.Has("frozen"), host.Blocked:
		state.HealthError = errors.New("etcd does not answer")
	default:
		m.versions, state.HealthError = c.dialer.Examine(ctx, m.endpoint(c.httpPort(), c.asRoot()))
		state.Healthy = state.HealthError == nil
		c.observeFigures(ctx, m)
	}
	down := m.Conn() == nil || host.Fault != nil && !host.Running
	// On a host that lacks its run, whatever answers on an addon's port may not be the addon.
	if !m.wanted || down || host.NeedsRun {
		return state
	}
	m.addons, state.Degraded = c.Addons.Observe(ctx, m.Conn(), c.spec.Addons, m.address)
	if wanted := c.recordOf(m).Version; state.Healthy && !host.Stale && m.versions.Server != wanted {
		wrongVersion := fmt.Errorf("etcd reports the version %q, not %s", m.versions.Server, wanted)
		state.Degraded = errors.Join(state.Degraded, wrongVersion)
	}
	if c.spec.CreatePublicIPv4 && m.publicAddress == "" {
		private := condition.New(condition.Degraded, "the Machine no longer has a publicIpv4").
			WithRemedy("give it one, or replace instance %s", m.Slot).NeedsOperator()
		state.Degraded = errors.Join(state.Degraded, private)
	}
	if state.Healthy && host.Open {
		state.Degraded = errors.Join(state.Degraded, c.checkFromOutside(ctx, m))
	}
	return state
}

// checkFromOutside finds a fault only in a lone member. Several show that their network works by having a quorum, and
// their owner may well let only the clients reach the client port.
func (c *cluster) checkFromOutside(ctx context.Context, m *member) error {
	address := netip.AddrPortFrom(netip.MustParseAddr(m.address), uint16(clientPort()))
	verdict := m.CheckFromOutside(ctx, c.vpc, hosts.Port{Protocol: "tcp", Address: address})
	if condition.Has(verdict, condition.PortClosed) && len(c.spec.Instances) == 1 {
		return verdict
	}
	m.outsideWarning = verdict
	return nil
}

// observeCluster asks one healthy member after another, until one has answered.
func (c *cluster) observeCluster(ctx context.Context, seen *plan.State) {
	for _, witness := range c.witnesses(*seen) {
		m := c.member(witness.Key)
		err := c.askAboutCluster(ctx, m, seen)
		if err == nil {
			return
		}
		m.logOut()
		seen.Fault = cmp.Or(seen.Fault, witness.Attribute(condition.Wrap(condition.Unhealthy, err)))
		if reconcile.IsPermanent(err) {
			return
		}
	}
}

// witnesses are the members to ask about the cluster, best first. A learner does not answer, and its port is closed.
func (c *cluster) witnesses(seen plan.State) []plan.Member {
	healthy := slices.DeleteFunc(slices.Clone(seen.Members), func(m plan.Member) bool { return !m.Healthy })
	loggedIn := func(m plan.Member) bool { return c.member(m.Key).admin != nil }
	slices.SortStableFunc(healthy, func(a, b plan.Member) int {
		return cmp.Or(
			plan.TrueFirst(!a.Leaving, !b.Leaving),
			plan.TrueFirst(!a.Differs, !b.Differs),
			plan.TrueFirst(a.Open, b.Open),
			plan.TrueFirst(loggedIn(a), loggedIn(b)),
		)
	})
	return healthy
}

func (c *cluster) askAboutCluster(ctx context.Context, through *member, seen *plan.State) error {
	client, err := c.logIn(ctx, through)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	const failure = "ask etcd about the cluster: %w"
	authEnabled, err := client.AuthEnabled(ctx)
	if err != nil {
		return fmt.Errorf(failure, err)
	}
	list, err := client.Members(ctx)
	if err != nil {
		return fmt.Errorf(failure, err)
	}
	status, err := client.Status(ctx)
	if err != nil {
		return fmt.Errorf(failure, err)
	}
	c.clusterID = list.ClusterID
	if ours := c.record.Get().ClusterID; ours != 0 && list.ClusterID != ours {
		const message = "this etcd belongs to cluster %x, not to %x, which Airlift created"
		return condition.New(plan.OtherCluster, message, list.ClusterID, ours).NeedsOperator()
	}
	seen.AuthEnabled = authEnabled || !c.usesPassword()
	var entries []plan.Entry
	for _, listed := range list.Members {
		entries = append(entries, c.entryOf(listed, status.LeaderID))
	}
	seen.Match(entries)
	c.revision = status.Revision
	c.readAlarms(status, seen)
	return nil
}

// entryOf goes by the peer address, since a member has no name until it has started.
func (c *cluster) entryOf(listed ListedMember, leaderID uint64) plan.Entry {
	entry := plan.Entry{Address: strings.Join(listed.PeerURLs, ","), EtcdState: plan.EtcdState{
		Role:     plan.Voter,
		MemberID: listed.ID,
		Started:  listed.Name != "",
		Leads:    listed.ID == leaderID,
	}}
	if listed.IsLearner {
		entry.Role = plan.Learner
	}
	for _, m := range c.members {
		if !m.vacant() && entry.Address == m.peerURL() {
			entry.Key = m.key
		}
	}
	// A former address counts for more, since another member may have taken it over.
	for _, m := range c.members {
		if former := c.recordOf(m).FormerAddress; former != "" && entry.Address == peerURLAt(former) {
			entry.Key = m.key
			entry.AtFormerAddress = former != m.address
		}
	}
	return entry
}
