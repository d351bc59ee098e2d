// Package selector reads label selectors as kubectl does. Kubernetes's own parser does not serve, since here a label
// may hold any text, and * in a value matches anything.
package selector

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const forms = `write KEY=VALUE, KEY!=VALUE, KEY in (A,B), KEY notin (A,B), KEY or !KEY, with commas between them; ` +
	`"KEY=VALUE" in double quotes may hold any text`

// Each pattern matches the first requirement of a text, and the comma or the end that follows it.
const (
	key  = `([^\s=!<>(),"](?:[^=!<>(),"]*[^\s=!<>(),"])?)`
	word = `([^\s=!<>(),"]+)`
	end  = `\s*(,|$)`
)

var (
	quotedPattern     = regexp.MustCompile(`^\s*"((?:[^"=]|"")+)=((?:[^"]|"")*)"` + end)
	setPattern        = regexp.MustCompile(`^\s*` + word + `\s+(in|notin)\s*\(([^()]*)\)` + end)
	equalityPattern   = regexp.MustCompile(`^\s*` + key + `\s*(==|=|!=)\s*([^\s,=!<>(][^,]*?|)` + end)
	comparisonPattern = regexp.MustCompile(`^\s*` + key + `\s*([<>])\s*(\d+)` + end)
	existencePattern  = regexp.MustCompile(`^\s*(!?)\s*` + word + end)
	// missingComma finds a second requirement in what would be the value of the first.
	missingComma = regexp.MustCompile(`\s.*=|\s(in|notin)\s*\(`)
)

// Selector is a list of requirements, all of which must hold. An empty one matches everything.
type Selector []Requirement

// Requirement is a test of one label.
type Requirement struct {
	key string
	// accepts is nil if any value will do.
	accepts func(value string) bool
	// negated turns the result round, so that a missing label passes.
	negated bool
	// only is the one value that it accepts, if there is only one.
	only *string
}

// Label is one that a resource has, with that value or with any.
type Label struct {
	Key, Value string
	AnyValue   bool
}

// Required returns labels that each match has, beginning with those whose value is known. They are for an index.
func (s Selector) Required() []Label {
	var withValue, withAny []Label
	for _, r := range s {
		switch {
		case r.negated:
		case r.only != nil:
			withValue = append(withValue, Label{Key: r.key, Value: *r.only})
		default:
			withAny = append(withAny, Label{Key: r.key, AnyValue: true})
		}
	}
	return append(withValue, withAny...)
}

// OneOf requires a label whose value matches one of the patterns.
func OneOf(key string, patterns ...string) Requirement {
	r := Requirement{key: key, accepts: func(value string) bool {
		return slices.ContainsFunc(patterns, func(pattern string) bool { return matchesWildcard(pattern, value) })
	}}
	if len(patterns) == 1 && !strings.Contains(patterns[0], "*") {
		r.only = &patterns[0]
	}
	return r
}

// Matches reports whether the labels meet every requirement.
func (s Selector) Matches(labels map[string]string) bool {
	for _, r := range s {
		value, found := labels[r.key]
		met := found && (r.accepts == nil || r.accepts(value))
		if met == r.negated {
			return false
		}
	}
	return true
}

// Parse returns the requirements of all the texts.
func Parse(texts ...string) (Selector, error) {
	var all Selector
	for _, text := range texts {
		rest := text
		for more := strings.TrimSpace(text) != ""; more; {
			r, matched, err := parseFirst(rest)
			if err != nil {
				return nil, fmt.Errorf("%.200q is not a label selector: %w; %s", text, err, forms)
			}
			all = append(all, r)
			rest = rest[len(matched):]
			more = strings.HasSuffix(matched, ",")
		}
	}
	return all, nil
}

// parseFirst returns the first requirement, and the part of the text that it took.
func parseFirst(text string) (r Requirement, matched string, err error) {
	if m := quotedPattern.FindStringSubmatch(text); m != nil {
		unquote := strings.NewReplacer(`""`, `"`)
		return OneOf(unquote.Replace(m[1]), unquote.Replace(m[2])), m[0], nil
	}
	if m := setPattern.FindStringSubmatch(text); m != nil {
		values := strings.Split(m[3], ",")
		for i, value := range values {
			values[i] = strings.TrimSpace(value)
		}
		r = OneOf(m[1], values...)
		r.negated = m[2] == "notin"
		return r, m[0], nil
	}
	if m := equalityPattern.FindStringSubmatch(text); m != nil {
		if missingComma.MatchString(m[3]) {
			return r, "", fmt.Errorf("a comma is missing in %.80q", m[3])
		}
		r = OneOf(m[1], m[3])
		r.negated = m[2] == "!="
		return r, m[0], nil
	}
	if m := comparisonPattern.FindStringSubmatch(text); m != nil {
		r, err = comparison(m[1], m[2], m[3])
		return r, m[0], err
	}
	if m := existencePattern.FindStringSubmatch(text); m != nil {
		return Requirement{key: m[2], negated: m[1] == "!"}, m[0], nil
	}
	if strings.TrimSpace(text) == "" {
		return r, "", errors.New("it ends in a comma")
	}
	return r, "", fmt.Errorf("cannot read %.80q", text)
}

func comparison(key, operator, number string) (Requirement, error) {
	bound, err := strconv.ParseInt(number, 10, 64)
	if err != nil {
		return Requirement{}, fmt.Errorf("%.80s is too large", number)
	}
	return Requirement{key: key, accepts: func(value string) bool {
		found, err := strconv.ParseInt(value, 10, 64)
		if operator == "<" {
			return err == nil && found < bound
		}
		return err == nil && found > bound
	}}, nil
}

// matchesWildcard allocates nothing, where a regular expression would take many times the size of the pattern.
func matchesWildcard(pattern, value string) bool {
	prefix, pattern, wild := strings.Cut(pattern, "*")
	if !wild {
		return value == prefix
	}
	value, found := strings.CutPrefix(value, prefix)
	for found {
		part, rest, more := strings.Cut(pattern, "*")
		if !more {
			return strings.HasSuffix(value, part)
		}
		_, value, found = strings.Cut(value, part)
		pattern = rest
	}
	return false
}
