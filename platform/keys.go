package platform

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"forum.bot/forum/entitlement"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/postgres"
	"forum.bot/forum/ledger"
)

const (
	// MaxKeyName is in characters.
	MaxKeyName     = 200
	maxLiveKeys    = 1000
	shownEndedKeys = 1000
)

// IssuedKey is a new key, in the only answer that holds its secret.
type IssuedKey struct {
	KeyID     string    `json:"key_id"`
	Prefix    string    `json:"prefix"`
	Name      string    `json:"name,omitempty"`
	Secret    string    `json:"secret"`
	CreatedAt time.Time `json:"created_at"`
}

// Key is a key without its secret.
type Key struct {
	KeyID     string            `json:"key_id"`
	Prefix    string            `json:"prefix"`
	Name      string            `json:"name,omitempty"`
	State     entitlement.State `json:"state"`
	Operator  bool              `json:"operator,omitzero"`
	CreatedAt time.Time         `json:"created_at"`
	// LastUsedAt is zero for a key that has not been used.
	LastUsedAt time.Time `json:"last_used_at,omitzero"`
	// BySession says that the logged-in owner issued the key.
	BySession bool `json:"-"`
}

// Keys returns the account's live keys and its last ended ones, newest first.
func (c *Core) Keys(ctx context.Context, caller Caller) ([]Key, error) {
	return listKeys(ctx, c.ledger, c.pool, caller.AccountID)
}

func listKeys(ctx context.Context, book *ledger.Ledger, db postgres.Querier, accountID string) ([]Key, error) {
	stored, err := entitlement.List(ctx, db, accountID, shownEndedKeys)
	if err != nil {
		return nil, err
	}
	lastCalls, err := book.LastCalls(ctx, db, accountID, idsOf(stored))
	if err != nil {
		return nil, err
	}
	keys := make([]Key, len(stored))
	for i, k := range stored {
		if k.LastUsedAt != nil && k.LastUsedAt.After(lastCalls[i]) {
			lastCalls[i] = *k.LastUsedAt
		}
		keys[i] = Key{
			KeyID: k.ID, Prefix: entitlement.Prefix(k.ID), Name: k.Name, State: k.State,
			Operator: k.Operator, CreatedAt: k.CreatedAt, LastUsedAt: lastCalls[i], BySession: k.BySession,
		}
	}
	return keys, nil
}

// KeyNames returns the names of the caller's keys among keyIDs, however long
// ago they ended.
func (c *Core) KeyNames(ctx context.Context, caller Caller, keyIDs []string) (map[string]string, error) {
	return entitlement.Names(ctx, c.pool, caller.AccountID, slices.Compact(slices.Sorted(slices.Values(keyIDs))))
}

func idsOf(keys []entitlement.Key) []string {
	ids := make([]string, len(keys))
	for i, key := range keys {
		ids[i] = key.ID
	}
	return ids
}

// IssueKey adds a key to the account, and grants nothing. The marker is optional.
func (c *Core) IssueKey(ctx context.Context, caller Caller, name, marker string) (_ IssuedKey, replayed bool, err error) {
	if utf8.RuneCountInString(name) > MaxKeyName || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return IssuedKey{}, false, envelope.Invalid("name must be at most %d characters, on one line and without control characters.", MaxKeyName)
	}
	if marker, err = optionalMarker.parse(marker); err != nil {
		return IssuedKey{}, false, err
	}
	a := attempt{accountID: caller.AccountID, operation: "issue", marker: marker, request: []string{name}}
	return once(ctx, c, a, func(tx *postgres.Tx) (IssuedKey, error) {
		if _, err := c.lock(ctx, tx, caller); err != nil {
			return IssuedKey{}, err
		}
		live, err := entitlement.CountLive(ctx, tx, caller.AccountID)
		if err != nil {
			return IssuedKey{}, err
		}
		if live >= maxLiveKeys {
			return IssuedKey{}, envelope.Invalid("An account has at most %d live keys. Revoke one first.", maxLiveKeys)
		}
		now := c.now()
		key := issue(tx, caller, name, now)
		record(tx, caller, now, KeyIssued, key.KeyID)
		return key, nil
	})
}

func issue(tx *postgres.Tx, caller Caller, name string, now time.Time) IssuedKey {
	keyID, secret := entitlement.Issue(tx, caller.AccountID, name, caller.IsSession(), now)
	return IssuedKey{KeyID: keyID, Prefix: entitlement.Prefix(keyID), Name: name, Secret: secret, CreatedAt: now}
}

// ownKey returns one of the caller's keys. Another account's does not exist.
func ownKey(ctx context.Context, tx *postgres.Tx, caller Caller, keyID string) (entitlement.Key, error) {
	key, err := entitlement.Get(ctx, tx, caller.AccountID, keyID)
	if errors.Is(err, pgx.ErrNoRows) {
		return key, envelope.New(envelope.NotFound, "This account has no such key. Use a key_id from its list of keys.")
	}
	return key, err
}
