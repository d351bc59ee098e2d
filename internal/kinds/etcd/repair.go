package etcd

import (
	"context"
	"errors"
	"time"

	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/service"
)

func (c *cluster) fixOwnership(ctx context.Context, m *member) error {
	m.mended = true
	return m.Do(ctx, c.script("fix_ownership", nil))
}

func (c *cluster) restartHung(ctx context.Context, m *member) error {
	m.logOut()
	if err := m.Do(ctx, c.script("restart_hung", nil)); err != nil {
		return err
	}
	if err := c.recordMember(m, countRepair); err != nil {
		return err
	}
	return c.awaitStart(ctx, m)
}

func countRepair(kept *memberRecord) {
	kept.Watch.Repairs++
	kept.Watch.RepairedAt = time.Now()
}

// rebuild changes only the record. The removal and the new start follow as steps of their own, and the data is set
// aside only after etcd has confirmed the removal.
func (c *cluster) rebuild(ctx context.Context, m *member) error {
	state := c.seen.Member(m.key)
	switch {
	case state.Differs:
		m.Report(resource.EventFailed, "its data differs from that of the majority")
	case !state.RebuildAsked:
		if err := c.awaitExit(ctx, m); err != nil {
			return err
		}
		m.ReportJournal(ctx, unit(), state.Failure.Error())
	}
	asked, _ := c.pendingRebuild(m)
	return c.recordMember(m, func(kept *memberRecord) {
		kept.Rebuilding = state.MemberID
		kept.RebuiltFor = asked.ID
		countRepair(kept)
	})
}

// awaitExit sees the present try to its end, since someone may have mended the data after the last one.
func (c *cluster) awaitExit(ctx context.Context, m *member) error {
	deadline := time.Now().Add(startTimeout)
	for run := m.runID(); run != "" && m.runID() == run; {
		if time.Now().After(deadline) {
			return errors.New("etcd has not exited again")
		}
		if err := service.Sleep(ctx, exitPollInterval); err != nil {
			return err
		}
		if err := m.Probe(ctx, c.probe(m)); err != nil {
			return err
		}
	}
	return nil
}
