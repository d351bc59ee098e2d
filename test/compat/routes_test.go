package compat

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
)

// routes reads the OpenAPI document, which the daemon makes from the same table as its router.
func routes(t *testing.T, build Build) []string {
	i := install(t, build)
	i.serve(t)
	d := &document{root: i.getJSON(t, "/api/v1/openapi.json"), kinds: map[string]bool{}}
	for path, methods := range asObject(d.root["paths"]) {
		for method, operation := range asObject(methods) {
			d.describeOperation(strings.ToUpper(method)+" "+path, operation)
		}
	}
	// The document leaves these out.
	for _, path := range []string{"/healthz", "/readyz", "/metrics"} {
		if _, err := i.request(http.MethodGet, path, nil); err == nil {
			d.add("GET %s", path)
		}
	}
	return d.facts
}

// document follows references, so that the facts do not depend on how schemas are named or shared.
type document struct {
	root  object
	facts []string
	// kinds holds those whose fields have been described.
	kinds map[string]bool
}

func (d *document) add(format string, args ...any) {
	d.facts = append(d.facts, fmt.Sprintf(format, args...))
}

func (d *document) describeOperation(route string, operation any) {
	d.add("%s", route)
	for _, p := range asList(at(operation, "parameters")) {
		d.describe(fmt.Sprintf("%s %s %s", route, at(p, "in"), at(p, "name")), at(p, "schema"))
	}
	d.describeBody(route+" request", at(operation, "requestBody"))
	d.describeBody(route+" reply", at(operation, "responses", "200"))
	d.describeBody("error", at(operation, "responses", "default"))
}

func (d *document) describeBody(path string, body any) {
	for mediaType, content := range asObject(at(body, "content")) {
		if mediaType == "application/json" {
			d.describe(path, at(content, "schema"))
		} else {
			d.add("%s is %s", path, mediaType)
		}
	}
}

func (d *document) describe(path string, schema any) {
	if reference, ok := at(schema, "$ref").(string); ok {
		d.describe(path, at(d.root, strings.Split(reference, "/")[1:]...))
		return
	}
	if kind := asList(at(schema, "properties", "kind", "enum")); len(kind) == 1 {
		d.add("%s is %s", path, kind[0])
		d.describeKind(fmt.Sprint(kind[0]), schema)
		return
	}
	choices := slices.Concat(asList(at(schema, "oneOf")), asList(at(schema, "anyOf")))
	for _, choice := range choices {
		d.describe(path, choice)
	}
	if len(choices) == 0 {
		d.describeValue(path, schema)
	}
}

// describeKind gives all kinds one status, as the release's document does. A kind may thus list only its own fields.
func (d *document) describeKind(kind string, schema any) {
	if d.kinds[kind] {
		return
	}
	d.kinds[kind] = true
	for name, field := range asObject(at(schema, "properties")) {
		if name == "status" {
			d.describe("status", field)
		} else {
			d.describe(kind+"."+name, field)
		}
	}
}

func (d *document) describeValue(path string, schema any) {
	for _, name := range typesOf(schema) {
		d.add("%s is %s", path, name)
	}
	for _, value := range asList(at(schema, "enum")) {
		d.add("%s can be %v", path, value)
	}
	if required := asList(at(schema, "required")); len(required) > 0 {
		d.add("%s requires %v", path, required)
	} else if at(schema, "properties") != nil {
		d.add("%s requires no field", path)
	}
	for name, field := range asObject(at(schema, "properties")) {
		d.describe(path+"."+name, field)
	}
	if items := at(schema, "items"); items != nil {
		d.describe(path+"[]", items)
	}
	if values := asObject(at(schema, "additionalProperties")); values["type"] != nil {
		d.describe(path+".*", values)
	}
}

// typesOf leaves out null, which only says that the Go type is a pointer, a slice or a map.
func typesOf(schema any) []any {
	switch declared := at(schema, "type").(type) {
	case string:
		return []any{declared}
	case []any:
		return slices.DeleteFunc(slices.Clone(declared), func(name any) bool { return name == "null" })
	}
	return []any{"present"}
}
