// Package console serves the web console.
//
// It reaches the daemon only through the API, with the rights of the visitor's session, so that the API's rules and its
// audit log hold here too. A handler returns a Page, which is plain data, and one set of templates draws all pages.
// Each registered kind gets list, detail and edit pages. A KindPages adds to them, and this package names no kind.
package console

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"errors"
	"html/template"
	"io"
	"log/slog"
	"mime"
	"net/http"
	"time"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/registry"
	"airlift.example/airlift/internal/server"
)

const (
	// maxForm leaves room for a manifest of a megabyte, which is percent-encoded.
	maxForm = 4 << 20
	// contentPolicy allows no inline script or style, so text that did escape into a page could do nothing.
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

//go:embed assets templates
var files embed.FS

// Config is all that a console is made from.
type Config struct {
	Server *server.Server
	Kinds  registry.Descriptors
	Site   Site
	// Installation keeps apart the cookies of daemons on one host, since a browser ignores the port for those.
	Installation string
	// Secure says that browsers use HTTPS, though a proxy may end it.
	Secure bool
	Log    *slog.Logger
}

type console struct {
	Config
	api       http.Handler
	templates *template.Template
	// pages has an entry for each kind, in the order of the menu.
	pages []KindPages
}

// New returns the handler of all paths that are not the API's.
func New(config Config) http.Handler {
	c := &console{Config: config, api: config.Server.Sessions(), pages: completePages(config.Kinds, config.Site.Kinds)}
	c.templates = template.Must(template.New("").Funcs(templateFunctions()).ParseFS(files, "templates/*.html"))
	mux := http.NewServeMux()
	mux.HandleFunc("GET /assets/{file}", serveAsset)
	mux.HandleFunc("GET /login", c.showLogin)
	mux.HandleFunc("POST /login", c.logIn)
	mux.HandleFunc("POST /logout", c.logOut)
	mux.Handle("GET /{$}", c.page(overview))
	mux.Handle("GET /attention", c.page(attention))
	mux.Handle("GET /search", c.page(searchAll))
	mux.Handle("GET /audit", c.page(auditLog))
	mux.Handle("GET /r/{kind}", c.page(list))
	mux.Handle("GET /r/{kind}/{id}", c.page(detail))
	mux.Handle("GET /r/{kind}/{id}/{tab}", c.page(detail))
	for _, method := range []string{"GET ", "POST "} {
		mux.Handle(method+"/apply", c.page(applyManifest))
		mux.Handle(method+"/r/{kind}/new", c.page(create))
		mux.Handle(method+"/r/{kind}/{id}/edit", c.page(edit))
		mux.Handle(method+"/r/{kind}/{id}/do/{action}", c.page(act))
	}
	mux.Handle("/", c.page(func(*Visit) (Page, error) { return Page{}, errNoPage() }))
	return withHeaders(http.NewCrossOriginProtection().Handler(mux))
}

func withHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

func serveAsset(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "max-age=60") // short, since a new Airlift has other files under these names
	http.FileServerFS(files).ServeHTTP(w, r)
}

func errNoPage() error {
	return &client.Error{Status: http.StatusNotFound, Message: "There is no such page."}
}

// page serves a page that needs a session.
func (c *console) page(build func(*Visit) (Page, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v, err := c.begin(r)
		if client.HasStatus(err, http.StatusUnauthorized) {
			redirectToLogin(w, r)
			return
		}
		if err == nil {
			err = readForm(w, r, maxForm)
		}
		var page Page
		if err == nil {
			page, err = build(v)
		}
		if err != nil {
			page = c.errorPage(r.Context(), err)
		}
		switch {
		case page.redirect != "":
			http.Redirect(w, r, page.redirect, http.StatusSeeOther)
		case page.Download != nil:
			sendDownload(w, page.Download)
		default:
			c.render(w, "page", page.status, v.frame(page))
		}
	})
}

func readForm(w http.ResponseWriter, r *http.Request, limit int64) error {
	r.Body = http.MaxBytesReader(w, r.Body, limit)
	err := r.ParseForm()
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		const message = "The form is too large. `airlift apply` takes larger manifests."
		return &client.Error{Status: http.StatusRequestEntityTooLarge, Message: message}
	}
	if err != nil {
		return &client.Error{Status: http.StatusBadRequest, Message: "The form cannot be read: " + err.Error()}
	}
	return nil
}

func (c *console) errorPage(ctx context.Context, err error) Page {
	status := http.StatusInternalServerError
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		status = refusal.Status
	} else if ctx.Err() == nil {
		c.Log.Error("a page of the console failed", "error", err)
	}
	if client.HasCode(err, api.CodeNotFound) {
		status = http.StatusNotFound // the API has another status for that
	}
	return Page{
		Title: http.StatusText(status), status: status,
		Blocks: []Block{{Text: err.Error()}},
	}
}

func (c *console) render(w http.ResponseWriter, name string, status int, data any) {
	var text bytes.Buffer
	if err := c.templates.ExecuteTemplate(&text, name, data); err != nil {
		c.Log.Error("a page of the console cannot be drawn", "error", err)
		http.Error(w, "The page cannot be drawn. The daemon's log says why.", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(cmp.Or(status, http.StatusOK))
	_, _ = text.WriteTo(w) // it fails only if the browser has gone
}

func sendDownload(w http.ResponseWriter, d *Download) {
	defer d.Body.Close()
	// The limit on reading a request would otherwise end a long transfer.
	_ = http.NewResponseController(w).SetReadDeadline(time.Time{})
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": d.Name}))
	if _, err := io.Copy(w, d.Body); err != nil {
		panic(http.ErrAbortHandler) // so that the browser does not keep a part for the whole
	}
}
