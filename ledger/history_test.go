package ledger_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/internal/requestid"
	"forum.bot/forum/internal/testkit/proptest"
	"forum.bot/forum/ledger"
)

// Calls land on today and on past days, are posted and are refunded, in any order. After
// each step, a node that has kept what it read before must agree with a plain tally.
func TestWhatIsKeptOfThePastIsNeverStale(t *testing.T) {
	b := newBook(t)
	keyIDs := []string{"key_a", "key_b", "key_c"}
	proptest.Check(t, func(t *rapid.T) {
		account, since := b.open(1000), b.clock.Now().Truncate(day).Add(-2*day)
		var (
			calls []ledger.Call
			want  = make([]ledger.KeyUse, len(keyIDs))
			gross int64
		)
		for range rapid.IntRange(1, 6).Draw(t, "steps") {
			switch step := rapid.SampledFrom([]string{"call", "call", "call", "refund", "midnight"}).Draw(t, "step"); {
			case step == "midnight":
				b.clock.Advance(day)
			case step == "refund" && len(calls) > 0:
				c := calls[0]
				calls = calls[1:]
				charge := &ledger.Charge{AccountID: account, Granted: c.Price.Credits, Call: apitypes.Call{
					RequestID: c.RequestID.String(), At: c.RequestID.Time(), KeyID: c.KeyID, Product: c.Product, Outcome: c.Outcome, Credits: c.Price.Credits,
				}}
				require.True(t, b.refundCharge(charge))
				want[c.KeyID[4]-'a'].Credits -= c.Price.Credits
			default:
				c, i := b.call(account, rapid.Int64Range(1, 9).Draw(t, "credits")), rapid.IntRange(0, 2).Draw(t, "key")
				c.KeyID, c.RequestID = keyIDs[i], requestid.New(b.clock.Now().Add(-day*time.Duration(rapid.IntRange(0, 2).Draw(t, "days late"))))
				b.book(c)
				calls, gross = append(calls, c), gross+c.Price.Credits
				if want[i].Add(ledger.Sum{Calls: 1, Credits: c.Price.Credits}); c.RequestID.Time().After(want[i].LastCall) {
					want[i].LastCall = c.RequestID.Time()
				}
			}
			if rapid.IntRange(0, 3).Draw(t, "posting") > 0 {
				b.post()
			}

			uses, err := b.KeyUses(context.Background(), account, since, keyIDs)
			require.NoError(t, err)
			require.Equal(t, fmt.Sprint(want), fmt.Sprint(uses))
			lastCalls, err := b.LastCalls(context.Background(), account, keyIDs)
			require.NoError(t, err)
			for i := range want {
				require.True(t, want[i].LastCall.Equal(lastCalls[i]), keyIDs[i])
			}
			var used, stated int64
			for _, row := range b.usage(account) {
				used += row.Credits
			}
			statement, spend := b.statement(account, since, since.AddDate(1, 0, 0))
			for _, row := range spend {
				stated += row.Credits
			}
			require.Equal(t, []int64{b.balance(account).Spent(), gross, 0}, []int64{used, stated, statement.Opening})
		}
	})
}
