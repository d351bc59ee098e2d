package etcd

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"

	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/store"
)

// leastWaste keeps a small database from being defragmented, which blocks its member for a moment.
const leastWaste = 32 << 20

// operation returns the newest pending one with the verb.
func (c *cluster) operation(verb string) (store.Operation, bool) {
	for _, o := range slices.Backward(c.operations()) {
		if o.Verb == verb {
			return o, true
		}
	}
	return store.Operation{}, false
}

func (c *cluster) operations() []store.Operation {
	if c.pass == nil {
		return nil
	}
	return c.pass.Operations
}

// listDuties compares the spec and the operations with the record and with what was observed.
func (c *cluster) listDuties(seen *situation) {
	backup := c.spec.Backup
	last := c.record.LastScheduled
	if last.IsZero() {
		last = c.resource.Status.CreateTime
	}
	seen.scheduled = !backup.Disabled && !c.backedUp && time.Since(last) >= backup.Every()
	_, seen.snapshot = c.operation(VerbSnapshot)
	seen.password = seen.listed && c.usesPassword() && c.password != c.spec.RootPassword
	if asked, pending := c.operation(VerbRotateCA); pending && asked.ID != c.record.RotatedFor {
		var how RotateCARequest
		_ = json.Unmarshal([]byte(asked.Arguments), &how) // admission wrote it
		seen.rotate, seen.retireCA = !how.Finish, how.Finish
	}

	wanted := c.record.Version
	seen.rollingBack = wanted == c.record.floor()
	seen.safeguard = !seen.rollingBack && c.record.SafeguardedFor != wanted
	if c.clusterVersion != "" && minorOf(wanted) < minorOf(c.clusterVersion) {
		seen.veto = reconcile.NeedsOperator("the cluster has moved on to etcd %s and cannot go back to %s; set etcdVersion forward again", c.clusterVersion, wanted)
	}
	for i, m := range c.members {
		if !m.vacant && m.wanted {
			kept := c.record.Seats[m.key]
			seen.seats[i].behind, seen.seats[i].misfit = kept.Version != wanted, kept.Offer != offerOf(c.spec)
		}
	}
	c.listRestore(seen)
}

// observeSpace asks every member, at a login each, only if the witness gives cause.
func (c *cluster) observeSpace(ctx context.Context, witnessed *etcdserverpb.StatusResponse, seen *situation) error {
	alarms := strings.Join(witnessed.Errors, ", ")
	if seen.full = strings.Contains(alarms, "NOSPACE"); seen.full {
		seen.alarm = fmt.Errorf("etcd has raised the alarm NOSPACE and refuses writes, since its data has reached the quota of %d GiB; "+
			"delete keys or raise quotaGiB, and it is cleared", c.spec.QuotaGiB)
	} else if alarms != "" {
		seen.alarm = fmt.Errorf("etcd reports: %s", alarms)
	}
	c.revision = witnessed.Header.Revision
	seen.compact = c.record.CompactedAt != c.revision
	wasteful := func(status *etcdserverpb.StatusResponse) bool {
		waste := status.DbSize - status.DbSizeInUse
		return waste >= leastWaste && (seen.full || waste >= status.DbSize/2)
	}
	// The record carries a round over to the members that a killed daemon had not got to.
	if !seen.full && !c.record.Tidying && !wasteful(witnessed) {
		return nil
	}
	c.record.Tidying = false
	for i, m := range c.members {
		if !seen.seats[i].dependable() {
			c.record.Tidying = true
			continue
		}
		status, err := c.askStatus(ctx, m)
		if err != nil {
			c.record.Tidying = true
			return m.says(err)
		}
		seen.seats[i].fragmented, seen.seats[i].cramped = wasteful(status) && !m.defragmented, status.DbSize > int64(c.spec.QuotaGiB)<<30*9/10
		c.record.Tidying = c.record.Tidying || seen.seats[i].fragmented
	}
	return nil
}

func (c *cluster) askStatus(ctx context.Context, m *member) (*etcdserverpb.StatusResponse, error) {
	client, err := c.logIn(ctx, m)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return etcdserverpb.NewMaintenanceClient(client.ActiveConnection()).Status(ctx, &etcdserverpb.StatusRequest{})
}

// offer is what the spec asks of each VM.
type offer struct {
	VM     string `json:"vm,omitempty"`
	Volume string `json:"volume,omitempty"`
	GiB    int    `json:"gib,omitempty"`
}

func offerOf(spec *Spec) offer {
	return offer{spec.VMOfferID, spec.VolumeOfferID, spec.VolumeSizeGiB}
}

func (o offer) metBy(vm *hosting.VM) bool {
	return (o.VM == "" || o.VM == vm.VMOfferID) && (o.Volume == "" || o.Volume == vm.VolumeOfferID) && o.GiB <= vm.VolumeSizeGiB
}
