package gate_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/gate"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/keyring"
	"forum.bot/forum/internal/testkit/apitest"
)

// product returns a client that sends a new service token.
func (s *shop) product(slug string, revokeEarlier bool) *apitest.Client {
	token, err := gate.IssueServiceToken(s.t.Context(), s.pool, keyring.Key{}, slug, revokeEarlier)
	require.NoError(s.t, err)
	return s.As(token)
}

// chargeOf returns a body for the meter: the key, and more fields.
func chargeOf(secret, fields string) string { return `{"key":"` + secret + `"` + fields + `}` }

// outcomeOf returns "charged remaining", or the refusal's status and code.
func outcomeOf(r apitypes.MeterResult) string {
	if r.Allowed {
		return fmt.Sprint(r.CreditsCharged, r.RemainingCredits)
	}
	return fmt.Sprint(r.Status, " ", r.Error.Code)
}

// meter makes a charge, and returns its outcome.
func meter(product *apitest.Client, secret, fields string) string {
	return outcomeOf(apitest.Decode[apitypes.MeterResult](product.Post("/service/v1/meter", chargeOf(secret, fields)).Want(http.StatusOK)))
}

func TestMeter(t *testing.T) {
	s := newShop(t, nil, 0)
	own, c := s.product("own", false), s.customer(10)
	for _, step := range []struct{ fields, want string }{
		{``, "2 8"},
		{`,"units":0`, "0 8"},
		{`,"units":5,"event_id":"a"`, "402 insufficient_credits"},
		{`,"units":4,"event_id":"a"`, "8 0"},
		{`,"event_id":"a","units":4`, "8 0"},
		{`,"units":0`, "402 insufficient_credits"},
		{`,"served":true`, "2 -2"},
	} {
		require.Equal(t, step.want, meter(own, c.secret, step.fields), step.fields)
	}
	own.Post("/service/v1/meter", chargeOf(c.secret, `,"units":3,"event_id":"a"`)).WantError(envelope.InvalidParams)
	assert.Equal(t, "300 -302", meter(s.product("tokens", false), " "+c.secret, `,"units":5000,"event_id":"a","served":true`))
	assert.Equal(t, "403 verification_required", meter(s.product("vip", false), c.secret, `,"units":0`))
	assert.Equal(t, "401 invalid_key", meter(own, c.secret[1:], `,"served":true`))

	c.revoke()
	s.eventually(func() bool { return meter(own, c.secret, "") == "401 key_revoked" })
	assert.Equal(t, "2 -304", meter(own, c.secret, `,"served":true`))
	assert.ElementsMatch(t, []string{"own ok 4 14", "tokens ok 1 300"}, c.usage())
}

func TestMeterRefusesAMistakenBody(t *testing.T) {
	s := newShop(t, nil, 0)
	own, c := s.product("own", false), s.customer(10)
	for fields, cause := range map[string]string{
		`"unit":5`: "unit is not a known field", `"units":-1`: "units", `"units":1.5`: "units", `"units":"2"`: "units", `"units":1000000001`: "units", `"units":1e30`: "units",
		`"units":null`:  "units must be a whole number",
		`"event_id":""`: "event_id", `"event_id":"` + strings.Repeat("x", 256) + `"`: "event_id", `"served":"yes"`: "true or false",
	} {
		assert.Contains(t, own.Post("/service/v1/meter", chargeOf(c.secret, ","+fields)).WantError(envelope.InvalidParams).Message, cause)
	}
	assert.Equal(t, "4 6", meter(own, c.secret, `,"units":2.0,"event_id":"a\u0000b"`))

	dear := s.product("dear", false).Post("/service/v1/meter", chargeOf(c.secret, `,"units":1000001,"served":true`))
	assert.Contains(t, dear.WantError(envelope.InvalidParams).Message, "at most 1000000000000")
}

func TestAnEventKeepsItsAnswerWhateverBecomesOfTheKey(t *testing.T) {
	s := newShop(t, nil, 1)
	own, c := s.product("own", false), s.customer(10)
	assert.Equal(t, "2 8", meter(own, c.secret, `,"event_id":"a"`))
	assert.Equal(t, "429 rate_limited", meter(own, c.secret, `,"event_id":"b"`))
	assert.Equal(t, "2 8", meter(own, c.secret, `,"event_id":"a"`))

	c.revoke()
	s.eventually(func() bool { return meter(own, c.secret, `,"event_id":"b"`) == "401 key_revoked" })
	assert.Equal(t, "2 8", meter(own, c.secret, `,"event_id":"a"`))
	assert.Equal(t, "401 key_revoked", meter(own, c.secret, `,"event_id":"a","units":2`))
	assert.Len(t, c.calls(), 1)
}

func TestServiceTokens(t *testing.T) {
	s := newShop(t, nil, 0)
	c := s.customer(10)
	first, second, other := s.product("own", false), s.product("own", false), s.product("tokens", false)
	check := func(client *apitest.Client) *apitest.Response { return client.Post("/service/v1/meter", `{"key":"x"}`) }
	check(first).Want(http.StatusOK)
	check(c.Client).WantError(envelope.InvalidKey)
	check(s.product("gone", false)).WantError(envelope.NotFound)
	first.Get("/v1/weather/x").WantError(envelope.InvalidKey)

	check(s.product("own", true)).Want(http.StatusOK)
	s.eventually(func() bool { return check(first).Status == http.StatusUnauthorized })
	check(second).WantError(envelope.InvalidKey)
	check(other).Want(http.StatusOK)
}
