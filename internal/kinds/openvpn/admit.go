package openvpn

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/kinds/authority"
	"airlift.example/airlift/internal/kinds/network"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/service"
	"airlift.example/airlift/internal/service/addon"
)

const (
	// component is the package set's name in the bundle.
	component   = "openvpn"
	defaultPort = 1194
)

// Admit is the admission rule of an OpenVpn.
func (c Controller) Admit(change *admission.Change) error {
	spec := change.New.Spec.(*ServerSpec)
	old := &ServerSpec{}
	if change.Old != nil {
		old = change.Old.Spec.(*ServerSpec)
	}
	if !change.Whole {
		keepAbsent(spec, old)
	}
	vpc, err := network.VpcOf(change.Tx, spec.VpcSubnetID)
	if err != nil {
		return err
	}
	within, err := network.RangesOf(change.Tx, vpc)
	if err != nil {
		return err
	}
	spec.Tier = service.TierStandard
	spec.Port = cmp.Or(spec.Port, defaultPort)
	spec.Protocol = cmp.Or(strings.ToLower(spec.Protocol), UDP)
	spec.TunnelCIDR = cmp.Or(spec.TunnelCIDR, defaultTunnel(within))
	if within.Overlaps(netip.MustParsePrefix(spec.TunnelCIDR)) {
		change.Add("spec.tunnelCidr", "%s overlaps %s, the range of %s", spec.TunnelCIDR, within, change.Rights.Name(vpc))
	}
	spec.CertificateAuthorityID, err = authority.AdmitUse(change, spec.CertificateAuthorityID, old.CertificateAuthorityID)
	if err != nil {
		return err
	}
	c.Addons.Admit(&change.Problems, spec.Addons, old.Addons, addon.TCP(linksPort(spec))...)
	if slices.Contains(c.Addons.Ports(spec.Addons), addon.Port{Port: spec.Port, Protocol: spec.Protocol}) {
		change.Add("spec.port", "%d is an addon's port", spec.Port)
	}

	admitEntry(change, spec)

	switch {
	case change.Old != nil && resource.Key(spec.VpcSubnetID) != resource.Key(old.VpcSubnetID):
		change.Add("spec.vpcSubnetId", "cannot change; create another OpenVpn in that subnet")
	case change.Old != nil:
	case spec.FloatingIPID == "":
		change.Add("spec.floatingIpId", "is required when the server is created")
	case len(c.Bundle.Versions(component)) == 0 && len(c.Bundle.Versions(portableComponent)) == 0:
		change.Add("kind", "the bundle has no %s", component)
	}
	if spec.FloatingIPID == "" {
		return nil
	}
	holders, err := change.Tx.Referrers(spec.FloatingIPID)
	for _, holder := range holders {
		if holder.Kind == ServerKind && holder.Key() != change.New.Key() {
			change.Add("spec.floatingIpId", "it serves %s, and a floating IP serves one resource", change.Rights.Name(holder))
		}
	}
	return err
}

// admitEntry checks how the users reach the server.
func admitEntry(change *admission.Change, spec *ServerSpec) {
	if hostname := strings.ToLower(strings.TrimSuffix(spec.hostname(), ".")); hostname != "" {
		spec.PublicHostname = &hostname
	} else {
		spec.PublicHostname = nil
	}
	if spec.requiresTOTP() && spec.FloatingIPID == "" {
		change.Add("spec.requireTotp", "needs a floatingIpId, since users enrol through the links that are served there")
	}
}

func keepAbsent(spec, old *ServerSpec) {
	spec.MTU = cmp.Or(spec.MTU, old.MTU)
	spec.RequireTOTP = cmp.Or(spec.RequireTOTP, old.RequireTOTP)
	spec.PublicHostname = cmp.Or(spec.PublicHostname, old.PublicHostname)
	spec.Port = cmp.Or(spec.Port, old.Port)
	spec.Protocol = cmp.Or(spec.Protocol, old.Protocol)
	spec.TunnelCIDR = cmp.Or(spec.TunnelCIDR, old.TunnelCIDR)
	spec.Addons = addon.KeepAbsent(spec.Addons, old.Addons)
	if spec.MachineSelector == nil {
		spec.MachineSelector = old.MachineSelector
	}
	if spec.DNSServers == nil {
		spec.DNSServers = old.DNSServers
	}
}

// defaultTunnel has two candidates from different halves of the address space, so one is apart from any VPC.
func defaultTunnel(vpc network.Ranges) string {
	const usual, other = "10.213.0.0/20", "172.29.240.0/20"
	if vpc.Overlaps(netip.MustParsePrefix(usual)) {
		return other
	}
	return usual
}

// AdmitUser is the admission rule of an OpenVpnUser.
func AdmitUser(change *admission.Change) error {
	spec := change.New.Spec.(*UserSpec)
	if change.Old != nil {
		old := change.Old.Spec.(*UserSpec)
		if resource.Key(spec.OpenVpnID) != resource.Key(old.OpenVpnID) {
			change.Add("spec.openVpnId", "cannot change, since a profile is of one server; create another user")
		}
		if !change.Whole {
			spec.MaxDevices = cmp.Or(spec.MaxDevices, old.MaxDevices)
			spec.Disabled = cmp.Or(spec.Disabled, old.Disabled)
			spec.ExpiresAt = cmp.Or(spec.ExpiresAt, old.ExpiresAt)
		}
	}
	if spec.ExpiresAt != nil && *spec.ExpiresAt == "" {
		spec.ExpiresAt = nil
	}
	return nil
}

// AdmitSettings is the admission rule of an OpenVpnUserSettings.
func AdmitSettings(change *admission.Change) error {
	if change.Old == nil || change.Whole {
		return nil
	}
	spec := change.New.Spec.(*SettingsSpec)
	old := change.Old.Spec.(*SettingsSpec)
	if spec.AllowedServices == nil {
		spec.AllowedServices = old.AllowedServices
	}
	if spec.DeniedServices == nil {
		spec.DeniedServices = old.DeniedServices
	}
	return nil
}
