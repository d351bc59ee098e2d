package etcd

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/kinds/etcd/plan"
	"airlift.example/airlift/internal/resource"
)

// restoresKept is for how many restores a host keeps the data that they replaced.
const restoresKept = 3

var asideName = regexp.MustCompile(`^member\.before-\d+$`)

// restoreRequest is a pending restore.
type restoreRequest struct {
	operationID string
	// snapshotID is the operation's own id for a restore from a survivor, whose data is saved under it.
	snapshotID, survivor string
}

func (c *cluster) pendingRestore() (restoreRequest, bool) {
	var asked RestoreRequest
	o, pending := c.Operation(api.VerbRestore)
	if !pending || json.Unmarshal([]byte(o.Arguments), &asked) != nil {
		return restoreRequest{}, false
	}
	if asked.FromMember != "" {
		return restoreRequest{operationID: o.ID, snapshotID: o.ID, survivor: asked.FromMember}, true
	}
	return restoreRequest{operationID: o.ID, snapshotID: asked.Snapshot}, true
}

func (c *cluster) listRestore(seen *plan.State) {
	asked, pending := c.pendingRestore()
	kept := c.record.Get().Restore
	seen.Seed = kept.Seed
	seen.Restore = plan.Restore{Pending: pending && !kept.Staged, Checked: kept.Checked, Evacuated: kept.Evacuated}
	if !seen.Restore.Pending {
		return
	}
	about, err := c.Snapshots.Get(asked.snapshotID)
	if err == nil {
		c.listUploads(seen, about.Size)
	}
	if err == nil || asked.survivor == "" {
		return
	}
	source, err := seen.RestoreSource(asked.survivor)
	if err != nil {
		seen.MaintenanceFault = err
	}
	seen.Restore.Survivor = source.Key
}

func (c *cluster) checkSnapshot(ctx context.Context, _ plan.Step) error {
	asked, _ := c.pendingRestore()
	if err := c.Snapshots.Copy(io.Discard, asked.snapshotID); err != nil {
		return condition.New(plan.RestoreBlocked, "%w; nothing was stopped", err).NeedsOperator()
	}
	if err := c.checkStoppable(ctx); err != nil {
		return err
	}
	return c.record.Set(func(r *record) { r.Restore.Checked = true })
}

// evacuate leaves an instance where it is if the pool has no Machine for it.
func (c *cluster) evacuate(ctx context.Context, s plan.Step) error {
	for _, m := range c.membersOf(s) {
		err := c.Replace(ctx, c.requestFor(m))
		if _, refused := errors.AsType[*admission.Refusal](err); refused {
			m.Report(resource.EventFailed, "no other Machine is free for instance "+m.Slot)
		} else if err != nil {
			return err
		}
	}
	return c.recordAndReload(func(r *record) { r.Restore.Evacuated = true })
}

// stageRestore gives up the old cluster, once the restored data has been seen to work.
func (c *cluster) stageRestore(ctx context.Context, seed *member) error {
	if err := c.checkStoppable(ctx); err != nil {
		return err
	}
	token := rand.Text()
	revision, err := c.stageSnapshot(ctx, seed, token)
	if err != nil {
		return c.unstage(ctx, seed, err)
	}
	// Staging a large database takes long enough for a host to go out of reach.
	if err := c.checkStoppable(ctx); err != nil {
		return c.unstage(ctx, seed, err)
	}
	if seed.Fault != nil {
		return c.unstage(ctx, seed, seed.Fault)
	}
	return c.recordAndReload(func(r *record) {
		r.Restore.Staged = true
		r.Restore.Seed = seed.key
		r.RestoredRevision = revision
		r.Token = token
		r.Phase = plan.Bootstrapped
		r.ClusterID = 0
		r.Password = c.spec.RootPassword
		r.NextPassword = ""
		r.Diverged = ""
		for _, m := range c.members {
			r.editMember(m, func(kept *memberRecord) {
				kept.Former = kept.Former || kept.Admitted
				kept.Admitted = false
				kept.Differs = false
				kept.Rebuilding = 0
				kept.FormerAddress = ""
				kept.Watch = watch{}
				kept.Ran = ""
				kept.Outdated = kept.Outdated || kept.Version != r.Version
				kept.Version = r.Version
			})
		}
	})
}

// unstage undoes a staging that has failed, and returns its cause.
func (c *cluster) unstage(ctx context.Context, m *member, cause error) error {
	m.NeedsRun = true
	// The old member must not get a new version out of its turn.
	err := c.recordMember(m, func(kept *memberRecord) {
		kept.Version = cmp.Or(kept.Ran, kept.Version)
		kept.Outdated = true
	})
	if err != nil {
		return err
	}
	if err := m.Do(ctx, c.script("clear_stage", nil)); err != nil {
		return errors.Join(cause, err)
	}
	return cause
}

func (c *cluster) stopOldMember(ctx context.Context, m *member) error {
	m.logOut()
	// Each restore has a name of its own, or a second would destroy what a mistaken first had replaced.
	aside := fmt.Sprint("member.before-", c.record.Get().RestoredRevision)
	script := c.script("stop_old_member", hosts.Vars{"aside": aside})
	script.Args = surplusData(slices.Collect(maps.Keys(m.sizes("member.before-*"))), aside)
	return m.Do(ctx, script)
}

// surplusData picks, among the data that earlier restores have set aside, what goes to make room for the newest.
func surplusData(names []string, newest string) []string {
	names = slices.DeleteFunc(names, func(name string) bool { return name == newest || !asideName.MatchString(name) })
	// Each ends with a revision, and those only rise.
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
	return names[:max(0, len(names)+1-restoresKept)]
}

func (c *cluster) startRestored(ctx context.Context, m *member) error {
	if err := c.checkStopped(ctx, m); err != nil {
		return err
	}
	return c.startWith(ctx, m, c.script("start_restored", nil))
}
