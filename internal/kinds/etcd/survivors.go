package etcd

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/kinds/etcd/plan"
	"airlift.example/airlift/internal/parallel"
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

// saveSurvivor saves a member's data as a snapshot. One that does not serve is stopped while its data is copied,
// and the copy is run as a cluster of one. So its log counts too, and the original is not touched.
func (c *cluster) saveSurvivor(ctx context.Context, m *member) error {
	asked, _ := c.pendingRestore()
	about := snapshot.Info{ID: asked.snapshotID, Reason: snapshot.Rescued, Version: c.recordOf(m).Version}
	save := func(client Client) error {
		_, err := c.saveSnapshot(ctx, client, about)
		return err
	}
	state := c.stateOf(m)
	// To stop a member that serves could cost the cluster its leader, or its quorum.
	if state.HealthyVoter() {
		client, err := c.logIn(ctx, m)
		if err != nil {
			return err
		}
		return save(client)
	}
	about.Time = time.Unix(state.LastWrite, 0).UTC()
	m.logOut()
	saveErr := c.onStage(ctx, m, c.stageScript("stage_copy", m), save)
	// The copy goes whether or not it was saved.
	clearErr := m.Do(ctx, c.script("clear_stage", nil))
	return errors.Join(saveErr, clearErr)
}
