package sandbox

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"forum.bot/forum/internal/testkit/apitest"
)

func TestEventsAreListedNewestFirstForThirtyDays(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	page := r.open(order("Credits"))
	r.browser.Post(page, "")
	r.clock.Advance(time.Hour)
	r.browser.Post(page, "action=refund")
	list := func(query string) (types []string, last string, more bool) {
		events := apitest.Decode[listObject[event]](r.stripe.Get("/v1/events?" + query).Want(http.StatusOK))
		for _, e := range events.Data {
			types, last = append(types, e.Type), e.ID
		}
		return types, last, events.HasMore
	}

	types, last, more := list("limit=2")
	assert.Equal(t, []string{"charge.refunded", "refund.created"}, types)
	assert.True(t, more)
	types, _, more = list("limit=1&starting_after=" + last)
	assert.Equal(t, []string{"checkout.session.completed"}, types)
	assert.False(t, more)

	r.clock.Advance(eventLifetime)
	types, _, _ = list("types[]=checkout.session.completed&types[]=charge.refunded")
	assert.Equal(t, []string{"charge.refunded"}, types)
}
