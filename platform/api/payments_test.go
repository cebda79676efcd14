package api_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/testkit/apitest"
	"forum.bot/forum/internal/testkit/platformtest"
)

func tierOf(a platformtest.Account) apitypes.Tier {
	return apitest.Decode[apitypes.AccountView](a.Get("/v1/account").Want(http.StatusOK)).Tier
}

func TestTopUpLandsCreditsAndTier(t *testing.T) {
	p := start(t)
	a := p.SignUp()
	client, body := a.Once(), `{"amount_minor":1000,"currency":"USD"}`
	payment := platformtest.Intent(client.Post("/v1/account/topup", body).Want(http.StatusCreated))
	replay := client.Post("/v1/account/topup", body).Want(http.StatusCreated)
	assert.Equal(t, payment, platformtest.Intent(replay))
	assert.Equal(t, "true", replay.Header.Get("Idempotency-Replayed"))
	client.Post("/v1/account/topup", `{"amount_minor":2000,"currency":"USD"}`).WantError(envelope.InvalidParams)
	assert.Equal(t, apitypes.Untrusted, tierOf(a))

	p.Pay(payment)
	assert.Equal(t, apitypes.Verified, tierOf(a))
	assert.Equal(t, apitypes.Balance{Granted: 1000, Bought: 10_000, Remaining: 11_000}, a.Balance())
	assert.Equal(t, apitypes.PaymentSucceeded, platformtest.Intent(a.Get("/v1/account/payments/"+payment.IntentID)).State)
	p.SignUp().Get("/v1/account/payments/" + payment.IntentID).WantError(envelope.NotFound)
}

func TestTopUpSaysWhatToSend(t *testing.T) {
	a := start(t).SignUp()
	for body, advice := range map[string]string{
		`{"amount_minor":10.5,"currency":"USD"}`:    "amount_minor must be a whole number",
		`{"amount_minor":"1000","currency":"USD"}`:  "without quotes",
		`{"amount_minor":1e30,"currency":"USD"}`:    "amount_minor must be a whole number",
		`{"amount_minor":1000001,"currency":"USD"}`: "1000000 or less",
		`{"currency":"USD"}`:                        "amount_minor is required",
		`{"amount_minor":1000,"currency":"usd"}`:    `Send "USD"`,
		`{"amount_minor":1000,"currency":"EUR"}`:    `must be "USD"`,
	} {
		assert.Contains(t, a.Once().Post("/v1/account/topup", body).WantError(envelope.InvalidParams).Message, advice, body)
	}
	tooSmall := a.Once().Post("/v1/account/topup", `{"amount_minor":999,"currency":"USD"}`).WantError(envelope.InvalidParams)
	assert.Equal(t, envelope.TopUp, tooSmall.NextAction)
	a.Post("/v1/account/topup", `{"amount_minor":1000,"currency":"USD"}`).WantError(envelope.InvalidParams)
}

func TestVerifyChargesNothing(t *testing.T) {
	p := start(t)
	a := p.SignUp()
	a.Post("/v1/account/verify", "").WantError(envelope.InvalidParams)
	client := a.Once()
	payment := platformtest.Intent(client.Post("/v1/account/verify", "").Want(http.StatusCreated))
	client.Post("/v1/account/verify", `{"other":1}`).WantError(envelope.InvalidParams)

	p.Pay(payment)
	assert.JSONEq(t, `{"tier":"verified"}`, string(a.Once().Post("/v1/account/verify", "").Want(http.StatusOK).Body))
	assert.EqualValues(t, 1000, a.Balance().Remaining)
}

func TestPaymentsAreLimitedAndPaged(t *testing.T) {
	p := start(t)
	a := p.SignUp()
	var opened, listed []string
	for range 20 {
		opened = append(opened, a.TopUp(1000).IntentID)
	}
	a.Once().Post("/v1/account/verify", "").WantError(envelope.RateLimited)
	p.Clock.Advance(time.Hour)
	opened = append(opened, a.TopUp(1000).IntentID)

	for next := "/v1/account/payments?limit=7"; next != ""; {
		list := apitest.Decode[struct {
			Payments []apitypes.Payment `json:"payments"`
			Page     page               `json:"page"`
		}](a.Get(next).Want(http.StatusOK))
		for _, payment := range list.Payments {
			listed = append(listed, payment.IntentID)
		}
		next = list.Page.NextURL
	}
	assert.ElementsMatch(t, opened, listed)
	assert.Equal(t, opened[20], listed[0])
}
