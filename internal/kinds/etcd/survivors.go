package etcd

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/kinds/etcd/plan"
	"airlift.example/airlift/internal/parallel"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/snapshot"
)

// observeLogs reads how far each member's log goes, once no member serves. It takes the commit
// index, since committed entries are all of one history, and a restore from a survivor drops the rest.
func (c *cluster) observeLogs(ctx context.Context, seen *plan.State) {
	if seen.Any(func(m plan.Member) bool { return m.Healthy }) {
		return
	}
	script := c.script("commit_index", hosts.Vars{"program": Scripts().Source("commit_index.py")})
	parallel.Each(c.members, func(m *member) error {
		state := &seen.Members[slices.Index(c.members, m)]
		if !state.Admitted || !state.HasData {
			return nil
		}
		// The status tells of a log that cannot be read.
		if output, err := m.Query(ctx, script); err == nil {
			state.CommitIndex, _ = strconv.ParseUint(strings.TrimSpace(output), 10, 64)
		}
		return nil
	})
}

// saveSurvivor saves a member's data as a snapshot.
func (c *cluster) saveSurvivor(ctx context.Context, m *member) (*job, error) {
	asked, _ := c.pendingRestore()
	if !c.stateOf(m).HealthyVoter() {
		return nil, c.saveCopy(ctx, m, asked.snapshotID)
	}
	// To stop a member that serves could cost the cluster its leader, or its quorum.
	j, err := c.snapshotJob(ctx, m, asked.snapshotID, snapshot.Rescued, func(*cluster, snapshot.Info) error { return nil })
	if err != nil {
		return nil, err
	}
	j.operationID = asked.operationID
	return j, nil
}

// saveCopy is for a member that does not serve. It is stopped while its data is copied, and the copy is run as a
// cluster of one. So its log counts too, and the original is not touched. This is no job, since the stage must be
// cleared afterwards.
func (c *cluster) saveCopy(ctx context.Context, m *member, id string) error {
	if err := c.checkRoom(m, m.sizeOf("member/snap/*", "member/wal")+walRoom, "a copy of its data"); err != nil {
		return condition.New(plan.RestoreBlocked, "nothing was restored: %w", err).NeedsOperator()
	}
	written := time.Unix(c.stateOf(m).LastWrite, 0).UTC()
	about := snapshot.Info{ID: id, Reason: snapshot.Rescued, Version: c.recordOf(m).Version, Time: written}
	m.logOut()
	saveErr := c.onStage(ctx, m, c.stageScript("stage_copy", m), func(client Client) error {
		about, err := c.describeSnapshot(ctx, client, about)
		if err != nil {
			return err
		}
		return c.downloadFromStage(ctx, m, client, about)
	})
	// The copy goes whether or not it was saved.
	clearErr := m.Do(ctx, c.script("clear_stage", nil))
	return errors.Join(saveErr, clearErr)
}

func (c *cluster) downloadFromStage(ctx context.Context, m *member, client Client, about snapshot.Info) error {
	d := &download{snapshots: c.Snapshots, about: about, size: m.sizeOf("member/snap/db")}
	var progress meter
	ended := make(chan error, 1)
	go func() {
		ended <- progress.guard(ctx, func(ctx context.Context) error { return d.stream(ctx, client, &progress) })
	}()
	for {
		select {
		case err := <-ended:
			if err == nil {
				c.reportSnapshot(d.about)
			}
			return err
		case <-time.After(progressPeriod):
			_, _, text := progress.read()
			m.Report(resource.EventStep, "saving its data: "+text)
		}
	}
}
