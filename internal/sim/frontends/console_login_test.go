package frontends

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (b *browser) loggedIn() bool { return b.open("/").at.Path == "/" }

func TestLinkLogsInOnceAndForAMinute(t *testing.T) {
	run(t, 0, func(s *site) {
		link := strings.TrimSpace(s.airlift("console"))
		require.True(s, strings.HasPrefix(link, publicURL+"/login?code="), link)
		s.newBrowser().open(link) // as a preview in a chat would
		b := s.newBrowser().open(link)
		assert.NotContains(s, b.response.Body.String(), "data-automatic", "a link on another site needs a click")
		assert.True(s, b.press("Log in").loggedIn())
		assert.Contains(s, s.newBrowser().open(link).press("Log in").text(), "has been used or has expired")

		link = strings.TrimSpace(s.airlift("console"))
		time.Sleep(61 * time.Second)
		assert.False(s, s.newBrowser().open(link).press("Log in").loggedIn())

		reader := s.as(s.token("reader", `{"action": "read", "resources": "Vpc"}`))
		link = strings.TrimSpace(reader.Run(s.Context(), "console").Stdout)
		assert.NotContains(s, s.newBrowser().open(link).press("Log in").text(), "Audit log")
	})
}

func TestSessionEnds(t *testing.T) {
	run(t, 0, func(s *site) {
		token := s.adminToken()
		b := s.logIn(token)
		cookie := b.cookies.Cookies(b.at)
		s.KillDaemon()
		assert.True(s, b.loggedIn(), "another daemon knows the session")
		assert.Equal(s, 1, s.as(cookie[0].Value).Run(s.Context(), "get", "vpc").Status, "a session is no token")

		b.press("Log out")
		b.cookies.SetCookies(b.at, cookie)
		assert.False(s, b.loggedIn(), "the daemon has forgotten it too")

		b = s.logIn(token)
		time.Sleep(12*time.Hour - time.Minute)
		assert.True(s, b.loggedIn())
		time.Sleep(2 * time.Minute)
		assert.False(s, b.loggedIn())

		b = s.logIn(token)
		s.airlift("token", "revoke", "root")
		assert.False(s, b.loggedIn())
		assert.Contains(s, b.fill("token", token).press("Log in").text(), "unknown or was revoked")
		for _, entry := range []string{`"login".*"accepted"`, `"logout"`, `"login".*"refused"`} {
			assert.Regexp(s, entry, s.airlift("audit"))
		}
	})
}

func TestOtherSitesCanDoNothing(t *testing.T) {
	run(t, 0, func(s *site) {
		token := s.adminToken()
		b := s.newBrowser().open("/r/vpc").fill("token", " "+token+"\n").press("Log in")
		assert.Equal(s, "/r/vpc", b.at.Path)
		for _, elsewhere := range []string{"//other.test", "https://other.test", `/\other.test`} {
			b.send(http.MethodPost, "/login", url.Values{"token": {token}, "next": {elsewhere}})
			assert.Equal(s, publicURL+"/", b.at.String())
		}
		assert.Contains(s, b.response.Header().Get("Content-Security-Policy"), "default-src 'none'; script-src 'self';")
		assert.Regexp(s, `; HttpOnly; Secure; SameSite=Strict$`, s.loginCookie(token))

		// A page on another port of the same host gets the cookie sent.
		for name, value := range map[string]string{"Sec-Fetch-Site": "same-site", "Origin": "https://airlift.test:8"} {
			b.header = http.Header{name: {value}}
			b.open("/apply").fill("manifest", "{kind: Vpc, metadata: {name: planted}}").press("Show the plan")
			assert.Equal(s, http.StatusForbidden, b.response.Code)
		}
		b.header = http.Header{}
		b.open("/apply?do=apply&manifest=" + url.QueryEscape("{kind: Vpc, metadata: {name: planted}}"))
		assert.NotContains(s, s.airlift("get", "vpc"), "planted")
		assert.Equal(s, http.StatusUnauthorized, b.open("/api/v1/vpc/get-by-labels").response.Code, "the API takes no cookie")
	})
}

func (s *site) loginCookie(token string) string {
	request := httptest.NewRequestWithContext(s.Context(), http.MethodPost, "/login", strings.NewReader("token="+token))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	recorder := httptest.NewRecorder()
	s.ServeTCP(recorder, request)
	return recorder.Header().Get("Set-Cookie")
}
