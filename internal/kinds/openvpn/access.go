package openvpn

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"airlift.example/airlift/internal/resource"
)

// accessFormat is that of roles/openvpn/files/keeper/access.py.
const accessFormat = 1

// accessDocument is the document that the keeper on the host enforces. An older keeper ignores the optional fields.
type accessDocument struct {
	Format        int     `json:"format"`
	PublicAddress string  `json:"public_address"`
	Users         []grant `json:"users"`
	RequireTOTP   bool    `json:"require_totp,omitempty"`
}

// grant is what one user may do. Only an optional list may be nil.
type grant struct {
	ID           string   `json:"id"`
	Addresses    []string `json:"addresses"`
	Expires      int64    `json:"expires"`
	Options      []string `json:"options"`
	Allowed      []string `json:"allowed"`
	Denied       []string `json:"denied"`
	AllowedNames []string `json:"allowed_names"`
	DeniedNames  []string `json:"denied_names"`

	AllowedServices []serviceRule `json:"allowed_services,omitempty"`
	DeniedServices  []serviceRule `json:"denied_services,omitempty"`
	// In the Guarded ranges only the Exceptions are allowed. Without any, those ranges are among the denied ones.
	Guarded     []string      `json:"guarded,omitempty"`
	Exceptions  []serviceRule `json:"exceptions,omitempty"`
	MoreDevices []device      `json:"more_devices,omitempty"`
	// Serials is set after a rekey. It stops a handshake that had passed the former CRL.
	Serials         []string `json:"serials,omitempty"`
	IPv6Placeholder string   `json:"ipv6_placeholder,omitempty"`

	// names holds all domains, also those of services.
	names  []string
	routes int
}

// device is one place in the tunnel.
type device struct {
	Addresses []string `json:"addresses"`
	Options   []string `json:"options"`
}

// policy is the union of what some settings allow, and of what they deny. The keeper lets a denial win.
type policy struct {
	allowed, denied                 []netip.Prefix
	allowedNames, deniedNames       []string
	allowedServices, deniedServices []Service
}

func policyOf(settings []*SettingsSpec) policy {
	var p policy
	for _, s := range settings {
		p.allowed = append(p.allowed, parseRanges(s.AllowedIPv4CIDRs, s.AllowedIPv6CIDRs)...)
		p.denied = append(p.denied, parseRanges(s.DeniedIPv4CIDRs, s.DeniedIPv6CIDRs)...)
		p.allowedNames = append(p.allowedNames, s.AllowedDomains...)
		p.deniedNames = append(p.deniedNames, s.DeniedDomains...)
		p.allowedServices = append(p.allowedServices, s.AllowedServices...)
		p.deniedServices = append(p.deniedServices, s.DeniedServices...)
	}
	return p
}

func (p policy) hasServices() bool { return len(p.allowedServices)+len(p.deniedServices) > 0 }

// withoutServices allows no more than the policy does.
func (p policy) withoutServices() policy {
	ranges, names := targetsOf(p.deniedServices)
	return policy{
		allowed: p.allowed, denied: slices.Concat(p.denied, ranges),
		allowedNames: p.allowedNames, deniedNames: slices.Concat(p.deniedNames, names),
	}
}

func (p policy) withoutIPv6() policy {
	p.allowed = slices.DeleteFunc(slices.Clone(p.allowed), func(r netip.Prefix) bool { return r.Addr().Is6() })
	p.allowedServices = slices.DeleteFunc(slices.Clone(p.allowedServices), func(s Service) bool {
		return s.network().Addr().Is6()
	})
	return p
}

// routed returns what a client is to send through the tunnel.
func (p policy) routed() (ranges []netip.Prefix, names []string) {
	ranges, names = targetsOf(p.allowedServices)
	return outermost(slices.Concat(p.allowed, ranges)), foldNames(slices.Concat(p.allowedNames, names))
}

// grant gives the user's devices the numbers, of which there is at least one.
func (t tunnel) grant(user *resource.Resource, numbers []int, settings []*SettingsSpec) grant {
	wanted := policyOf(settings)
	if t.oldKeeper {
		wanted = wanted.withoutServices()
		numbers = numbers[:1]
	}
	possible := wanted
	if t.ipv6 == "" {
		possible = wanted.withoutIPv6()
	}
	g := t.rules(possible)
	g.ID = user.Key()
	if expiry := user.Spec.(*UserSpec).Expiry(); !expiry.IsZero() {
		g.Expires = expiry.Unix()
	}

	routes := t.routesFor(wanted, possible)
	g.routes = len(routes.options)
	first := t.device(numbers[0], routes.needsIPv6)
	g.Addresses = first.Addresses
	g.Options = first.Options
	for _, option := range slices.Concat(routes.options, t.resolversFor(possible, g)) {
		g.Options = append(g.Options, push(option))
	}
	if routes.blocksIPv6 {
		g.IPv6Placeholder = push("ifconfig-ipv6 " + placeholderIPv6)
	}
	for _, number := range numbers[1:] {
		g.MoreDevices = append(g.MoreDevices, t.device(number, routes.needsIPv6))
	}
	return g
}

func (t tunnel) rules(p policy) grant {
	var guarded []netip.Prefix
	var exceptions []Service
	for _, whole := range t.guarded() {
		guarded = append(guarded, without(whole, p.allowed)...)
		for _, s := range p.allowedServices {
			if liesWithin(s.network(), whole) {
				exceptions = append(exceptions, s)
			}
		}
	}
	_, allowedNames := p.routed()
	g := grant{
		Allowed:         rangeTexts(outermost(p.allowed)),
		Denied:          rangeTexts(outermost(slices.Concat(p.denied, guarded))),
		AllowedNames:    foldNames(p.allowedNames),
		DeniedNames:     foldNames(p.deniedNames),
		AllowedServices: rulesOf(p.allowedServices),
		DeniedServices:  rulesOf(p.deniedServices),
		names:           foldNames(slices.Concat(allowedNames, p.withoutServices().deniedNames)),
	}
	if len(exceptions) > 0 {
		g.Denied = rangeTexts(outermost(p.denied))
		g.Guarded = rangeTexts(guarded)
		g.Exceptions = rulesOf(exceptions)
	}
	return g
}

func (t tunnel) device(number int, withIPv6 bool) device {
	address := t.address(number)
	d := device{Addresses: []string{address}, Options: []string{"ifconfig-push " + address + " " + netmask(t.ipv4)}}
	if withIPv6 {
		address := fmt.Sprintf("%s1:%x", t.ipv6, number)
		d.Addresses = append(d.Addresses, address)
		d.Options = append(d.Options, fmt.Sprintf("ifconfig-ipv6-push %s/64 %s1", address, t.ipv6))
	}
	return d
}

func push(option string) string { return fmt.Sprintf("push %q", option) }

func foldNames(names []string) []string {
	folded := []string{}
	for _, name := range names {
		folded = append(folded, strings.ToLower(name))
	}
	slices.Sort(folded)
	return slices.Compact(folded)
}
