package etcd

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"

	clientv3 "go.etcd.io/etcd/client/v3"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/kinds/network"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/service/addon"
	"airlift.example/airlift/internal/store"
)

// cluster is one Etcd during one pass, or during a rehearsal, which has no pass and changes nothing.
type cluster struct {
	*Controller
	pass     *reconcile.Pass
	resource *resource.Resource
	spec     *Spec
	vpc      network.Ranges
	record   record
	// saved is the record as the store has it.
	saved   []byte
	members []*member

	// These are as etcd last told them. password is the one that it took.
	clusterID                uint64
	clusterVersion, password string
	revision                 int64

	stalled, shortage, choreFault error
	// done counts the pass's chores, by their text.
	done map[string]int
	// backedUp says that the pass has tried the scheduled snapshot.
	backedUp bool
	// rootPair is the daemon's own client certificate.
	rootPair func() (*tls.Certificate, error)
}

// member is one seat during one pass. Its fault, once set, stays for the pass.
type member struct {
	seat
	hosting.Allocation
	// instanceID is spelled as in the spec.
	instanceID             string
	address, publicAddress string
	run                    agent.Run
	needs                  agent.Needs

	// bare is set in a rehearsal for a VM that is not claimed yet, and so is not visited.
	bare  bool
	host  hosts.Host
	owner agent.Owner
	// admin is logged in. It is kept for the pass, since a login costs etcd a bcrypt.
	admin                          *clientv3.Client
	attempts                       map[action]attempt
	drift                          []string
	version, clusterVersion, mount string
	defragmented                   bool
	addons                         addon.Sighting
}

// read takes from the store all but what the cluster holds, which it returns for seat.
func (c *Controller) read(tx *store.Tx, r *resource.Resource) (*cluster, []hosting.Allocation, error) {
	found := &cluster{Controller: c, resource: r, spec: r.Spec.(*Spec), done: map[string]int{}}
	vpc, vpcErr := network.RangesAround(tx, found.spec.Instances[0].VpcSubnetID)
	held, heldErr := hosting.Allocations(tx, r)
	if err := errors.Join(vpcErr, heldErr, tx.LoadRecord(r.Key(), &found.record)); err != nil {
		return nil, nil, err
	}
	found.rootPair = sync.OnceValues(found.issueRootPair)
	found.vpc = vpc
	var err error
	found.saved, err = json.Marshal(found.record)
	return found, held, err
}

// seat gives a seat to each instance, in the spec's order, and then to each other VM that
// the cluster holds. What the pass knows of a seat stays.
func (c *cluster) seat(held []hosting.Allocation) error {
	if err := c.record.complete(c.resource, c.Bundle.Versions(component)); err != nil {
		return err
	}
	maps.DeleteFunc(c.record.Seats, func(key string, _ seatRecord) bool {
		return !slices.ContainsFunc(held, func(h hosting.Allocation) bool { return h.ID == key })
	})
	var members []*member
	for _, instance := range c.spec.Instances {
		m := &member{seat: seat{wanted: true}, instanceID: instance.ID}
		m.Slot = resource.Key(instance.ID)
		if i := slices.IndexFunc(held, func(h hosting.Allocation) bool { return h.Slot == m.Slot && !h.Retired }); i >= 0 {
			m.Allocation, held = held[i], slices.Concat(held[:i], held[i+1:])
		}
		members = append(members, m)
	}
	for _, h := range held {
		members = append(members, &member{Allocation: h, instanceID: h.Slot})
	}
	for i, m := range members {
		if known := c.member(m.ID); known != nil && !known.vacant {
			members[i] = known
		} else if err := c.furnish(m); err != nil {
			return err
		}
	}
	c.members = members
	return nil
}

func (c *cluster) furnish(m *member) error {
	m.key, m.id, m.vacant = m.ID, m.Slot, m.Machine == nil
	m.commitment, m.attempts = c.record.Seats[m.ID].commitment, map[action]attempt{}
	if m.ID == "" {
		m.key = "for " + m.Slot
	}
	if m.vacant {
		m.label = m.title()
		return nil
	}
	vm := m.Machine
	m.label, m.address = m.Label(), vm.PrivateIPv4
	if c.spec.CreatePublicIPv4 {
		m.publicAddress = vm.PublicIPv4
	}
	if err := c.record.equip(m.key, c.spec, vm, m.publicAddress); err != nil {
		return err
	}
	c.planRun(m)
	return nil
}

func (c *cluster) member(key string) *member {
	if i := slices.IndexFunc(c.members, func(m *member) bool { return m.key == key }); i >= 0 {
		return c.members[i]
	}
	return nil
}

// remember stores what the situation commits the cluster to, if that is new.
func (c *cluster) remember(s situation) error {
	c.record.Phase = s.phase
	if !s.any(seat.newcomer) {
		c.record.GivenBack = givenBack{}
	}
	if s.known() {
		c.record.ClusterID = c.clusterID
	}
	if s.listed && s.secured && c.usesPassword() {
		c.record.Password = c.password
	}
	for _, m := range s.seats {
		held := c.member(m.key)
		held.commitment = m.commitment
		c.editSeat(held, func(kept *seatRecord) {
			kept.commitment, kept.Ran = m.commitment, cmp.Or(held.version, kept.Ran)
			if kept.Outdated = kept.Outdated && !m.ready(); m.hasData {
				kept.Mount = held.mount
			}
		})
	}
	return c.save()
}

// editSeat does nothing for a seat that has no claim yet.
func (c *cluster) editSeat(m *member, edit func(*seatRecord)) {
	if kept := c.record.Seats[m.key]; m.ID != "" {
		edit(&kept)
		c.record.Seats[m.key] = kept
	}
}

// save stores the record if it has changed. After an error the pass is over.
func (c *cluster) save() error {
	if err := c.pass.Err(); err != nil {
		return err
	}
	text, err := json.Marshal(c.record)
	// Until the cluster has claimed a VM its spec may change freely, so nothing is fixed yet.
	if err != nil || len(c.record.Seats) == 0 || string(text) == string(c.saved) {
		return err
	}
	if err := c.pass.SaveRecord(c.record); err != nil {
		return err
	}
	c.saved = text
	return nil
}

// vacancies describes the VMs that the cluster lacks.
func vacancies(spec *Spec, held []hosting.Allocation) (wants []hosting.VMRequest) {
	for _, instance := range spec.Instances {
		want := wantOf(spec, instance)
		if !slices.ContainsFunc(held, func(h hosting.Allocation) bool { return h.Slot == want.Slot() && !h.Retired && h.Machine != nil }) {
			wants = append(wants, want)
		}
	}
	return wants
}

func wantOf(spec *Spec, instance Instance) hosting.VMRequest {
	return hosting.VMRequest{
		Instance: instance.ID, SubnetID: instance.VpcSubnetID, Selector: spec.MachineSelector, Public: spec.CreatePublicIPv4,
		VMOfferID: spec.VMOfferID, VolumeOfferID: spec.VolumeOfferID, VolumeSizeGiB: spec.VolumeSizeGiB,
	}
}

func (c *cluster) usesPassword() bool { return c.spec.ClientAuth == AuthPassword }
func (c *cluster) dataDir() string    { return c.spec.DataDir }
