package console

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"airlift.example/airlift/internal/server"
)

const maxLoginForm = 16 << 10

// ownPath keeps a login from leading to another site.
var ownPath = regexp.MustCompile(`^(/[\w-]+)+$`)

type loginPage struct {
	Code, Next, Refusal string
	// Automatic has the page send its code without a click.
	Automatic bool
}

func (c *console) cookie(secret string, maxAge int) *http.Cookie {
	return &http.Cookie{
		Name: "airlift-" + c.Installation, Value: secret, Path: "/", MaxAge: maxAge,
		HttpOnly: true, SameSite: http.SameSiteStrictMode, Secure: c.Secure,
	}
}

// session returns the secret in the request's cookie, if any.
func (c *console) session(r *http.Request) string {
	cookie, err := r.Cookie(c.cookie("", 0).Name)
	if err != nil {
		return ""
	}
	return cookie.Value
}

func redirectToLogin(w http.ResponseWriter, r *http.Request) {
	target := "/login"
	if ownPath.MatchString(r.URL.Path) {
		target += "?next=" + url.QueryEscape(r.URL.Path)
	}
	http.Redirect(w, r, target, http.StatusSeeOther)
}

// showLogin does not use up a link's code, since a chat program or a terminal may fetch a link to preview it.
func (c *console) showLogin(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	// A link on another site must not log the visitor in as someone else without a click.
	openedByHand := r.Header.Get("Sec-Fetch-Site") == "none"
	c.render(w, "login", 0, loginPage{Code: query.Get("code"), Next: query.Get("next"), Automatic: openedByHand})
}

func (c *console) logIn(w http.ResponseWriter, r *http.Request) {
	if err := readForm(w, r, maxLoginForm); err != nil {
		c.render(w, "login", http.StatusBadRequest, loginPage{Refusal: "that is too long for a token"})
		return
	}
	next := r.PostForm.Get("next")
	secret, refusal, err := c.Server.LogIn(r.Context(), server.Credentials{
		Code: r.PostForm.Get("code"), Token: strings.TrimSpace(r.PostForm.Get("token")), From: r.RemoteAddr,
	})
	switch {
	case err != nil:
		c.Log.Error("a login to the console failed", "error", err)
		const failure = "the daemon cannot store the session; its log says why"
		c.render(w, "login", http.StatusInternalServerError, loginPage{Next: next, Refusal: failure})
	case refusal != "":
		c.render(w, "login", http.StatusUnauthorized, loginPage{Next: next, Refusal: refusal})
	default:
		if !ownPath.MatchString(next) {
			next = "/"
		}
		http.SetCookie(w, c.cookie(secret, int(server.SessionLifetime.Seconds())))
		http.Redirect(w, r, next, http.StatusSeeOther)
	}
}

func (c *console) logOut(w http.ResponseWriter, r *http.Request) {
	http.SetCookie(w, c.cookie("", -1))
	if err := c.Server.LogOut(r.Context(), c.session(r)); err != nil {
		c.Log.Error("a logout from the console failed", "error", err)
		const failure = "this browser has forgotten the session, but the daemon cannot end it; its log says why"
		c.render(w, "login", http.StatusInternalServerError, loginPage{Refusal: failure})
		return
	}
	http.Redirect(w, r, "/login", http.StatusSeeOther)
}
