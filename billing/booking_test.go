package billing

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/billing/sandbox"
	"forum.bot/forum/internal/postgres"
)

func TestOfRacingTakersOneBooks(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	intent := r.paid()
	var winners atomic.Int64
	together(10, func() {
		taken, ok := r.take(intent)
		assert.True(t, taken.Booked)
		if ok {
			winners.Add(1)
		}
	})
	assert.EqualValues(t, 1, winners.Load())
}

func TestARevisionStaysUnbookedIfItsTransactionFails(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	intent := r.paid()
	require.ErrorIs(t, postgres.InTx(t.Context(), r.pool, func(tx *postgres.Tx) error {
		_, ok, err := Take(t.Context(), tx, intent.ID)
		require.NoError(t, err)
		require.True(t, ok)
		_, _, err = Take(t.Context(), tx, "unknown")
		return err
	}), ErrNoIntent)

	_, ok := r.take(intent)
	assert.True(t, ok)
}

func TestUnbookedListsTheOldestFirst(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	other := topupOrder
	other.AccountID = "acct_2"
	ours, theirs := r.open(topupOrder), r.open(other)
	r.open(topupOrder)
	r.do(theirs, sandbox.Pay, 0)
	r.clock.Advance(time.Second)
	r.do(ours, sandbox.Pay, 0)

	unbooked := func(accountIDs []string) []string {
		intents, err := Unbooked(t.Context(), r.pool, accountIDs)
		require.NoError(t, err)
		return ids(intents)
	}
	assert.Equal(t, []string{theirs.ID, ours.ID}, unbooked(nil))
	assert.Equal(t, []string{ours.ID}, unbooked([]string{testAccount}))
	assert.Empty(t, unbooked([]string{}))
	r.take(theirs)
	assert.Equal(t, []string{ours.ID}, unbooked(nil))
}

// A connection may settle on a plan while the table is small, and keep it.
func TestUnbookedUsesItsPartialIndex(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, rows := range []int{0, 20, 2000} {
		r.exec(`
			INSERT INTO billing.intents (id, account_id, kind, amount_minor, currency, credits_per_minor, return_url, created_at)
			SELECT gen_random_uuid(), 'acct_' || n % 500, 'topup', 1000, 'USD', 10, '', now() FROM generate_series(1, $1) n`, rows)
		if rows > 0 {
			r.exec(`ANALYZE billing.intents`)
		}
		require.NoError(t, postgres.InTx(t.Context(), r.pool, func(tx *postgres.Tx) error {
			scans := func() (n int) {
				require.NoError(t, tx.QueryRow(t.Context(), `SELECT pg_stat_get_xact_numscans('billing.intents_unbooked'::regclass)`).Scan(&n))
				return n
			}
			before := scans()
			_, err := Unbooked(t.Context(), tx, []string{testAccount})
			assert.Equal(t, before+1, scans(), "with %d rows", rows)
			return err
		}))
	}
}

func TestSettlementsShowWhatIsBookedAndWhatIsDue(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.open(topupOrder)
	intent := r.paid()
	r.take(intent)
	r.do(intent, sandbox.Refund, 300)
	since := r.clock.Now()
	r.clock.Advance(time.Minute)
	r.do(intent, sandbox.Refund, 200)

	settlements, err := Settlements(t.Context(), r.pool)
	require.NoError(t, err)
	assert.Equal(t, []Settlement{{intent.ID, testAccount, 10_000, 5000, &since}}, settlements)

	r.take(intent)
	settlements, err = Settlements(t.Context(), r.pool)
	require.NoError(t, err)
	assert.Equal(t, []Settlement{{intent.ID, testAccount, 5000, 5000, nil}}, settlements)
}
