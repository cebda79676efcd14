package ledger

import (
	"context"

	"forum.bot/forum/internal/postgres"
)

// Finding is one way in which an account's books disagree.
type Finding struct {
	AccountID string
	Problem   string
}

// Audit recomputes every balance from the transfers and the daybook, and holds
// the usage against the transfers. It reads each table once.
func (l *Ledger) Audit(ctx context.Context, db postgres.Querier) ([]Finding, error) {
	return postgres.Select[Finding](ctx, db, `
		WITH book AS (
			SELECT account_id, sum(credits) AS remaining,
				sum(credits) FILTER (WHERE house = 'grants') AS granted,
				sum(credits) FILTER (WHERE house = 'sales') AS bought,
				-sum(credits) FILTER (WHERE pricing_version IS NULL) AS spent
			FROM ledger.transfers GROUP BY account_id
		), used AS (
			SELECT account_id, sum(credits) AS spent FROM ledger.usage GROUP BY account_id
		), unposted AS (
			SELECT account_id, sum(l.credits) AS spent FROM ledger.daybook d, ledger.lines(d) l, ledger.unlabel(l.label) GROUP BY account_id
		)
		SELECT account_id, format('%s is %s, but the transfers give %s', what, coalesce(stored::text, 'missing'), booked)
		FROM ledger.balances b FULL JOIN book USING (account_id) FULL JOIN used USING (account_id) FULL JOIN unposted USING (account_id),
		LATERAL (VALUES
			('the balance', b.remaining, coalesce(book.remaining, 0) - coalesce(unposted.spent, 0)),
			('the granted total', b.granted, coalesce(book.granted, 0)),
			('the bought total', b.bought, coalesce(book.bought, 0)),
			('the usage total', coalesce(used.spent, 0), coalesce(book.spent, 0))
		) AS figure (what, stored, booked)
		WHERE stored IS DISTINCT FROM booked
		ORDER BY 1, 2`)
}

// Purchase is the net of one cause's bought credits, over all its revisions.
type Purchase struct {
	AccountID string
	Cause     string
	Credits   int64
}

// Purchases returns every purchase in the book, to hold against the payments.
func (l *Ledger) Purchases(ctx context.Context, db postgres.Querier) ([]Purchase, error) {
	return postgres.Select[Purchase](ctx, db, `
		SELECT account_id, split_part(cause, '#', 1), sum(credits)::bigint FROM ledger.transfers
		WHERE pricing_version IS NOT NULL AND house = 'sales' GROUP BY 1, 2`)
}
