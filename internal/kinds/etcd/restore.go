package etcd

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// revisionBump is more than a cluster can have written since its snapshot, so that no watcher sees a revision twice.
const revisionBump = 1_000_000_000

// restoreRecord follows one restore.
type restoreRecord struct {
	OperationID string `json:"operationId"`
	Checked     bool   `json:"checked,omitempty"`
	Evacuated   bool   `json:"evacuated,omitempty"`
	// Staged is set once the restored member has been verified. From then on the old cluster is given up.
	Staged bool `json:"staged,omitempty"`
	// Seed is that member's seat, or until then that of the restore before.
	Seed string `json:"seed,omitempty"`
}

// restoring returns the snapshot of the pending restore. A survivor's is saved under the operation's id.
func (c *cluster) restoring() (asked RestoreRequest, snapshotID string, pending bool) {
	o, pending := c.operation(api.VerbRestore)
	if !pending || json.Unmarshal([]byte(o.Arguments), &asked) != nil {
		return asked, "", false
	}
	if c.record.Restore.OperationID != o.ID {
		c.record.Restore = restoreRecord{OperationID: o.ID, Seed: c.record.Restore.Seed}
	}
	if asked.FromMember != "" {
		return asked, o.ID, true
	}
	return asked, asked.Snapshot, true
}

func (c *cluster) listRestore(seen *situation) {
	asked, snapshotID, pending := c.restoring()
	r := c.record.Restore
	seen.seed, seen.restore = r.Seed, restoration{pending: pending && !r.Staged, checked: r.Checked, evacuated: r.Evacuated}
	if !seen.restore.pending || asked.FromMember == "" {
		return
	}
	if _, err := c.Snapshots.Get(snapshotID); err == nil {
		return
	}
	source, err := seen.restoreSource(asked.FromMember)
	if err != nil {
		seen.choreFault = err
	}
	seen.restore.survivor = source.key
}

func (c *cluster) checkSnapshot(ctx context.Context) error {
	_, snapshotID, _ := c.restoring()
	if err := c.Snapshots.Copy(io.Discard, snapshotID); err != nil {
		return reconcile.NeedsOperator("%w; nothing was stopped", err)
	}
	if err := c.checkStoppable(ctx); err != nil {
		return err
	}
	c.record.Restore.Checked = true
	return c.save()
}

// evacuate leaves an instance where it is if the pool has no Machine for it.
func (c *cluster) evacuate(ctx context.Context, members []*member) error {
	for _, m := range members {
		err := c.move(ctx, c.wantFor(m))
		if _, refused := errors.AsType[*admission.Refusal](err); refused {
			c.report(m, resource.EventFailed, "no other Machine is free for instance "+m.id)
		} else if !errors.Is(err, errAgain) {
			return err
		}
	}
	c.record.Restore.Evacuated = true
	return c.again()
}

// rehearse restores the snapshot beside the old data, proves it on loopback, and returns its revision.
func (c *cluster) rehearse(ctx context.Context, m *member, token string) (revision int64, err error) {
	_, snapshotID, _ := c.restoring()
	c.editSeat(m, func(kept *seatRecord) { kept.Version = c.record.Version })
	c.planRun(m)
	m.run.Layers = append(m.run.Layers, agent.LayerRef{Name: toolsComponent, Version: c.record.Version})
	if err := c.save(); err != nil {
		return 0, err
	}
	if err := c.prepare(ctx, m); err != nil {
		return 0, err
	}
	saved, err := c.upload(ctx, m, snapshotID)
	if err != nil {
		return 0, err
	}
	script := fmt.Sprintf(`trap 'rm -f %[1]s' EXIT
%[2]s snapshot restore %[1]s --data-dir %[3]s --name %[4]s --initial-cluster %[4]s=%[5]s --initial-advertise-peer-urls %[5]s \
	--initial-cluster-token %[6]s --bump-revision %[7]d --mark-compacted --initial-memory-map-size 0
`, c.uploadFile(), etcdutl, c.stageDir(), m.id, m.peerURL(), token, revisionBump+max(0, c.record.RestoredRevision-saved, c.revision-saved))
	err = c.offStage(ctx, m, script, "", func(client *clientv3.Client) (err error) {
		revision, err = c.adopt(ctx, client)
		return err
	})
	return revision, err
}

