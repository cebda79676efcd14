package ledger

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/internal/postgres"
)

func sameRow(u, other apitypes.Usage) bool {
	other.Calls, other.Credits = u.Calls, u.Credits
	return u == other
}

// UsageSince returns an account's usage from the UTC day of since, newest first.
func (l *Ledger) UsageSince(ctx context.Context, db postgres.Querier, accountID string, since time.Time) ([]apitypes.Usage, error) {
	rows, err := db.Query(ctx, `
		SELECT day, product, key_id, outcome, calls, credits FROM ledger.usage_of($1) WHERE day >= $2
		ORDER BY day DESC, product DESC, key_id DESC, outcome DESC`, accountID, since.UTC())
	if err != nil {
		return nil, err
	}
	var (
		all          = []apitypes.Usage{}
		u            apitypes.Usage
		day, lastDay time.Time
	)
	_, err = pgx.ForEachRow(rows, []any{&day, &u.Product, &u.KeyID, (*string)(&u.Outcome), &u.Calls, &u.Credits}, func() error {
		if !day.Equal(lastDay) {
			lastDay, u.Day = day, day.Format(time.DateOnly)
		}
		// Lines from the daybook arrive beside the row that they will be posted to.
		if n := len(all) - 1; n >= 0 && sameRow(all[n], u) {
			all[n].Calls, all[n].Credits = all[n].Calls+u.Calls, all[n].Credits+u.Credits
		} else {
			all = append(all, u)
		}
		return nil
	})
	return all, err
}

// LastCalls returns, in the order of keyIDs, when each key last made a call
// that was counted, or the zero time.
func (l *Ledger) LastCalls(ctx context.Context, db postgres.Querier, accountID string, keyIDs []string) ([]time.Time, error) {
	return postgres.Column[time.Time](ctx, db, `
		SELECT greatest($3, recent.last_at, (
			SELECT last_at FROM ledger.usage WHERE account_id = $1 AND key_id = id ORDER BY day DESC, last_at DESC LIMIT 1
		))
		FROM unnest($2::text[]) WITH ORDINALITY AS asked (id, n)
		LEFT JOIN (SELECT key_id, max(last_at) AS last_at FROM ledger.unposted($1) GROUP BY key_id) recent ON recent.key_id = id
		ORDER BY n`, accountID, keyIDs, time.Time{})
}
