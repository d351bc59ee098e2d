package service

import (
	"slices"
	"strconv"
	"strings"
)

// Facts holds the lines that a probe has printed: by the first word of each, the rest.
type Facts map[string][]string

// ParseFacts reads a probe's output.
func ParseFacts(output string) Facts {
	facts := Facts{}
	for line := range strings.Lines(output) {
		key, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		facts[key] = append(facts[key], rest)
	}
	return facts
}

// Has reports whether any line begins with the key.
func (f Facts) Has(key string) bool { return f[key] != nil }

// Says reports whether there is a line with the key and exactly that rest.
func (f Facts) Says(key, rest string) bool { return slices.Contains(f[key], rest) }

// Text returns the rest of the last line with the key, or "".
func (f Facts) Text(key string) string {
	if !f.Has(key) {
		return ""
	}
	return f[key][len(f[key])-1]
}

// Int is Text for a number, or 0.
func (f Facts) Int(key string) int {
	number, _ := strconv.Atoi(f.Text(key)) // an absent one is 0
	return number
}
