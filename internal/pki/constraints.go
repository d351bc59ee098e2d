package pki

import (
	"crypto/x509"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
)

// Forbids tells which name constraint of the chain rules out a domain name, an address, or any address of a range.
func (i *Issuer) Forbids(name string) error {
	addresses, err := netip.ParsePrefix(name)
	if address, addressErr := netip.ParseAddr(name); addressErr == nil {
		addresses, err = address.Unmap().Prefix(address.Unmap().BitLen())
	}
	for _, c := range i.chain {
		reason := forbidsDomain(c, name)
		if err == nil {
			reason = forbidsRange(c, addresses)
		}
		if reason != "" {
			return fmt.Errorf("the name constraints of %q %s", c.Subject, reason)
		}
	}
	return nil
}

func (i *Issuer) permits(name string) bool { return i.Forbids(name) == nil }

func forbidsRange(c *x509.Certificate, addresses netip.Prefix) string {
	for _, excluded := range c.ExcludedIPRanges {
		if prefixOf(excluded).Overlaps(addresses) {
			return "exclude " + excluded.String()
		}
	}
	var permitted []string
	for _, network := range c.PermittedIPRanges {
		prefix := prefixOf(network)
		if prefix.Bits() <= addresses.Bits() && prefix.Contains(addresses.Addr()) {
			return ""
		}
		permitted = append(permitted, prefix.String())
	}
	return permitsOnly(permitted)
}

func prefixOf(network *net.IPNet) netip.Prefix {
	address, _ := netip.AddrFromSlice(network.IP)
	bits, _ := network.Mask.Size()
	return netip.PrefixFrom(address, bits)
}

func forbidsDomain(c *x509.Certificate, name string) string {
	name = strings.ToLower(name)
	for _, excluded := range c.ExcludedDNSDomains {
		_, parent, _ := strings.Cut(strings.ToLower(excluded), ".")
		if isWithin(name, excluded) || name == "*."+parent {
			return fmt.Sprintf("exclude %q", excluded)
		}
	}
	if slices.ContainsFunc(c.PermittedDNSDomains, func(domain string) bool { return isWithin(name, domain) }) {
		return ""
	}
	return permitsOnly(c.PermittedDNSDomains)
}

// isWithin takes a domain with a leading dot for its subdomains alone.
func isWithin(name, domain string) bool {
	domain = strings.ToLower(domain)
	return domain == "" || name == domain || strings.HasSuffix(name, "."+strings.TrimPrefix(domain, "."))
}

func permitsOnly(permitted []string) string {
	if len(permitted) == 0 {
		return ""
	}
	return "permit only " + strings.Join(permitted, ", ")
}

func namesOf(c *x509.Certificate) []string {
	names := slices.Clone(c.DNSNames)
	for _, address := range c.IPAddresses {
		names = append(names, address.String())
	}
	return canonicalNames(names)
}

func canonicalNames(names []string) []string {
	var all []string
	for _, name := range names {
		if address, err := netip.ParseAddr(name); err == nil {
			name = address.Unmap().String()
		}
		all = append(all, name)
	}
	slices.Sort(all)
	return slices.Compact(all)
}
