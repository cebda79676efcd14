package ledger

import (
	"context"
	"time"

	"forum.bot/forum/internal/postgres"
)

// Balance is an account's standing. Remaining is Granted plus Bought less all
// spend, and may be negative.
type Balance struct {
	AccountID string `json:"-"`
	Granted   int64  `json:"granted_credits"`
	Bought    int64  `json:"bought_credits"`
	Remaining int64  `json:"remaining_credits"`
	// LowMark is the level below which the balance counts as low; 0 is never.
	LowMark int64 `json:"-"`
}

// Balances returns the balances of those of the accounts that exist.
func Balances(ctx context.Context, db postgres.Querier, accountIDs ...string) (map[string]Balance, error) {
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

// Entry is a grant, a purchase or a correction, as the customer sees it.
type Entry struct {
	Credits        int64      `json:"credits"`
	Provenance     Provenance `json:"provenance"`
	PricingVersion string     `json:"pricing_version"`
	OccurredAt     time.Time  `json:"occurred_at"`
}

const selectEntries = `
	SELECT credits, CASE house WHEN 'grants' THEN 'granted' WHEN 'sales' THEN 'bought' ELSE 'earned' END, pricing_version, occurred_at
	FROM ledger.transfers WHERE account_id = $1 AND pricing_version IS NOT NULL`

// Entries returns an account's newest entries, newest first.
func Entries(ctx context.Context, db postgres.Querier, accountID string, limit int) ([]Entry, error) {
	return postgres.Select[Entry](ctx, db, selectEntries+` ORDER BY occurred_at DESC, cause DESC LIMIT $2`, accountID, limit)
}
