package inventory

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"airlift.example/airlift/internal/resource"
)

// groupPrefix keeps a group's label apart from a variable of the same name.
const groupPrefix = "group/"

var (
	secretName = regexp.MustCompile(`(?i)pass|pwd|secret|token|key|cred|auth|vault|psk|salt|hash|cookie|licen[sc]e|` +
		`community|dsn|webhook|(^|_)(pw|pin|otp)($|_)`)
	// simpleValue has no room for a URL with a login, a long token or a command.
	simpleValue = regexp.MustCompile(`^[\pL\pN][\pL\pN\pM_./ -]{0,62}$`)
)

// labels returns a host's labels, and a warning for each sort of variable that has not become one. If chosen is set,
// only those variables count.
func labels(host *Host, variables Variables, chosen []string) (map[string]string, []string) {
	result := map[string]string{}
	skipped := map[string][]string{}
	skip := func(name, reason string) { skipped[reason] = append(skipped[reason], name) }
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		value := variables[name]
		isChosen := slices.Contains(chosen, name)
		switch {
		case strings.HasPrefix(name, "ansible_"), value.Form == Null:
		case !isChosen && (len(chosen) > 0 || name == "ip"):
		case value.Form != Scalar:
			skip(name, "it is "+value.obstacle())
		case isChosen:
			result[name] = value.Text
		case secretName.MatchString(name):
			skip(name, "its name suggests a secret")
		case !simpleValue.MatchString(value.Text):
			skip(name, "its value is not a short, plain word or phrase")
		default:
			result[name] = value.Text
		}
	}
	groups := host.Groups()
	if len(chosen) == 0 && len(groups)+len(result) > resource.MaxLabels {
		for _, name := range slices.Sorted(maps.Keys(result)) {
			if !host.setsOutsideGroupVars(name) {
				delete(result, name)
				skip(name, fmt.Sprintf("it is from group_vars, and a Machine has at most %d labels", resource.MaxLabels))
			}
		}
	}
	for _, name := range groups {
		result[groupPrefix+name] = "true"
	}
	var warnings []string
	for _, reason := range slices.Sorted(maps.Keys(skipped)) {
		warnings = append(warnings, fmt.Sprintf("a variable is no label if %s: %s", reason, shortList(skipped[reason])))
	}
	return result, warnings
}
