package ledger

import (
	"context"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/internal/postgres"
)

// Balance is an account's credits.
type Balance struct {
	apitypes.Balance
	AccountID string
	// LowMark is the level below which the balance counts as low; 0 is never.
	LowMark int64
}

// Balances returns the balances of those of the accounts that exist.
func (l *Ledger) Balances(ctx context.Context, db postgres.Querier, accountIDs ...string) (map[string]Balance, error) {
	rows, err := db.Query(ctx, `
		SELECT b.* FROM unnest($1::text[]) AS id, LATERAL (
			SELECT account_id, granted, bought, remaining, low_mark FROM ledger.balances WHERE account_id = id LIMIT 1
		) b`, accountIDs)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	balances := make(map[string]Balance, len(accountIDs))
	var b Balance
	for rows.Next() {
		if err := rows.Scan(&b.AccountID, &b.Granted, &b.Bought, &b.Remaining, &b.LowMark); err != nil {
			return nil, err
		}
		balances[b.AccountID] = b
	}
	return balances, rows.Err()
}

const selectEntries = `
	SELECT credits, CASE house WHEN 'grants' THEN 'granted' WHEN 'sales' THEN 'bought' ELSE 'earned' END, pricing_version, occurred_at
	FROM ledger.transfers WHERE account_id = $1 AND pricing_version IS NOT NULL`

// Entries returns an account's newest entries, newest first.
func (l *Ledger) Entries(ctx context.Context, db postgres.Querier, accountID string, limit int) ([]apitypes.Entry, error) {
	return postgres.Select[apitypes.Entry](ctx, db, selectEntries+` ORDER BY occurred_at DESC, cause DESC LIMIT $2`, accountID, limit)
}
