package billing

import (
	"context"
	"fmt"

	"forum.bot/forum/internal/postgres"
)

// Stray is money that Stripe took for this deployment and that bought nothing,
// because no stored intent matches it. An operator has to settle it.
type Stray struct {
	AccountID string
	IntentID  string
	Reason    string
}

// Strays returns the strays that no operator has resolved, oldest first.
func Strays(ctx context.Context, db postgres.Querier) ([]Stray, error) {
	strays, err := postgres.Select[Stray](ctx, db, `
		SELECT account_id, intent_id, reason FROM billing.strays WHERE resolved_at IS NULL ORDER BY found_at, session_id`)
	if err != nil {
		return nil, fmt.Errorf("list stray payments: %w", err)
	}
	return strays, nil
}

// reportStray keeps and logs a stray, once for each page.
func (b *Bridge) reportStray(ctx context.Context, sessionID string, stray Stray) error {
	inserted, err := b.pool.Exec(ctx, `
		INSERT INTO billing.strays (session_id, account_id, intent_id, reason, found_at)
		VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING`,
		sessionID, stray.AccountID, stray.IntentID, stray.Reason, b.now())
	if err != nil {
		return fmt.Errorf("report a stray payment: %w", err)
	}
	if inserted.RowsAffected() > 0 {
		b.log.ErrorContext(ctx, "a payment bought nothing; run forumd audit", "account_id", stray.AccountID, "reason", stray.Reason)
	}
	return nil
}
