package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/etcdserverpb"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/parallel"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
)

// observe looks at every host and then asks the cluster. It changes nothing.
func (c *cluster) observe(ctx context.Context) observation {
	parallel.Each(c.members, func(m *member) error {
		if m.fault == nil {
			m.fault = c.observeHost(ctx, m)
		}
		c.observeServices(ctx, m)
		return nil
	})
	var seen observation
	if i := slices.IndexFunc(c.members, func(m *member) bool { return m.healthy }); i >= 0 {
		if err := c.observeCluster(ctx, c.members[i], &seen); err != nil {
			c.logOut()
			seen.fault = fmt.Errorf("%s: %w", c.members[i].label, err)
		}
	}
	for _, m := range c.members {
		seen.members = append(seen.members, m.memberState)
	}
	return seen
}

// observeHost checks the receipt once in a pass; after that only etcd's own state can have moved.
func (c *cluster) observeHost(ctx context.Context, m *member) (err error) {
	if m.host != nil {
		output, err := m.host.Query(ctx, probeScript)
		m.readProbe(output)
		return err
	}
	if m.host, err = c.Connections.Get(ctx, m.machine.Key()); err != nil {
		if c.Hosting.IsGone(ctx, m.machine.Key()) {
			return reconcile.NeedsOperator("the hosting command says that this VM is gone")
		}
		return err
	}
	var found agent.Inspection
	found, m.owner, err = c.Hosting.Inspect(ctx, m.host, m.machine.Key(), c.pass.Resource.Metadata.Generation, probeScript)
	if err != nil {
		return err
	}
	m.readProbe(found.Probe)
	wanted, err := m.run.Inputs()
	if err != nil {
		return err
	}
	m.markBehind = found.Mark.Generation < m.owner.Generation
	// Until the spec moves on, a newer bundle or playbook is no reason to touch the host.
	m.needsRun = found.Inputs == "" || len(found.Drift) > 0 || (m.markBehind && found.Inputs != wanted)
	if !m.needsRun {
		return nil
	}
	if _, m.unfit = m.host.Preflight(ctx, m.needs); m.unfit == nil && len(found.Drift) > 0 {
		c.report(m, resource.EventDrift, strings.Join(found.Drift, "; "))
	}
	return nil
}

// observeServices asks even a member whose host has a fault, for the status.
func (c *cluster) observeServices(ctx context.Context, m *member) {
	m.healthy, m.ailment, m.addonFault, m.role, m.version, m.addonsUp = false, nil, nil, "", "", map[string]bool{}
	if m.running {
		m.ailment = c.checkHealth(ctx, m)
		m.healthy = m.ailment == nil
	}
	if m.healthy {
		m.version = c.runningVersion(ctx, m)
	}
	// On a host that lacks its run, whatever answers on an addon's port may not be the addon.
	if m.host == nil || m.needsRun || (m.fault != nil && !m.running) {
		return
	}
	for _, a := range c.spec.Addons {
		err := c.Addons.Probe(ctx, c.httpClient(m), a.Name, m.address)
		m.addonsUp[a.Name], m.addonFault = err == nil, errors.Join(m.addonFault, err)
	}
}

func (c *cluster) observeCluster(ctx context.Context, through *member, seen *observation) error {
	client, err := c.logIn(ctx, through)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	auth, authErr := client.AuthStatus(ctx)
	list, listErr := client.MemberList(ctx)
	status, statusErr := etcdserverpb.NewMaintenanceClient(client.ActiveConnection()).Status(ctx, &etcdserverpb.StatusRequest{})
	if err := cmp.Or(authErr, listErr, statusErr); err != nil {
		return fmt.Errorf("ask etcd about the cluster: %w", err)
	}
	if c.clusterID = list.Header.ClusterId; c.record.ClusterID != 0 && c.clusterID != c.record.ClusterID {
		return reconcile.NeedsOperator("this etcd belongs to cluster %x, not to %x, which Airlift founded", c.clusterID, c.record.ClusterID)
	}
	seen.secured = auth.Enabled
	if len(status.Errors) > 0 {
		seen.alarm = fmt.Errorf("etcd reports: %s", strings.Join(status.Errors, ", "))
	}
	return c.matchMembers(list.Members, status.Leader)
}

// matchMembers sets each member's role. It fails if etcd's members are not the
// spec's, since the planner's count of quorum would then be wrong.
func (c *cluster) matchMembers(listed []*etcdserverpb.Member, leader uint64) error {
	var errs []error
	for _, entry := range listed {
		i := slices.IndexFunc(c.members, func(m *member) bool { return slices.Contains(entry.PeerURLs, m.peerURL()) })
		switch {
		case i < 0:
			errs = append(errs, reconcile.NeedsOperator("the cluster has the member %x at %s, which Airlift did not add and will not remove", entry.ID, entry.PeerURLs))
		case entry.IsLearner:
			c.members[i].role = "learner"
		case entry.ID == leader:
			c.members[i].role = "leader"
		default:
			c.members[i].role = "follower"
		}
	}
	for _, m := range c.members {
		if m.role == "" {
			errs = append(errs, reconcile.NeedsOperator("instance %s was removed from the cluster, and not by Airlift", m.instanceID))
		}
	}
	return errors.Join(errs...)
}
