package ledger

import (
	"context"
	"time"

	"forum.bot/forum/internal/postgres"
)

// DayTotal sums the calls to one product on one UTC day.
type DayTotal struct {
	Day            time.Time
	Product        string
	Calls, Credits int64
}

// DayTotals returns an account's totals from the UTC day of since, oldest first.
func (l *Ledger) DayTotals(ctx context.Context, snapshot *postgres.Tx, accountID string, since time.Time) ([]DayTotal, error) {
	return selectUsage[DayTotal](ctx, l, snapshot, accountID, `
		SELECT day, product, sum(calls)::bigint, sum(credits)::bigint FROM `+allUsage+`
		WHERE day >= $12 GROUP BY day, product ORDER BY day, product`, since.UTC())
}

// KeyTotal sums the calls of one key.
type KeyTotal struct {
	KeyID          string
	Calls, Credits int64
}

// KeyTotals returns the totals, from the UTC day of since, of up to limit of an
// account's keys, the costliest first.
func (l *Ledger) KeyTotals(ctx context.Context, snapshot *postgres.Tx, accountID string, since time.Time, limit int) ([]KeyTotal, error) {
	return selectUsage[KeyTotal](ctx, l, snapshot, accountID, `
		SELECT key_id, sum(calls)::bigint, sum(credits)::bigint FROM `+allUsage+`
		WHERE day >= $12 GROUP BY key_id ORDER BY 3 DESC, 2 DESC, 1 LIMIT $13`, since.UTC(), limit)
}
