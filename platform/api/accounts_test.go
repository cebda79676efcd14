package api_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/testkit/apitest"
	"forum.bot/forum/internal/testkit/platformtest"
	"forum.bot/forum/platform"
)

func TestSignupGrantsOnce(t *testing.T) {
	p := start(t)
	client, bodies := p.API.Once(), make([]string, 20)
	var signups sync.WaitGroup
	for i := range bodies {
		signups.Go(func() {
			bodies[i] = string(client.Post("/v1/accounts", p.SignupBody("kim@example.com")).Want(http.StatusCreated).Body)
		})
	}
	signups.Wait()

	respelled := ` { "tos_version": "2026-08-24-draft.1", "identity": {"email": "KIM@example.com", "type": "email"} }`
	replay := client.Post("/v1/accounts", respelled).Want(http.StatusCreated)
	assert.Equal(t, "true", replay.Header.Get("Idempotency-Replayed"))
	for _, body := range bodies {
		assert.Equal(t, string(replay.Body), body)
	}

	signup := apitest.Decode[apitypes.SignupResponse](replay)
	account := apitest.Decode[apitypes.AccountView](p.API.As(signup.Key.Secret).Get("/v1/account").Want(http.StatusOK))
	assert.EqualValues(t, 1000, signup.Grant.Credits)
	assert.EqualValues(t, 1000, account.Entitlements.Budget.RemainingCredits)
	assert.Equal(t, apitypes.Untrusted, account.Tier)
	assert.Equal(t, []string{"agentboard"}, account.Entitlements.Scope)

	client.Post("/v1/accounts", p.SignupBody("other@example.com")).WantError(envelope.InvalidParams)
	p.Clock.Advance(24 * time.Hour)
	client.Post("/v1/accounts", p.SignupBody("kim@example.com")).WantError(envelope.EmailExists)
}

func TestSignupAddresses(t *testing.T) {
	p := start(t)
	signUp := func(email string) *apitest.Response { return p.API.Once().Post("/v1/accounts", p.SignupBody(email)) }
	for _, email := range []string{"kim@example.com", "o'neil+bot@sub.example.co.uk", "zoë@example.com", "kim@bücher.example"} {
		signUp(email).Want(http.StatusCreated)
	}
	for _, email := range []string{" Kim@Example.COM ", `kim@example.com\r\n`, `ZOE\u0308@example.com`, "kim@xn--bcher-kva.example"} {
		assert.Equal(t, p.Site.URL+"/login", signUp(email).WantError(envelope.EmailExists).ActionURL, email)
	}
	for _, email := range []string{
		"", "Kim <kim@example.com>", "<kim@example.com>", "kim@", "@example.com", "kim@localhost", `kim\n@example.com`, `kim@example.com\nBcc: x@example.com`,
		"a@example.com, b@example.com", "a b@example.com", "kim@example..com", "kim@example.com.", "kim@[127.0.0.1]", `kim\u200b@example.com`, strings.Repeat("a", 65) + "@example.com",
	} {
		assert.Contains(t, signUp(email).WantError(envelope.InvalidParams).Message, "identity.email", email)
	}
}

func TestSignupRefusals(t *testing.T) {
	p := start(t)
	body := p.SignupBody("kim@example.com")
	for _, version := range []string{"", "2020-01-01"} {
		stale := p.API.Once().Post("/v1/accounts", strings.Replace(body, "2026-08-24-draft.1", version, 1))
		assert.Equal(t, envelope.RefetchTerms, stale.WantError(envelope.InvalidParams).NextAction)
	}
	oauth := p.API.Once().Post("/v1/accounts", strings.Replace(body, `"type":"email"`, `"type":"oauth"`, 1))
	assert.Contains(t, oauth.WantError(envelope.InvalidParams).Message, "reserved")
	for _, idempotencyKey := range []string{"", "1234567", strings.Repeat("x", 129)} {
		assert.Contains(t, p.API.With("Idempotency-Key", idempotencyKey).Post("/v1/accounts", body).WantError(envelope.InvalidParams).Message, "Idempotency-Key")
	}
	p.API.With("Idempotency-Key", "12345678").Post("/v1/accounts", body).Want(http.StatusCreated)
	p.API.With("Idempotency-Key", `"12345678"`).Post("/v1/accounts", body).Want(http.StatusCreated)
}

