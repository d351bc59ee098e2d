package server

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/selector"
	"airlift.example/airlift/internal/store"
)

// search is a filter and a page. It reads in full only the resources on the page.
type search struct {
	store.Query
	// text is in lower case, and is a part of the name or all of the id.
	text          string
	offset, limit int
}

func (s *Server) search(c Call) (any, error) {
	asked, err := parseSearch(s.Store.Kinds(), c.URL.RawQuery)
	if err != nil {
		return nil, err
	}
	found := api.Found{Resources: []*resource.Resource{}}
	err = c.Read(func(tx *store.Tx, rights access.Rights) error {
		rights = rights.RememberingFolders()
		matches, err := asked.run(tx, rights)
		if err != nil {
			return err
		}
		found.Total = len(matches)
		matches = matches[min(asked.offset, len(matches)):]
		shown := showing{noSecrets: true}
		for _, m := range matches[:min(asked.limit, len(matches))] {
			r, err := tx.Get(m.Key())
			if err != nil {
				return err
			}
			if err := shown.add(c, tx, rights, r); err != nil {
				return err
			}
			found.Resources = append(found.Resources, r)
		}
		return nil
	})
	return found, err
}

func parseSearch(kinds resource.Kinds, rawQuery string) (search, error) {
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return search{}, BadData("the query is not percent-encoded: %s", err)
	}
	asked := search{text: strings.ToLower(query.Get("text"))}
	asked.FolderID = query.Get("folderId")
	asked.RefersTo = query.Get("refersTo")
	asked.Unclaimed = query.Get("unclaimed") == "true"
	if name := query.Get("kind"); name != "" {
		kind, err := kinds.Find(name)
		if err != nil {
			return asked, BadData("kind: %s", err)
		}
		asked.Kind = kind.Name
	}
	switch concern := query.Get("concern"); concern {
	case "":
	case api.ConcernAttention:
		asked.LeastConcern = resource.Warned
	case api.ConcernWorking:
		asked.LeastConcern = resource.Working
	default:
		return asked, BadData("concern: %q is neither %s nor %s", concern, api.ConcernAttention, api.ConcernWorking)
	}
	asked.Labels, err = selector.Parse(query["labelSelector"]...)
	if err != nil {
		return asked, BadData("labelSelector: %s", err)
	}
	asked.offset, err = strconv.Atoi(cmp.Or(query.Get("offset"), "0"))
	if err != nil || asked.offset < 0 {
		return asked, BadData("offset: %q is not a number from 0 on", query.Get("offset"))
	}
	asked.limit, err = pageSize(query.Get("maxPageSize"))
	asked.limit = cmp.Or(asked.limit, maxPageSize)
	return asked, err
}

// run returns the matches that the caller may read. With a concern, faults come first, and services before the rest.
func (asked search) run(tx *store.Tx, rights access.Rights) ([]store.Match, error) {
	if asked.Kind != "" && !rights.AllowSomewhere(access.Read, asked.Kind) {
		return nil, nil
	}
	readsAll := rights.AllowEverywhere(access.Read) || rights.AllowAll(access.Read, asked.Kind)
	asked.WithMetadata = !readsAll || len(asked.Labels) > 0
	matches, err := tx.Search(asked.Query)
	if err != nil {
		return nil, err
	}
	matches = slices.DeleteFunc(matches, func(m store.Match) bool {
		return !asked.accepts(m) || !readsAll && !rights.Allow(access.Read, m.Resource)
	})
	if asked.LeastConcern == resource.Settled {
		return matches, nil
	}
	precedence := map[string]int{}
	for _, kind := range tx.Kinds().Hosted() {
		precedence[kind.Name] = 1
	}
	slices.SortStableFunc(matches, func(a, b store.Match) int {
		return cmp.Or(cmp.Compare(b.Concern, a.Concern), cmp.Compare(precedence[b.Kind], precedence[a.Kind]))
	})
	return matches, nil
}

func (asked search) accepts(m store.Match) bool {
	if asked.LeastConcern == resource.Working && m.Concern != resource.Working {
		return false
	}
	named := asked.text == "" || m.Key() == asked.text || strings.Contains(strings.ToLower(m.Metadata.Name), asked.text)
	return named && asked.Labels.Matches(m.Metadata.Labels)
}
