package sshconfig

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
)

// Settings are those of one connection. As in ssh, the first value of each counts.
type Settings struct {
	// Host is the name that ssh is given.
	Host string
	User string
	Port string
	// IdentityFiles are tried in this order.
	IdentityFiles []string

	hostName string
	// proxy is a ProxyJump or a ProxyCommand.
	proxy *directive
	// configFile is the value of -F.
	configFile string
}

func (s *Settings) set(d directive) {
	value := d.arguments[0]
	switch d.keyword {
	case "hostname":
		s.hostName = cmp.Or(s.hostName, value)
	case "user":
		s.User = cmp.Or(s.User, value)
	case "port":
		s.Port = cmp.Or(s.Port, value)
	case "identityfile":
		if !strings.EqualFold(value, "none") && !slices.Contains(s.IdentityFiles, value) {
			s.IdentityFiles = append(slices.Clone(s.IdentityFiles), value)
		}
	default:
		s.proxy = cmp.Or(s.proxy, &d)
	}
}

// wouldChange tells whether a line still makes a difference.
func (s Settings) wouldChange(d directive) bool {
	switch d.keyword {
	case "hostname":
		return s.hostName == ""
	case "user":
		return s.User == ""
	case "port":
		return s.Port == ""
	case "identityfile":
		return len(s.IdentityFiles) == 0
	}
	return s.proxy == nil
}

// address is the name or address that is connected to.
func (s Settings) address() string {
	if s.hostName == "" {
		return s.Host
	}
	return strings.NewReplacer("%%", "%", "%h", s.Host).Replace(s.hostName)
}

// expand replaces the tokens whose value is known here.
func (s Settings) expand(text string) string {
	pairs := []string{"%%", "%", "%h", s.address(), "%n", s.Host, "%p", cmp.Or(s.Port, "22"), "%d", "~"}
	if s.User != "" {
		pairs = append(pairs, "%r", s.User)
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// scope says whether the lines of a block apply.
type scope struct {
	excluded bool
	// undecided is the place of a Match that only ssh can evaluate.
	undecided string
}

func (s *Settings) apply(lines []directive, outer scope) error {
	current := outer
	for _, d := range lines {
		switch {
		case d.keyword == "host":
			current = scope{excluded: !matchesList(s.Host, d.arguments), undecided: outer.undecided}
		case d.keyword == "match":
			current = s.match(d)
			current.undecided = cmp.Or(current.undecided, outer.undecided)
		case current.excluded:
		case d.keyword == "include":
			for _, file := range d.included {
				if err := s.apply(file, current); err != nil {
					return err
				}
			}
		case current.undecided == "":
			s.set(d)
		case s.wouldChange(d):
			return fmt.Errorf("its %s depends on the Match at %s, which only ssh can evaluate; use a Host block",
				d.keyword, current.undecided)
		}
	}
	return nil
}

func (s Settings) match(d directive) scope {
	var result scope
	var criteria []string
	for _, argument := range d.arguments {
		criteria = append(criteria, strings.SplitN(argument, "=", 2)...)
	}
	for len(criteria) > 0 {
		name, negated := strings.CutPrefix(strings.ToLower(criteria[0]), "!")
		criteria = criteria[1:]
		var list string
		if !slices.Contains([]string{"all", "canonical", "final"}, name) && len(criteria) > 0 {
			list = criteria[0]
			criteria = criteria[1:]
		}
		var matched bool
		switch {
		case name == "all":
			matched = true
		case name == "host":
			matched = matchesList(strings.ToLower(s.address()), strings.Split(strings.ToLower(list), ","))
		case name == "originalhost":
			matched = matchesList(strings.ToLower(s.Host), strings.Split(strings.ToLower(list), ","))
		case name == "user" && s.User != "":
			matched = matchesList(s.User, strings.Split(list, ","))
		default:
			result.undecided = d.place
			continue
		}
		if matched == negated {
			return scope{excluded: true}
		}
	}
	return result
}

// matchesList requires a pattern that matches, and no negated one that does.
func matchesList(name string, patterns []string) bool {
	found := false
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if !matchesPattern(name, pattern) {
			continue
		}
		if negated {
			return false
		}
		found = true
	}
	return found
}

// matchesPattern knows * and ?, which are all that ssh has.
func matchesPattern(name, pattern string) bool {
	if !strings.ContainsAny(pattern, "*?") {
		return name == pattern
	}
	literal := strings.ReplaceAll(strings.ReplaceAll(pattern, `\`, `\\`), "[", `\[`)
	matched, _ := path.Match(literal, name)
	return matched
}
