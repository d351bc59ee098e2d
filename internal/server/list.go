package server

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/selector"
	"airlift.example/airlift/internal/store"
)

const maxPageSize = 100

// listing is a list's filter and position. Encoded, it is the enumerator id, so
// that the daemon keeps nothing between pages.
type listing struct {
	After     string            `json:"after"`
	Name      string            `json:"name,omitempty"`
	FolderID  string            `json:"folderId,omitempty"`
	Labels    map[string]string `json:"labels,omitempty"`
	Selectors []string          `json:"selectors,omitempty"`
}

func (s *Server) list(c Call) (any, error) {
	// URL.Query would drop a filter that it cannot read, and so list too much.
	query, err := url.ParseQuery(c.URL.RawQuery)
	if err != nil {
		return nil, BadData("the query is not percent-encoded: %s", err)
	}
	size, err := pageSize(query.Get("maxPageSize"))
	if err != nil {
		return nil, err
	}
	l, err := parseListing(query)
	if err != nil {
		return nil, err
	}
	var page api.Page
	var shown showing
	err = c.Read(func(tx *store.Tx, rights access.Rights) (err error) {
		page, err = l.page(tx, rights, c.kind, size)
		if err != nil {
			return err
		}
		for _, r := range page.Resources {
			if err := shown.add(c, tx, rights, r); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return page, s.record(c, showing{secrets: shown.secrets})
}

// pageSize is 0, meaning everything, if none is asked for: Terraform reads only one page.
func pageSize(text string) (int, error) {
	if text == "" {
		return 0, nil
	}
	size, err := strconv.Atoi(text)
	if err != nil || size < 1 {
		return 0, BadData("maxPageSize: %q is not a number from 1 to %d", text, maxPageSize)
	}
	if size > maxPageSize {
		return 0, fail(http.StatusBadRequest, api.CodePageSizeTooBig, "maxPageSize: %d is the most", maxPageSize)
	}
	return size, nil
}

func parseListing(query url.Values) (listing, error) {
	var l listing
	if id := query.Get("enumeratorId"); id != "" {
		text, err := base64.RawURLEncoding.DecodeString(id)
		if err != nil || json.Unmarshal(text, &l) != nil || !resource.IsID(l.After) {
			return l, fail(http.StatusUnprocessableEntity, api.CodeEnumeratorNotFound,
				"enumeratorId: %q is not from an earlier page", id)
		}
		return l, nil
	}
	l = listing{Name: query.Get("name"), FolderID: query.Get("folderId"), Labels: map[string]string{}}
	l.Selectors = query["labelSelector"]
	for parameter := range query {
		if key, ok := strings.CutPrefix(parameter, "labels["); ok {
			l.Labels[strings.TrimSuffix(key, "]")] = query.Get(parameter)
		} else if key, ok := strings.CutPrefix(parameter, "label."); ok {
			l.Labels[key] = query.Get(parameter)
		}
	}
	return l, nil
}

func (l listing) page(tx *store.Tx, rights access.Rights, kind string, size int) (api.Page, error) {
	page := api.Page{Resources: []*resource.Resource{}}
	labels, err := l.selector()
	if err != nil {
		return page, err
	}
	for after := l.After; ; {
		batch, err := l.candidates(tx, kind, labels, after)
		if err != nil || len(batch) == 0 {
			return page, err
		}
		for _, r := range batch {
			after = r.Key()
			inFolder := l.FolderID == "" || resource.Key(l.FolderID) == resource.Key(r.Metadata.FolderID)
			if !inFolder || !labels.Matches(r.Metadata.Labels) || !rights.Allow(access.Read, r) {
				continue
			}
			if size > 0 && len(page.Resources) == size {
				text, err := json.Marshal(l)
				page.Pagination.EnumeratorID = new(base64.RawURLEncoding.EncodeToString(text))
				return page, err
			}
			page.Resources = append(page.Resources, r)
			l.After = r.Key()
		}
	}
}

// candidates uses the index that is likely to leave the fewest.
func (l listing) candidates(
	tx *store.Tx,
	kind string,
	labels selector.Selector,
	after string,
) ([]*resource.Resource, error) {
	if l.Name == "" && len(labels.Required()) > 0 {
		return tx.PageByLabels(kind, labels, after, maxPageSize+1)
	}
	return tx.Page(kind, l.Name, l.FolderID, after, maxPageSize+1)
}

func (l listing) selector() (selector.Selector, error) {
	labels, err := selector.Parse(l.Selectors...)
	if err != nil {
		return nil, BadData("labelSelector: %s", err)
	}
	for key, pattern := range l.Labels {
		labels = append(labels, selector.OneOf(key, pattern))
	}
	return labels, nil
}
