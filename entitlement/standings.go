package entitlement

import (
	"context"

	"github.com/jackc/pgx/v5"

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
	err = s.scan(tx.QueryRow(ctx, lockStanding, accountID))
	return s, err
}

// LockAs is [Lock] for a change that a key asks for. It also returns the key's
// record as it is once the lock is held.
func LockAs(ctx context.Context, tx *postgres.Tx, accountID, keyID string) (s Standing, key *Record, err error) {
	tx.Queue(lockStanding, accountID).QueryRow(s.scan)
	records, err := Records(ctx, tx, keyID)
	if err == nil && records[keyID] == nil {
		err = unknownKey()
	}
	return s, records[keyID], err
}

func (s *Standing) scan(row pgx.Row) error {
	return row.Scan((*string)(&s.Tier), &s.Blocked, &s.MustVerify)
}

// QueueStandings returns a map that has the standings of those of the accounts
// that exist, once the batch has run.
func QueueStandings(reads *pgx.Batch, accountIDs []string) map[string]Standing {
	standings := make(map[string]Standing, len(accountIDs))
	// LIMIT keeps the planner to one index lookup for each account.
	reads.Queue(`
		SELECT s.* FROM unnest($1::text[]) AS id, LATERAL (
			SELECT account_id, tier, blocked, must_verify FROM entitlement.standings WHERE account_id = id LIMIT 1
		) s`, accountIDs).Query(func(rows pgx.Rows) error {
		var (
			accountID string
			s         Standing
		)
		_, err := pgx.ForEachRow(rows, []any{&accountID, (*string)(&s.Tier), &s.Blocked, &s.MustVerify}, func() error {
			standings[accountID] = s
			return nil
		})
		return err
	})
	return standings
}

// SetStanding changes what an account, and so each of its keys, may do. The
// verified tier ends MustVerify.
func SetStanding(ctx context.Context, tx *postgres.Tx, accountID string, s Standing) error {
	tx.Queue(`UPDATE entitlement.standings SET tier = $2, blocked = $3, must_verify = $4 WHERE account_id = $1`,
		accountID, string(s.Tier), s.Blocked, s.MustVerify && s.Tier != apitypes.Verified)
	_, err := announce(ctx, tx, `SELECT key_id FROM entitlement.keys WHERE account_id = $1 AND ended_at IS NULL`, accountID)
	return err
}
