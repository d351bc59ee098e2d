// Package manifest reads resources from YAML or JSON, and writes them as YAML.
package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"airlift.example/airlift/internal/resource"
)

const maxFileSize = 16 << 20

// Read returns the resources of a stream of documents. A document is a resource
// or a list of them. The name is for errors.
func Read(kinds resource.Kinds, name string, input io.Reader) ([]*resource.Resource, error) {
	text, err := io.ReadAll(io.LimitReader(input, maxFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if len(text) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than %d MiB", name, maxFileSize>>20)
	}
	documents, syntaxErr := Documents(text)
	d := &decoder{kinds: kinds, file: name, budget: maxNodes}
	var resources []*resource.Resource
	for _, document := range documents {
		items := []*yaml.Node{document}
		if document.Kind == yaml.SequenceNode {
			items = document.Content
		}
		for _, item := range items {
			if r := d.resource(item, "", ""); r != nil {
				resources = append(resources, r)
			}
		}
	}
	if syntaxErr != nil {
		return nil, errors.Join(append(d.errs, fmt.Errorf("%s: %w", name, syntaxErr))...)
	}
	return resources, errors.Join(d.errs...)
}

// Documents returns those of a text in YAML or JSON. With an error, they are those before it.
func Documents(text []byte) ([]*yaml.Node, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return nil, err
	}
	if values, ok := asJSON(text); ok {
		return parseJSON(values)
	}
	var documents []*yaml.Node
	for stream := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		err := stream.Decode(&document)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			return documents, Explain(err, text)
		}
		documents = append(documents, document.Content...)
	}
}

// Explain adds the likely cause to an error of the YAML parser.
func Explain(err error, text []byte) error {
	return errors.New(strings.TrimPrefix(err.Error(), "yaml: ") + syntaxHint(text))
}

// syntaxHint points at what pasting or an editor often leaves, since the parser's message does not name it.
func syntaxHint(text []byte) string {
	for i, line := range strings.Split(string(text), "\n") {
		switch {
		case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
			return fmt.Sprintf("; line %d is indented with a tab, and YAML needs spaces", i+1)
		case strings.Contains(line, "\u00a0"):
			return fmt.Sprintf("; line %d holds a no-break space, which YAML does not count as a space", i+1)
		case strings.HasPrefix(strings.TrimSpace(line), "//"), strings.HasPrefix(strings.TrimSpace(line), "/*"):
			return fmt.Sprintf("; line %d is a comment, which JSON does not have and YAML begins with #", i+1)
		case strings.HasPrefix(line, "```"):
			return fmt.Sprintf("; line %d is a Markdown fence", i+1)
		}
	}
	return ""
}

// resource returns nil for an empty document, and for one whose kind is unknown.
// In a transaction, prefix begins each path and kindName is the kind of the array.
func (d *decoder) resource(node *yaml.Node, prefix, kindName string) *resource.Resource {
	node = d.follow(node)
	if node == nil {
		return nil
	}
	if node.Kind != yaml.MappingNode {
		d.fail(node, strings.TrimSuffix(prefix, "."), "expected a resource: a mapping with kind, metadata and spec")
		return nil
	}
	var e struct {
		APIVersion string     `json:"apiVersion"`
		Kind       string     `json:"kind"`
		Metadata   *yaml.Node `json:"metadata"`
		Spec       *yaml.Node `json:"spec"`
		Status     *yaml.Node `json:"status"`
	}
	d.decode(node, strings.TrimSuffix(prefix, "."), reflect.ValueOf(&e).Elem())
	if e.APIVersion != "" && !strings.EqualFold(e.APIVersion, resource.APIVersion) {
		d.fail(node, prefix+"apiVersion", "%q is not served; use %s", e.APIVersion, resource.APIVersion)
	}
	kind, err := d.kinds.Find(cmp.Or(e.Kind, kindName))
	if err == nil && kindName != "" && kind.Name != kindName {
		err = fmt.Errorf("this array takes a %s, not a %s", kindName, kind.Name)
	}
	if err != nil {
		d.fail(node, prefix+"kind", "%s", err)
		return nil
	}
	r := kind.New()
	d.decode(e.Metadata, prefix+"metadata", reflect.ValueOf(&r.Metadata).Elem())
	if group, ok := r.Spec.(*resource.Group); ok {
		d.group(e.Spec, group)
	} else {
		d.decode(e.Spec, prefix+"spec", reflect.ValueOf(r.Spec).Elem())
	}
	return r
}

// withoutUnoffered takes the arrays of kinds that Airlift lacks out of a transaction's spec. They may be empty.
func (d *decoder) withoutUnoffered(spec *yaml.Node) *yaml.Node {
	if spec == nil || spec.Kind != yaml.MappingNode {
		return spec
	}
	rest := *spec
	rest.Content = nil
	for entry := range slices.Chunk(spec.Content, 2) {
		key := entry[0]
		array := entry[1]
		err := d.kinds.NotOffered(key.Value)
		empty := array.ShortTag() == "!!null" || array.Kind == yaml.SequenceNode && len(array.Content) == 0
		if err == nil {
			rest.Content = append(rest.Content, key, array)
		} else if !empty {
			d.fail(key, "spec."+key.Value, "%s", err)
		}
	}
	return &rest
}

// group reads the spec into a struct that is made for the purpose, with one field for each array.
func (d *decoder) group(node *yaml.Node, into *resource.Group) {
	field := func(name string, t reflect.Type) reflect.StructField {
		return reflect.StructField{Name: "F" + name, Type: t, Tag: reflect.StructTag(`json:"` + name + `"`)}
	}
	kinds := d.kinds.InGroups()
	var fields []reflect.StructField
	for _, kind := range kinds {
		fields = append(fields, field(kind.Array, reflect.TypeFor[[]*yaml.Node]()))
	}
	spec := reflect.New(reflect.StructOf(append(fields, field(resource.CascadeField, reflect.TypeFor[bool]())))).Elem()
	d.decode(d.withoutUnoffered(node), "spec", spec)
	into.Cascade = spec.Field(len(kinds)).Bool()
	for k, kind := range kinds {
		for i, item := range spec.Field(k).Interface().([]*yaml.Node) {
			if child := d.resource(item, fmt.Sprintf("spec.%s[%d].", kind.Array, i), kind.Name); child != nil {
				into.Add(kind, child)
			}
		}
	}
}
