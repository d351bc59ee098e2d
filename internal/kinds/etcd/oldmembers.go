package etcd

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/parallel"
	"airlift.example/airlift/internal/reconcile"
)

// These checks keep a restore from leaving the old cluster to serve beside the new one.

// checkStoppable refuses while members that Airlift cannot stop would serve on as a second cluster.
// It tries each host anew, since the last observation may be as old as a staging is long.
func (c *cluster) checkStoppable(ctx context.Context) error {
	admitted := c.those(func(m *member) bool { return m.Admitted })
	parallel.Each(admitted, func(m *member) error {
		if m.workable() {
			_, m.fault = m.host.Query(ctx, hosts.Inline("true\n"))
		}
		return nil
	})
	beyondReach := c.those(func(m *member) bool { return m.Admitted && !m.workable() })
	if len(beyondReach) < quorum(len(admitted)) {
		return nil
	}
	withinReach := c.those((*member).workable)
	if len(withinReach) == 0 {
		return nil // nor is there a host on which a restored member could start
	}
	serving := c.serving(ctx, beyondReach, withinReach[0])
	if len(serving) < quorum(len(admitted)) {
		return nil
	}
	return reconcile.NeedsOperator(
		"etcd serves on %s, where Airlift cannot stop it; mend SSH there or power them off, and restore again",
		strings.Join(serving, ", "))
}

// checkStopped is the last check before the restored member starts. The old members within reach
// have been stopped by then, so one that still serves has a quorum without them.
func (c *cluster) checkStopped(ctx context.Context, restored *member) error {
	beyondReach := c.those(func(m *member) bool { return m.Former && !m.vacant && !m.workable() })
	serving := c.serving(ctx, beyondReach, restored)
	if len(serving) == 0 {
		return nil
	}
	return fmt.Errorf(
		"the old cluster serves on %s, where Airlift cannot stop it; mend SSH there or power them off, and the restore goes on",
		strings.Join(serving, ", "))
}

// serving returns the labels of the members that answer as healthy when they are asked from another's host.
func (c *cluster) serving(ctx context.Context, members []*member, through *member) []string {
	errs := parallel.Each(members, func(m *member) error {
		return c.checkHealth(ctx, &member{address: m.address, host: through.host})
	})
	var labels []string
	for i, err := range errs {
		if err == nil {
			labels = append(labels, members[i].label)
		}
	}
	return labels
}

func (c *cluster) those(test func(*member) bool) []*member {
	return slices.DeleteFunc(slices.Clone(c.members), func(m *member) bool { return !test(m) })
}
