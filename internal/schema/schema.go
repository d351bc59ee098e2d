// Package schema describes manifests and the API, from the Go types that they are read into.
package schema

import (
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"airlift.example/airlift/internal/resource"
)

const anyResource = "Resource"

// describer makes schemas that refer to each kind's by name.
type describer struct {
	// prefix begins such a reference.
	prefix string
	kinds  resource.Kinds
	err    error
}

func (d *describer) ref(name string) *jsonschema.Schema {
	return &jsonschema.Schema{Ref: d.prefix + name}
}

// of describes a value. Any resource in it is of the given kind, or of any.
func (d *describer) of(value any, kind string) *jsonschema.Schema {
	held := d.ref(anyResource)
	if kind != "" {
		held = d.ref(kind)
	}
	if _, whole := value.(*resource.Resource); whole {
		return held
	}
	s, err := jsonschema.ForType(
		reflect.TypeOf(value),
		&jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
			reflect.TypeFor[resource.Resource](): held,
			reflect.TypeFor[json.RawMessage]():   {},
			reflect.TypeFor[resource.Ports]():    {Types: []string{"string", "integer"}},
		}},
	)
	d.err = errors.Join(d.err, err)
	if err != nil {
		return &jsonschema.Schema{}
	}
	relax(s)
	return s
}

// relax requires no field: an absent one has a default or keeps its value, and admission tells which cannot.
func relax(s *jsonschema.Schema) {
	if s == nil {
		return
	}
	s.Required = nil
	if s.Ref != "" {
		s.Types = nil
	}
	for name, property := range s.Properties {
		relax(property)
		// A manifest may leave 3.6 unquoted.
		if strings.HasSuffix(strings.ToLower(name), "version") && property.Type == "string" {
			property.Type = ""
			property.Types = []string{"string", "number"}
		}
	}
	relax(s.Items)
}

func (d *describer) specOf(kind resource.Kind) *jsonschema.Schema {
	if _, isGroup := kind.NewSpec().(*resource.Group); !isGroup {
		return d.of(kind.NewSpec(), "")
	}
	s := d.of(struct{}{}, "")
	s.Properties = map[string]*jsonschema.Schema{resource.CascadeField: {Type: "boolean"}}
	for _, child := range d.kinds.InGroups() {
		s.Properties[child.Array] = &jsonschema.Schema{Type: "array", Items: d.ref(child.Name)}
	}
	return s
}

// statusOf describes the status that all kinds share, with a kind's own fields if own is not nil.
func (d *describer) statusOf(own any) *jsonschema.Schema {
	s := d.of(resource.Status{}, "")
	s.ReadOnly = true
	s.AdditionalProperties = nil
	if own != nil {
		added := d.of(own, "")
		maps.Copy(s.Properties, added.Properties)
		s.PropertyOrder = append(s.PropertyOrder, added.PropertyOrder...)
	}
	return s
}

func (d *describer) definitions() map[string]*jsonschema.Schema {
	metadata := d.of(resource.Metadata{}, "")
	metadata.Required = []string{"name"}
	anyKind := &jsonschema.Schema{Required: []string{"kind"}}
	all := map[string]*jsonschema.Schema{"Metadata": metadata, "Status": d.statusOf(nil), anyResource: anyKind}
	for _, kind := range d.kinds {
		status := "Status"
		if kind.NewStatus != nil {
			status = kind.Name + "Status"
			all[status] = d.statusOf(kind.NewStatus())
		}
		s := d.of(struct{}{}, "")
		s.Required = []string{"metadata"}
		s.Properties = map[string]*jsonschema.Schema{
			"apiVersion": {Enum: []any{resource.APIVersion}},
			"kind":       {Enum: []any{kind.Name}},
			"metadata":   d.ref("Metadata"),
			"spec":       d.specOf(kind),
			"status":     d.ref(status),
		}
		all[kind.Name] = s
		anyKind.OneOf = append(anyKind.OneOf, d.ref(kind.Name))
	}
	return all
}

// Manifest returns the JSON Schema of one document of a manifest.
func Manifest(kinds resource.Kinds) (*jsonschema.Schema, error) {
	d := &describer{kinds: kinds, prefix: "#/$defs/"}
	s := &jsonschema.Schema{
		Schema: "https://json-schema.org/draft/2020-12/schema", Title: "An Airlift manifest", Defs: d.definitions(),
		AnyOf: []*jsonschema.Schema{d.ref(anyResource), {Type: "array", Items: d.ref(anyResource)}},
	}
	return s, d.err
}
