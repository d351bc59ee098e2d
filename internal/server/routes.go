package server

import (
	"maps"
	"slices"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/schema"
)

// route is one line of the API: what serves it, and what the OpenAPI document says of it.
type route struct {
	schema.Route
	serve handler
}

func (s *Server) routes() []route {
	var all []route
	for _, kind := range resource.Kinds() {
		all = append(all, s.routesOf(kind)...)
	}
	add := func(method, path, summary string, body, reply any, serve handler, parameters ...string) {
		all = append(all, route{schema.Route{Method: method, Path: path, Summary: summary, Body: body, Reply: reply, Parameters: parameters}, serve})
	}
	add("POST", "/apply", "Create or update whole resources, all or none", api.Apply{}, api.Applied{}, s.apply)
	add("POST", "/plan", "Tell what apply would do", api.Apply{}, api.Plans{}, s.plan)
	add("GET", "/events", "List events, or with follow=true stream them as text/event-stream", nil, api.Events{}, s.events, "resourceId", "after", "follow")
	add("GET", "/audit", "Read the audit log", nil, api.AuditLog{}, s.audit, "after")
	add("GET", "/targets", "List the metrics endpoints of hosts, for Prometheus's http_sd_configs", nil, []api.TargetGroup{}, s.targets, "vpc")
	add("GET", "/snapshots", "List snapshots", nil, api.Snapshots{}, s.listSnapshots, "clusterId")
	add("GET", "/snapshots/{id}", "Export a snapshot", nil, schema.Bytes{}, s.exportSnapshot)
	add("DELETE", "/snapshots/{id}", "Delete a snapshot", nil, struct{}{}, s.deleteSnapshot)
	add("GET", "/internal/transaction-spec", "List the arrays of a transaction", nil, []string{}, func(call) (any, error) {
		return slices.Sorted(maps.Keys(resource.TransactionArrays())), nil
	})
	add("GET", "/schema.json", "Get the JSON Schema of manifests", nil, map[string]any{}, func(call) (any, error) { return schema.Manifest() })
	add("GET", "/openapi.json", "Get this document", nil, map[string]any{}, func(call) (any, error) {
		var described []schema.Route
		for _, r := range all {
			described = append(described, r.Route)
		}
		return schema.OpenAPI(described)
	})
	for i, r := range all {
		all[i].serve = s.auditingRefusals(r)
	}
	return all
}

func (s *Server) routesOf(kind resource.Kind) (all []route) {
	add := func(method, path, summary string, body, reply any, serve handler, parameters ...string) {
		all = append(all, route{schema.Route{
			Method: method, Path: "/" + kind.Segment + path, Kind: kind.Name, Summary: summary, Body: body, Reply: reply, Parameters: parameters,
		}, serve})
	}
	add("PUT", "", "Create or update by metadata.id", &resource.Resource{}, api.Accepted{}, s.put, "If-Match")
	add("GET", "/{id}", "Get one", nil, api.One{}, s.get, "secrets")
	add("DELETE", "/{id}", "Delete one", nil, api.Accepted{}, s.delete, "If-Match", "abandon")
	add("GET", "/get-by-labels", "List them", nil, api.Page{}, s.list,
		"labels", "labelSelector", "name", "folderId", "maxPageSize", "enumeratorId", "secrets")
	add("GET", "/request/{requestId}", "Poll a request", nil, api.Outcome{}, s.outcome)
	if kind.Name == resource.KindUserToken {
		add("POST", "/{id}/issue", "Give it a new secret, and show that once", nil, api.One{}, s.issueToken)
	}
	if kind.Name == resource.KindEtcd {
		add("POST", "/{id}/import", "Store a snapshot from elsewhere", schema.Bytes{}, resource.Snapshot{}, s.importSnapshot, "time")
	}
	if kind.Hosted {
		add("POST", "/{id}/"+api.VerbPause, "Stop all work on its hosts", nil, api.Accepted{}, s.order(api.VerbPause))
		add("POST", "/{id}/"+api.VerbResume, "Let that work go on", nil, api.Accepted{}, s.order(api.VerbResume))
	}
	for name, verb := range s.Admission.Verbs[kind.Name] {
		add("POST", "/{id}/"+name, verb.Summary, verb.Body, api.Accepted{}, s.order(name))
	}
	for name, action := range s.Actions[kind.Name] {
		add("POST", "/{id}/"+name, action.Summary, action.Body, action.Reply, s.act(name, action))
	}
	return all
}
