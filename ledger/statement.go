package ledger

import (
	"context"
	"time"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/internal/postgres"
)

// Statement accounts for a span of whole UTC days: the closing balance is
// Opening, plus the entries, less the spend.
type Statement struct {
	Opening int64
	// Entries and Spend are oldest first.
	Entries []apitypes.Entry
	Spend   []Spend
}

// Spend is what one key spent on one product on one UTC day. Calls includes the free ones.
type Spend struct {
	Day     time.Time
	Product string
	KeyID   string
	Calls   int64
	Credits int64
}

// Statement returns the statement from the midnight from to the midnight until.
func (l *Ledger) Statement(ctx context.Context, accountID string, from, until time.Time) (s Statement, err error) {
	from, until = from.UTC(), until.UTC()
	err = postgres.InSnapshot(ctx, l.pool, func(tx *postgres.Tx) error {
		// Working back from the present reads the least for a recent month.
		err := tx.QueryRow(ctx, `
			SELECT remaining
				- (SELECT coalesce(sum(credits), 0) FROM ledger.transfers WHERE account_id = $1 AND pricing_version IS NOT NULL AND occurred_at >= $2)
				+ (SELECT coalesce(sum(credits), 0) FROM ledger.usage_of($1) WHERE day >= $3)
			FROM ledger.balances WHERE account_id = $1`, accountID, from, from).Scan(&s.Opening)
		if err != nil {
			return err
		}
		s.Entries, err = postgres.Select[apitypes.Entry](ctx, tx, selectEntries+` AND occurred_at >= $2 AND occurred_at < $3 ORDER BY occurred_at, cause`, accountID, from, until)
		if err != nil {
			return err
		}
		s.Spend, err = postgres.Select[Spend](ctx, tx, `
			SELECT day, product, key_id, sum(calls)::bigint, sum(credits)::bigint FROM ledger.usage_of($1)
			WHERE day >= $2 AND day < $3 GROUP BY 1, 2, 3 ORDER BY 1, 2, 3`, accountID, from, until)
		return err
	})
	return s, err
}
