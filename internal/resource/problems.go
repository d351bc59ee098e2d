package resource

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"unicode/utf8"
)

const maxLabels = 64

// Problems collects the broken rules of one resource, each as "path: rule".
type Problems []string

// Add records that the field at path breaks a rule.
func (p *Problems) Add(path, format string, args ...any) {
	*p = append(*p, path+": "+fmt.Sprintf(format, args...))
}

func (p *Problems) requireText(path, text string, limit int) {
	if strings.TrimSpace(text) == "" {
		p.Add(path, "is required")
	}
	p.limitText(path, text, limit)
}

func (p *Problems) limitText(path, text string, limit int) {
	if length := utf8.RuneCountInString(text); length > limit {
		p.Add(path, "has %d characters; %d is the most", length, limit)
	}
	if strings.ContainsRune(text, 0) {
		p.Add(path, "holds a NUL character")
	}
}

func (p *Problems) checkLabels(path string, labels map[string]string) {
	if len(labels) > maxLabels {
		p.Add(path, "has %d labels; %d is the most", len(labels), maxLabels)
		return
	}
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		p.requireText(path+" (a key)", key, 253)
		p.limitText(fmt.Sprintf("%s[%q]", path, key), labels[key], 1024)
	}
}

func (p *Problems) checkAddress(path, text string) {
	address, err := netip.ParseAddr(text)
	switch {
	case text == "":
		p.Add(path, "is required")
	case err != nil || !address.Is4():
		p.Add(path, "%q is not an IPv4 address", text)
	case address.IsUnspecified() || address.IsMulticast():
		p.Add(path, "%s cannot be a host's address", text)
	}
}

func (p *Problems) checkCIDR(path, text string) {
	prefix, err := netip.ParsePrefix(text)
	switch {
	case text == "":
		p.Add(path, "is required")
	case err != nil || !prefix.Addr().Is4():
		p.Add(path, "%q is not an IPv4 range such as 10.20.0.0/16", text)
	case prefix.Bits() == 0:
		p.Add(path, "cannot be /0: the range decides who may reach private ports")
	case prefix != prefix.Masked():
		p.Add(path, "%s has host bits set; the range is %s", text, prefix.Masked())
	}
}
