package resource

import (
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// MaxLabels bounds the labels of a resource, and those of a selector.
const MaxLabels = 64

// Problems collects the broken rules of one resource, each as "path: rule".
type Problems []string

// Add records that the field at path breaks a rule, unless there is more than a person can read already.
func (p *Problems) Add(path, format string, args ...any) {
	if len(*p) < maxErrors {
		*p = append(*p, Shorten(path+": "+fmt.Sprintf(format, args...), maxMessage))
	}
}

// RequireText is LimitText for a text that cannot be blank.
func (p *Problems) RequireText(path, text string, limit int) {
	if strings.TrimSpace(text) == "" {
		p.Add(path, "is required")
	}
	p.LimitText(path, text, limit)
}

// LimitText bounds a text in characters, and refuses NUL.
func (p *Problems) LimitText(path, text string, limit int) {
	if length := utf8.RuneCountInString(text); length > limit {
		p.Add(path, "has %d characters; %d is the most", length, limit)
	}
	if strings.ContainsRune(text, 0) {
		p.Add(path, "holds a NUL character")
	}
}

// CheckLabels checks labels, or a selector of them.
func (p *Problems) CheckLabels(path string, labels map[string]string) {
	if len(labels) > MaxLabels {
		p.Add(path, "has %d labels; %d is the most", len(labels), MaxLabels)
		return
	}
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		p.RequireText(path+" (a key)", key, 253)
		p.LimitText(fmt.Sprintf("%s[%q]", path, key), labels[key], 1024)
	}
}

// CheckAddress requires a host's IPv4 address.
func (p *Problems) CheckAddress(path, text string) {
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

// CheckCIDR requires the IPv4 range of a network.
func (p *Problems) CheckCIDR(path, text string) {
	if prefix, err := netip.ParsePrefix(text); err == nil && prefix.Bits() == 0 {
		p.Add(path, "cannot be /0: the range decides who may reach private ports")
		return
	}
	p.CheckRange(path, text, 32, "an IPv4 range such as 10.20.0.0/16")
}

// CheckRange requires a range of addresses that have so many bits. The example completes "is not".
func (p *Problems) CheckRange(path, text string, bits int, example string) {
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

// CheckEach checks each entry of a list.
func (p *Problems) CheckEach(path string, entries []string, check func(path, text string)) {
	for i, entry := range entries {
		check(fmt.Sprintf("%s[%d]", path, i), entry)
	}
}

// CheckTime allows a text that ParseTime reads, or none.
func (p *Problems) CheckTime(path string, text *string) {
	if text != nil && *text != "" && ParseTime(text).Unix() <= 0 {
		p.Add(path, "%.80q is not a time such as 2027-03-01T18:00:00Z, or a date, which means its start in UTC", *text)
	}
}

// ParseTime gives the zero time for a text that is absent or is no time.
func ParseTime(text *string) time.Time {
	if text == nil {
		return time.Time{}
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02 15:04:05Z07:00", time.DateOnly} {
		if parsed, err := time.Parse(layout, *text); err == nil {
			return parsed
		}
	}
	return time.Time{}
}

// The last label begins with a letter, so that no address passes for a name.
var domainPattern = regexp.MustCompile(
	`^(?i)([a-z0-9_]([a-z0-9_-]{0,61}[a-z0-9])?\.)*[a-z]([a-z0-9-]{0,61}[a-z0-9])?\.?$`,
)

// CheckDomain requires a domain name.
func (p *Problems) CheckDomain(path, text string) {
	switch {
	case strings.Contains(text, "*"):
		p.Add(path, "%q has a wildcard, which cannot be resolved; list each name", text)
	case len(text) > 253 || !domainPattern.MatchString(text):
		p.Add(path, "%.260q is not a domain name such as git.example.com (in ASCII, with no scheme, port or path)", text)
	}
}
