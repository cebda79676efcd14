package gate_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/testkit/apitest"
)

func reserve(product *apitest.Client, secret, fields string) apitypes.Reservation {
	return apitest.Decode[apitypes.Reservation](product.Post("/service/v1/reservations", chargeOf(secret, fields)).Want(http.StatusOK))
}

func settle(product *apitest.Client, r apitypes.Reservation, units string) *apitest.Response {
	return product.Post("/service/v1/reservations/"+r.ReservationID+"/settle", `{"units":`+units+`}`)
}

func settled(response *apitest.Response) int64 {
	return apitest.Decode[apitypes.Settlement](response.Want(http.StatusOK)).CreditsCharged
}

func TestReserveThenSettle(t *testing.T) {
	s := newShop(t, nil, 0)
	s.refuseHeld()
	own, c := s.product("own", false), s.customer(100)
	r := reserve(own, c.secret, `,"units":40,"event_id":"job"`)
	assert.Equal(t, apitypes.Allowance{Allowed: true, AccountID: c.id, KeyID: c.keyID, Tier: apitypes.Untrusted, RemainingCredits: 100}, r.Allowance)
	assert.EqualValues(t, 80, r.CreditsReserved)
	assert.WithinDuration(t, time.Now().Add(10*time.Minute), r.ExpiresAt, patience)
	assert.Equal(t, r, reserve(own, c.secret, `,"units":40,"event_id":"job"`))
	own.Post("/service/v1/meter", chargeOf(c.secret, `,"units":40,"event_id":"job"`)).WantError(envelope.InvalidParams)
	assert.Equal(t, apitypes.Balance{Granted: 100, Remaining: 100, Reserved: 80}, c.balance())

	assert.Equal(t, "429 rate_limited", meter(own, c.secret, `,"units":11`))
	assert.Equal(t, "402 insufficient_credits", meter(own, c.secret, `,"units":51`))
	assert.False(t, reserve(own, c.secret, `,"units":51`).Allowed)

	c.revoke()
	settle(s.product("dear", false), r, "1").WantError(envelope.NotFound)
	first := settle(own, r, "15")
	assert.EqualValues(t, 30, settled(first))
	again := settle(own, r, "15.0")
	assert.Equal(t, first.Body, again.Body)
	assert.Equal(t, "true", again.Header.Get("Idempotency-Replayed"))
	assert.Contains(t, settle(own, r, "16").WantError(envelope.InvalidParams).Message, "for 30 credits")
	assert.Equal(t, apitypes.Balance{Granted: 100, Remaining: 70}, c.balance())

	require.Len(t, c.calls(), 1)
	assert.Equal(t, first.Header.Get("X-Request-Id"), c.calls()[0].RequestID)
	assert.Equal(t, map[string]int64{"units": 15}, c.calls()[0].Quantities)
}

func TestSettlingForNothingTooMuchOrTooLate(t *testing.T) {
	s := newShop(t, nil, 0)
	own, c := s.product("own", false), s.customer(100)
	assert.Zero(t, settled(settle(own, reserve(own, c.secret, `,"units":50`), "0")))
	assert.EqualValues(t, 20, settled(settle(own, reserve(own, c.secret, ""), "10")))

	late := reserve(own, c.secret, `,"units":40,"expires_in_seconds":1`)
	s.clock.Advance(time.Minute)
	s.eventually(func() bool { return c.balance().Reserved == 0 && s.gate.Ready() == nil })
	assert.Equal(t, "80 0", meter(own, c.secret, `,"units":40`))
	assert.EqualValues(t, 60, settled(settle(own, late, "30")))
	assert.Equal(t, apitypes.Balance{Granted: 100, Remaining: -60}, c.balance())
}

func TestAReservationKeepsItsPrice(t *testing.T) {
	s := newShop(t, nil, 0)
	c := s.customer(100)
	r := reserve(s.product("own", false), c.secret, `,"units":10`)
	dearer := s.anotherGate(map[string]string{"own": `"fulfillment": "metered", "pricing": {"unit": "call", "credits": 9}`})
	assert.EqualValues(t, 10, settled(settle(dearer.product("own", false), r, "5")))
	assert.Equal(t, "9 81", meter(dearer.product("own", false), c.secret, ""))
	assert.NotEqual(t, c.calls()[0].PricingVersion, c.calls()[1].PricingVersion)
}

func TestReservationsRefuseAMistakenBody(t *testing.T) {
	s := newShop(t, nil, 0)
	own, c := s.product("own", false), s.customer(10)
	for fields, cause := range map[string]string{
		`"units":0`: "units must be 1", `"expires_in_seconds":0`: "expires_in_seconds", `"expires_in_seconds":86401`: "expires_in_seconds", `"served":true`: "served",
	} {
		assert.Contains(t, own.Post("/service/v1/reservations", chargeOf(c.secret, ","+fields)).WantError(envelope.InvalidParams).Message, cause)
	}
	r := reserve(own, c.secret, "")
	for _, units := range []string{"null", "-1", "1.5", `"1"`} {
		assert.Contains(t, settle(own, r, units).WantError(envelope.InvalidParams).Message, "units")
	}
	for _, id := range []string{"x", r.ReservationID[:30] + "!", r.ReservationID[:24] + "zzzzzzz"} {
		settle(own, apitypes.Reservation{ReservationID: id}, "1").WantError(envelope.NotFound)
	}
	assert.EqualValues(t, 2, c.balance().Reserved)
}
