package etcd

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// givenBack lists the Machines that the cluster has found unfit. The pool may call them fit, as it knows
// nothing of the spec's dataDir or addons, so without the list two of them would take turns for ever.
type givenBack struct {
	// RequestID is the request for which the list holds. After the next one each Machine gets another try.
	RequestID string   `json:"requestId"`
	Machines  []string `json:"machines"`
}

// newcomer says that the seat is yet to get its first member.
func (m seat) newcomer() bool { return m.wanted && !m.Admitted && !m.Former }

// unusable says that a newcomer's host has a fault that waiting will not fix, and is known to hold no data of this
// cluster. Data under the cluster's own mark means an old record, and a host that cannot be asked may have some.
func (m seat) unusable() bool {
	switch {
	case !m.newcomer() || m.vacant:
		return false
	case m.fault != nil:
		return errors.Is(m.fault, agent.ErrOtherOwner)
	case m.foreign():
		return !m.marked
	}
	return reconcile.IsPermanent(m.unfit)
}

// giveBackStep exchanges an unusable host only for another. With none to be had the cluster
// keeps it, so that the status shows its fault and the work goes on once that is fixed.
func (s situation) giveBackStep() *step {
	if s.choreFault != nil {
		return nil
	}
	return onOne(giveBack, s.those(func(m seat) bool { return m.unusable() && m.spare }))
}

// observeSpares leaves out the hosting command, which would make one unfit VM after another.
func (c *cluster) observeSpares(ctx context.Context, seen *situation) {
	for i, m := range c.members {
		if !m.unusable() || m.Hosting != store.HostingPool {
			continue
		}
		// A shortage is a no, and a failure of the store ends the pass.
		err := c.Store.DryRun(ctx, func(tx *store.Tx) error {
			return c.Hosting.Replace(tx, c.resource, c.successorOf(m))
		})
		seen.seats[i].spare = err == nil
	}
}

// successorOf describes the VM to take the place of an unusable one.
func (c *cluster) successorOf(m *member) hosting.VMRequest {
	want := c.wantFor(m)
	if c.record.GivenBack.RequestID == c.resource.Status.LastChangeRequest.ID {
		want.Avoid = slices.Clone(c.record.GivenBack.Machines)
	}
	if !slices.Contains(want.Avoid, m.MachineID) {
		want.Avoid = append(want.Avoid, m.MachineID)
	}
	return want
}

// giveBack claims the successor. The unusable host is then unwanted, and is released as any such is.
func (c *cluster) giveBack(ctx context.Context, m *member) error {
	want := c.successorOf(m)
	c.record.GivenBack = givenBack{RequestID: c.resource.Status.LastChangeRequest.ID, Machines: want.Avoid}
	if err := c.save(); err != nil {
		return err
	}
	cause := cmp.Or(m.fault, m.unfit, errors.New("the host has a member of another cluster"))
	c.report(m, resource.EventFailed, cause.Error())
	return c.move(ctx, want)
}
