package sandbox

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"forum.bot/forum/internal/testkit/apitest"
)

func TestFaultsAreSetOverHTTP(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	for failure, status := range map[string]int{"500": 500, "502": 502, "429": 429} {
		r.browser.Post("/faults", "calls=2&api="+failure).Want(http.StatusNoContent)
		for _, want := range []int{status, status, http.StatusOK} {
			r.stripe.Get("/v1/events").Want(want)
		}
	}
	assert.Equal(t, 9, apitest.Decode[Totals](r.browser.Get("/totals")).Reads)
	for _, form := range []string{"api=fire", "webhooks=eat", "calls=-1"} {
		r.browser.Post("/faults", form).Want(http.StatusBadRequest)
	}
}

func TestWebhooksCanBeDroppedRepeatedAndHeld(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	for delivery, webhooks := range map[string]int{"drop": 0, "repeat": 3} {
		r.browser.Post("/faults", "webhooks="+delivery)
		r.browser.Post(r.open(order("Credits")), "")
		assert.Len(t, r.takeHeard(), webhooks)
	}

	r.browser.Post("/faults", "webhooks=hold")
	page := r.open(order("Credits"))
	r.browser.Post(page, "")
	r.browser.Post(page, "action=refund")
	assert.Empty(t, r.takeHeard())
	r.browser.Post("/faults", "")
	assert.Equal(t, []string{"charge.refunded", "refund.created", "checkout.session.completed"}, r.takeHeard())
}
