package resource

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// CascadeField is the one field of a Group that is no array.
const CascadeField = "deleteResourcesOnTransactionDelete"

// Group is the spec of a resource that holds others, which are accepted as a whole. On the wire it has one array for
// each kind.
type Group struct {
	PlainSpec
	// Cascade says that deleting the group deletes its children.
	Cascade bool
	// Children is filled by Add, and only in a request and in a reply. The store keeps each as a resource of its own.
	Children []*Resource

	// arrays is by kind.
	arrays map[string]string
}

// ChildrenOf returns nil for a resource that is no group.
func ChildrenOf(r *Resource) []*Resource {
	if group, ok := r.Spec.(*Group); ok {
		return group.Children
	}
	return nil
}

// Add appends a child of that kind.
func (g *Group) Add(kind Kind, child *Resource) {
	if g.arrays == nil {
		g.arrays = map[string]string{}
	}
	g.arrays[kind.Name] = kind.Array
	g.Children = append(g.Children, child)
}

// InGroups returns the kinds that a Group can hold.
func (kinds Kinds) InGroups() Kinds {
	return slices.DeleteFunc(slices.Clone(kinds), func(kind Kind) bool { return kind.Array == "" })
}

// Arrays returns the names of a Group's arrays, sorted.
func (kinds Kinds) Arrays() []string {
	var arrays []string
	for _, kind := range kinds.InGroups() {
		arrays = append(arrays, kind.Array)
	}
	slices.Sort(arrays)
	return arrays
}

// MarshalJSON implements json.Marshaler.
func (g *Group) MarshalJSON() ([]byte, error) {
	fields := map[string]any{CascadeField: g.Cascade}
	for _, child := range g.Children {
		array := g.arrays[child.Kind]
		siblings, _ := fields[array].([]*Resource)
		fields[array] = append(siblings, child)
	}
	return json.Marshal(fields)
}

// UnmarshalJSON reads a stored spec, which has no children. Kinds.Read and Kinds.Decode read those.
func (g *Group) UnmarshalJSON(text []byte) error { return g.read(nil, text) }

// read ignores arrays that a later daemon may have added.
func (g *Group) read(kinds Kinds, text []byte) error {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(text, &fields); err != nil {
		return err
	}
	g.Cascade = string(fields[CascadeField]) == "true"
	for _, kind := range kinds {
		if fields[kind.Array] == nil {
			continue
		}
		var items []json.RawMessage
		if err := json.Unmarshal(fields[kind.Array], &items); err != nil {
			return err
		}
		for _, item := range items {
			child, err := kinds.Read(item)
			if err != nil {
				return err
			}
			g.Add(kind, child)
		}
	}
	return nil
}

// decode reads a submitted spec. Other clients know more kinds, and may send their arrays empty.
func (g *Group) decode(kinds Kinds, text []byte) error {
	var fields map[string]json.RawMessage
	if err := DecodeStrictly(text, "spec", &fields); err != nil {
		return err
	}
	allowed := kinds.InGroups()
	var faults Errors
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if faults.Full() {
			break
		}
		path := "spec." + name
		if strings.EqualFold(name, CascadeField) {
			faults.Add(DecodeStrictly(fields[name], path, &g.Cascade))
			continue
		}
		var items []json.RawMessage
		faults.Add(DecodeStrictly(fields[name], path, &items))
		delete(fields, name) // so that the text can be freed
		at := slices.IndexFunc(allowed, func(kind Kind) bool { return strings.EqualFold(kind.Array, name) })
		switch {
		case len(g.Children)+len(items) > MaxSubmission:
			return fmt.Errorf("%s: a transaction holds %d resources at most", path, MaxSubmission)
		case at < 0 && len(items) > 0:
			faults.Add(fmt.Errorf("%s: %w", path, kinds.unknownArray(name)))
			continue
		}
		for i, item := range items {
			if faults.Full() {
				break
			}
			child, err := kinds.Decode(item, allowed[at].Name)
			if err != nil {
				faults.Add(fmt.Errorf("%s[%d]: %w", path, i, err))
			}
			g.Add(allowed[at], child)
		}
	}
	return faults.Err()
}

func (kinds Kinds) unknownArray(name string) error {
	if err := kinds.NotOffered(name); err != nil {
		return err
	}
	return fmt.Errorf("there is no such kind; the arrays are %s", strings.Join(kinds.Arrays(), ", "))
}
