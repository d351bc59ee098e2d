package inventory

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"airlift.example/airlift/internal/inventory/words"
)

var (
	headerPattern = regexp.MustCompile(`^\[([^:\]\s]+)(?::(\w+))?\]\s*(?:[#;].*)?$`)
	// A host's line may begin with a range or an IPv6 address in brackets, but then goes on.
	brokenHeader = regexp.MustCompile(`^\[[^\]]*(\]\s*([#;].*)?)?$`)
	childPattern = regexp.MustCompile(`^([^:\]\s]+)\s*(?:#.*)?$`)
	variableName = regexp.MustCompile(`^[\pL\pN_.-]+$`)

	// Ansible reads a value as a Python literal if it is one, and a literal may have a comment after it.
	quotedLiteral = regexp.MustCompile(`^(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)')\s*(?:#.*)?$`)
	bareLiteral   = regexp.MustCompile(`^(True|False|None|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?)\s*(?:#.*)?$`)
	listLiteral   = regexp.MustCompile(`^(\[.*\]|\{.*\}|\(.*,.*\))\s*(?:#.*)?$`)
	literalEscape = regexp.MustCompile(`\\(["'\\])`)
)

// iniReader is the state between the lines of a file.
type iniReader struct {
	inv     *Inventory
	group   *group
	section string
	// declared has the groups with a section of hosts or children, and mentioned the first line of each other.
	declared  map[string]bool
	mentioned map[string]int
}

func readINI(inv *Inventory, text string) error {
	r := iniReader{
		inv:       inv,
		group:     inv.groups[ungroupedGroup],
		declared:  map[string]bool{allGroup: true, ungroupedGroup: true},
		mentioned: map[string]int{},
	}
	for i, line := range splitLines(text) {
		if err := r.readLine(i+1, strings.TrimSpace(line)); err != nil {
			return fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	// As for Ansible, this is an error: a mistyped name would otherwise drop variables unnoticed.
	for _, name := range slices.Sorted(maps.Keys(r.mentioned)) {
		if !r.declared[name] {
			return fmt.Errorf("line %d: the group %s has no section [%s] or [%s:children]", r.mentioned[name], name, name, name)
		}
	}
	return nil
}

func splitLines(text string) []string {
	return strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n")
}

func (r *iniReader) readLine(number int, line string) error {
	if line == "" || line[0] == '#' || line[0] == ';' {
		return nil
	}
	if match := headerPattern.FindStringSubmatch(line); match != nil {
		return r.readHeader(number, match[1], match[2])
	}
	if brokenHeader.MatchString(line) {
		return errors.New("a section's header must be [GROUP], [GROUP:vars] or [GROUP:children], with no spaces")
	}
	switch r.section {
	case "vars":
		return r.readVariable(line)
	case "children":
		return r.readChild(number, line)
	}
	return r.readHost(line)
}

func (r *iniReader) readHeader(number int, name, section string) error {
	switch section {
	case "", "hosts", "children":
		r.declared[name] = true
	case "vars":
		r.mention(name, number)
	default:
		return fmt.Errorf("[%s:%s] must end in :vars or :children", name, section)
	}
	g, err := r.inv.group(name)
	r.group = g
	r.section = section
	return err
}

func (r *iniReader) mention(name string, number int) {
	if r.mentioned[name] == 0 {
		r.mentioned[name] = number
	}
}

func (r *iniReader) readVariable(line string) error {
	name, value, found := strings.Cut(line, "=")
	name = strings.TrimSpace(name)
	if !found || !variableName.MatchString(name) {
		return fmt.Errorf("expected NAME=VALUE under [%s:vars]", r.group.name)
	}
	r.group.inline[name] = literal(strings.TrimSpace(value))
	return nil
}

func (r *iniReader) readChild(number int, line string) error {
	match := childPattern.FindStringSubmatch(line)
	if match == nil {
		return fmt.Errorf("expected one group's name under [%s:children]", r.group.name)
	}
	child, err := r.inv.group(match[1])
	if err != nil {
		return err
	}
	r.mention(child.name, number)
	child.parents = appendNew(child.parents, r.group)
	return nil
}

func (r *iniReader) readHost(line string) error {
	if strings.ContainsRune(line, '\u00a0') {
		return errors.New("it holds a no-break space, which does not separate words; type a space in its place")
	}
	fields, err := words.Split(line, words.Anywhere)
	if err != nil {
		return err
	}
	variables := Variables{}
	for i, field := range fields[1:] {
		name, value, found := strings.Cut(field, "=")
		if !found || !variableName.MatchString(name) {
			return fmt.Errorf("word %d is not NAME=VALUE; put no spaces around =, and quote a value that has any", i+2)
		}
		variables[name] = literal(value)
	}
	return r.inv.addHosts(r.group, fields[0], variables)
}

func literal(text string) Value {
	if match := quotedLiteral.FindStringSubmatch(text); match != nil {
		return textValue(literalEscape.ReplaceAllString(match[1]+match[2], "$1"))
	}
	if match := bareLiteral.FindStringSubmatch(text); match != nil {
		if match[1] == "None" {
			return Value{Form: Null}
		}
		return Value{Text: strings.ToLower(match[1])}
	}
	value := textValue(text)
	if value.Form == Scalar && listLiteral.MatchString(text) {
		return Value{Form: Collection}
	}
	return value
}
