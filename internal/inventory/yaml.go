package inventory

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"airlift.example/airlift/internal/manifest"
)

// maxEntries bounds the work that a file's aliases can multiply.
const maxEntries = 5_000_000

// yamlReader reads the YAML form and the JSON of `ansible-inventory --list`, which has lists where the other nests.
type yamlReader struct {
	inv    *Inventory
	budget int
	// resolved says that the text is ansible-inventory's, whose variables include group_vars and host_vars.
	resolved bool
}

type entry struct {
	key   *yaml.Node
	value *yaml.Node
}

func errorAt(node *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("line %d: %w", node.Line, fmt.Errorf(format, args...))
}

// onlyDocument returns nil for a text that has none.
func onlyDocument(text string) (*yaml.Node, error) {
	documents, err := manifest.Documents([]byte(text))
	if err != nil {
		// The parser would quote the name, and a password that begins with * is taken for one.
		if strings.Contains(err.Error(), "unknown anchor") {
			return nil, errors.New("a value begins with *, but no anchor has that name; quote the value")
		}
		return nil, err
	}
	documents = slices.DeleteFunc(documents, isNull)
	switch len(documents) {
	case 0:
		return nil, nil
	case 1:
		return documents[0], nil
	}
	return nil, errorAt(documents[1], "a second document begins, and Ansible reads only files with one")
}

func follow(node *yaml.Node) *yaml.Node {
	if node != nil && node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node == nil || node.ShortTag() == "!!null" }

// entries returns those of a mapping and of what it merges with <<. Of two with one key, the later counts.
func (r *yamlReader) entries(node *yaml.Node, what string, depth int) ([]entry, error) {
	node = follow(node)
	if isNull(node) {
		return nil, nil
	}
	if node.Kind != yaml.MappingNode {
		return nil, errorAt(node, "%s must be a mapping, with a colon after each name and no dashes", what)
	}
	r.budget -= len(node.Content)/2 + 1
	if r.budget < 0 || depth > maxDepth {
		return nil, errorAt(node, "the file is nested too deeply, or its aliases make it too large")
	}
	var merged, own []entry
	for pair := range slices.Chunk(node.Content, 2) {
		e := entry{key: follow(pair[0]), value: follow(pair[1])}
		if e.key.ShortTag() != "!!merge" {
			own = append(own, e)
			continue
		}
		sources := []*yaml.Node{e.value}
		if e.value.Kind == yaml.SequenceNode {
			sources = e.value.Content
		}
		for _, source := range slices.Backward(sources) {
			more, err := r.entries(source, "what << merges", depth+1)
			if err != nil {
				return nil, err
			}
			merged = append(merged, more...)
		}
	}
	var unique []entry
	places := map[string]int{}
	for _, e := range append(merged, own...) {
		if place, found := places[e.key.Value]; found {
			unique[place] = e
			continue
		}
		places[e.key.Value] = len(unique)
		unique = append(unique, e)
	}
	return unique, nil
}

// members is entries for hosts and children, which may also be one name or a list of names.
func (r *yamlReader) members(node *yaml.Node, what string, depth int) ([]entry, error) {
	if isNull(node) || node.Kind == yaml.MappingNode {
		return r.entries(node, what, depth)
	}
	if node.Kind == yaml.ScalarNode {
		if strings.Contains(node.Value, " ") {
			return nil, errorAt(node, "%s needs a colon after each name", what)
		}
		return []entry{{key: node}}, nil
	}
	r.budget -= len(node.Content)
	var names []entry
	for _, item := range node.Content {
		if follow(item).Kind != yaml.ScalarNode {
			return r.entries(node, what, depth)
		}
		names = append(names, entry{key: follow(item)})
	}
	return names, nil
}

func (r *yamlReader) read(text string) error {
	document, err := onlyDocument(text)
	if err != nil {
		return err
	}
	groups, err := r.entries(document, "an inventory", 0)
	if err != nil {
		return err
	}
	var meta *yaml.Node
	for _, e := range groups {
		if e.key.Value == "plugin" && e.value.Kind == yaml.ScalarNode {
			return errDynamic
		}
		if e.key.Value == "_meta" {
			meta = e.value
			continue
		}
		if err := r.readGroup(e, nil, 0); err != nil {
			return err
		}
	}
	r.resolved = meta != nil
	return r.readMeta(meta)
}

