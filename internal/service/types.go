package service

import (
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/service/addon"
)

// TierStandard is the only tier.
const TierStandard = "standard"

// Spec is the spec of a service.
type Spec interface {
	resource.Spec
	// SubnetID returns that of any of its VMs. All are in one network.
	SubnetID() string
	WantedAddons() []addon.Addon
}

// Observed is a service's own part of the status. It embeds a CommonStatus.
type Observed interface {
	Common() *CommonStatus
	// Hosts lists those that the service is on, whether or not they answer.
	Hosts() []HostAddress
}

// HostAddress is one host of a service.
type HostAddress struct {
	// Name is a Machine's.
	Name        string
	PrivateIPv4 string
}

// CommonStatus holds the status fields that all services have.
type CommonStatus struct {
	CACert string `json:"caCert"`
	Port   int    `json:"port"`
	addon.Status
	// Warnings need attention, though the service is as its spec says.
	Warnings []string `json:"warnings,omitempty"`
}

// Common implements Observed.
func (s *CommonStatus) Common() *CommonStatus { return s }

// CommonOf returns nil for a resource that is no service, or that has no status of its own yet.
func CommonOf(r *resource.Resource) *CommonStatus {
	if own, ok := r.Status.Observed.(Observed); ok {
		return own.Common()
	}
	return nil
}

// HostsOf returns the hosts that a service's status lists.
func HostsOf(r *resource.Resource) []HostAddress {
	if own, ok := r.Status.Observed.(Observed); ok {
		return own.Hosts()
	}
	return nil
}

// CheckTier validates spec.tier.
func CheckTier(p *resource.Problems, tier string) {
	if tier != "" && tier != TierStandard {
		p.Add("spec.tier", "%q is not offered; the only tier is %s", tier, TierStandard)
	}
}
