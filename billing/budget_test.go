package billing

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/billing/sandbox"
)

func TestAnIdleDeploymentUsesLittleOfTheBudget(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for range 24 * 6 {
		r.after(10 * time.Minute)
	}
	assert.Equal(t, 48, r.reads())
	assert.Less(t, r.reads(), sweepReserve)
	assert.Less(t, 31*minDailyReads, 10_000)
}

func TestAbandonedPagesCannotStarveTheSweepOrAWebhook(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for range minDailyReads {
		r.open(topupOrder)
		r.clock.Advance(pollEvery)
		require.NoError(t, r.poll(t.Context()))
	}
	assert.Equal(t, minDailyReads-sweepReserve, r.reads())

	unheard, _ := r.paidUnheard()
	require.NoError(t, r.Prompt(t.Context(), unheard.ID))
	assert.Equal(t, Pending, r.get(unheard).State)
	r.after(sweepEvery)
	r.wantNet(unheard, 1000, 1)

	r.exec(`UPDATE billing.read_budget SET spent = allowed`)
	before := r.reads()
	r.after(sweepEvery)
	assert.Equal(t, before, r.reads())
	r.sandbox.SetDelivery(sandbox.Deliver)
	r.wantNet(r.paid(), 1000, 1)

	unheard, _ = r.paidUnheard()
	r.after(24 * time.Hour)
	r.after(0)
	r.wantNet(unheard, 1000, 1)
}

func TestRacingNodesNeverOverspend(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var granted atomic.Int64
	together(10, func() {
		ok, err := r.spend(t.Context(), minDailyReads/3, 0)
		assert.NoError(t, err)
		if ok {
			granted.Add(1)
		}
	})
	assert.EqualValues(t, 3, granted.Load())
}

func TestTheBudgetGrowsWithRecentPayments(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	ok, err := r.spend(t.Context(), minDailyReads, 0)
	require.NoError(t, err)
	require.True(t, ok)
	for range 40 {
		r.paid()
	}
	for _, step := range []struct{ days, reads int }{{0, 100}, {1, 400}, {30, minDailyReads}} {
		r.clock.Advance(time.Duration(step.days) * 24 * time.Hour)
		left, err := r.readsLeft(t.Context())
		require.NoError(t, err)
		assert.Equal(t, step.reads, left)
	}
}
