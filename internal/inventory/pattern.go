package inventory

import (
	"errors"
	"fmt"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

var (
	// withPort matches a pattern whose only colon outside brackets comes before a port.
	withPort     = regexp.MustCompile(`^((?:[^:\[\]]|\[[^\]]*\])+):([0-9]+)$`)
	rangePattern = regexp.MustCompile(`\[([0-9]*|[a-zA-Z]):([0-9]+|[a-zA-Z])(?::([0-9]+))?\]`)
	hostName     = regexp.MustCompile(`^[\pL\pN\pM_.:%@+/-]{1,253}$`)

	errRange = errors.New("a range of hosts must be like [1:9], [01:20], [a:f] or, with a step, [1:9:2]")
)

// expandPattern returns the hosts that a pattern stands for, and its port if it has one.
func expandPattern(pattern string) (names []string, port string, err error) {
	if match := withPort.FindStringSubmatch(pattern); match != nil {
		pattern = match[1]
		port = match[2]
	}
	if address, err := netip.ParseAddr(strings.Trim(pattern, "[]")); err == nil && address.Is6() {
		return []string{strings.Trim(pattern, "[]")}, port, nil
	}
	if len(pattern) > 253 {
		return nil, "", errors.New("a host's name has more than 253 characters")
	}
	names, err = expandRanges(pattern)
	if err != nil {
		return nil, "", err
	}
	switch first := names[0]; {
	case strings.ContainsAny(first, "[]"):
		return nil, "", errRange
	case strings.Contains(first, "="):
		return nil, "", errors.New("a variable stands where a host's name belongs; a group's go under [GROUP:vars]")
	case !hostName.MatchString(first) || strings.HasSuffix(first, ":"):
		return nil, "", errors.New("expected a host's name or address, such as db1, db[01:03] or 10.20.1.11:2222")
	}
	return names, port, nil
}

func expandRanges(pattern string) ([]string, error) {
	names := []string{""}
	for {
		match := rangePattern.FindStringSubmatch(pattern)
		if match == nil {
			break
		}
		values, err := rangeValues(match[1], match[2], match[3])
		if err != nil {
			return nil, err
		}
		if len(names)*len(values) > maxHosts {
			return nil, fmt.Errorf("the ranges stand for more than %d hosts", maxHosts)
		}
		head, tail, _ := strings.Cut(pattern, match[0])
		var longer []string
		for _, name := range names {
			for _, value := range values {
				longer = append(longer, name+head+value)
			}
		}
		names = longer
		pattern = tail
	}
	for i := range names {
		names[i] += pattern
	}
	return names, nil
}

func rangeValues(begin, end, stepText string) ([]string, error) {
	step := uint64(1)
	if stepText != "" {
		parsed, err := strconv.ParseUint(stepText, 10, 31)
		if err != nil || parsed == 0 {
			return nil, errRange
		}
		step = parsed
	}
	format := func(i uint64) string { return letters[i : i+1] }
	first := int64(strings.Index(letters, begin))
	last := int64(strings.Index(letters, end))
	if begin == "" || first < 0 || last < 0 {
		from, beginErr := strconv.ParseUint("0"+begin, 10, 62)
		to, endErr := strconv.ParseUint(end, 10, 62)
		if beginErr != nil || endErr != nil {
			return nil, errRange
		}
		first = int64(from)
		last = int64(to)
		width := 0
		if len(begin) > 1 && begin[0] == '0' {
			width = len(begin)
			if len(end) != width {
				return nil, errors.New("both ends of a range with leading zeros need as many digits, as in [01:20]")
			}
		}
		format = func(i uint64) string { return fmt.Sprintf("%0*d", width, i) }
	}
	if first > last {
		return nil, errors.New("a range of hosts ends before it begins")
	}
	if uint64(last-first)/step >= maxHosts {
		return nil, fmt.Errorf("the range stands for more than %d hosts", maxHosts)
	}
	var values []string
	for i := uint64(first); i <= uint64(last); i += step {
		values = append(values, format(i))
	}
	return values, nil
}

// Limit returns the hosts that Ansible's --limit would: those of any plain term, which are also in each &TERM and
// in no !TERM. A term is a group or a host, and may have wildcards.
func (inv *Inventory) Limit(limit string) ([]*Host, error) {
	separator := ':'
	if strings.Contains(limit, ",") {
		separator = ','
	}
	var unions, filters []func(*Host) bool
	for _, term := range strings.FieldsFunc(limit, func(r rune) bool { return r == separator || r == ' ' }) {
		matches, err := inv.matcher(strings.TrimLeft(term, "!&"))
		if err != nil {
			return nil, err
		}
		switch term[0] {
		case '!':
			filters = append(filters, func(h *Host) bool { return !matches(h) })
		case '&':
			filters = append(filters, matches)
		default:
			unions = append(unions, matches)
		}
	}
	return slices.DeleteFunc(slices.Clone(inv.Hosts), func(h *Host) bool {
		included := len(unions) == 0 || slices.ContainsFunc(unions, func(f func(*Host) bool) bool { return f(h) })
		return !included || slices.ContainsFunc(filters, func(f func(*Host) bool) bool { return !f(h) })
	}), nil
}

func (inv *Inventory) matcher(term string) (func(*Host) bool, error) {
	named := func(name string) bool {
		matched, _ := path.Match(term, name)
		return matched || term == name
	}
	var groups []string
	for name := range inv.groups {
		groups = append(groups, name)
	}
	slices.Sort(groups)
	if !slices.ContainsFunc(groups, named) &&
		!slices.ContainsFunc(inv.Hosts, func(h *Host) bool { return named(h.Name) }) {
		return nil, fmt.Errorf("no group or host is named %q; the groups are %s", term, shortList(groups))
	}
	return func(h *Host) bool {
		return named(h.Name) || slices.ContainsFunc(h.ancestors(), func(g *group) bool { return named(g.name) })
	}, nil
}

func shortList(names []string) string {
	const shown = 20
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}
