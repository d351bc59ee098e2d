package etcd

import (
	"context"
	"encoding/json"
	"maps"
	"strconv"
	"time"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/kinds/etcd/plan"
	"airlift.example/airlift/internal/service"
)

// The stage is a second etcd on a member's host, with a data directory of its own, that only loopback can reach.

const (
	toolsComponent = "etcd-tools"
	// stageTimeout allows for etcd to index a large database.
	stageTimeout = 10 * time.Minute
	// revisionBump is more than a cluster can have written since its snapshot, so no watcher sees a revision twice.
	revisionBump = 1_000_000_000
)

// stageSnapshot restores the snapshot beside the old data, proves it on the stage, and returns its revision.
func (c *cluster) stageSnapshot(ctx context.Context, m *member, token string) (revision int64, err error) {
	version := c.record.Get().Version
	if err := c.recordMember(m, func(kept *memberRecord) { kept.Version = version }); err != nil {
		return 0, err
	}
	if err := m.Converge(ctx, c.desired(m).Run); err != nil {
		return 0, err
	}
	tools, err := m.Push(ctx, agent.LayerRef{Name: toolsComponent, Version: version})
	if err != nil {
		return 0, err
	}
	if err := m.Do(ctx, c.script("clear_stage", nil)); err != nil {
		return 0, err
	}
	vars := hosts.Vars{"tools": tools, "upload": c.spec.DataDir + "/" + c.uploadName()}
	saved, err := c.uploadedRevision(ctx, m, vars)
	if err != nil {
		return 0, err
	}
	bump := revisionBump + max(0, c.record.Get().RestoredRevision-saved, c.revision-saved)
	script := c.stageScript("stage_snapshot", m)
	maps.Copy(script.Vars, vars)
	script.Vars["peer_url"] = m.peerURL()
	script.Vars["token"] = token
	script.Vars["bump"] = strconv.FormatInt(bump, 10)
	err = c.onStage(ctx, m, script, func(client Client) (err error) {
		revision, err = c.adopt(ctx, client)
		return err
	})
	return revision, err
}

// uploadedRevision returns the snapshot's revision, as etcdutl on the host reads it.
func (c *cluster) uploadedRevision(ctx context.Context, m *member, vars hosts.Vars) (int64, error) {
	told, err := m.doWatched(ctx, c.script("snapshot_status", vars))
	if err != nil {
		return 0, err
	}
	var status struct{ Revision *int64 }
	if json.Unmarshal([]byte(told), &status) != nil || status.Revision == nil {
		const message = "etcdutl cannot read the snapshot, and nothing was stopped: %s"
		return 0, condition.New(plan.RestoreBlocked, message, told).NeedsOperator()
	}
	return *status.Revision, nil
}

// doWatched runs a script that uses run_watched, for as long as it advances, and returns its last line of output.
func (m *member) doWatched(ctx context.Context, script hosts.Script) (string, error) {
	var progress meter
	output := &watchedOutput{meter: &progress}
	err := progress.guard(ctx, func(ctx context.Context) error { return m.DoTo(ctx, script, output) })
	return output.lastLine, err
}

// adopt gives restored data the spec's password, whatever it had, and returns its revision.
func (c *cluster) adopt(ctx context.Context, client Client) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if c.usesPassword() {
		if err := client.EnableAuth(ctx, c.spec.RootPassword); err != nil {
			return 0, err
		}
	}
	return client.Revision(ctx)
}

// stageScript is for a script that starts the stage.
func (c *cluster) stageScript(name string, m *member) hosts.Script {
	return c.script(name, hosts.Vars{
		"member_name": m.Slot, "quota_bytes": strconv.FormatInt(c.quotaBytes(), 10), "stage_pem": c.recordOf(m).Server.PEM(),
	})
}

// onStage runs a script that starts the stage, calls use, and stops the stage. The client is root by its certificate,
// and so whatever password the data has. A failure of that etcd needs an operator.
func (c *cluster) onStage(ctx context.Context, m *member, script hosts.Script, use func(Client) error) error {
	if _, err := m.doWatched(ctx, script); err != nil {
		return err
	}
	stage := Endpoint{Via: m.Conn(), Address: role().Text("etcd_stage_client_address"), TLS: c.asRoot()}
	client, err := c.dialer.Dial(ctx, stage, "")
	if err != nil {
		return err
	}
	defer client.Close()
	if err := c.awaitStage(ctx, m, client); err != nil {
		return err
	}
	if err := use(client); err != nil {
		return err
	}
	_ = client.Close() // etcd would wait for it
	return m.Do(ctx, c.script("stop_stage", nil))
}

func (c *cluster) awaitStage(ctx context.Context, m *member, client Client) error {
	deadline := time.Now().Add(stageTimeout)
	for {
		attempt, cancel := context.WithTimeout(ctx, time.Second)
		_, readErr := client.Revision(attempt)
		cancel()
		if readErr == nil {
			return nil
		}
		if err := service.Sleep(ctx, pollInterval); err != nil {
			return err
		}
		pid, err := m.Query(ctx, c.script("stage_pid", nil))
		if err != nil {
			return err
		}
		if pid == "0\n" || time.Now().After(deadline) {
			m.ReportJournal(ctx, role().Text("etcd_stage_unit"), "etcd does not run on this data")
			const message = "etcd %s does not run on this data, and the old cluster was left as it is: %w"
			return condition.New(plan.RestoreBlocked, message, c.recordOf(m).Version, readErr).NeedsOperator()
		}
	}
}
