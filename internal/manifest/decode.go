package manifest

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"

	"airlift.example/airlift/internal/resource"
)

const (
	// maxNodes bounds a file with its aliases expanded.
	maxNodes = resource.MaxValues
	// maxMergeDepth also ends a mapping that merges itself.
	maxMergeDepth = 16
	maxErrors     = 50
	// maxPathLength also ends a value that holds itself.
	maxPathLength = 1000
)

var plainNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.(0|\d*[1-9]))?([eE][-+]?\d+)?$`)

// decoder fills Go values from YAML nodes by their JSON names. The type decides
// how a scalar is read, so 3.10 stays "3.10". Its errors never quote a value,
// which might be a secret.
type decoder struct {
	kinds  resource.Kinds
	file   string
	budget int
	errs   []error
}

func (d *decoder) fail(node *yaml.Node, path, format string, args ...any) {
	if path != "" {
		path += ": "
	}
	if len(d.errs) < maxErrors {
		d.errs = append(d.errs, fmt.Errorf("%s:%d: %s%s", d.file, node.Line, path, fmt.Sprintf(format, args...)))
	}
}

// follow resolves an alias. It returns nil for a null, and once the budget is spent.
func (d *decoder) follow(node *yaml.Node) *yaml.Node {
	if node == nil {
		return nil
	}
	d.budget--
	if d.budget == 0 {
		d.fail(node, "", "with its aliases expanded, the file has more than %d values", maxNodes)
	}
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if d.budget <= 0 || node.ShortTag() == "!!null" {
		return nil
	}
	return node
}

func (d *decoder) decode(node *yaml.Node, path string, into reflect.Value) {
	node = d.follow(node)
	if node == nil {
		return
	}
	// YAML would drop the "!x" of `password: !x y`, and keep the rest without a word.
	if !strings.HasPrefix(node.ShortTag(), "!!") || node.ShortTag() == "!!binary" {
		d.fail(node, path, "YAML tags are not read; quote a value that begins with !")
		return
	}
	switch kind := into.Kind(); {
	case into.Type() == reflect.TypeFor[*yaml.Node]():
		into.Set(reflect.ValueOf(node))
	case into.Type() == reflect.TypeFor[time.Time](): // read-only
	case into.Type() == reflect.TypeFor[any]():
		d.decodeAny(node, path, into)
	case kind == reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		d.decode(node, path, into.Elem())
	case kind == reflect.Struct && node.Kind == yaml.MappingNode:
		d.decodeStruct(node, path, into)
	case kind == reflect.Map && node.Kind == yaml.MappingNode:
		into.Set(reflect.MakeMap(into.Type()))
		for _, p := range d.pairs(node, path, func(key string) string { return key }, 0) {
			value := reflect.New(into.Type().Elem()).Elem()
			d.decode(p.value, path+"."+p.key.Value, value)
			into.SetMapIndex(reflect.ValueOf(p.key.Value), value)
		}
	case kind == reflect.Slice && node.Kind == yaml.SequenceNode:
		into.Set(reflect.MakeSlice(into.Type(), len(node.Content), len(node.Content)))
		for i, item := range node.Content {
			d.decode(item, fmt.Sprintf("%s[%d]", path, i), into.Index(i))
		}
	case node.Kind != yaml.ScalarNode || !setScalar(into, node.Value):
		d.fail(node, path, "expected %s", resource.DescribeType(into.Type()))
	}
}

// decodeAny is for a field without a type, whose YAML therefore decides. It gives the types that JSON would.
func (d *decoder) decodeAny(node *yaml.Node, path string, into reflect.Value) {
	var value reflect.Value
	switch {
	case len(path) > maxPathLength:
		d.fail(node, "", "the value nests too deep")
		return
	case node.Kind == yaml.MappingNode:
		value = reflect.New(reflect.TypeFor[map[string]any]()).Elem()
		d.decode(node, path, value)
	case node.Kind == yaml.SequenceNode:
		value = reflect.New(reflect.TypeFor[[]any]()).Elem()
		d.decode(node, path, value)
	default:
		value = reflect.ValueOf(scalarOf(node))
	}
	into.Set(value)
}

// scalarOf reads yes and no as Ansible does. It keeps 0644 and 1.10 as text, since a number would lose their meaning.
func scalarOf(node *yaml.Node) any {
	var truth bool
	if node.Style != 0 {
		return node.Value
	}
	if setScalar(reflect.ValueOf(&truth).Elem(), node.Value) {
		return truth
	}
	if plainNumber.MatchString(node.Value) {
		if number, err := strconv.ParseFloat(node.Value, 64); err == nil {
			return number
		}
	}
	return node.Value
}

func setScalar(into reflect.Value, text string) bool {
	switch into.Kind() {
	case reflect.String:
		into.SetString(text)
		return true
	case reflect.Bool:
		yes := slices.Contains([]string{"true", "yes", "on"}, strings.ToLower(text))
		into.SetBool(yes)
		return yes || slices.Contains([]string{"false", "no", "off"}, strings.ToLower(text))
	case reflect.Int, reflect.Int64:
		// Programs that have only floating point write 10 as 10.0.
		number, err := strconv.ParseInt(strings.TrimSuffix(text, ".0"), 10, 64)
		into.SetInt(number)
		return err == nil
	default:
		return false
	}
}

func (d *decoder) decodeStruct(node *yaml.Node, path string, into reflect.Value) {
	fields := map[string][]int{}
	for _, field := range reflect.VisibleFields(into.Type()) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			fields[name] = field.Index
		}
	}
	names := slices.Sorted(maps.Keys(fields))
	for _, p := range d.pairs(node, path, strings.ToLower, 0) {
		i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, p.key.Value) })
		if i < 0 {
			d.fail(p.key, path, "unknown field %q; %s", p.key.Value, suggest(p.key.Value, names))
			continue
		}
		d.decode(p.value, strings.TrimPrefix(path+"."+names[i], "."), into.FieldByIndex(fields[names[i]]))
	}
}

type pair struct{ key, value *yaml.Node }

// pairs lists a mapping's own entries, and then those that it merges with << and does not override.
func (d *decoder) pairs(node *yaml.Node, path string, fold func(string) string, depth int) []pair {
	var own, merged []pair
	lines := map[string]int{}
	for entry := range slices.Chunk(node.Content, 2) {
		key := d.follow(entry[0])
		switch {
		case key == nil || key.Kind != yaml.ScalarNode:
			d.fail(entry[0], path, "a key must be text; quote a value that begins with {")
		case key.ShortTag() == "!!merge":
			merged = append(merged, d.merge(entry[1], path, fold, depth+1)...)
		case lines[fold(key.Value)] != 0:
			hint := ""
			if path == "" {
				hint = "; separate resources with a line of ---"
			}
			d.fail(key, path, "%q is repeated from line %d%s", key.Value, lines[fold(key.Value)], hint)
		default:
			lines[fold(key.Value)] = key.Line
			own = append(own, pair{key, entry[1]})
		}
	}
	for _, p := range merged {
		if lines[fold(p.key.Value)] == 0 {
			lines[fold(p.key.Value)] = p.key.Line
			own = append(own, p)
		}
	}
	return own
}

func (d *decoder) merge(source *yaml.Node, path string, fold func(string) string, depth int) (merged []pair) {
	source = d.follow(source)
	switch {
	case source == nil:
	case depth > maxMergeDepth:
		d.fail(source, path, "merges nest more than %d deep", maxMergeDepth)
	case source.Kind == yaml.MappingNode:
		return d.pairs(source, path, fold, depth)
	case source.Kind == yaml.SequenceNode:
		for _, item := range source.Content {
			merged = append(merged, d.merge(item, path, fold, depth+1)...)
		}
	default:
		d.fail(source, path, "<< takes a mapping or a list of them")
	}
	return merged
}

func suggest(unknown string, names []string) string {
	if len(names) == 0 {
		return "there are no fields here"
	}
	const longest = 64
	unknown = strings.ToLower(unknown[:min(len(unknown), longest)])
	distance := func(name string) int { return levenshtein.ComputeDistance(unknown, strings.ToLower(name)) }
	nearest := slices.MinFunc(names, func(a, b string) int { return distance(a) - distance(b) })
	if distance(nearest) <= len(nearest)/2 || strings.Contains(strings.ToLower(nearest), unknown) {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return "the fields here are " + strings.Join(names, ", ")
}
