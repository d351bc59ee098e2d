package frontends

import (
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/html"
)

// browser follows links and submits forms, and runs no script.
type browser struct {
	*site
	cookies *cookiejar.Jar
	// header is added to each request.
	header http.Header

	at       *url.URL
	response *httptest.ResponseRecorder
	page     *html.Node
	// typed overrides the values of the page's form.
	typed url.Values
}

func (s *site) newBrowser() *browser {
	cookies, err := cookiejar.New(nil)
	require.NoError(s, err)
	at, err := url.Parse(publicURL)
	require.NoError(s, err)
	return &browser{site: s, cookies: cookies, at: at, header: http.Header{}}
}

// logIn pastes a token.
func (s *site) logIn(token string) *browser {
	b := s.newBrowser().open("/").fill("token", token).press("Log in")
	require.Equal(s, "/", b.at.Path, b.text())
	return b
}

func (b *browser) open(target string) *browser { return b.send(http.MethodGet, target, nil) }

func (b *browser) send(method, target string, form url.Values) *browser {
	var err error
	b.at, err = b.at.Parse(target)
	require.NoError(b, err)
	b.at.Fragment = ""
	request := httptest.NewRequestWithContext(b.Context(), method, b.at.String(), strings.NewReader(form.Encode()))
	request.Header = b.header.Clone()
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for _, cookie := range b.cookies.Cookies(b.at) {
		request.AddCookie(cookie)
	}
	b.response = httptest.NewRecorder()
	b.ServeTCP(b.response, request)
	b.cookies.SetCookies(b.at, b.response.Result().Cookies())
	if b.response.Code == http.StatusSeeOther {
		return b.open(b.response.Header().Get("Location"))
	}
	b.page, err = html.Parse(strings.NewReader(b.response.Body.String()))
	require.NoError(b, err)
	b.typed = url.Values{}
	return b
}

func elements(under *html.Node, names ...string) []*html.Node {
	var found []*html.Node
	for node := range under.Descendants() {
		if node.Type == html.ElementNode && slices.Contains(names, node.Data) {
			found = append(found, node)
		}
	}
	return found
}

func attribute(node *html.Node, name string) (string, bool) {
	for _, a := range node.Attr {
		if a.Key == name {
			return a.Val, true
		}
	}
	return "", false
}

func valueOf(node *html.Node, name string) string {
	value, _ := attribute(node, name)
	return value
}

func textOf(under *html.Node) string {
	var words []string
	for node := range under.Descendants() {
		if node.Type == html.TextNode {
			words = append(words, strings.Fields(node.Data)...)
		}
	}
	return strings.Join(words, " ")
}

func (b *browser) text() string { return textOf(b.page) }

// last returns the last element of that name whose text this is.
func (b *browser) last(name, text string) *html.Node {
	b.Helper()
	for _, node := range slices.Backward(elements(b.page, name)) {
		if textOf(node) == text {
			return node
		}
	}
	require.FailNow(b, "not on the page", "no <%s> %q at %s: %s", name, text, b.at, b.text())
	return nil
}

func (b *browser) follow(texts ...string) *browser {
	b.Helper()
	for _, text := range texts {
		b.open(valueOf(b.last("a", text), "href"))
	}
	return b
}

func (b *browser) fill(name string, values ...string) *browser {
	b.typed[name] = values
	return b
}

// press submits the form of each button in turn.
func (b *browser) press(texts ...string) *browser {
	b.Helper()
	for _, text := range texts {
		button := b.last("button", text)
		form := button
		for form.Data != "form" {
			form = form.Parent
		}
		values := valuesOf(form)
		for name, typed := range b.typed {
			_, exists := values[name]
			require.True(b, exists, "the form at %s has no field %s", b.at, name)
			values[name] = typed
		}
		values.Set(valueOf(button, "name"), valueOf(button, "value"))
		b.send(http.MethodPost, valueOf(form, "action"), values)
	}
	return b
}

// valuesOf returns what a browser would send. A field that sends nothing has a key without values.
func valuesOf(form *html.Node) url.Values {
	values := url.Values{}
	for _, control := range elements(form, "input", "select", "textarea") {
		name := valueOf(control, "name")
		_, checked := attribute(control, "checked")
		switch kind := valueOf(control, "type"); {
		case control.Data == "textarea" && control.FirstChild != nil:
			values.Add(name, strings.ReplaceAll(control.FirstChild.Data, "\n", "\r\n"))
		case control.Data == "select":
			values.Set(name, "")
			for _, option := range elements(control, "option") {
				if _, selected := attribute(option, "selected"); selected {
					values.Set(name, valueOf(option, "value"))
				}
			}
		case (kind == "checkbox" || kind == "radio") && !checked:
			values[name] = append([]string{}, values[name]...)
		default:
			values.Add(name, valueOf(control, "value"))
		}
	}
	return values
}

// field returns the value that a field shows, and the notes that stand at it.
func (b *browser) field(name string) (value, notes string) {
	for _, node := range elements(b.page, "div") {
		if valueOf(node, "id") == name+"-notes" {
			notes = textOf(node)
		}
	}
	return valuesOf(b.page).Get(name), notes
}

// crawl visits each page that links lead to.
func (b *browser) crawl(visit func()) {
	const mostPages = 1000
	queue := []string{"/"}
	for i := 0; i < len(queue); i++ {
		require.Less(b, i, mostPages)
		b.open(queue[i])
		links := elements(b.page, "a")
		from := b.at
		visit()
		for _, link := range links {
			target, err := from.Parse(valueOf(link, "href"))
			require.NoError(b, err)
			require.Equal(b, from.Host, target.Host)
			if !slices.Contains(queue, target.RequestURI()) {
				queue = append(queue, target.RequestURI())
			}
		}
	}
}
