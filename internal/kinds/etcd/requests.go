package etcd

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/kinds/etcd/plan"
	"airlift.example/airlift/internal/service"
	"airlift.example/airlift/internal/store"
)

const (
	// shutdownTimeout is how long a step waits for a host to go down.
	shutdownTimeout = time.Minute
	// rebootTime is how long a host may be away before that is a fault. A server's firmware can take minutes.
	rebootTime = 10 * time.Minute
)

// restartMark is what ran when a restart was first seen to be asked for. The restart is done once something else runs,
// so no kill of the daemon can lose one or repeat one.
type restartMark struct {
	OperationID string `json:"operationId"`
	// Was is the id of the process, or for a reboot that of the boot.
	Was string `json:"was"`
}

// argumentsOf is for an operation that admission has written.
func argumentsOf[T any](o store.Operation) (arguments T) {
	_ = json.Unmarshal([]byte(o.Arguments), &arguments)
	return arguments
}

// pendingRebuild returns the newest operation that asks for the member's rebuild.
func (c *cluster) pendingRebuild(m *member) (store.Operation, bool) {
	for _, o := range slices.Backward(c.Operations()) {
		if o.Verb == VerbRebuild && m.wanted && argumentsOf[RebuildRequest](o).Instance == m.Slot {
			return o, true
		}
	}
	return store.Operation{}, false
}

// listRequests also notes in the member's watch what a new restart has to replace.
func (c *cluster) listRequests(m *member) plan.Requests {
	if m.vacant() {
		return plan.Requests{}
	}
	kept := c.recordOf(m)
	rebuild, rebuildPending := c.pendingRebuild(m)
	requests := plan.Requests{
		RebuildAsked: rebuildPending && kept.RebuiltFor != rebuild.ID,
		DrainAsked:   m.DrainAsked() && !m.Machine.Drained,
		UndrainAsked: m.UndrainAsked(),
		NewAddress:   m.address != m.Machine.PrivateIPv4,
		Moving:       kept.FormerAddress != "",
	}
	restart, pending := c.Operation(VerbRestart)
	asked := argumentsOf[RestartRequest](restart)
	if !pending || !m.wanted || asked.Instance != "" && asked.Instance != m.Slot {
		return requests
	}
	current := m.runID()
	if asked.Reboot {
		current = m.fact("boot")
	}
	if m.watch.Restart.OperationID != restart.ID && current != "" {
		m.watch.Restart = restartMark{OperationID: restart.ID, Was: current}
	}
	due := m.watch.Restart.OperationID != restart.ID || m.watch.Restart.Was == current
	requests.RestartDue = due && !asked.Reboot
	requests.RebootDue = due && asked.Reboot
	return requests
}

// finishedOperations keeps a fault elsewhere in the cluster from failing an operation that is done.
func (c *cluster) finishedOperations() []store.Operation {
	return slices.DeleteFunc(slices.Clone(c.Operations()), func(o store.Operation) bool { return !c.isDone(o) })
}

func (c *cluster) isDone(o store.Operation) bool {
	switch o.Verb {
	case api.VerbRestore:
		return c.seen.RestoreDone()
	case api.VerbReplace, VerbRebuild, VerbRestart:
		instance := argumentsOf[RestartRequest](o).Instance
		return !c.seen.Any(func(m plan.Member) bool {
			inHand := m.RebuildAsked || m.Rebuilding != 0 || m.RestartDue || m.RebootDue
			return (instance == "" || m.ID == instance) && (!m.Settled() || inHand)
		})
	}
	return false
}

// answerUndrains ends those whose members have caught up, whatever else is wrong.
func (c *cluster) answerUndrains(ctx context.Context) error {
	for _, m := range c.members {
		if state := c.seen.Member(m.key); state.UndrainAsked && state.HealthyVoter() && !state.Disabled {
			if err := m.ConfirmUndrain(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// drain stops the member before it says so in the store. A pass that is cut short in between finds the request still
// pending, and decides again.
func (c *cluster) drain(ctx context.Context, m *member) error {
	if err := c.confirm(ctx, m); err != nil {
		return err
	}
	// A host that was never prepared has no unit.
	if c.stateOf(m).Manageable() && m.fact("UnitFileState") != "" {
		m.logOut()
		if err := m.Do(ctx, c.script("drain", nil)); err != nil {
			return err
		}
	}
	if err := m.ConfirmDrain(ctx); err != nil {
		return err
	}
	return service.ErrReload
}

// undrain has the host inspected anew, since the first inspection found the unit disabled.
func (c *cluster) undrain(ctx context.Context, m *member) error {
	if err := m.Do(ctx, c.script("undrain", nil)); err != nil {
		return err
	}
	m.Forget()
	return nil
}

// reboot does not wait for the host to come back, so that the other members are cared for meanwhile.
func (c *cluster) reboot(ctx context.Context, m *member) error {
	c.allowAnotherTransfer(m)
	if err := c.confirm(ctx, m); err != nil {
		return err
	}
	if err := c.recordMember(m, func(kept *memberRecord) { kept.Watch.RebootedAt = time.Now() }); err != nil {
		return err
	}
	m.logOut()
	// The host may go down before it has answered.
	failure := m.Do(ctx, c.script("reboot", nil))
	select {
	case <-m.Conn().Done():
		return condition.New(condition.Unreachable, "the host is rebooting")
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(shutdownTimeout):
	}
	if err := c.recordMember(m, func(kept *memberRecord) { kept.Watch.RebootedAt = time.Time{} }); err != nil {
		return err
	}
	return cmp.Or(failure, error(condition.New(condition.NoEffect, "the host has not gone down")))
}

// readdress changes only the record, and only once the host is seen to have the address.
func (c *cluster) readdress(ctx context.Context, m *member) error {
	c.allowAnotherTransfer(m)
	if _, err := m.Conn().Preflight(ctx, hosts.Needs(nil, m.Machine.PrivateIPv4)); err != nil {
		return hosts.Classify(condition.PreflightFailed, err)
	}
	return c.recordAndReload(func(r *record) {
		r.editMember(m, func(kept *memberRecord) {
			kept.FormerAddress = cmp.Or(kept.FormerAddress, m.address)
			kept.Address = m.Machine.PrivateIPv4
		})
	})
}

func updatePeerURL(ctx context.Context, client Client, subject *member, s plan.Step) error {
	return client.UpdatePeerURL(ctx, s.Members[0].MemberID, subject.peerURL())
}
