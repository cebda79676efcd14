package platform

import (
	"context"
	"time"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/internal/postgres"
	"forum.bot/forum/ledger"
)

const (
	// UsageDays is how far back usage is shown, today included.
	UsageDays    = 30
	shownEntries = 50
)

// Usage returns the account's usage and balance as of one moment, which is no
// earlier than the last call that was answered.
func (c *Core) Usage(ctx context.Context, p Principal) (view apitypes.UsageView, err error) {
	if err := c.authorize(ctx, p, ActionGetUsage); err != nil {
		return view, err
	}
	if _, err := c.currentProfile(ctx, p.accountID, p.requestID); err != nil {
		return view, err
	}
	err = postgres.InSnapshot(ctx, c.pool, func(tx *postgres.Tx) error {
		balances, err := c.ledger.Balances(ctx, tx, p.accountID)
		if err != nil {
			return err
		}
		view.Balance.Balance = balances[p.accountID].Balance
		if view.Balance.Entries, err = c.ledger.Entries(ctx, tx, p.accountID, shownEntries); err != nil {
			return err
		}
		view.Usage, err = c.ledger.Usage(ctx, tx, p.accountID, c.now().AddDate(0, 0, 1-UsageDays), nil, 5000)
		return err
	})
	return view, err
}

// Statement returns the account's statement for a UTC month.
func (c *Core) Statement(ctx context.Context, p Principal, year int, month time.Month) (*ledger.Statement, error) {
	if err := c.authorize(ctx, p, ActionGetStatement); err != nil {
		return nil, err
	}
	from := time.Date(year, month, 1, 0, 0, 0, 0, time.UTC)
	return c.ledger.Statement(ctx, p.accountID, from, from.AddDate(0, 1, 0))
}
