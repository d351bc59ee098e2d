package console

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/resource"
)

// Visit is one request of a visitor who is logged in.
type Visit struct {
	// API has the visitor's rights.
	API *client.Client

	console *console
	request *http.Request
	// rights include those on the resource that the page is about.
	rights api.Rights
	names  func(kind, id string) string
	// accepted is the operation that the visit has asked for.
	accepted api.Accepted
}

// begin returns a Visit even with an error, for the frame of the page that tells of it.
func (c *console) begin(r *http.Request) (*Visit, error) {
	v := &Visit{console: c, request: r}
	var err error
	v.API, err = client.New(client.Config{
		Server: "http://daemon", Token: c.session(r), Transport: client.InProcess(c.api), Kinds: c.Kinds.Kinds(),
	})
	if err != nil {
		return v, err
	}
	v.names = v.API.Names(r.Context())
	v.rights, err = v.API.Rights(r.Context(), r.PathValue("id"))
	return v, err
}

// Context ends when the browser has gone.
func (v *Visit) Context() context.Context { return v.request.Context() }

// May tells whether the visitor has the right on some resources of a kind.
func (v *Visit) May(action access.Action, kind string) bool {
	return slices.Contains(v.rights.Kinds[kind], string(action))
}

// MayHere tells whether the visitor has the right on the resource that the page is about.
func (v *Visit) MayHere(action access.Action) bool {
	return slices.Contains(v.rights.Resource, string(action))
}

// Post calls one of a resource's actions or, with a nil reply, one of its operations.
func (v *Visit) Post(r *resource.Resource, verb string, body, reply any) error {
	if reply == nil {
		reply = &v.accepted
	}
	return v.API.Post(v.Context(), v.API.Kinds.Named(r.Kind), r.Metadata.ID, verb, body, reply)
}

// WithSecrets reads a resource again. The audit log records that.
func (v *Visit) WithSecrets(r *resource.Resource) (*resource.Resource, error) {
	return v.API.WithSecrets().Get(v.Context(), v.API.Kinds.Named(r.Kind), r.Metadata.ID)
}

// ListURL is that of a kind's list.
func (v *Visit) ListURL(kind string) string { return v.pagesOf(kind).url() }

// URL is that of a resource's page. The resource's id may be followed by a tab.
func (v *Visit) URL(kind string, parts ...string) string {
	path := v.ListURL(kind)
	for _, part := range parts {
		path += "/" + url.PathEscape(part)
	}
	return path
}

// ActionURL is that of an action. The pairs of path and value fill in its form.
func (v *Visit) ActionURL(r *resource.Resource, action string, pairs ...string) string {
	return v.URL(r.Kind, r.Key(), "do", action) + Query(pairs...)
}

// NewURL is that of the form for a new resource, which the pairs of path and value fill in.
func (v *Visit) NewURL(kind string, pairs ...string) string {
	return v.URL(kind, "new") + Query(pairs...)
}

// Query turns pairs of name and value into the query of a URL, with its question mark.
func Query(pairs ...string) string {
	if len(pairs) == 0 {
		return ""
	}
	query := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		query.Set(pair[0], pair[1])
	}
	return "?" + query.Encode()
}

// LinkTo returns a cell that leads to a resource, if the visitor may see any of its kind.
func (v *Visit) LinkTo(kind, id, text string) Cell {
	if id == "" || !v.May(access.Read, kind) {
		return Cell{Text: text}
	}
	return Cell{Text: text, URL: v.URL(kind, resource.Key(id))}
}

func (v *Visit) pagesOf(kind string) KindPages {
	for _, pages := range v.console.pages {
		if pages.Kind == kind {
			return pages
		}
	}
	return KindPages{}
}

// kind returns the pages of the kind that the path names.
func (v *Visit) kind() (KindPages, error) {
	for _, pages := range v.console.pages {
		if pages.descriptor.Segment == v.request.PathValue("kind") {
			return pages, nil
		}
	}
	return KindPages{}, errNoPage()
}

// target returns the resource that the path names.
func (v *Visit) target() (KindPages, *resource.Resource, error) {
	pages, err := v.kind()
	if err != nil {
		return pages, nil, err
	}
	r, err := v.API.Get(v.Context(), pages.descriptor.Kind, v.request.PathValue("id"))
	return pages, r, err
}

func (v *Visit) posted() bool { return v.request.Method == http.MethodPost }

func forbidden(action access.Action, subject string) error {
	message := "No policy gives you the action " + string(action) + " on " + subject + "."
	return &client.Error{Status: http.StatusForbidden, Message: message}
}

// frame is a page with all that surrounds it.
type frame struct {
	Page
	User, Notice string
	Sections     []section
}

type section struct {
	Title string
	Links []Link
}

func (v *Visit) frame(page Page) frame {
	f := frame{Page: page, User: v.rights.User.Name, Notice: noticeOf(v.request.URL.Query().Get("notice"))}
	add := func(title, text, target string) {
		at := slices.IndexFunc(f.Sections, func(s section) bool { return s.Title == title })
		if at < 0 {
			at = len(f.Sections)
			f.Sections = append(f.Sections, section{Title: title})
		}
		current := strings.HasPrefix(v.request.URL.Path+"/", target+"/")
		f.Sections[at].Links = append(f.Sections[at].Links, Link{Text: text, URL: target, Current: current})
	}
	add("", "Overview", "/")
	mayChange := false
	for _, pages := range v.console.pages {
		if v.May(access.Read, pages.Kind) {
			add(pages.Section, pages.Title, pages.url())
		}
		mayChange = mayChange || v.May(access.Create, pages.Kind) || v.May(access.Update, pages.Kind)
	}
	if mayChange {
		add("More", "Apply YAML", "/apply")
	}
	if v.rights.Audit {
		add("More", "Audit log", "/audit")
	}
	return f
}

// noticeOf takes a word and not the text, so that a link cannot put words in the console's mouth.
func noticeOf(word string) string {
	return map[string]string{
		"applied":  "The changes were accepted.",
		"deleting": "The deletion was accepted. The resource stays listed until it has ended.",
	}[word]
}
