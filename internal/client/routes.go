package client

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/selector"
)

// Filter narrows a list. Its zero value is everything.
type Filter struct {
	Name     string
	FolderID string
	// Selectors are label selectors, all of which must hold.
	Selectors []string
}

// Submission encodes as an api.Apply.
type Submission struct {
	Resources []*resource.Resource `json:"resources"`
	Prune     *api.Prune           `json:"prune,omitempty"`
}

// Apply submits whole resources, all or none.
func (c *Client) Apply(ctx context.Context, resources ...*resource.Resource) ([]api.Result, error) {
	return c.Submit(ctx, Submission{Resources: resources})
}

// Submit is Apply for a submission that may prune.
func (c *Client) Submit(ctx context.Context, s Submission) ([]api.Result, error) {
	var reply api.Applied
	err := c.Call(ctx, http.MethodPost, "/apply", s, &reply)
	return reply.Results, err
}

// Plan tells what Submit would do.
func (c *Client) Plan(ctx context.Context, s Submission) ([]api.Plan, error) {
	var reply api.Plans
	err := c.Call(ctx, http.MethodPost, "/plan", s, &reply)
	return reply.Plans, err
}

// Post calls one of a resource's operations or actions. body is nil for a verb that has none.
func (c *Client) Post(ctx context.Context, kind resource.Kind, id, verb string, body, reply any) error {
	return c.Call(ctx, http.MethodPost, Path(kind, id)+"/"+verb, body, reply)
}

// Path is a resource's route, below the API's prefix.
func Path(kind resource.Kind, id string) string { return "/" + kind.Segment + "/" + url.PathEscape(id) }

// Get returns the resource with the id.
func (c *Client) Get(ctx context.Context, kind resource.Kind, id string) (*resource.Resource, error) {
	return c.One(ctx, http.MethodGet, fmt.Sprintf("%s?secrets=%t", Path(kind, id), c.secrets))
}

// One calls a route whose reply is an api.One.
func (c *Client) One(ctx context.Context, method, path string) (*resource.Resource, error) {
	var reply struct{ Resource json.RawMessage }
	if err := c.Call(ctx, method, path, nil, &reply); err != nil {
		return nil, err
	}
	return c.Kinds.Read(reply.Resource)
}

// List returns the resources of a kind that pass the filter.
func (c *Client) List(ctx context.Context, kind resource.Kind, filter Filter) ([]*resource.Resource, error) {
	query := url.Values{"name": {filter.Name}, "folderId": {filter.FolderID}, "secrets": {fmt.Sprint(c.secrets)}}
	labels, err := selector.Parse(filter.Selectors...)
	if err != nil {
		return nil, err
	}
	query["labelSelector"] = filter.Selectors
	var reply struct{ Resources []json.RawMessage }
	err = c.Call(ctx, http.MethodGet, "/"+kind.Segment+"/get-by-labels?"+query.Encode(), nil, &reply)
	if err != nil {
		return nil, err
	}
	listed := []*resource.Resource{}
	for _, text := range reply.Resources {
		r, err := c.Kinds.Read(text)
		if err != nil {
			return nil, err
		}
		// An earlier daemon ignores labelSelector.
		if labels.Matches(r.Metadata.Labels) {
			listed = append(listed, r)
		}
	}
	return listed, nil
}

// Delete asks for a resource to be deleted.
func (c *Client) Delete(ctx context.Context, kind resource.Kind, id string, abandon bool) (api.Accepted, error) {
	var reply api.Accepted
	err := c.Call(ctx, http.MethodDelete, fmt.Sprintf("%s?abandon=%t", Path(kind, id), abandon), nil, &reply)
	return reply, err
}

// Succeeded polls a request. One that has failed gives an error with the code UnableToReconcile.
func (c *Client) Succeeded(ctx context.Context, kind resource.Kind, requestID string) (bool, error) {
	var reply api.Outcome
	err := c.Call(ctx, http.MethodGet, "/"+kind.Segment+"/request/"+url.PathEscape(requestID), nil, &reply)
	return reply.Succeeded, err
}

// Events returns the events past a cursor: a resource's, or with an empty id those of all.
func (c *Client) Events(ctx context.Context, resourceID string, after int64) (api.Events, error) {
	path := fmt.Sprintf("/events?resourceId=%s&after=%d", url.QueryEscape(resourceID), after)
	var reply api.Events
	err := c.Call(ctx, http.MethodGet, path, nil, &reply)
	return reply, err
}

// LastEvents returns up to that many of the newest events: a resource's, or with an empty id those of all.
func (c *Client) LastEvents(ctx context.Context, resourceID string, count int) (api.Events, error) {
	path := fmt.Sprintf("/events?resourceId=%s&tail=%d", url.QueryEscape(resourceID), count)
	var reply api.Events
	err := c.Call(ctx, http.MethodGet, path, nil, &reply)
	return reply, err
}

// Follow is Events for those that are yet to come, too. It sends each as it comes, and returns only with an error.
func (c *Client) Follow(ctx context.Context, resourceID string, after int64, events chan<- resource.Event) error {
	path := fmt.Sprintf("/events?follow=true&resourceId=%s&after=%d", url.QueryEscape(resourceID), after)
	stream, err := c.Open(ctx, http.MethodGet, path, nil)
	if err != nil {
		return err
	}
	defer stream.Close()
	lines := bufio.NewReader(stream)
	for {
		line, err := lines.ReadString('\n')
		if err != nil {
			return fmt.Errorf("%w at %s: %w", ErrUnreachable, c.Server, err)
		}
		event, ok := parseEvent(line)
		if !ok {
			continue
		}
		select {
		case events <- event:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// parseEvent reads one line of a stream of server-sent events.
func parseEvent(line string) (event resource.Event, ok bool) {
	data, ok := strings.CutPrefix(line, "data: ")
	if !ok {
		return event, false
	}
	err := json.Unmarshal([]byte(data), &event)
	return event, err == nil
}

// AuditLog returns the next entries past a cursor.
func (c *Client) AuditLog(ctx context.Context, after int64) (reply api.AuditLog, err error) {
	err = c.Call(ctx, http.MethodGet, fmt.Sprintf("/audit?after=%d", after), nil, &reply)
	return reply, err
}

// EventCursor returns the cursor past which only future events lie.
func (c *Client) EventCursor(ctx context.Context) (int64, error) {
	var reply api.Events
	err := c.Call(ctx, http.MethodGet, "/events?after=now", nil, &reply)
	return reply.Cursor, err
}
