package etcd

import (
	"context"
	"strings"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/kinds/etcd/plan"
	"airlift.example/airlift/internal/parallel"
)

// These checks keep a restore from leaving the old cluster to serve beside the new one.

// checkStoppable refuses while members that Airlift cannot stop would serve on as a second cluster.
// It tries each host anew, since the last observation may be as old as a staging is long.
func (c *cluster) checkStoppable(ctx context.Context) error {
	parallel.Each(c.membersWhere(func(m plan.Member) bool { return m.Admitted && m.Manageable() }), func(m *member) error {
		_, m.Fault = m.Query(ctx, c.script("ping", nil))
		return nil
	})
	quorum := plan.Quorum(len(c.membersWhere(func(m plan.Member) bool { return m.Admitted })))
	beyondReach := c.membersWhere(func(m plan.Member) bool { return m.Admitted && !m.Manageable() })
	if len(beyondReach) < quorum {
		return nil
	}
	withinReach := c.membersWhere(plan.Member.Manageable)
	if len(withinReach) == 0 {
		return nil // nor is there a host on which a restored member could start
	}
	serving := c.serving(ctx, beyondReach, withinReach[0])
	if len(serving) < quorum {
		return nil
	}
	const message = "etcd serves on %s, where Airlift cannot stop it"
	return condition.New(plan.RestoreBlocked, message, strings.Join(serving, ", ")).
		WithRemedy("fix SSH there or power them off, and restore again").NeedsOperator()
}

// checkStopped is the last check before the restored member starts. The old members within reach
// have been stopped by then, so one that still serves has a quorum without them.
func (c *cluster) checkStopped(ctx context.Context, restored *member) error {
	beyondReach := c.membersWhere(func(m plan.Member) bool { return m.Former && !m.Vacant && !m.Manageable() })
	serving := c.serving(ctx, beyondReach, restored)
	if len(serving) == 0 {
		return nil
	}
	const message = "the old cluster serves on %s, where Airlift cannot stop it"
	return condition.New(plan.RestoreBlocked, message, strings.Join(serving, ", ")).
		WithRemedy("fix SSH there or power them off, and the restore goes on")
}

// serving returns the labels of the members that answer as healthy when they are asked from another's host.
func (c *cluster) serving(ctx context.Context, members []*member, through *member) []string {
	errs := parallel.Each(members, func(m *member) error {
		return c.dialer.Health(ctx, Endpoint{Via: through.Conn(), Address: m.at(c.httpPort()), TLS: c.asRoot()})
	})
	var labels []string
	for i, err := range errs {
		if err == nil {
			labels = append(labels, members[i].Label())
		}
	}
	return labels
}
