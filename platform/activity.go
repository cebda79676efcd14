package platform

import (
	"context"
	"time"

	"forum.bot/forum/internal/postgres"
	"forum.bot/forum/ledger"
)

// RateDays is how far back the present rate of spend looks, today included.
const RateDays = 7

// Activity sums up the last [UsageDays]. Unlike [Core.Usage], its size does not grow
// with the number of keys.
type Activity struct {
	// Since is the UTC midnight that begins the first day.
	Since time.Time
	Days  []ledger.DayTotal
	Keys  []ledger.KeyTotal
	// CreditsPerDay is the present rate of spend, an estimate.
	CreditsPerDay float64
}

// Activity returns the account's spend by day and product, and by key for the
// costliest keys, up to maxKeys of them.
func (c *Core) Activity(ctx context.Context, p Principal, maxKeys int) (Activity, error) {
	if err := c.authorize(ctx, p, ActionGetActivity); err != nil {
		return Activity{}, err
	}
	profile, err := c.currentProfile(ctx, p.accountID, p.requestID)
	if err != nil {
		return Activity{}, err
	}
	now := c.now()
	a := Activity{Since: now.Truncate(day).AddDate(0, 0, 1-UsageDays)}
	err = postgres.InSnapshot(ctx, c.pool, func(tx *postgres.Tx) (err error) {
		if a.Days, err = c.ledger.DayTotals(ctx, tx, p.accountID, a.Since); err != nil {
			return err
		}
		a.Keys, err = c.ledger.KeyTotals(ctx, tx, p.accountID, a.Since, maxKeys)
		return err
	})
	a.CreditsPerDay = creditsPerDay(a.Days, profile.CreatedAt, now)
	return a, err
}

// creditsPerDay averages over the last [RateDays], or over the life of a
// younger account, taken as at least an hour so that a first call is no trend.
func creditsPerDay(days []ledger.DayTotal, openedAt, now time.Time) float64 {
	from := now.Truncate(day).AddDate(0, 0, 1-RateDays)
	var credits int64
	for _, total := range days {
		if !total.Day.Before(from) {
			credits += total.Credits
		}
	}
	span := max(min(now.Sub(from), now.Sub(openedAt)), time.Hour)
	return float64(credits) * day.Hours() / span.Hours()
}
