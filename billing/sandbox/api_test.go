package sandbox

import (
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheAPIRefusesWhatStripeWould(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	r.browser.Get("/v1/events").Want(http.StatusUnauthorized)
	r.stripe.Get("/v1/checkout/sessions/cs_test_none").Want(http.StatusNotFound)
	r.stripe.Get("/v1/events?limit=101").Want(http.StatusBadRequest)
	for from, to := range map[string]string{"usd": "USD", "1000": "10.5", "mode=payment": "mode=gift", "success_url": "other_url"} {
		r.create("key", strings.Replace(order("Credits"), from, to, 1)).Want(http.StatusBadRequest)
	}
	assert.Zero(t, r.Totals().Pages)
	r.create("key", order("Credits")).Want(http.StatusOK)
}

func TestAnIdempotencyKeyRepeatsItsFirstAnswerForADay(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	first := r.create("good", order("Credits")).Want(http.StatusOK)
	r.SetFault(Fault{Failure: ServerError, Calls: 1})
	r.create("bad", order("Credits")).Want(http.StatusInternalServerError)

	r.clock.Advance(keyLifetime - time.Second)
	again := r.create("good", order("Credits"))
	assert.Equal(t, first.Body, again.Body)
	assert.Equal(t, "true", again.Header.Get("Idempotent-Replayed"))
	r.create("good", order("Other")).Want(http.StatusBadRequest)
	r.create("bad", order("Credits")).Want(http.StatusInternalServerError)

	r.clock.Advance(time.Second)
	r.create("bad", order("Credits")).Want(http.StatusOK)
	assert.NotEqual(t, first.Body, r.create("good", order("Credits")).Body)
}

func TestAKeyInUseIsAConflict(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	r.SetFault(Fault{Failure: Slow, Calls: 1})
	var first sync.WaitGroup
	first.Go(func() { r.create("key", order("Credits")).Want(http.StatusOK) })
	require.Eventually(t, func() bool { return r.Totals().Stalled == 1 }, time.Minute, time.Millisecond)
	r.create("key", order("Credits")).Want(http.StatusConflict)
	r.Resume()
	first.Wait()
	assert.Equal(t, 1, r.Totals().Pages)
}
