package schema

import (
	"regexp"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/resource"
)

var pathParameter = regexp.MustCompile(`{(\w+)}`)

// Route is one operation of the API. Body, which may be nil, and Reply are values of their types.
type Route struct {
	Method, Path, Summary string
	// Kind is set on the routes of a kind.
	Kind        string
	Body, Reply any
	// Parameters are in the query, or with a capital letter in the headers.
	Parameters []string
}

// Bytes is a Body or a Reply that is not JSON.
type Bytes struct{}

type object = map[string]any

// OpenAPI returns the document of the routes.
func OpenAPI(kinds resource.Kinds, routes []Route) (map[string]any, error) {
	d := &describer{kinds: kinds, prefix: "#/components/schemas/"}
	schemas := d.definitions()
	schemas["Error"] = d.of(api.Error{}, "")
	schemas["Error"].AdditionalProperties = nil
	paths := map[string]object{}
	for _, r := range routes {
		path := api.Prefix + r.Path
		if paths[path] == nil {
			paths[path] = object{}
		}
		paths[path][strings.ToLower(r.Method)] = d.operation(r)
	}
	return object{
		"openapi":  "3.1.0",
		"info":     object{"title": "Airlift", "version": resource.APIVersion},
		"paths":    paths,
		"security": []object{{"token": []string{}}},
		"components": object{
			"schemas":         schemas,
			"securitySchemes": object{"token": object{"type": "http", "scheme": "bearer"}},
		},
	}, d.err
}

func inJSON(description string, s *jsonschema.Schema) object {
	return object{"description": description, "content": object{"application/json": object{"schema": s}}}
}

func (d *describer) content(description string, value any, kind string) object {
	if _, raw := value.(Bytes); raw {
		return object{"description": description, "content": object{"application/octet-stream": object{}}}
	}
	return inJSON(description, d.of(value, kind))
}

func (d *describer) operation(r Route) object {
	parameters := []object{}
	for _, found := range pathParameter.FindAllStringSubmatch(r.Path, -1) {
		parameters = append(parameters, object{
			"name": found[1], "in": "path", "required": true, "schema": object{"type": "string"},
		})
	}
	for _, name := range r.Parameters {
		p := object{"name": name, "in": "query", "schema": object{"type": "string"}}
		if name == "labels" {
			p["style"] = "deepObject"
			p["explode"] = true
			p["schema"] = d.of(map[string]string{}, "")
		} else if name[0] < 'a' {
			p["in"] = "header"
		}
		parameters = append(parameters, p)
	}
	toID := strings.NewReplacer("/", "-", ".", "-", "{", "by-", "}", "")
	o := object{
		"operationId": strings.ToLower(r.Method) + toID.Replace(r.Path),
		"summary":     r.Summary,
		"parameters":  parameters,
		"responses":   object{"200": d.content("Success", r.Reply, r.Kind), "default": inJSON("An error", d.ref("Error"))},
	}
	if r.Kind != "" {
		o["tags"] = []string{r.Kind}
	}
	if _, applies := r.Body.(api.Apply); applies {
		r.Body = struct {
			Resources []resource.Resource `json:"resources"`
			Prune     *api.Prune          `json:"prune,omitempty"`
		}{}
	}
	if r.Body != nil {
		o["requestBody"] = d.content(r.Summary, r.Body, r.Kind)
	}
	return o
}
