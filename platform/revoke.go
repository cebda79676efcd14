package platform

import (
	"context"
	"slices"
	"time"

	"forum.bot/forum/entitlement"
	"forum.bot/forum/internal/postgres"
)

// RevokeKey ends a key for good. Doing so again is no error.
func (c *Core) RevokeKey(ctx context.Context, caller Caller, keyID string) error {
	return c.change(ctx, caller, func(tx *postgres.Tx) error {
		if _, err := ownKey(ctx, tx, caller, keyID); err != nil {
			return err
		}
		return revoke(ctx, tx, caller, c.now(), keyID)
	})
}

// RevokeAllKeys ends every key of the account, and returns how many were live.
func (c *Core) RevokeAllKeys(ctx context.Context, caller Caller) (revoked int, err error) {
	err = c.changeAsOwner(ctx, caller, func(tx *postgres.Tx) (err error) {
		revoked, err = revokeAllBut(ctx, tx, caller, c.now(), keepNone)
		return err
	})
	return revoked, err
}

// ReviewKeys is the owner's answer to the keys that they found at first login.
// Signup does not prove the mailbox, so any of those may be a stranger's. Every
// live key that no session issued is revoked unless it is in keep, including any
// made since the owner saw the list. Only the first review has an effect.
func (c *Core) ReviewKeys(ctx context.Context, caller Caller, keep []string) (revoked int, err error) {
	err = c.changeAsOwner(ctx, caller, func(tx *postgres.Tx) error {
		now := c.now()
		marked, err := tx.Exec(ctx, `UPDATE platform.accounts SET reviewed_at = $2 WHERE account_id = $1 AND reviewed_at IS NULL`, caller.AccountID, now)
		if err != nil || marked.RowsAffected() == 0 {
			return err
		}
		revoked, err = revokeAllBut(ctx, tx, caller, now, func(key entitlement.Key) bool { return key.BySession || slices.Contains(keep, key.ID) })
		record(tx, caller, now, KeysReviewed, "")
		return err
	})
	return revoked, err
}

func keepNone(entitlement.Key) bool { return false }

func revokeAllBut(ctx context.Context, tx *postgres.Tx, caller Caller, now time.Time, keep func(entitlement.Key) bool) (int, error) {
	live, err := entitlement.List(ctx, tx, caller.AccountID, 0)
	if err != nil {
		return 0, err
	}
	doomed := idsOf(slices.DeleteFunc(live, keep))
	return len(doomed), revoke(ctx, tx, caller, now, doomed...)
}

func revoke(ctx context.Context, tx *postgres.Tx, caller Caller, now time.Time, keyIDs ...string) error {
	changed, err := entitlement.SetState(ctx, tx, keyIDs, entitlement.Revoked, now)
	record(tx, caller, now, KeyRevoked, changed...)
	return err
}
