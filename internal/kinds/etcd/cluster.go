package etcd

import (
	"cmp"
	"context"
	"crypto/tls"
	"maps"
	"slices"
	"sync"

	"airlift.example/airlift/internal/kinds/etcd/plan"
	"airlift.example/airlift/internal/kinds/network"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/service"
	"airlift.example/airlift/internal/store"
)

// cluster is one Etcd during one pass or one dry run. It is a service.Deployment.
type cluster struct {
	*service.Pass
	dialer  Dialer
	spec    *Spec
	vpc     network.Ranges
	record  *service.Record[record]
	members []*member
	// rootPair is the daemon's own client certificate.
	rootPair func() (*tls.Certificate, error)

	// seen is the last observation, with its members in the order of members at that time.
	seen plan.State
	// These are as etcd last told them. password is the one that it took.
	clusterID uint64
	password  string
	revision  int64
	// defragmenting says that the observation has left a round of defragmenting unfinished.
	defragmenting bool

	// These are the failures of this pass's steps. They show in each later observation.
	stalled, maintenanceFault error
	triedScheduledSnapshot    bool
}

func (c *Controller) load(tx *store.Tx, pass *service.Pass) (*cluster, error) {
	spec := pass.Resource.Spec.(*Spec)
	vpc, err := network.RangesAround(tx, spec.Instances[0].VpcSubnetID)
	if err != nil {
		return nil, err
	}
	stored, err := service.LoadRecord[record](tx, pass)
	if err != nil {
		return nil, err
	}
	// Until the cluster has claimed a VM its spec may change freely, so nothing is fixed yet.
	stored.Provisional = func(r *record) bool { return len(r.Members) == 0 }

	loaded := &cluster{Pass: pass, dialer: c.dialer, spec: spec, vpc: vpc, record: stored}
	loaded.rootPair = sync.OnceValues(loaded.issueRootPair)
	pass.Defer(loaded.logOut)
	return loaded, nil
}

// RecordSpec implements service.Deployment.
func (c *cluster) RecordSpec(context.Context) error {
	members := c.listMembers()
	err := c.record.Update(func(r *record) error {
		if err := r.follow(c.Resource, c.Bundle.Versions(component)); err != nil {
			return err
		}
		maps.DeleteFunc(r.Members, func(key string, _ memberRecord) bool {
			return !slices.ContainsFunc(members, func(m *member) bool { return m.ID == key })
		})
		for _, m := range members {
			// A host is compared with its record once in a pass, so that record must not move afterwards.
			if m.vacant() || slices.Contains(c.members, m) {
				continue
			}
			if err := r.initMember(m, c.spec); err != nil {
				return err
			}
		}
		if asked, pending := c.pendingRestore(); pending && r.Restore.OperationID != asked.operationID {
			r.Restore = restoreRecord{OperationID: asked.operationID, Seed: r.Restore.Seed}
		}
		return nil
	})
	if err != nil {
		return err
	}
	c.members = members
	return nil
}

// listMembers returns one for each instance, in the spec's order, and then one for each other VM that the cluster holds.
func (c *cluster) listMembers() []*member {
	var members []*member
	for _, instance := range c.spec.Instances {
		slot := resource.Key(instance.ID)
		host := c.HostIn(slot)
		if host == nil {
			host = &service.Host{}
			host.Slot = slot
		}
		members = append(members, c.memberOn(host, instance.ID, true))
	}
	for _, host := range c.Hosts() {
		if !slices.ContainsFunc(members, func(m *member) bool { return m.Host == host }) {
			members = append(members, c.memberOn(host, host.Slot, false))
		}
	}
	return members
}

// RecordObservation implements service.Deployment.
func (c *cluster) RecordObservation(context.Context) error { return c.recordState(c.seen) }

// recordState stores what the state commits the cluster to, if that is new.
func (c *cluster) recordState(s plan.State) error {
	return c.record.Set(func(r *record) {
		r.Phase = s.Phase
		r.Defragmenting = c.defragmenting
		if !s.Any(plan.Member.Newcomer) {
			r.GivenBack = givenBack{}
		}
		if s.Known() {
			r.ClusterID = c.clusterID
		}
		if s.Listed && s.AuthEnabled && c.usesPassword() {
			r.Password = c.password
		}
		for _, m := range c.members {
			state := s.Member(m.key)
			r.editMember(m, func(kept *memberRecord) {
				kept.Intent = state.Intent
				kept.Ran = cmp.Or(m.versions.Server, kept.Ran)
				kept.Outdated = kept.Outdated && !state.Ready()
				if state.HasData {
					kept.Mount = m.fact("mount")
				}
			})
		}
	})
}

// Plan implements service.Deployment.
func (c *cluster) Plan() service.Plan {
	pending, left := plan.Forecast(c.seen)
	if c.DryRun() {
		return service.Plan{Pending: pending, Fault: left}
	}
	next, fault := plan.Next(c.seen)
	switch {
	case next != nil:
		return service.Plan{Pending: pending, Next: new(c.executable(*next))}
	case fault != nil:
		return service.Plan{Fault: fault, Finished: c.finishedOperations()}
	}
	return service.Plan{}
}

func (c *cluster) usesPassword() bool { return c.spec.ClientAuth == AuthPassword }
