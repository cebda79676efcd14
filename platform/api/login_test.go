package api_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/testkit/apitest"
	"forum.bot/forum/internal/testkit/platformtest"
)

func startWithMail(t *testing.T) *platformtest.Platform {
	t.Helper()
	t.Parallel()
	return platformtest.Start(t, platformtest.Options{})
}

func TestLoginLinkDiesThreeWays(t *testing.T) {
	p := startWithMail(t)
	a := p.SignUp()
	exchange := func(token string) *apitest.Response { return p.API.Post("/v1/sessions", `{"token":"`+token+`"}`) }

	superseded, spent := p.LoginToken(a.Email), p.LoginToken(a.Email)
	exchange(superseded).WantError(envelope.InvalidKey)
	p.Clock.Advance(15*time.Minute - time.Second)
	exchange(spent).Want(http.StatusCreated)
	exchange(spent).WantError(envelope.InvalidKey)

	expired := p.LoginToken(a.Email)
	p.Clock.Advance(15 * time.Minute)
	exchange(expired).WantError(envelope.InvalidKey)
	exchange("").WantError(envelope.InvalidParams)
}

func TestSessionEndsByLogoutOrAge(t *testing.T) {
	p := startWithMail(t)
	a := p.SignUp()
	first, second := p.API.As(p.LogIn(a.Email).Token), p.API.As(p.LogIn(a.Email).Token)
	first.Post("/v1/keys", "").Want(http.StatusCreated)

	a.Do(http.MethodDelete, "/v1/session", "").WantError(envelope.InvalidParams)
	first.Do(http.MethodDelete, "/v1/session", "").Want(http.StatusNoContent)
	first.Get("/v1/account").WantError(envelope.SessionExpired)
	first.Do(http.MethodDelete, "/v1/session", "").WantError(envelope.SessionExpired)

	p.Clock.Advance(24*time.Hour - 2*time.Second)
	second.Get("/v1/account").Want(http.StatusOK)
	p.Clock.Advance(2 * time.Second)
	second.Get("/v1/account").WantError(envelope.SessionExpired)

	_, payToken, _ := strings.Cut(p.Core.Links.Pay(a.ID), "/pay/")
	p.API.As(payToken).Get("/v1/account").WantError(envelope.InvalidKey)
}

func TestLoginTreatsUnknownAddressesAlike(t *testing.T) {
	p := startWithMail(t)
	a := p.SignUp()
	now := p.Clock.Now()
	p.Clock.Advance(now.Truncate(24 * time.Hour).Add(24 * time.Hour).Sub(now))
	for hour := range 5 {
		for _, email := range []string{" " + strings.ToUpper(a.Email), "nobody@example.com"} {
			for i := 0; i < 5 && hour < 4; i++ {
				assert.Empty(t, p.API.Post("/v1/login", `{"email":"`+email+`"}`).Want(http.StatusAccepted).Body)
			}
			wait := p.API.Post("/v1/login", `{"email":"`+email+`"}`).WantError(envelope.RateLimited).RetryAfter
			assert.EqualValues(t, []int{1, 1, 1, 21, 20}[hour]*3600, wait)
		}
		p.Clock.Advance(time.Hour)
	}
	for range 20 {
		assert.Contains(t, p.Mail.Next(a.Email), "text/html")
	}
	assert.Zero(t, p.Mail.Unread("nobody@example.com"))
}

func TestMailWaitsForItsServer(t *testing.T) {
	p := startWithMail(t)
	p.API.Once().Post("/v1/accounts", p.SignupBody("zoë@example.com")).Want(http.StatusCreated)
	p.Mail.SetDown(true)
	p.API.Post("/v1/login", `{"email":"ZOË@example.com"}`).Want(http.StatusAccepted)
	require.Eventually(t, func() bool { return p.Mail.Refused() > 0 }, 20*time.Second, 10*time.Millisecond)

	p.Mail.SetDown(false)
	_, token, _ := strings.Cut(p.Mail.Next("zoë@example.com").Link(), p.Site.URL+"/login/confirm?token=")
	p.API.Post("/v1/sessions", `{"token":"`+token+`"}`).Want(http.StatusCreated)
}
