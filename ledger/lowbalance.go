package ledger

import (
	"context"

	"forum.bot/forum/internal/postgres"
)

// SetThreshold queues a change of the level below which a balance counts as low.
// Raising it above the balance does not count as a fall.
func (l *Ledger) SetThreshold(tx *postgres.Tx, accountID string, credits int64) {
	tx.Queue(`UPDATE ledger.balances SET low_threshold = $3 WHERE shard = $1 AND account_id = $2`, l.shardOf(accountID), accountID, credits)
}

// TakeLowBalances returns an account id for each time that a balance has fallen
// below its mark, up to a bound. If tx commits, no one gets them again.
func (l *Ledger) TakeLowBalances(ctx context.Context, tx *postgres.Tx) (accountIDs []string, _ error) {
	for shard := range l.shards {
		taken, err := postgres.Column[string](ctx, tx, `
			DELETE FROM ledger.low_balances WHERE shard = $1 AND id = ANY (ARRAY(
				SELECT id FROM ledger.low_balances WHERE shard = $1 LIMIT 1000 FOR UPDATE SKIP LOCKED))
			RETURNING account_id`, shard)
		if err != nil {
			return nil, err
		}
		accountIDs = append(accountIDs, taken...)
	}
	return accountIDs, nil
}