func (r *yamlReader) readGroup(named entry, parent *group, depth int) error {
	g, err := r.inv.group(named.key.Value)
	if err != nil {
		return errorAt(named.key, "%w", err)
	}
	if parent != nil {
		g.parents = appendNew(g.parents, parent)
	}
	parts, err := r.entries(named.value, "the group "+g.name, depth)
	if err != nil {
		return err
	}
	for _, part := range parts {
		switch part.key.Value {
		case "vars":
			err = r.readVariables(part.value, g.inline)
		case "hosts":
			err = r.readHosts(g, part.value)
		case "children":
			err = r.readChildren(g, part.value, depth)
		default:
			err = errorAt(part.key, "the group %s may hold only hosts, vars and children; check the indentation", g.name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *yamlReader) readChildren(g *group, node *yaml.Node, depth int) error {
	children, err := r.members(node, "children", depth+1)
	if err != nil {
		return err
	}
	for _, child := range children {
		if err := r.readGroup(child, g, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (r *yamlReader) readHosts(g *group, node *yaml.Node) error {
	hosts, err := r.members(node, "hosts", 0)
	if err != nil {
		return err
	}
	for _, host := range hosts {
		variables := Variables{}
		if err := r.readVariables(host.value, variables); err != nil {
			return err
		}
		if err := r.inv.addHosts(g, host.key.Value, variables); err != nil {
			return errorAt(host.key, "%w", err)
		}
	}
	return nil
}

func (r *yamlReader) readMeta(node *yaml.Node) error {
	parts, err := r.entries(node, "_meta", 0)
	if err != nil {
		return err
	}
	place := slices.IndexFunc(parts, func(e entry) bool { return e.key.Value == "hostvars" })
	if place < 0 {
		return nil
	}
	hosts, err := r.entries(parts[place].value, "hostvars", 0)
	if err != nil {
		return err
	}
	for _, e := range hosts {
		host, found := r.inv.hosts[e.key.Value]
		if !found {
			continue
		}
		if err := r.readVariables(e.value, host.inline); err != nil {
			return err
		}
	}
	return nil
}

func (r *yamlReader) readVariables(node *yaml.Node, into Variables) error {
	entries, err := r.entries(node, "variables", 0)
	if err != nil {
		return err
	}
	read := Variables{}
	for _, e := range entries {
		// Such a key is often NAME=VALUE in the wrong syntax, and must not be printed as a name.
		if !variableName.MatchString(e.key.Value) {
			return errorAt(e.key, "expected a variable as NAME: VALUE")
		}
		read[e.key.Value] = yamlValue(e.value)
	}
	maps.Copy(into, read)
	return nil
}

func yamlValue(node *yaml.Node) Value {
	switch {
	case isNull(node):
		return Value{Form: Null}
	case node.Tag == "!vault":
		return Value{Form: Encrypted}
	case node.Kind == yaml.MappingNode && len(node.Content) == 2:
		return wrappedValue(node.Content[0], node.Content[1])
	case node.Kind != yaml.ScalarNode:
		return Value{Form: Collection}
	case node.Tag == "!unsafe":
		return Value{Text: node.Value}
	}
	// Ansible reads YAML 1.1, which has more words for true and false.
	if node.Style == 0 {
		switch node.Value {
		case "yes", "Yes", "YES", "on", "On", "ON", "True", "TRUE":
			return Value{Text: "true"}
		case "no", "No", "NO", "off", "Off", "OFF", "False", "FALSE":
			return Value{Text: "false"}
		}
	}
	return textValue(node.Value)
}

// wrappedValue reads a mapping of one entry, which is how JSON holds a tagged value and how YAML sees a bare {{ x }}.
func wrappedValue(key, value *yaml.Node) Value {
	switch {
	case key.Value == "__ansible_vault":
		return Value{Form: Encrypted}
	case key.Value == "__ansible_unsafe":
		return Value{Text: value.Value}
	case key.Kind == yaml.MappingNode:
		return Value{Form: Template}
	}
	return Value{Form: Collection}
}
