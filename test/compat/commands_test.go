package compat

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	commandList = regexp.MustCompile(`(?m)^[\w ]*Commands:\n((?:  \S.*\n)+)`)
	// flagLine finds the shorthand, the name, the type and the usage.
	flagLine = regexp.MustCompile(`(?m)^  (?:-(\w), |    )--([\w-]+)((?: \S+)*)  +(.*)$`)
	// A string's default is quoted, which tells it from a usage that ends in words about the default.
	stringDefault = regexp.MustCompile(`\(default (".*")\)$`)
	otherDefault  = regexp.MustCompile(`\(default (\S+)\)$`)
)

// commands reads the help of every command.
func commands(t *testing.T, build Build) []string { return describeCommand(t, build, nil) }

func describeCommand(t *testing.T, build Build, path []string) []string {
	help := mustRun(t, "", build.Program, append(path, "--help")...) + "\n"
	command := strings.Join(append([]string{"airlift"}, path...), " ")
	facts := []string{command}
	for _, found := range flagLine.FindAllStringSubmatch(help, -1) {
		facts = append(facts, describeFlag(command+" --"+found[2], found[1], strings.TrimSpace(found[3]), found[4])...)
	}
	for _, list := range commandList.FindAllStringSubmatch(help, -1) {
		for line := range strings.Lines(list[1]) {
			child := slices.Concat(path, strings.Fields(line)[:1])
			facts = append(facts, describeCommand(t, build, child)...)
		}
	}
	return facts
}

func describeFlag(flag, shorthand, valueType, usage string) []string {
	facts := []string{flag}
	if shorthand != "" {
		facts = append(facts, flag+" is also -"+shorthand)
	}
	// Words that a usage has in backquotes take the type's place in the help.
	if !strings.Contains(valueType, " ") {
		facts = append(facts, flag+" takes "+cmp.Or(valueType, "no value"))
	}
	pattern := otherDefault
	if valueType == "string" {
		pattern = stringDefault
	}
	if found := pattern.FindStringSubmatch(usage); found != nil {
		return append(facts, flag+" defaults to "+found[1])
	}
	return append(facts, flag+" defaults to nothing")
}
