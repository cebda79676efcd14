package ledger

import (
	"context"

	"forum.bot/forum/internal/postgres"
)

// SetLowMark queues a change of the level below which a balance counts as low.
// Raising it above the balance is not a dip.
func (l *Ledger) SetLowMark(tx *postgres.Tx, accountID string, credits int64) {
	tx.Queue(`UPDATE ledger.balances SET low_mark = $2 WHERE account_id = $1`, accountID, credits)
}

// TakeLowBalances returns an account id for each time that a balance has fallen below
// its mark, up to a bound. If tx commits, no one gets them again.
func (l *Ledger) TakeLowBalances(ctx context.Context, tx *postgres.Tx) ([]string, error) {
	return postgres.Column[string](ctx, tx, `
		DELETE FROM ledger.dips WHERE ctid = ANY (ARRAY(SELECT ctid FROM ledger.dips LIMIT 1000 FOR UPDATE SKIP LOCKED))
		RETURNING account_id`)
}
