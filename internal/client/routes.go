package client

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/kinds/iam"
	"airlift.example/airlift/internal/kinds/machine"
	"airlift.example/airlift/internal/kinds/openvpn"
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

// Apply submits whole resources, all or none.
func (c *Client) Apply(ctx context.Context, resources ...*resource.Resource) ([]api.Result, error) {
	var reply api.Applied
	err := c.call(ctx, http.MethodPost, "/apply", submission{resources}, &reply)
	return reply.Results, err
}

// Plan tells what Apply would do.
func (c *Client) Plan(ctx context.Context, resources ...*resource.Resource) ([]api.Plan, error) {
	var reply api.Plans
	err := c.call(ctx, http.MethodPost, "/plan", submission{resources}, &reply)
	return reply.Plans, err
}

// submission encodes as an api.Apply.
type submission struct {
	Resources []*resource.Resource `json:"resources"`
}

// Order asks for an operation. arguments is nil for a verb that has none.
func (c *Client) Order(ctx context.Context, kind resource.Kind, id, verb string, arguments any) (reply api.Accepted, err error) {
	err = c.call(ctx, http.MethodPost, "/"+kind.Segment+"/"+url.PathEscape(id)+"/"+verb, arguments, &reply)
	return reply, err
}

// Link returns a download link for an OpenVpnUser.
func (c *Client) Link(ctx context.Context, userID string, ttl time.Duration) (reply openvpn.Link, err error) {
	err = c.call(ctx, http.MethodPost, "/open-vpn-user/"+url.PathEscape(userID)+"/link", openvpn.LinkRequest{TTL: ttl.String()}, &reply)
	return reply, err
}

// Check runs the preflight on a Machine.
func (c *Client) Check(ctx context.Context, machineID string) (reply machine.Check, err error) {
	err = c.call(ctx, http.MethodPost, "/machine/"+url.PathEscape(machineID)+"/check", nil, &reply)
	return reply, err
}

// Get returns the resource with the id.
func (c *Client) Get(ctx context.Context, kind resource.Kind, id string) (*resource.Resource, error) {
	return c.one(ctx, http.MethodGet, fmt.Sprintf("/%s/%s?secrets=%t", kind.Segment, url.PathEscape(id), c.secrets))
}

// one calls a route whose reply is an api.One.
func (c *Client) one(ctx context.Context, method, path string) (*resource.Resource, error) {
	var reply struct{ Resource json.RawMessage }
	if err := c.call(ctx, method, path, nil, &reply); err != nil {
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
	err = c.call(ctx, http.MethodGet, "/"+kind.Segment+"/get-by-labels?"+query.Encode(), nil, &reply)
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
func (c *Client) Delete(ctx context.Context, kind resource.Kind, id string, abandon bool) (reply api.Accepted, err error) {
	err = c.call(ctx, http.MethodDelete, fmt.Sprintf("/%s/%s?abandon=%t", kind.Segment, url.PathEscape(id), abandon), nil, &reply)
	return reply, err
}

// Succeeded polls a request. One that has failed gives an error with the code UnableToReconcile.
func (c *Client) Succeeded(ctx context.Context, kind resource.Kind, requestID string) (bool, error) {
	var reply api.Outcome
	err := c.call(ctx, http.MethodGet, "/"+kind.Segment+"/request/"+url.PathEscape(requestID), nil, &reply)
	return reply.Succeeded, err
}

// Events returns the events past a cursor: a resource's, or with an empty id those of all.
func (c *Client) Events(ctx context.Context, resourceID string, after int64) (reply api.Events, err error) {
	err = c.call(ctx, http.MethodGet, fmt.Sprintf("/events?resourceId=%s&after=%d", url.QueryEscape(resourceID), after), nil, &reply)
	return reply, err
}

// Follow sends the events past a cursor, of all resources, as they come. It returns only with an error.
func (c *Client) Follow(ctx context.Context, after int64, events chan<- resource.Event) error {
	stream, err := c.open(ctx, http.MethodGet, fmt.Sprintf("/events?follow=true&after=%d", after), nil)
	if err != nil {
		return err
	}
	defer stream.Close()
	for lines := bufio.NewReader(stream); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			return fmt.Errorf("%w at %s: %w", ErrUnreachable, c.Server, err)
		}
		var event resource.Event
		if data, ok := strings.CutPrefix(line, "data: "); ok && json.Unmarshal([]byte(data), &event) == nil {
			select {
			case events <- event:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
}

// AuditLog returns the next entries past a cursor.
func (c *Client) AuditLog(ctx context.Context, after int64) (reply api.AuditLog, err error) {
	err = c.call(ctx, http.MethodGet, fmt.Sprintf("/audit?after=%d", after), nil, &reply)
	return reply, err
}

// EventCursor returns the cursor past which only future events lie.
func (c *Client) EventCursor(ctx context.Context) (int64, error) {
	var reply api.Events
	err := c.call(ctx, http.MethodGet, "/events?after=now", nil, &reply)
	return reply.Cursor, err
}

// IssueToken returns a new secret for a UserToken. Its earlier one stops working.
func (c *Client) IssueToken(ctx context.Context, id string) (string, error) {
	token, err := c.one(ctx, http.MethodPost, "/user-token/"+url.PathEscape(id)+"/issue")
	if err != nil {
		return "", err
	}
	return resource.StatusOrZero[iam.TokenStatus](token).Token, nil
}
