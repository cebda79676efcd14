package ledger_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/internal/postgres"
	"forum.bot/forum/internal/requestid"
	"forum.bot/forum/ledger"
)

func (b *book) refund(id requestid.ID) bool {
	charge, err := b.FindCharge(b.t.Context(), id)
	require.NoError(b.t, err)
	require.NotNil(b.t, charge)
	return b.refundCharge(charge)
}

func (b *book) refundCharge(charge *ledger.Charge) (refunded bool) {
	require.NoError(b.t, postgres.InTx(b.t.Context(), b.pool, func(tx *postgres.Tx) (err error) {
		refunded, err = b.Refund(b.t.Context(), tx, charge, "It timed out.", b.clock.Now())
		return err
	}))
	return refunded
}

func (b *book) revenue(from, until time.Time) []ledger.Revenue {
	revenue, err := b.Revenue(b.t.Context(), from, until)
	require.NoError(b.t, err)
	return revenue
}

func TestARefundCountsOnceAndOnItsOwnDay(t *testing.T) {
	b := newBook(t)
	account, march31 := b.open(4), b.clock.Now().Truncate(day)
	require.NoError(t, b.fund(account, apitypes.Bought, 100, "payment"))
	call := b.call(account, 10)
	b.book(call)
	before, _ := b.statement(account, march31, march31.Add(day))
	b.clock.Advance(time.Hour)
	april1 := b.clock.Now()

	assert.Equal(t, 1, concurrently(4, func(int) bool { return b.refund(call.RequestID) }))
	assert.EqualValues(t, 104, b.balance(account).Remaining)
	assert.Equal(t, &apitypes.CallRefund{Credits: 10, Reason: "It timed out.", At: april1}, b.calls(account, ledger.CallFilter{}, 1)[0].Refund)
	assert.Equal(t, []ledger.Revenue{
		{RevenueKey: ledger.RevenueKey{Day: march31, Product: "weather"}, Takings: ledger.Takings{Calls: 1, Granted: 4, Bought: 6}},
		{RevenueKey: ledger.RevenueKey{Day: april1, Product: "weather"}, Takings: ledger.Takings{Granted: -4, Bought: -6, Refunded: 10}},
	}, b.revenue(march31, april1.Add(day)))

	march, spend := b.statement(account, march31, april1)
	assert.Equal(t, before.Entries, march.Entries)
	assert.EqualValues(t, 10, spend[0].Credits)
	april, _ := b.statement(account, april1, april1.Add(day))
	assert.EqualValues(t, 94, april.Opening)
	assert.Equal(t, []ledger.Entry{{Kind: ledger.KindRefund, Credits: 10, Cause: call.RequestID.String(), Product: "weather", OccurredAt: april1}}, april.Entries)
}

func TestTheSellersFiguresSpanTheShards(t *testing.T) {
	b := newBook(t)
	today := b.clock.Now().Truncate(day)
	var calls []ledger.Call
	for i := range int64(12) {
		account := b.open(3)
		require.NoError(t, b.fund(account, apitypes.Bought, 6, "payment"))
		failed := b.call(account, 0)
		failed.Outcome = apitypes.UpstreamError
		calls = append(calls, b.call(account, i))
		b.book(failed)
		b.book(calls[i])
	}
	for range 2 {
		assert.Equal(t, []ledger.Revenue{
			{RevenueKey: ledger.RevenueKey{Day: today, Product: "weather"}, Takings: ledger.Takings{Calls: 24, UpstreamErrors: 12, Granted: 30, Bought: 36}},
		}, b.revenue(today, today.Add(day)))
		for _, call := range calls {
			charge, err := b.FindCharge(t.Context(), call.RequestID)
			require.NoError(t, err)
			assert.Equal(t, call.AccountID, charge.AccountID)
		}
		unknown, err := b.FindCharge(t.Context(), requestid.New(b.clock.Now()))
		require.NoError(t, err)
		assert.Nil(t, unknown)
		b.post()
	}
	assert.Empty(t, b.revenue(today.Add(day), today.Add(2*day)))

	holdings, err := b.Holdings(t.Context())
	require.NoError(t, err)
	assert.Equal(t, ledger.Holdings{UnspentBought: 39, UnspentGranted: 6, Overdrawn: 3}, holdings)

	var after *ledger.Spender
	for want := int64(11); want >= 0; {
		top, err := b.TopSpenders(t.Context(), after, 4)
		require.NoError(t, err)
		require.Len(t, top, 4)
		for _, balance := range top {
			require.Equal(t, calls[want].AccountID, balance.AccountID)
			after, want = &ledger.Spender{Spent: balance.Spent(), AccountID: balance.AccountID}, want-1
		}
	}
}

func TestHugeSumsDoNotWrap(t *testing.T) {
	huge := ledger.Takings{Granted: 1, Bought: math.MaxInt64 - 1}
	assert.EqualValues(t, math.MaxInt64, huge.Plus(huge).Credits())
}

func TestAnAccountsSpendByItemAndOfLate(t *testing.T) {
	b := newBook(t)
	account, start := b.open(100), b.clock.Now()
	var calls []ledger.Call
	for i, item := range []string{"small", "large", "small", "large"} {
		call := b.call(account, 1<<i)
		call.Item = item
		b.book(call)
		calls = append(calls, call)
		if b.clock.Advance(time.Minute); i == 2 {
			b.post()
		}
	}
	totals, err := b.Totals(t.Context(), account, ledger.TotalsRequest{Since: start, LatelySince: start.Add(2 * time.Minute), MaxItems: 5})
	require.NoError(t, err)
	assert.Equal(t, []ledger.ItemTotal{
		{Product: "weather", Item: "large", Sum: ledger.Sum{Calls: 2, Credits: 10}}, {Product: "weather", Item: "small", Sum: ledger.Sum{Calls: 2, Credits: 5}},
	}, totals.Items)
	assert.EqualValues(t, 12, totals.Lately)

	b.refund(calls[1].RequestID)
	b.refund(calls[2].RequestID)
	totals, err = b.Totals(t.Context(), account, ledger.TotalsRequest{Since: start, LatelySince: start.Add(2 * time.Minute)})
	require.NoError(t, err)
	assert.EqualValues(t, 8, totals.Lately, "only the refund of a late call counts")
}
