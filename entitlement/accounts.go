package entitlement

import (
	"context"

	"forum.bot/forum/internal/postgres"
)

// Open queues the record of a new account, which is untrusted.
func Open(tx *postgres.Tx, accountID string) {
	tx.Queue(`INSERT INTO entitlement.accounts (account_id) VALUES ($1)`, accountID)
}

// Lock makes tx the only one that changes an account, and returns its standing.
func Lock(ctx context.Context, tx *postgres.Tx, accountID string) (s Standing, err error) {
	err = tx.QueryRow(ctx, `SELECT tier, blocked FROM entitlement.accounts WHERE account_id = $1 FOR NO KEY UPDATE`, accountID).Scan(&s.Tier, &s.Blocked)
	return s, err
}

// SetStanding changes what an account, and so each of its keys, may do.
func SetStanding(ctx context.Context, tx *postgres.Tx, accountID string, s Standing) error {
	tx.Queue(`UPDATE entitlement.accounts SET tier = $2, blocked = $3 WHERE account_id = $1`, accountID, string(s.Tier), s.Blocked)
	_, err := announce(ctx, tx, `SELECT key_id FROM entitlement.keys WHERE account_id = $1 AND ended_at IS NULL`, accountID)
	return err
}
