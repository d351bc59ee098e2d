package etcd

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/etcdserverpb"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/parallel"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/service/addon"
)

var plainWord = regexp.MustCompile(`^\w[\w.-]*$`)

// observe looks at every host and then asks the cluster. It changes nothing.
func (c *cluster) observe(ctx context.Context) situation {
	parallel.Each(c.members, func(m *member) error {
		if m.vacant || m.bare {
			return nil
		}
		if m.fault == nil {
			m.fault = c.observeHost(ctx, m)
		}
		c.observeServices(ctx, m)
		return nil
	})
	c.observeLogs(ctx)
	seen := situation{name: c.resource.Metadata.Name, dataDir: c.dataDir(), phase: c.record.Phase, stalled: c.stalled, shortage: c.shortage}
	seen.choreFault, c.clusterVersion = c.choreFault, ""
	if !plainWord.MatchString(seen.name) {
		seen.name = c.resource.Metadata.ID
	}
	for _, m := range c.members {
		seen.seats = append(seen.seats, m.seat)
		if minorOf(m.clusterVersion) > minorOf(c.clusterVersion) {
			c.clusterVersion = m.clusterVersion
		}
	}
	for _, through := range c.witnesses() {
		err := through.says(c.observeCluster(ctx, through, &seen))
		if err == nil {
			break
		}
		through.logOut()
		if seen.fault = cmp.Or(seen.fault, err); reconcile.IsPermanent(err) {
			break
		}
	}
	for i, m := range c.members {
		m.memberState = seen.seats[i].memberState
	}
	seen.phase = seen.provenPhase()
	c.listDuties(&seen)
	c.observeSpares(ctx, &seen)
	return seen
}

// witnesses are the members to ask about the cluster, best first. A learner does not answer, and its gate is closed.
func (c *cluster) witnesses() []*member {
	healthy := slices.DeleteFunc(slices.Clone(c.members), func(m *member) bool { return !m.healthy })
	return slices.SortedStableFunc(slices.Values(healthy), func(a, b *member) int {
		return cmp.Or(before(!a.Leaving, !b.Leaving), before(a.open, b.open), before(a.admin != nil, b.admin != nil))
	})
}

// observeHost checks the receipt once in a pass; after that only etcd's own state can have moved.
func (c *cluster) observeHost(ctx context.Context, m *member) (err error) {
	if m.host != nil {
		output, err := m.host.Query(ctx, hosts.Inline(c.probeScript()))
		return cmp.Or(err, c.readProbe(m, parseProbe(output)))
	}
	if m.host, err = c.Connections.Get(ctx, m.MachineID); err != nil {
		if m.unreachable, m.gone = true, c.Hosting.IsGone(ctx, m.MachineID); m.gone {
			return reconcile.NeedsOperator("the hosting command says that this VM is gone")
		}
		return err
	}
	found, err := c.inspect(ctx, m)
	if err != nil {
		return err
	}
	facts := parseProbe(found.Probe)
	wanted, err := m.run.Inputs()
	if err := cmp.Or(err, c.readProbe(m, facts)); err != nil {
		return err
	}
	m.marked = found.Mark != agent.Owner{}
	m.markBehind, m.drift = found.Mark.Generation < c.resource.Metadata.Generation, found.Drift
	kept := c.record.Seats[m.key]
	reissued := facts["certificate"] != fmt.Sprintf("%x", sha256.Sum256([]byte(kept.Server.PEM())))
	// Until the spec moves on, a newer bundle or playbook is no reason to touch the host. A change of version brings its own run.
	moved := kept.Outdated || m.wanted && m.markBehind && (!m.Admitted || kept.Version == c.record.Version)
	if m.needsRun = found.Inputs == "" || len(found.Drift) > 0 || reissued || moved && found.Inputs != wanted; m.needsRun && !m.marked {
		m.unfit = rival().Preflight(ctx, m.host, m.needs)
	} else if m.needsRun {
		_, m.unfit = m.host.Preflight(ctx, m.needs)
	}
	if facts["occupied"] != "" && !m.marked {
		m.unfit = errors.Join(m.unfit, reconcile.NeedsOperator("%s is not empty, and would be emptied when the host is released; give dataDir a directory of its own", c.dataDir()))
	}
	return nil
}

func (c *cluster) inspect(ctx context.Context, m *member) (agent.Inspection, error) {
	probe := hosts.Inline(c.probeScript())
	found, err := hosts.Inspect(ctx, c.Store, m.host, m.MachineID, c.resource.Metadata.Generation, probe)
	if err != nil || c.pass == nil {
		return found.Inspection, err
	}
	outdated, err := hosts.Fence(ctx, c.Store, m.host, found)
	if err == nil && outdated {
		found, err = hosts.Inspect(ctx, c.Store, m.host, m.MachineID, c.resource.Metadata.Generation, probe)
	}
	m.owner = found.Owner
	return found.Inspection, err
}

// observeServices asks even a member whose host has a fault, for the status.
func (c *cluster) observeServices(ctx context.Context, m *member) {
	m.memberState, m.version, m.clusterVersion, m.addons = memberState{}, "", "", addon.Sighting{}
	if m.running && !m.Former {
		c.examine(ctx, m)
	}
	// On a host that lacks its run, whatever answers on an addon's port may not be the addon.
	if !m.wanted || m.host == nil || m.needsRun || (m.fault != nil && !m.running) {
		return
	}
	m.addons, m.blemish = c.Addons.Observe(ctx, c.httpClient(m), c.spec.Addons, m.address)
	if wanted := c.record.Seats[m.key].Version; m.healthy && !m.stale && m.version != wanted {
		m.blemish = errors.Join(m.blemish, fmt.Errorf("etcd reports the version %q, not %s", m.version, wanted))
	}
	if c.spec.CreatePublicIPv4 && m.publicAddress == "" {
		m.blemish = errors.Join(m.blemish, reconcile.NeedsOperator("the Machine no longer has a publicIpv4; give it one, or replace instance %s", m.id))
	}
}

func (c *cluster) observeCluster(ctx context.Context, through *member, seen *situation) error {
	client, err := c.logIn(ctx, through)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	auth, authErr := client.AuthStatus(ctx)
	list, listErr := client.MemberList(ctx)
	status, statusErr := c.askStatus(ctx, through)
	if err := cmp.Or(authErr, listErr, statusErr); err != nil {
		return fmt.Errorf("ask etcd about the cluster: %w", err)
	}
	if c.clusterID = list.Header.ClusterId; c.record.ClusterID != 0 && c.clusterID != c.record.ClusterID {
		return reconcile.NeedsOperator("this etcd belongs to cluster %x, not to %x, which Airlift founded", c.clusterID, c.record.ClusterID)
	}
	seen.secured = auth.Enabled || !c.usesPassword()
	var entries []entry
	for _, listed := range list.Members {
		entries = append(entries, c.entryOf(listed, status.Leader))
	}
	seen.match(entries)
	if err := c.observeSpace(ctx, status, seen); err != nil {
		seen.choreFault = cmp.Or(seen.choreFault, err)
	}
	return nil
}

// entryOf goes by the peer address, since a member has no name until it has started.
func (c *cluster) entryOf(listed *etcdserverpb.Member, leader uint64) entry {
	e := entry{address: strings.Join(listed.PeerURLs, ",")}
	e.standing, e.memberID, e.started, e.leads = voter, listed.ID, listed.Name != "", listed.ID == leader
	if listed.IsLearner {
		e.standing = learner
	}
	for _, m := range c.members {
		if !m.vacant && e.address == m.peerURL() {
			e.seat = m.key
		}
	}
	return e
}
