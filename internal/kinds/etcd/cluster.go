package etcd

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"maps"
	"slices"
	"sync"

	"airlift.example/airlift/internal/kinds/authority"
	"airlift.example/airlift/internal/kinds/backuptarget"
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
	lookout *lookout
	spec    *Spec
	vpc     network.Ranges
	record  *service.Record[record]
	memory  *memory
	members []*member
	site    authority.Use
	// targetWarning is set while the BackupTarget fails.
	targetWarning error
	// rootPair is the daemon's own client certificate.
	rootPair func() (*tls.Certificate, error)

	// seen is the last observation, with its members in the order of members at that time.
	seen plan.State
	// These are as etcd last told them. password is the one that it took.
	clusterID uint64
	password  string
	revision  int64
	// diverged is the record's Diverged, as the last observation leaves it.
	diverged   string
	comparison comparison

	// These are the failures of this pass's steps. They show in each later observation.
	stalled, maintenanceFault         error
	triedScheduledSnapshot, compacted bool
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

	loaded := &cluster{Pass: pass, dialer: c.dialer, spec: spec, vpc: vpc, record: stored, memory: c.memoryOf(pass)}
	loaded.lookout = &c.lookout
	loaded.site, err = authority.Load(tx, spec.CertificateAuthorityID)
	if err != nil {
		return nil, err
	}
	target, err := backuptarget.Of(tx, spec)
	if err != nil {
		return nil, err
	}
	loaded.targetWarning = backuptarget.SourceWarning(target)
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
			if err := r.initMember(m, c.spec, c.site.Issuer); err != nil {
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
	c.cancelUnwantedJob()
	return c.collectJob()
}

// listMembers returns one for each instance, in the spec's order, and then one for each other VM that is held.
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
func (c *cluster) RecordObservation(ctx context.Context) error {
	if err := c.recordState(c.seen); err != nil {
		return err
	}
	c.superviseJob()
	return c.answerUndrains(ctx)
}

// recordState stores what the state commits the cluster to, if that is new.
func (c *cluster) recordState(s plan.State) error {
	issuers := c.issuersInUse()
	return c.record.Set(func(r *record) {
		r.SiteIssuers = issuers
		r.Phase = s.Phase
		r.Diverged = c.diverged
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
				kept.Watch = m.watch
				if s.Listed && !state.AtFormerAddress {
					kept.FormerAddress = ""
				}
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
	if next != nil {
		return service.Plan{Pending: pending, Next: new(c.executable(*next))}
	}
	for _, m := range c.members {
		m.DrainRefusal = c.seen.DrainObstacle(c.seen.Member(m.key))
	}
	result := service.Plan{Continuing: c.continuingOperations(), Watch: c.watchMembers()}
	if fault != nil {
		result.Finished = c.finishedOperations()
	}
	if progress, advancing := errors.AsType[plan.Progress](fault); advancing {
		result.Awaited = string(progress)
	} else {
		result.Fault = fault
		result.Refused = c.refusedDrills()
	}
	return result
}

func (c *cluster) usesPassword() bool { return c.spec.ClientAuth == AuthPassword }
