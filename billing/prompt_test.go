package billing

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/billing/sandbox"
	"forum.bot/forum/internal/envelope"
)

func TestTheOwnersReturnFindsThePayment(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	intent, _ := r.paidUnheard()
	r.sandbox.SetFault(sandbox.Fault{Failure: sandbox.BadGateway, Calls: 1})
	err := r.Prompt(t.Context(), intent.ID)
	assert.True(t, envelope.Is(err, envelope.UpstreamError), "%v", err)

	r.clock.Advance(2 * time.Second)
	require.NoError(t, r.Prompt(t.Context(), intent.ID))
	r.wantNet(intent, 1000, 1)
}

func TestReloadingTheReturnPageCostsFewReads(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	open, paid := r.open(topupOrder), r.paid()
	before := r.reads()
	together(20, func() {
		for _, id := range []string{open.ID, paid.ID, "unknown"} {
			assert.NoError(t, r.Prompt(t.Context(), id))
		}
	})
	assert.Equal(t, before+1, r.reads())

	for range 2 * maxPrompts {
		r.clock.Advance(time.Hour)
		require.NoError(t, r.Prompt(t.Context(), open.ID))
	}
	assert.Equal(t, before+maxPrompts, r.reads())
}
