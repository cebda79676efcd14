package ledger

import (
	"context"
	"fmt"
	"time"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/internal/buildinfo"
	"forum.bot/forum/internal/postgres"
)

// Funding adds credits to an account. Bought credits may be negative, which takes
// them back.
type Funding struct {
	AccountID  string
	Provenance apitypes.Provenance
	Credits    int64
	// Cause is unique within the account.
	Cause string
	At    time.Time
}

// transfer returns the kind of a funding's transfer, and the house account on its
// other side.
func (f Funding) transfer() (kind, house string) {
	switch {
	case f.Provenance == apitypes.Granted:
		return "grant", "grants"
	case f.Credits > 0:
		return "purchase", "sales"
	}
	return "reversal", "sales"
}

// OpenAccount queues the opening of an account, with nothing in it.
func (l *Ledger) OpenAccount(tx *postgres.Tx, accountID string) {
	tx.Queue(`INSERT INTO ledger.balances (shard, account_id) VALUES ($1, $2)`, l.shardOf(accountID), accountID)
}

// Fund queues a transfer. A cause that has been booked fails the transaction,
// and zero credits book nothing.
func (l *Ledger) Fund(tx *postgres.Tx, f Funding) {
	if f.Credits == 0 {
		return
	}
	var bought int64
	if f.Provenance == apitypes.Bought {
		bought = f.Credits
	}
	kind, house := f.transfer()
	tx.Queue(`
		WITH transferred AS (
			INSERT INTO ledger.transfers (shard, account_id, credits, kind, house, cause, occurred_at, pricing_version)
			VALUES ($1, $2::text, $3, $5, $6::text, $7::text, $8, $9)
		), funded AS (
			UPDATE ledger.balances
			SET remaining = remaining + $3, granted = granted + $3 - $4, bought = bought + $4, granted_above = least(granted_above, remaining) + $4
			WHERE shard = $1 AND account_id = $2 RETURNING shard, account_id, remaining, low_threshold
		)
		INSERT INTO ledger.low_balances (shard, account_id)
		SELECT shard, account_id FROM funded WHERE ledger.fell_below(low_threshold, remaining - $3, remaining)`,
		l.shardOf(f.AccountID), f.AccountID, f.Credits, bought, kind, house, f.Cause, f.At, buildinfo.Version())
}

// Funded returns what has been booked under a cause and its revisions.
func (l *Ledger) Funded(ctx context.Context, db postgres.Querier, accountID, cause string) (credits int64, err error) {
	// "$" is the byte after "#".
	err = db.QueryRow(ctx, `
		SELECT coalesce(sum(credits), 0) FROM ledger.transfers
		WHERE shard = $1 AND account_id = $2 AND (cause = $3 OR cause > $3 || '#' AND cause < $3 || '$')`,
		l.shardOf(accountID), accountID, cause).Scan(&credits)
	return credits, err
}

// Revised names one revision of a cause whose amount can change, such as a
// payment that is later refunded. The cause itself must have no "#".
func Revised(cause string, revision int64) string { return fmt.Sprintf("%s#%d", cause, revision) }

const selectEntries = `
	SELECT credits, CASE kind WHEN 'grant' THEN 'granted' ELSE 'bought' END, pricing_version, occurred_at
	FROM ledger.transfers WHERE shard = $1 AND account_id = $2 AND kind <> 'spend'`

// Entries returns an account's newest fundings, newest first.
func (l *Ledger) Entries(ctx context.Context, db postgres.Querier, accountID string, limit int) ([]apitypes.Entry, error) {
	return postgres.Select[apitypes.Entry](ctx, db, selectEntries+` ORDER BY occurred_at DESC, cause DESC LIMIT $3`, l.shardOf(accountID), accountID, limit)
}
