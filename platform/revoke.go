package platform

import (
	"context"
	"slices"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/entitlement"
)

// RevokeKey ends a key for good. Doing so again is no error.
func (c *Core) RevokeKey(ctx context.Context, p Principal, keyID string) error {
	return c.changeOwn(ctx, p, ActionRevokeKey, func(ch change) error {
		if _, err := findKey(ctx, ch.tx, ch.accountID, keyID); err != nil {
			return err
		}
		return ch.revokeKeys(ctx, keyID)
	})
}

// RevokeAllKeys ends every key of the account, and returns how many were live.
func (c *Core) RevokeAllKeys(ctx context.Context, p Principal) (revoked int, err error) {
	err = c.changeOwn(ctx, p, ActionRevokeAllKeys, func(ch change) (err error) {
		revoked, err = ch.revokeAllKeysBut(ctx, keepNone)
		return err
	})
	return revoked, err
}

// ReviewKeys is the owner's answer to the keys that they found at first login.
// Signup does not prove the mailbox, so any of those may be a stranger's. Every
// live key that no session issued is revoked unless it is in keep, including any
// made since the owner saw the list. Only the first review has an effect.
func (c *Core) ReviewKeys(ctx context.Context, p Principal, keep []string) (revoked int, err error) {
	err = c.changeOwn(ctx, p, ActionReviewKeys, func(ch change) error {
		marked, err := ch.tx.Exec(ctx, `UPDATE platform.accounts SET reviewed_at = $2 WHERE account_id = $1 AND reviewed_at IS NULL`, ch.accountID, ch.now)
		if err != nil || marked.RowsAffected() == 0 {
			return err
		}
		revoked, err = ch.revokeAllKeysBut(ctx, func(key entitlement.Key) bool { return key.BySession || slices.Contains(keep, key.ID) })
		ch.record(apitypes.EventKeysReviewed, "")
		return err
	})
	return revoked, err
}

func keepNone(entitlement.Key) bool { return false }

func (ch change) revokeAllKeysBut(ctx context.Context, keep func(entitlement.Key) bool) (int, error) {
	live, err := entitlement.Live(ctx, ch.tx, ch.accountID)
	if err != nil {
		return 0, err
	}
	keyIDs := idsOf(slices.DeleteFunc(live, keep))
	return len(keyIDs), ch.revokeKeys(ctx, keyIDs...)
}

func (ch change) revokeKeys(ctx context.Context, keyIDs ...string) error {
	changed, err := entitlement.SetState(ctx, ch.tx, keyIDs, entitlement.Revoked, ch.now)
	ch.record(apitypes.EventKeyRevoked, changed...)
	return err
}
