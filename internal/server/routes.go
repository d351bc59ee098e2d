package server

import (
	"net/http"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/schema"
)

// table collects routes.
type table struct {
	// kind is zero for the routes that belong to none.
	kind   resource.Kind
	routes []Route
}

// line is a route's description, without the parts that its table adds.
type line = schema.Route

func (t *table) add(method, path, audit string, serve Handler, described line) {
	described.Method = method
	described.Path = path
	if t.kind.Name != "" {
		described.Path = "/" + t.kind.Segment + path
		described.Kind = t.kind.Name
	}
	t.routes = append(t.routes, Route{Route: described, Audit: audit, Serve: serve})
}

func (t *table) get(path string, serve Handler, described line) {
	t.add(http.MethodGet, path, "", serve, described)
}

func (s *Server) routes() []Route {
	kinds := s.Store.Kinds()
	var t table
	for _, kind := range kinds {
		t.routes = append(t.routes, s.routesOf(kind)...)
	}
	t.add(http.MethodPost, "/apply", "apply", s.apply, line{
		Summary: "Create or update whole resources, all or none", Body: api.Apply{}, Reply: api.Applied{},
		Parameters: []string{"If-Match", "If-None-Match"},
	})
	t.add(http.MethodPost, "/plan", "", s.plan, line{
		Summary: "Tell what apply would do", Body: api.Apply{}, Reply: api.Plans{},
		Parameters: []string{"If-Match", "If-None-Match"},
	})
	t.get("/events", s.events, line{
		Summary: "List events, or with follow=true stream them as text/event-stream",
		Reply:   api.Events{}, Parameters: []string{"resourceId", "after", "follow", "tail"},
	})
	t.get("/audit", s.audit, line{
		Summary: "Read the audit log, forwards or backwards",
		Reply:   api.AuditLog{}, Parameters: []string{"after", "before", "maxPageSize"},
	})
	t.get("/search", s.search, line{
		Summary: "Find resources of any kind, in the order of their names", Reply: api.Found{},
		Parameters: []string{
			"kind", "text", "labelSelector", "folderId", "refersTo", "unclaimed", "concern", "offset", "maxPageSize",
		},
	})
	t.get("/changes", s.changes, line{Summary: "List the most recent requests", Reply: api.Changes{}})
	t.get("/rights", s.rights, line{
		Summary: "Tell who the caller is, and what it may do", Reply: api.Rights{}, Parameters: []string{"resourceId"},
	})
	t.get(
		"/daemon",
		s.daemon,
		line{Summary: "Tell the daemon's own problems and its bundle's content", Reply: api.Daemon{}},
	)
	t.add(http.MethodPost, "/console-link", "consoleLink", s.consoleLink, line{
		Summary: "Make a link that logs in to the console once", Reply: api.ConsoleLink{},
	})
	t.routes = append(t.routes, s.More...)
	t.get("/targets", s.targets, line{
		Summary: "List the metrics endpoints of hosts, for Prometheus's http_sd_configs",
		Reply:   []api.TargetGroup{}, Parameters: []string{"vpc"},
	})

	arrays := func(Call) (any, error) { return kinds.Arrays(), nil }
	t.get("/internal/transaction-spec", arrays, line{Summary: "List the arrays of a transaction", Reply: []string{}})
	manifests := func(Call) (any, error) { return schema.Manifest(kinds) }
	t.get("/schema.json", manifests, line{Summary: "Get the JSON Schema of manifests", Reply: map[string]any{}})
	document := func(Call) (any, error) {
		var described []schema.Route
		for _, r := range t.routes {
			described = append(described, r.Route)
		}
		return schema.OpenAPI(kinds, described)
	}
	t.get("/openapi.json", document, line{Summary: "Get this document", Reply: map[string]any{}})

	for i, r := range t.routes {
		t.routes[i].Serve = s.auditingRefusals(r)
	}
	return t.routes
}

func (s *Server) routesOf(kind resource.Kind) []Route {
	t := table{kind: kind}
	t.add(http.MethodPut, "", "apply", s.put, line{
		Summary: "Create or update by metadata.id",
		Body:    &resource.Resource{}, Reply: api.Accepted{}, Parameters: []string{"If-Match"},
	})
	t.get("/{id}", s.get, line{Summary: "Get one", Reply: api.One{}, Parameters: []string{"secrets"}})
	t.add(http.MethodDelete, "/{id}", "delete", s.delete, line{
		Summary: "Delete one", Reply: api.Accepted{}, Parameters: []string{"If-Match", "abandon"},
	})
	t.get("/get-by-labels", s.list, line{
		Summary: "List them", Reply: api.Page{},
		Parameters: []string{"labels", "labelSelector", "name", "folderId", "maxPageSize", "enumeratorId", "secrets"},
	})
	t.get("/request/{requestId}", s.outcome, line{Summary: "Poll a request", Reply: api.Outcome{}})
	t.add(http.MethodPost, "/{id}/"+api.VerbObserve, "", s.observe, line{
		Summary: "Ask for a fresh observation", Reply: struct{}{},
	})

	operation := func(verb, summary string, body any) {
		t.add(http.MethodPost, "/{id}/"+verb, verb, s.order(verb), line{Summary: summary, Body: body, Reply: api.Accepted{}})
	}
	if kind.Hosted {
		operation(api.VerbPause, "Stop all work on its hosts", nil)
		operation(api.VerbResume, "Let that work go on", nil)
	}
	for name, verb := range s.Admission.Rules[kind.Name].Verbs {
		operation(name, verb.Summary, verb.Body)
	}
	for name, action := range s.APIs[kind.Name].Actions {
		audit := name
		if action.Needs == access.Read {
			audit = ""
		}
		t.add(http.MethodPost, "/{id}/"+name, audit, s.act(name, action), line{
			Summary: action.Summary, Body: action.Body, Reply: action.Reply,
		})
	}
	return append(t.routes, s.APIs[kind.Name].Routes...)
}