// stage gives up the old cluster, once a rehearsal has succeeded.
func (c *cluster) stage(ctx context.Context, m *member) error {
	if err := c.checkStoppable(ctx); err != nil {
		return err
	}
	token := rand.Text()
	revision, err := c.rehearse(ctx, m, token)
	if err == nil {
		// Staging a large database takes long enough for a host to go out of reach.
		err = c.checkStoppable(ctx)
	}
	if err == nil {
		err = m.fault
	}
	if err != nil {
		return c.unstage(ctx, m, err)
	}
	c.record.Restore.Staged, c.record.Restore.Seed, c.record.RestoredRevision, c.record.Token = true, m.key, revision, token
	c.record.Phase, c.record.ClusterID, c.record.Password, c.record.NextPassword = founded, 0, c.spec.RootPassword, ""
	for _, each := range c.members {
		c.editSeat(each, func(kept *seatRecord) {
			kept.Former, kept.Admitted, kept.Ran = kept.Former || kept.Admitted, false, ""
			kept.Outdated, kept.Version = kept.Outdated || kept.Version != c.record.Version, c.record.Version
		})
	}
	return c.again()
}

// unstage undoes a staging that has failed, and returns its cause.
func (c *cluster) unstage(ctx context.Context, m *member, cause error) error {
	// The old member must not get a new version out of its turn.
	c.editSeat(m, func(kept *seatRecord) { kept.Version, kept.Outdated = cmp.Or(kept.Ran, kept.Version), true })
	m.needsRun = true
	if err := c.save(); err != nil {
		return err
	}
	if err := c.exec(ctx, m, c.clearStageScript()); err != nil {
		return errors.Join(cause, err)
	}
	return cause
}

// install starts the restored member in the place of the old one.
func (c *cluster) install(ctx context.Context, m *member) error {
	if err := c.checkStopped(ctx, m); err != nil {
		return err
	}
	script := fmt.Sprintf(`rm -f %[3]s %[4]s
mv %[1]s/member %[2]s/member
rm -rf %[1]s
`, c.stageDir(), c.dataDir(), openFile, identityFile)
	return c.start(ctx, m, script+startScript)
}

// upload returns the snapshot's revision, as etcdutl on the host reads it.
func (c *cluster) upload(ctx context.Context, m *member, snapshotID string) (revision int64, err error) {
	if err := c.exec(ctx, m, c.clearStageScript()); err != nil {
		return 0, err
	}
	from, to := io.Pipe()
	defer from.Close()
	go func() { to.CloseWithError(c.Snapshots.Copy(to, snapshotID)) }()
	if err := m.host.Upload(ctx, c.uploadFile(), from); err != nil {
		return 0, err
	}
	told, err := m.host.Exec(ctx, m.owner, hosts.Inline(etcdutl+" snapshot status --write-out json "+c.uploadFile()+" 2>&1 | tail -n 1\n"))
	if err != nil {
		return 0, err
	}
	var status struct{ Revision *int64 }
	if json.Unmarshal([]byte(told), &status) != nil || status.Revision == nil {
		return 0, reconcile.NeedsOperator("etcdutl cannot read the snapshot, and nothing was stopped: %s", strings.TrimSpace(told))
	}
	return *status.Revision, nil
}

// adopt gives restored data the spec's password, whatever it had, and returns its revision.
func (c *cluster) adopt(ctx context.Context, client *clientv3.Client) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if c.usesPassword() {
		if err := demandLogin(ctx, client, c.spec.RootPassword); err != nil {
			return 0, err
		}
	}
	read, err := client.Get(ctx, "airlift", clientv3.WithCountOnly())
	if err != nil {
		return 0, err
	}
	return read.Header.Revision, nil
}

// completeRestore ends the operation although other instances are still missing.
func completeRestore(pass *reconcile.Pass, seen situation, o store.Operation) {
	seedServes := seen.any(func(m seat) bool { return m.key == seen.seed && m.settled() })
	if !seen.restore.pending && seedServes && !seen.any(func(m seat) bool {
		return m.wanted && !m.unreachable && !m.vacant && !m.settled() && m.standing != outside
	}) {
		pass.Complete(o)
	}
}
