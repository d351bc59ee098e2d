package resource

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

const maxLabels = 64

// Problems collects the broken rules of one resource, each as "path: rule".
type Problems []string

// Add records that the field at path breaks a rule, unless there is more than a person can read already.
func (p *Problems) Add(path, format string, args ...any) {
	if len(*p) < maxErrors {
		*p = append(*p, Shorten(path+": "+fmt.Sprintf(format, args...), maxMessage))
	}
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
	if prefix, err := netip.ParsePrefix(text); err == nil && prefix.Bits() == 0 {
		p.Add(path, "cannot be /0: the range decides who may reach private ports")
		return
	}
	p.checkRange(path, text, 32, "an IPv4 range such as 10.20.0.0/16")
}

func (p *Problems) checkRange(path, text string, bits int, example string) {
	prefix, err := netip.ParsePrefix(text)
	switch address, addressErr := netip.ParseAddr(text); {
	case text == "":
		p.Add(path, "is required")
	case addressErr == nil && address.BitLen() == bits:
		p.Add(path, "%q is not %s; for that one address write %s/%d", text, example, address.WithZone(""), bits)
	case err != nil || prefix.Addr().BitLen() != bits || prefix.Addr().Is4In6():
		p.Add(path, "%.80q is not %s", text, example)
	case prefix != prefix.Masked():
		p.Add(path, "%s has host bits set; the range is %s", text, prefix.Masked())
	}
}

func (p *Problems) checkEach(path string, entries []string, check func(path, text string)) {
	for i, entry := range entries {
		check(fmt.Sprintf("%s[%d]", path, i), entry)
	}
}

func (p *Problems) checkTime(path string, text *string) {
	if text != nil && *text != "" && ParseTime(text).Unix() <= 0 {
		p.Add(path, "%.80q is not a time such as 2027-03-01T18:00:00Z, or a date, which means its start in UTC", *text)
	}
}

// ParseTime gives the zero time for a text that is absent or is no time.
func ParseTime(text *string) time.Time {
	for _, layout := range []string{time.RFC3339, "2006-01-02 15:04:05Z07:00", time.DateOnly} {
		if text == nil {
			break
		}
		if parsed, err := time.Parse(layout, *text); err == nil {
			return parsed
		}
	}
	return time.Time{}
}