func TestSignupLimit(t *testing.T) {
	t.Parallel()
	p := platformtest.Start(t, platformtest.Options{NoWorker: true, SignupsPerDay: 3})
	first, body := p.API.Once(), p.SignupBody("kim@example.com")
	first.Post("/v1/accounts", body).Want(http.StatusCreated)
	for i := range 4 {
		response := p.API.Once().With("X-Forwarded-For", fmt.Sprint("192.0.2.", i)).Post("/v1/accounts", p.SignupBody(fmt.Sprint(i, "@example.com")))
		if i < 2 {
			response.Want(http.StatusCreated)
		} else {
			assert.Equal(t, fmt.Sprint(response.WantError(envelope.RateLimited).RetryAfter), response.Header.Get("Retry-After"))
		}
		first.Post("/v1/accounts", body).Want(http.StatusCreated)
	}

	// Once guesses have used up the address's allowance, a right one tells nothing.
	for range 3 {
		p.API.Once().Post("/v1/accounts", body).WantError(envelope.RateLimited)
	}
	first.Post("/v1/accounts", body).WantError(envelope.RateLimited)

	p.Clock.Advance(24 * time.Hour)
	for i := range 4 {
		_, _, err := p.Core.SignUp(t.Context(), platform.Anonymous(fmt.Sprint("peer ", i), ""), apitypes.SignupRequest{
			Identity:     apitypes.Identity{Type: apitypes.IdentityEmail, Email: fmt.Sprint("lee+", i, "@example.com")},
			TermsVersion: "2026-08-24-draft.1", IdempotencyKey: fmt.Sprint("attempt-", i),
		})
		assert.Equal(t, i == 3, envelope.Is(err, envelope.RateLimited), "one mailbox from many peers: %v", err)
	}
}

func TestUsageCoversThirtyDays(t *testing.T) {
	p := start(t)
	a := p.SignUp()
	p.Spend(a, "old", 100)
	p.Clock.Advance(24 * time.Hour)
	p.Spend(a, "weather", 3)
	oldest := p.Clock.Now().Format(time.DateOnly)
	p.Clock.Advance(29 * 24 * time.Hour)
	p.Spend(a, "weather", 3)
	p.Spend(a, "weather", 3)

	usage := apitest.Decode[apitypes.UsageView](a.Get("/v1/account/usage").Want(http.StatusOK))
	assert.Equal(t, []apitypes.Usage{
		{Day: p.Clock.Now().Format(time.DateOnly), Product: "weather", KeyID: a.Key.KeyID, Outcome: apitypes.OK, Calls: 2, Credits: 6},
		{Day: oldest, Product: "weather", KeyID: a.Key.KeyID, Outcome: apitypes.OK, Calls: 1, Credits: 3},
	}, usage.Usage)
	assert.Equal(t, apitypes.Balance{Granted: 1000, Remaining: 891}, usage.Balance.Balance)
	require.Len(t, usage.Balance.Entries, 1)
	assert.Equal(t, apitypes.Granted, usage.Balance.Entries[0].Provenance)
}

type page struct {
	HasMore bool   `json:"has_more"`
	NextURL string `json:"next_url"`
}

func TestEventsArePaged(t *testing.T) {
	p := start(t)
	a := p.SignUp()
	issued := a.Post("/v1/keys", "")
	key := apitest.Decode[apitypes.IssuedKey](issued)
	a.Do(http.MethodDelete, "/v1/keys/"+key.KeyID, "").Want(http.StatusNoContent)
	p.Pay(a.TopUp(1000))

	var events []apitypes.Event
	for next := "/v1/account/events?limit=2"; next != ""; {
		list := apitest.Decode[struct {
			Events []apitypes.Event `json:"events"`
			Page   page             `json:"page"`
		}](a.Get(next).Want(http.StatusOK))
		events, next = append(events, list.Events...), list.Page.NextURL
	}
	var types []apitypes.EventType
	for _, event := range events {
		types = append(types, event.Type)
	}
	require.Equal(t, []apitypes.EventType{
		apitypes.EventAccountVerified, apitypes.EventPaymentCredited, apitypes.EventPaymentOpened, apitypes.EventKeyRevoked, apitypes.EventKeyIssued, apitypes.EventAccountOpened,
	}, types)
	assert.Equal(t, apitypes.Event{
		Number: 2, Type: apitypes.EventKeyIssued, Subject: key.KeyID, Actor: a.Key.KeyID, RequestID: issued.Header.Get("X-Request-Id"), OccurredAt: key.CreatedAt,
	}, events[4])
}

func TestOperatorRoute(t *testing.T) {
	p := start(t)
	operator, other := p.SignUp(), p.SignUp()
	operator.Get("/v1/operator/accounts/" + other.ID).WantError(envelope.OperatorRequired)

	require.NoError(t, p.Commands.MakeOperator(t.Context(), platform.HostCommand(), operator.Key.KeyID))
	for _, name := range []string{other.ID, strings.ToUpper(other.Email), strings.Replace(other.Email, "@", "%40", 1)} {
		details := apitest.Decode[apitypes.AccountDetails](operator.Get("/v1/operator/accounts/" + name).Want(http.StatusOK))
		assert.Equal(t, other.Email, details.Email)
	}
	operator.Get("/v1/operator/accounts/nobody").WantError(envelope.NotFound)

	successor := apitest.Decode[apitypes.IssuedKey](operator.Post("/v1/keys/"+operator.Key.KeyID+"/rotate", ""))
	p.API.As(successor.Secret).Get("/v1/operator/accounts/" + other.ID).WantError(envelope.OperatorRequired)
}
