package platform

import (
	"context"
	"strings"
	"unicode"
	"unicode/utf8"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/entitlement"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/postgres"
)

const (
	// MaxKeyName is in characters.
	MaxKeyName = 200
	// MaxLiveKeys bounds an account's keys that are not revoked.
	MaxLiveKeys = 1000
	// newKeysPerDay bounds what an account's keys issue and rotate. A key and its
	// events are kept for good, so a loop would otherwise fill the disk.
	newKeysPerDay = 2000
)

// IssueKey adds a key to the account, and grants nothing.
func (c *Core) IssueKey(ctx context.Context, p Principal, r apitypes.IssueKeyRequest) (none apitypes.IssuedKey, replayed bool, err error) {
	if err := c.authorize(ctx, p, ActionIssueKey); err != nil {
		return none, false, err
	}
	if utf8.RuneCountInString(r.Name) > MaxKeyName || !utf8.ValidString(r.Name) || strings.ContainsFunc(r.Name, unicode.IsControl) {
		return none, false, envelope.Invalid("name must be at most %d characters, on one line and without control characters.", MaxKeyName)
	}
	request := idempotentRequest{accountID: p.accountID, operation: "issue", params: []string{r.Name}}
	if request.key, err = KeyIdempotency.parse(r.IdempotencyKey); err != nil {
		return none, false, err
	}
	return runOnce(ctx, c, request, func(tx *postgres.Tx) (apitypes.IssuedKey, error) {
		ch, err := c.lock(ctx, tx, p, p.accountID)
		if err != nil {
			return none, err
		}
		if err := ch.checkRoomForKey(ctx); err != nil {
			return none, err
		}
		if err := c.countNewKey(ctx, ch); err != nil {
			return none, err
		}
		key := ch.issueKey(r.Name)
		ch.record(apitypes.EventKeyIssued, key.KeyID)
		return key, nil
	})
}

func (ch change) checkRoomForKey(ctx context.Context) error {
	live, err := entitlement.CountLive(ctx, ch.tx, ch.accountID)
	if err == nil && live >= MaxLiveKeys {
		return envelope.Invalid("An account has at most %d live keys. Revoke one first.", MaxLiveKeys)
	}
	return err
}

// countNewKey spares the owner, who must be able to replace keys even after a
// stolen one has used up the day's allowance.
func (c *Core) countNewKey(ctx context.Context, ch change) error {
	if ch.by.role == RoleOwner {
		return nil
	}
	return c.count(ctx, ch.tx, 1, limit{"keys issued or rotated a day by an account's own keys; its logged-in owner can make more", ch.accountID, newKeysPerDay, day})
}

func (ch change) issueKey(name string) apitypes.IssuedKey {
	keyID, secret := entitlement.Issue(ch.tx, ch.accountID, name, ch.by.role == RoleOwner, ch.now)
	return apitypes.IssuedKey{KeyID: keyID, Prefix: entitlement.Prefix(keyID), Name: name, Secret: secret, CreatedAt: ch.now}
}
