package openvpn

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"airlift.example/airlift/internal/resource"
)

// Service is one protocol at an address, in a range or at a domain.
type Service struct {
	Address  string `json:"address"`
	Protocol string `json:"protocol"`
	// Ports is empty for all of them.
	Ports []resource.Ports `json:"ports,omitempty"`
}

// String is as in "tcp/80+443@10.20.1.5".
func (s Service) String() string {
	text := strings.ToLower(s.Protocol)
	if len(s.Ports) > 0 {
		text += "/" + resource.JoinPorts(s.Ports, "+")
	}
	return text + "@" + s.Address
}

// network is not valid for a domain.
func (s Service) network() netip.Prefix {
	if address, err := netip.ParseAddr(s.Address); err == nil {
		return netip.PrefixFrom(address, address.BitLen())
	}
	network, _ := netip.ParsePrefix(s.Address)
	return network
}

func (s Service) covers(address netip.Addr, protocol string, port int) bool {
	holdsPort := func(ports resource.Ports) bool {
		first, last := ports.Bounds()
		return first <= port && port <= last
	}
	coversPort := len(s.Ports) == 0 || slices.ContainsFunc(s.Ports, holdsPort)
	return s.network().Contains(address) && strings.EqualFold(s.Protocol, protocol) && coversPort
}

func checkServices(p *resource.Problems, path string, services []Service) {
	for i, s := range services {
		at := fmt.Sprintf("%s[%d]", path, i)
		checkServiceAddress(p, at+".address", s.Address)
		switch protocol := strings.ToLower(s.Protocol); {
		case protocol == "":
			p.Add(at+".protocol", "is required: %s, %s or %s", TCP, UDP, ICMP)
		case protocol != TCP && protocol != UDP && protocol != ICMP:
			p.Add(at+".protocol", "%.80q is not %s, %s or %s", s.Protocol, TCP, UDP, ICMP)
		case protocol == ICMP && len(s.Ports) > 0:
			p.Add(at+".ports", "%s has no ports", ICMP)
		}
		for n, ports := range s.Ports {
			p.CheckPorts(fmt.Sprintf("%s.ports[%d]", at, n), ports)
		}
	}
}

func checkServiceAddress(p *resource.Problems, path, text string) {
	first, _, isRange := strings.Cut(text, "/")
	address, err := netip.ParseAddr(first)
	switch {
	case text == "":
		p.Add(path, "is required")
	case err != nil && strings.Trim(text, "0123456789./") != "" && !strings.ContainsAny(text, ":/"):
		p.CheckDomain(path, text)
	case err != nil, address.Zone() != "", address.Is4In6():
		p.Add(path, "%.80q is not an address, a range or a domain; ports go in the field ports", text)
	case isRange:
		p.CheckRange(path, text, address.BitLen(), "a range such as 10.20.1.0/24")
	}
}

// serviceRule is a Service as the keeper reads it. It has one of a network and a name.
type serviceRule struct {
	Protocol string   `json:"protocol"`
	Network  string   `json:"network,omitempty"`
	Name     string   `json:"name,omitempty"`
	Ports    []string `json:"ports,omitempty"`
}

func (s Service) rule() serviceRule {
	rule := serviceRule{Protocol: strings.ToLower(s.Protocol)}
	if network := s.network(); network.IsValid() {
		rule.Network = network.String()
	} else {
		rule.Name = strings.ToLower(s.Address)
	}
	for _, ports := range s.Ports {
		first, last := ports.Bounds()
		text := strconv.Itoa(first)
		if last > first {
			text += "-" + strconv.Itoa(last)
		}
		rule.Ports = append(rule.Ports, text)
	}
	return rule
}

// rulesOf is sorted, so that the order of a user's settings changes nothing on the host.
func rulesOf(services []Service) []serviceRule {
	var rules []serviceRule
	for _, s := range services {
		rules = append(rules, s.rule())
	}
	compare := func(a, b serviceRule) int {
		return cmp.Or(cmp.Compare(a.Network, b.Network), cmp.Compare(a.Name, b.Name),
			cmp.Compare(a.Protocol, b.Protocol), slices.Compare(a.Ports, b.Ports))
	}
	slices.SortFunc(rules, compare)
	return slices.CompactFunc(rules, func(a, b serviceRule) bool { return compare(a, b) == 0 })
}

// targetsOf returns the services' ranges and their domains.
func targetsOf(services []Service) (ranges []netip.Prefix, names []string) {
	for _, s := range services {
		if network := s.network(); network.IsValid() {
			ranges = append(ranges, network)
		} else {
			names = append(names, strings.ToLower(s.Address))
		}
	}
	return ranges, names
}

func serviceTexts(services []Service) (texts []string) {
	for _, s := range services {
		texts = append(texts, s.String())
	}
	return texts
}
