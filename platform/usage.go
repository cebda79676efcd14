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

// Usage is an account's recent spend, and its balance with where that came from.
type Usage struct {
	Usage   []apitypes.Usage `json:"usage"`
	Balance struct {
		apitypes.Balance
		Entries []apitypes.Entry `json:"entries"`
	} `json:"balance"`
}

// Usage returns the caller's usage and balance as of one moment, which is no
// earlier than the last call that was answered.
func (c *Core) Usage(ctx context.Context, caller Caller) (view Usage, err error) {
	if _, err := c.Profile(ctx, caller); err != nil {
		return view, err
	}
	err = postgres.InSnapshot(ctx, c.pool, func(tx *postgres.Tx) error {
		balances, err := c.ledger.Balances(ctx, tx, caller.AccountID)
		if err != nil {
			return err
		}
		view.Balance.Balance = balances[caller.AccountID].Balance
		if view.Balance.Entries, err = c.ledger.Entries(ctx, tx, caller.AccountID, shownEntries); err != nil {
			return err
		}
		view.Usage, err = c.ledger.UsageSince(ctx, tx, caller.AccountID, c.now().AddDate(0, 0, 1-UsageDays))
		return err
	})
	return view, err
}

// Statement returns the caller's statement for a UTC month.
func (c *Core) Statement(ctx context.Context, caller Caller, year int, month time.Month) (ledger.Statement, error) {
	from := time.Date(year, month, 1, 0, 0, 0, 0, time.UTC)
	return c.ledger.Statement(ctx, caller.AccountID, from, from.AddDate(0, 1, 0))
}
