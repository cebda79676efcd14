package billing

import (
	"errors"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/internal/postgres"
)

func TestAnIntentRollsBackWithItsTransaction(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var id string
	refused := errors.New("refused")
	require.ErrorIs(t, postgres.InTx(t.Context(), r.pool, func(tx *postgres.Tx) error {
		id = Create(tx, topupOrder, r.clock.Now())
		intent, err := Get(t.Context(), tx, id)
		require.NoError(t, err)
		assert.Equal(t, Created, intent.State)
		return refused
	}), refused)

	_, err := Get(t.Context(), r.pool, id)
	assert.ErrorIs(t, err, ErrNoIntent)
	_, _, err = r.Publish(t.Context(), id)
	assert.ErrorIs(t, err, ErrNoIntent)
	assert.Zero(t, r.sandbox.Totals().Writes)
}

func TestListPagesThroughOneAccountNewestFirst(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	other := topupOrder
	other.AccountID = "acct_2"
	first, second, third, others := r.create(topupOrder), r.create(verificationOrder), r.create(topupOrder), r.create(other)
	for before, want := range map[string][]string{"": {third, second}, second: {first}, first: nil} {
		page, err := List(t.Context(), r.pool, testAccount, before, 2)
		require.NoError(t, err)
		assert.Equal(t, want, ids(page), "before %q", before)
	}
	for _, before := range []string{others, "unknown"} {
		_, err := List(t.Context(), r.pool, testAccount, before, 2)
		assert.ErrorIs(t, err, ErrNoIntent, "before %q", before)
	}
}

func TestTheSchemaRefusesImpossibleIntents(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.take(r.paid())
	for constraint, change := range map[string]string{
		"only_topups_cost":      `credits_per_minor = 0`,
		"whole_page":            `hosted_url = NULL`,
		"success_is_a_revision": `state = 'expired'`,
		"net_within_amount":     `net_paid_minor = 1001, booked_net_minor = 1001`,
		"booked_is_net":         `net_paid_minor = 1`,
		"stale_is_refetched":    `stale_since = now()`,
	} {
		_, err := r.pool.Exec(t.Context(), `UPDATE billing.intents SET `+change)
		var refusal *pgconn.PgError
		require.ErrorAs(t, err, &refusal, change)
		assert.Equal(t, constraint, refusal.ConstraintName)
	}
}
