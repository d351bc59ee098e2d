package client

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"

	"airlift.example/airlift/internal/api"
)

// Query narrows a search. A field that is not set lets all pass.
type Query struct {
	Kind, FolderID string
	// Text is a part of the name, or an id.
	Text     string
	Selector string
	// RefersTo is the id of a resource to which they must refer.
	RefersTo  string
	Unclaimed bool
	// Concern is api.ConcernAttention or api.ConcernWorking.
	Concern string
	// Without a Limit, a page has as many as the daemon allows.
	Offset, Limit int
}

// Search returns one page of the resources that match.
func (c *Client) Search(ctx context.Context, q Query) (api.Found, error) {
	query := url.Values{
		"kind": {q.Kind}, "folderId": {q.FolderID}, "text": {q.Text}, "refersTo": {q.RefersTo}, "concern": {q.Concern},
		"unclaimed": {strconv.FormatBool(q.Unclaimed)}, "offset": {strconv.Itoa(q.Offset)},
	}
	if q.Selector != "" {
		query.Set("labelSelector", q.Selector)
	}
	if q.Limit > 0 {
		query.Set("maxPageSize", strconv.Itoa(q.Limit))
	}
	var reply struct {
		Resources []json.RawMessage
		Total     int
	}
	if err := c.Call(ctx, http.MethodGet, "/search?"+query.Encode(), nil, &reply); err != nil {
		return api.Found{}, err
	}
	found := api.Found{Total: reply.Total}
	for _, text := range reply.Resources {
		r, err := c.Kinds.Read(text)
		if err != nil {
			return api.Found{}, err
		}
		found.Resources = append(found.Resources, r)
	}
	return found, nil
}

// Rights returns the caller's, and with an id also those on that resource.
func (c *Client) Rights(ctx context.Context, resourceID string) (reply api.Rights, err error) {
	err = c.Call(ctx, http.MethodGet, "/rights?resourceId="+url.QueryEscape(resourceID), nil, &reply)
	return reply, err
}

// Daemon tells of the daemon itself.
func (c *Client) Daemon(ctx context.Context) (reply api.Daemon, err error) {
	err = c.Call(ctx, http.MethodGet, "/daemon", nil, &reply)
	return reply, err
}
