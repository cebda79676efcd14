// Package ledger is the double-entry book of credits.
//
// Credits move only by transfers between a customer and a house account.
// Transfers are never changed or removed, and each has a cause that can be
// booked once. A charge is first committed to the daybook, and becomes a
// transfer when that is posted. In every snapshot, a customer's stored balance
// is its transfers less its lines in the daybook, which [Audit] checks.
package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/internal/buildinfo"
	"forum.bot/forum/internal/postgres"
)

// Ledger reads and writes the book.
type Ledger struct{ pool *pgxpool.Pool }

// New returns the ledger in a migrated database.
func New(_ context.Context, pool *pgxpool.Pool) (*Ledger, error) { return &Ledger{pool}, nil }

// house returns the house account that credits of this provenance come from.
func house(p apitypes.Provenance) string {
	if p == apitypes.Bought {
		return "sales"
	}
	return "grants"
}

// Funding adds credits to an account or, when negative, takes them back.
type Funding struct {
	AccountID  string
	Provenance apitypes.Provenance
	Credits    int64
	// Cause is unique within the account.
	Cause string
	At    time.Time
}

// OpenAccount queues the opening of an account, with nothing in it.
func (l *Ledger) OpenAccount(tx *postgres.Tx, accountID string) {
	tx.Queue(`INSERT INTO ledger.balances (account_id) VALUES ($1)`, accountID)
}

// Fund queues a transfer. A cause that has been booked fails the transaction,
// and zero credits book nothing.
func (l *Ledger) Fund(tx *postgres.Tx, f Funding) {
	if f.Credits == 0 {
		return
	}
	tx.Queue(`
		WITH transferred AS (
			INSERT INTO ledger.transfers (account_id, credits, house, cause, occurred_at, pricing_version)
			VALUES ($1::text, $2, $3::text, $4::text, $5, $6)
		), funded AS (
			UPDATE ledger.balances
			SET remaining = remaining + $2,
				granted = granted + CASE $3 WHEN 'grants' THEN $2 ELSE 0 END,
				bought = bought + CASE $3 WHEN 'sales' THEN $2 ELSE 0 END
			WHERE account_id = $1 RETURNING remaining, low_mark
		)
		INSERT INTO ledger.dips SELECT $1 FROM funded WHERE ledger.is_dip(low_mark, remaining - $2, remaining)`,
		f.AccountID, f.Credits, house(f.Provenance), f.Cause, f.At, buildinfo.Version())
}

// Funded returns what has been booked under a cause and its revisions.
func (l *Ledger) Funded(ctx context.Context, db postgres.Querier, accountID, cause string) (credits int64, err error) {
	// "$" is the byte after "#".
	err = db.QueryRow(ctx, `
		SELECT coalesce(sum(credits), 0) FROM ledger.transfers
		WHERE account_id = $1 AND (cause = $2 OR cause > $2 || '#' AND cause < $2 || '$')`, accountID, cause).Scan(&credits)
	return credits, err
}

// Revised names one revision of a cause whose amount can change, such as a
// payment that is later refunded. The cause itself must have no "#".
func Revised(cause string, revision int64) string { return fmt.Sprintf("%s#%d", cause, revision) }
