package gate_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/testkit/apitest"
)

const batchPath = "/service/v1/meter/batch"

func batchOf(charges ...string) string { return `{"charges":[` + strings.Join(charges, ",") + `]}` }

// meterBatch returns each result as [meter] does, and the ids of the records.
func meterBatch(product *apitest.Client, body string) (outcomes, requestIDs []string) {
	for _, r := range apitest.Decode[apitypes.MeterBatch](product.Post(batchPath, body).Want(http.StatusOK)).Results {
		if outcomes = append(outcomes, outcomeOf(r)); r.Allowed && r.RequestID != "" {
			requestIDs = append(requestIDs, r.RequestID)
		}
	}
	return outcomes, requestIDs
}

func TestEachChargeOfABatchIsDecidedAlone(t *testing.T) {
	s := newShop(t, nil, 0)
	own, payer, poor, revoked := s.product("own", false), s.customer(10), s.customer(1), s.customer(10)
	revoked.revoke()
	body := batchOf(
		chargeOf(payer.secret, ``), chargeOf(poor.secret, ``), chargeOf(payer.secret, `,"units":2,"event_id":"a"`), chargeOf("nonsense", ``),
		chargeOf(revoked.secret, ``), chargeOf(revoked.secret, `,"served":true`), chargeOf(poor.secret, `,"units":0`), chargeOf(payer.secret, `,"units":-1`))
	once := own.With("Idempotency-Key", "first")
	outcomes, requestIDs := meterBatch(once, body)
	want := []string{"2 8", "402 insufficient_credits", "4 4", "401 invalid_key", "401 key_revoked", "2 8", "0 1", "400 invalid_params"}
	require.Equal(t, want, outcomes)
	var recorded []string
	for _, call := range append(payer.calls(), revoked.calls()...) {
		recorded = append(recorded, call.RequestID)
	}
	assert.ElementsMatch(t, recorded, requestIDs)

	// A repeat gets the first answer, on any node and whatever has happened since.
	payer.revoke()
	poor.grant(10)
	other := s.anotherGate(records).product("own", false).With("Idempotency-Key", ` "first" `)
	again, sameIDs := meterBatch(other, body)
	want[1], want[6] = "429 rate_limited", "0 11"
	assert.Equal(t, want, again)
	assert.Equal(t, requestIDs, sameIDs)
	assert.Equal(t, "true", once.Post(batchPath, body).Header.Get("Idempotency-Replayed"))
	assert.Equal(t, []int64{4, 11, 8}, []int64{payer.remaining(), poor.remaining(), revoked.remaining()})

	once.Post(batchPath, batchOf(chargeOf(poor.secret, ``))).WantError(envelope.InvalidParams)
	outcomes, _ = meterBatch(s.product("tokens", false).With("Idempotency-Key", "first"), batchOf(chargeOf(poor.secret, ``)))
	assert.Equal(t, []string{"1 10"}, outcomes, "each product has its own keys")
}

func TestABatchHasBounds(t *testing.T) {
	s := newShop(t, nil, 0)
	own, c := s.product("own", false), s.customer(1999)
	charges := make([]string, apitypes.MaxBatchCharges+1)
	for i := range charges {
		charges[i] = chargeOf(c.secret, fmt.Sprintf(`,"event_id":"%0255d"`, i))
	}
	for _, bad := range []string{batchOf(charges...), `{}`, `{"charges":[{"kye":"x"}]}`} {
		own.Post(batchPath, bad).WantError(envelope.InvalidParams)
	}
	assert.JSONEq(t, `{"results":[]}`, string(own.Post(batchPath, batchOf()).Want(http.StatusOK).Body))
	outcomes, requestIDs := meterBatch(own, batchOf(charges[1:]...))
	assert.Equal(t, []string{"2 1", "402 insufficient_credits"}, outcomes[998:])
	assert.Len(t, requestIDs, 999)
}
