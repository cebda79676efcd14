package entitlement

import (
	"context"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/internal/postgres"
)

// Open queues the standing of a new account, which is untrusted.
func Open(tx *postgres.Tx, accountID string) {
	tx.Queue(`INSERT INTO entitlement.standings (account_id) VALUES ($1)`, accountID)
}

// OpenMustVerify is [Open] for an account that starts with [Standing.MustVerify].
func OpenMustVerify(tx *postgres.Tx, accountID string) {
	tx.Queue(`INSERT INTO entitlement.standings (account_id, must_verify) VALUES ($1, true)`, accountID)
}

const lockStanding = `SELECT tier, blocked, must_verify FROM entitlement.standings WHERE account_id = $1 FOR NO KEY UPDATE`

// Lock makes tx the only one that changes an account, and returns its standing.
func Lock(ctx context.Context, tx *postgres.Tx, accountID string) (s Standing, err error) {
	err = tx.QueryRow(ctx, lockStanding, accountID).Scan(&s.Tier, &s.Blocked, &s.MustVerify)
	return s, err
}

// LockAs is [Lock] for a change that a key asks for. It returns the key's record
// as it is once the lock is held, in the same round trip.
func LockAs(ctx context.Context, tx *postgres.Tx, key *Record) (*Record, error) {
	tx.Queue(lockStanding, key.AccountID)
	records, err := Records(ctx, tx, key.KeyID)
	if err == nil && records[key.KeyID] == nil {
		err = unknownKey()
	}
	return records[key.KeyID], err
}

// Standings returns the standings of those of the accounts that exist.
func Standings(ctx context.Context, db postgres.Querier, accountIDs ...string) (map[string]Standing, error) {
	// LIMIT keeps the planner to one index lookup for each account.
	rows, err := db.Query(ctx, `
		SELECT s.* FROM unnest($1::text[]) AS id, LATERAL (
			SELECT account_id, tier, blocked, must_verify FROM entitlement.standings WHERE account_id = id LIMIT 1
		) s`, accountIDs)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	standings := make(map[string]Standing, len(accountIDs))
	var (
		accountID string
		s         Standing
	)
	for rows.Next() {
		if err := rows.Scan(&accountID, (*string)(&s.Tier), &s.Blocked, &s.MustVerify); err != nil {
			return nil, err
		}
		standings[accountID] = s
	}
	return standings, rows.Err()
}

// SetStanding changes what an account, and so each of its keys, may do. The
// verified tier ends MustVerify.
func SetStanding(ctx context.Context, tx *postgres.Tx, accountID string, s Standing) error {
	tx.Queue(`UPDATE entitlement.standings SET tier = $2, blocked = $3, must_verify = $4 WHERE account_id = $1`,
		accountID, string(s.Tier), s.Blocked, s.MustVerify && s.Tier != apitypes.Verified)
	_, err := announce(ctx, tx, `SELECT key_id FROM entitlement.keys WHERE account_id = $1 AND ended_at IS NULL`, accountID)
	return err
}
