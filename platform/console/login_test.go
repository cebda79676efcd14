package console_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/testkit/platformtest"
)

func TestLoginLinkSurvivesAScannerAndWorksOnce(t *testing.T) {
	s := start(t, platformtest.Options{})
	s.guest.open("/login").press("Mail me", "email", " "+strings.ToUpper(s.agent.Email)).Want(http.StatusOK)
	link := s.Mail.Next(s.agent.Email).Link()
	s.Site.Do(http.MethodHead, link, "").Want(http.StatusOK)
	s.guest.open(link)

	confirm := s.guest.open(link)
	assert.Contains(t, confirm.text("main"), "log in as "+s.agent.Email)
	assert.Empty(t, confirm.Header.Get("Set-Cookie"))
	assert.Regexp(t, `^forum_session=[^;]+; Path=/; Max-Age=86400; HttpOnly; SameSite=Lax$`, confirm.press("Log in").Header.Get("Set-Cookie"))

	for _, again := range []*page{confirm.press("Log in"), s.guest.get(link)} {
		assert.Contains(t, again.refusal(http.StatusUnauthorized), "Ask for a new link")
		again.press("Mail me", "email", s.agent.Email).Want(http.StatusOK)
	}
}

func TestLoginFormTellsNobodyWhoHasAnAccount(t *testing.T) {
	s := start(t, platformtest.Options{NoWorker: true})
	now := s.Clock.Now()
	s.Clock.Advance(now.Truncate(time.Hour).Add(time.Hour + 18*time.Minute).Sub(now))
	form := s.guest.open("/login")
	for range 5 {
		known, unknown := form.press("Mail me", "email", s.agent.Email), form.press("Mail me", "email", "nobody@example.com")
		assert.Equal(t, string(unknown.Want(http.StatusOK).Body), strings.ReplaceAll(string(known.Body), s.agent.Email, "nobody@example.com"))
	}
	limited := form.press("Mail me", "email", "nobody@example.com")
	assert.Contains(t, limited.refusal(http.StatusTooManyRequests), "about 42 minutes")
	assert.Equal(t, "2520", limited.Header.Get("Retry-After"))

	mistyped := form.press("Mail me", "email", "owner@")
	assert.Contains(t, mistyped.refusal(http.StatusBadRequest), "Email must be")
	assert.Equal(t, "owner@", mistyped.value("email"))
}

func TestSessionEndsByLogoutOrAge(t *testing.T) {
	s := start(t, platformtest.Options{})
	first, second := s.owner(), s.logIn(s.agent.Email)
	overview := first.open("/console")
	for range 2 {
		out := overview.press("Log out")
		assert.Contains(t, out.Header.Get("Set-Cookie"), "forum_session=; Path=/; Max-Age=0")
		assert.Contains(t, out.follow().text("main"), "You have logged out")
	}
	first.with("Accept", "application/json").get("/console").WantError(envelope.SessionExpired)

	second.open("/console")
	s.Clock.Advance(24 * time.Hour)
	assert.Contains(t, second.get("/console").follow().text("main"), "Your session has ended")
}
