package openvpn

import (
	"encoding/json"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"time"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/addon"
	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// server is one OpenVpn during one pass, or during a rehearsal, which has no pass and changes nothing.
type server struct {
	*Controller
	pass *reconcile.Pass
	now  time.Time

	// These are from the store. settings is by id.
	resource, floating *resource.Resource
	spec               *resource.OpenVpn
	vpc                resource.Ranges
	users              []*resource.Resource
	settings           map[string]*resource.Resource
	record             record
	saved              []byte
	// vm has no Machine while there is none.
	vm      hosting.Holding
	retired []hosting.Holding
	// predecessor is the retired VM that serves while vm is being prepared, if any.
	predecessor *predecessor
	// pending holds the steps that were left at the last look.
	pending []string

	publicAddress, privateAddress string
	tunnel                        tunnel
	grants                        map[string]grant
	// access is the keeper's document.
	access string

	sighting
}

// sighting is what the pass knows of the host.
type sighting struct {
	host  *agent.Host
	owner agent.Owner
	probe probe
	drift []string
	// fault is why nothing can be done to the host, and unfit why it cannot have its run.
	fault, unfit         error
	needsRun, markBehind bool
	// damaged says that what is installed does not work, and must have its run first.
	damaged bool
	// rejected says that the host is unfit, and that nothing has been done to it.
	rejected bool
	addons   addon.Sighting
}

func (c *Controller) read(tx *store.Tx, r *resource.Resource) (*server, error) {
	s := &server{Controller: c, now: time.Now(), resource: r, spec: r.Spec.(*resource.OpenVpn), settings: map[string]*resource.Resource{}}
	vpc, vpcErr := tx.RangesAround(s.spec.VpcSubnetID)
	referrers, usersErr := tx.Referrers(r.Key())
	if err := errors.Join(vpcErr, usersErr, tx.LoadRecord(r.Key(), &s.record), s.readVMs(tx)); err != nil {
		return nil, err
	}
	s.vpc = vpc
	s.users = slices.DeleteFunc(referrers, func(r *resource.Resource) bool { return r.Kind != resource.KindOpenVpnUser })
	var err error
	for _, user := range s.users {
		for _, id := range user.Spec.(*resource.OpenVpnUser).SettingsIDs {
			if id = resource.Key(id); s.settings[id] == nil && err == nil {
				s.settings[id], err = tx.Get(id)
			}
		}
	}
	if s.spec.FloatingIPID != "" && err == nil {
		if s.floating, err = tx.Get(s.spec.FloatingIPID); err == nil && s.floating.Status.AddressStatus != nil {
			s.publicAddress = s.floating.Status.PublicIPv4
		}
	}
	if err != nil {
		return nil, err
	}
	s.saved, err = json.Marshal(s.record)
	return s, err
}

func (s *server) readVMs(tx *store.Tx) error {
	held, err := hosting.Holdings(tx, s.resource)
	before := s.vm.MachineID
	s.vm, s.retired = hosting.Holding{}, nil
	for _, h := range held {
		if h.Retired {
			s.retired = append(s.retired, h)
		} else {
			s.vm = h
		}
	}
	if s.vm.MachineID != before {
		s.sighting = sighting{}
	}
	if s.vm.Machine != nil {
		s.privateAddress = s.vm.Machine.Spec.(*resource.Machine).PrivateIPv4
	}
	return err
}

// turnTo makes another of the server's VMs the only one that it knows, until readVMs.
func (s *server) turnTo(vm hosting.Holding) {
	s.vm, s.retired, s.sighting = vm, nil, sighting{}
	s.privateAddress = vm.Machine.Spec.(*resource.Machine).PrivateIPv4
}

// enrol completes the record in memory.
func (s *server) enrol() error {
	s.tunnel = tunnel{ipv4: netip.MustParsePrefix(s.spec.TunnelCIDR), publicAddress: s.publicAddress, dnsServers: s.spec.DNSServers}
	if err := s.record.complete(s.resource); err != nil {
		return err
	}
	const firstNumber = 2
	s.record.enrol(s.users, firstNumber, s.tunnel.lastNumber())
	return nil
}

// accessOf is what a user should have.
func (s *server) accessOf(user *resource.Resource) string {
	spec := user.Spec.(*resource.OpenVpnUser)
	switch expiry := spec.Expiry(); {
	case user.Deleting():
		return resource.AccessRevoked
	case spec.Disabled != nil && *spec.Disabled:
		return resource.AccessDisabled
	case !expiry.IsZero() && !expiry.After(s.now):
		return resource.AccessExpired
	case s.record.Users[user.Key()].Number == 0:
		return resource.AccessNoRoom
	}
	return resource.AccessActive
}

func (s *server) decideAccess() error {
	document := access{Format: accessFormat, PublicAddress: s.publicAddress, Users: []grant{}}
	s.grants = map[string]grant{}
	for _, user := range s.users {
		if s.accessOf(user) != resource.AccessActive {
			continue
		}
		var settings []*resource.OpenVpnUserSettings
		for _, id := range user.Spec.(*resource.OpenVpnUser).SettingsIDs {
			settings = append(settings, s.settings[resource.Key(id)].Spec.(*resource.OpenVpnUserSettings))
		}
		s.grants[user.Key()] = s.tunnel.grant(user, s.record.Users[user.Key()].Number, settings)
	}
	// By id, so that renaming a user changes nothing on the host.
	for _, id := range slices.Sorted(maps.Keys(s.grants)) {
		document.Users = append(document.Users, s.grants[id])
	}
	text, err := json.Marshal(document)
	s.access = string(text)
	return err
}

func (s *server) save() error {
	text, err := json.Marshal(s.record)
	if err != nil || string(text) == string(s.saved) {
		return err
	}
	if err := s.pass.SaveRecord(s.record); err != nil {
		return err
	}
	s.saved = text
	return nil
}

func (s *server) want() hosting.Want {
	return hosting.Want{
		SubnetID: s.spec.VpcSubnetID, Selector: s.spec.MachineSelector, Preferred: s.publicAddress,
		OwnPorts: s.spec.Port != defaultPort || s.spec.Protocol != resource.UDP,
	}
}

// attachment is what the hosting command should route. It is zero for an address that the operator routes.
func (s *server) attachment() attachment {
	if s.floating == nil || !hosting.IsAllocated(s.floating) {
		return attachment{}
	}
	return attachment{s.floating.Key(), s.vm.ID, true}
}

func (s *server) report(eventType, message string) {
	s.pass.Report(resource.Event{Host: s.vm.Machine.Metadata.Name, Type: eventType, Message: message})
}
