package openvpn

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/kinds/network"
	"airlift.example/airlift/internal/pki"
	"airlift.example/airlift/internal/service"
	"airlift.example/airlift/internal/service/addon"
	"airlift.example/airlift/internal/store"
)

// deployment is a server on one VM. That is the VM of its claim, except for the deployments that onRetired makes.
type deployment struct {
	*server
	// host has no Machine while there is none.
	host *service.Host
	// retired holds the VMs from which the server is moving. It is empty in a deployment on one of those.
	retired []*service.Host
	// predecessor is the retired VM that serves while host is being prepared, if any.
	predecessor *predecessor

	findings
	// These are from the last observation. access is the keeper's document.
	grants map[string]grant
	access string
	seen   state
	steps  []step
	// fault is nil unless the services were verified, and do not work.
	fault error
}

// findings is what a pass knows of a host beyond its state and its facts.
type findings struct {
	// damaged says that what is installed does not work, and must have its run first.
	damaged bool
	// rejected says that the host is unfit, and that nothing has been done to it.
	rejected       bool
	addons         addon.Sighting
	clockOffset    time.Duration
	packages       waitingPackages
	upgradeTried   bool
	upgradeFault   error
	outsideWarning error
}

func load(tx *store.Tx, pass *service.Pass) (*deployment, error) {
	s, err := readServer(tx, pass)
	if err != nil {
		return nil, err
	}
	d := &deployment{server: s}
	d.followClaims()
	return d, nil
}

// onRetired returns the deployment on a retired VM, of which it knows nothing yet.
func (s *server) onRetired(host *service.Host) *deployment {
	host.Forget()
	return &deployment{server: s, host: host}
}

func (d *deployment) followClaims() {
	host := d.HostIn("")
	if host == nil {
		host = &service.Host{}
	}
	if host != d.host {
		d.findings = findings{}
	}
	d.host = host
	d.retired = slices.DeleteFunc(d.Hosts(), func(h *service.Host) bool { return !h.Retired })
}

// RecordSpec implements service.Deployment.
func (d *deployment) RecordSpec(context.Context) error {
	if !d.host.Retired {
		d.followClaims()
	}
	return d.enroll()
}

// Plan implements service.Deployment.
func (d *deployment) Plan() service.Plan {
	plan := service.Plan{Pending: texts(d.steps)}
	hostFault := errors.Join(d.host.Fault, d.host.Unfit)
	switch {
	case d.DryRun() && d.Shortage != nil:
		return service.Plan{Fault: d.Shortage}
	case d.DryRun():
		plan.Fault = hostFault
	case len(d.steps) == 0, d.needsProof() && d.fault != nil:
		plan.Fault = d.fault
		plan.Settling = hostFault == nil && d.upgradeFault == nil && !d.seen.locked
	default:
		plan.Next = new(d.executable(d.steps[0]))
	}
	return plan
}

// needsProof says that the server must be seen to work, since it is done or is about to take over from a retired VM.
func (d *deployment) needsProof() bool {
	return len(d.steps) == 0 || len(d.retired) > 0 && d.steps[0].takesOver
}

// Status implements service.Deployment.
func (d *deployment) Status() service.Status {
	if d.predecessor != nil {
		return d.predecessor.status
	}
	vm := d.host.Machine
	if vm == nil {
		return service.Status{}
	}
	warnings := slices.Concat(d.host.Warnings(), d.site.Warnings(d.linkNames()...), d.ownWarnings())
	return service.Status{Warnings: warnings, Observed: &ServerStatus{
		CommonStatus: service.CommonStatus{
			CACert:   d.record.Get().Authority.Certificate + d.siteAnchors().Root,
			Port:     d.spec.Port,
			Status:   d.Addons.Status(d.spec.Addons, d.addons),
			Warnings: condition.Texts(warnings),
		},
		PublicIPv4:        d.publicAddress,
		Machine:           vm.Name,
		MachineID:         vm.ID,
		PrivateIPv4:       vm.PrivateIPv4,
		Serving:           d.serves(),
		ConnectedUsers:    d.host.Facts.Int("connected"),
		UnresolvedDomains: d.host.Facts["unresolved"],
	}}
}

func (d *deployment) ownWarnings() (warnings []error) {
	if warning := clockWarning(d.clockOffset); warning != nil && d.spec.requiresTOTP() {
		warnings = append(warnings, d.host.Attribute(warning))
	}
	if d.outsideWarning != nil {
		warnings = append(warnings, d.host.Attribute(d.outsideWarning))
	}
	if warning := d.packagesWarning(); warning != nil {
		warnings = append(warnings, d.host.Attribute(warning))
	}
	return warnings
}

func (d *deployment) privateAddress() string {
	if d.host.Machine == nil {
		return ""
	}
	return d.host.Machine.PrivateIPv4
}

func (d *deployment) tunnel() tunnel {
	t := tunnel{ipv4: d.tunnelRange(), publicAddress: d.publicAddress, dnsServers: d.spec.DNSServers}
	t.oldKeeper = d.hasOldKeeper()
	if d.host.Facts.Has("ipv6") {
		t.ipv6 = ipv6Of(d.Resource.Key())
	}
	return t
}

// decideAccess sets grants and access.
func (d *deployment) decideAccess() error {
	tunnel := d.tunnel()
	d.grants = map[string]grant{}
	for _, user := range d.users {
		entry := d.record.Get().Users[user.Key()]
		if d.accessOf(user) != AccessActive || d.awaitsRekey(user) || entry.Revoked {
			continue
		}
		granted := tunnel.grant(user, entry.numbers(), d.settingsOf(user))
		if entry.Rekeys > 0 {
			for _, certificate := range entry.certificates() {
				serial, err := pki.Serial(certificate)
				if err != nil {
					return err
				}
				granted.Serials = append(granted.Serials, serial)
			}
		}
		d.grants[user.Key()] = granted
	}
	document := accessDocument{
		Format: accessFormat, PublicAddress: d.publicAddress, Users: []grant{}, RequireTOTP: d.spec.requiresTOTP(),
	}
	// By id, so that renaming a user changes nothing on the host.
	for _, id := range slices.Sorted(maps.Keys(d.grants)) {
		document.Users = append(document.Users, d.grants[id])
	}
	text, err := json.Marshal(document)
	d.access = string(text)
	return err
}

// attachment is what the hosting command should route. It is zero for an address that the operator routes.
func (d *deployment) attachment() attachment {
	if d.floating == nil || !network.IsAllocated(d.floating) {
		return attachment{}
	}
	return attachment{FloatingID: d.floating.Key(), ClaimID: d.host.ID, Done: true}
}
