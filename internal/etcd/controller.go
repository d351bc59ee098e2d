// Package etcd keeps etcd clusters: it observes one, lets a pure planner choose
// the next step, takes that step, and observes again.
package etcd

import (
	"context"
	"fmt"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/bundle"
	"airlift.example/airlift/internal/addon"
	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/machine"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// Controller is the reconcile.Controller of the kind Etcd.
type Controller struct {
	Store       *store.Store
	Hosting     *hosting.Service
	Connections *machine.Connections
	Bundle      *bundle.Bundle
	Content     *agent.Content
	Addons      *addon.Catalogue
}

// cluster is one Etcd during one pass.
type cluster struct {
	*Controller
	pass    *reconcile.Pass
	spec    *resource.Etcd
	record  *record
	members []*member
	admin   *admin
	// clusterID is the one that etcd last told.
	clusterID uint64
}

// member is one instance during one pass. Its fault, once set, stays for the pass.
type member struct {
	memberState
	// instanceID is spelled as in the spec, and id in lower case.
	instanceID string
	machine    *resource.Resource
	address    string
	run        agent.Run
	needs      agent.Needs

	host  *agent.Host
	owner agent.Owner
	// taken keeps a pass from repeating an action that did not help.
	taken         map[action]bool
	role, version string
	addonsUp      map[string]bool
}

// Reconcile implements reconcile.Controller.
func (c *Controller) Reconcile(ctx context.Context, pass *reconcile.Pass) error {
	cluster, err := c.load(ctx, pass)
	if err != nil {
		return err
	}
	defer cluster.logOut()
	for {
		seen := cluster.observe(ctx)
		if err := ctx.Err(); err != nil {
			return err
		}
		pass.Publish(cluster.status())
		if err := cluster.advance(seen.provenPhase(cluster.record.Phase)); err != nil {
			return err
		}
		step, trouble := nextStep(seen, cluster.record.Phase)
		if step == nil {
			return trouble
		}
		if err := cluster.take(ctx, *step); err != nil {
			return fmt.Errorf("%s: %w", step, err)
		}
	}
}

// Delete implements reconcile.Controller.
func (c *Controller) Delete(ctx context.Context, pass *reconcile.Pass) error {
	pass.Step("removing the cluster from its hosts")
	return c.Hosting.ReleaseAll(ctx, pass)
}

func (c *Controller) load(ctx context.Context, pass *reconcile.Pass) (*cluster, error) {
	spec := pass.Resource.Spec.(*resource.Etcd)
	vpc, err := store.Fetch(ctx, c.Store, func(tx *store.Tx) (*resource.Resource, error) { return vpcOf(tx, spec.Instances[0].VpcSubnetID) })
	if err != nil {
		return nil, err
	}
	machines, err := c.Hosting.Machines(ctx, pass, wants(spec))
	if err != nil {
		return nil, err
	}
	// Only now, since the spec may change freely until it has claimed a Machine.
	rec, err := c.loadRecord(pass, spec.EtcdVersion)
	if err != nil {
		return nil, err
	}

	loaded := &cluster{Controller: c, pass: pass, spec: spec, record: rec}
	for _, instance := range spec.Instances {
		id := resource.Key(instance.ID)
		m := &member{
			memberState: memberState{id: id, label: machine.Label(machines[id])},
			instanceID:  instance.ID,
			machine:     machines[id],
			address:     machines[id].Spec.(*resource.Machine).PrivateIPv4,
			taken:       map[action]bool{},
		}
		if err := rec.ensureCredentials(pass, id, m.address); err != nil {
			return nil, err
		}
		loaded.planRun(m, vpc.Spec.(*resource.Vpc).Range())
		loaded.members = append(loaded.members, m)
	}
	return loaded, nil
}

func wants(spec *resource.Etcd) []hosting.Want {
	var all []hosting.Want
	for _, instance := range spec.Instances {
		all = append(all, hosting.Want{
			Slot: resource.Key(instance.ID), SubnetID: instance.VpcSubnetID, Selector: spec.MachineSelector,
			VMOfferID: spec.VMOfferID, VolumeOfferID: spec.VolumeOfferID, VolumeSizeGiB: spec.VolumeSizeGiB,
		})
	}
	return all
}

func (c *cluster) report(m *member, eventType, message string) {
	c.pass.Report(resource.Event{Host: m.machine.Metadata.Name, Type: eventType, Message: message})
}
