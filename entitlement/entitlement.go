// Package entitlement knows who may call: the keys, and each account's tier and
// whether it is blocked.
//
// The master is in PostgreSQL, and holds only a hash of each key. A gate reads
// it through a [Replica]. Every function that changes what a replica may hold
// also appends to the feed that replicas follow, in the same transaction, and
// expects its caller to hold the account's [Lock].
package entitlement

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"time"

	"forum.bot/forum/apitypes"
	contracts "forum.bot/forum/contracts_vendor"
	"forum.bot/forum/internal/batch"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/postgres"
)

// State is where a key is in its life. Revoked is final.
type State string

// A key that is not revoked is live.
const (
	Active  State = "active"
	Blocked State = "blocked"
	Revoked State = "revoked"
)

// Standing is what an account may do.
type Standing struct {
	Tier    apitypes.Tier
	Blocked bool
	// MustVerify marks an account that was opened after its day's free accounts had
	// run out. Until it is verified, the gate serves it no product.
	MustVerify bool
}

// Record is what one key may do. It is shared, and must not be changed.
type Record struct {
	KeyID, AccountID string
	State            State
	Operator         bool
	// Product is set for an OAuth grant, which opens no other.
	Product string
	Standing
	LastUsedAt time.Time

	hash []byte
}

// Refusal returns why the key may not be used, or nil.
func (r *Record) Refusal(supportURL string) error {
	switch {
	case r.State == Revoked && r.Product != "":
		return envelope.New(envelope.KeyRevoked, "This app's access has been revoked. Connect it again.")
	case r.State == Revoked:
		return envelope.New(envelope.KeyRevoked, "This key has been revoked or rotated. Use another key of the account, or have its owner log in and issue one.")
	case r.State == Blocked || r.Blocked:
		return BlockedError(supportURL)
	}
	return nil
}

// BlockedError is the refusal of a key or an account that the seller has blocked.
func BlockedError(supportURL string) error {
	return &envelope.Error{Code: envelope.KeyBlocked, ActionURL: supportURL, Message: "The seller has blocked this key or its account. Contact support at action_url."}
}

func (r *Record) matches(secret string) bool {
	hash := sha256.Sum256([]byte(secret))
	return subtle.ConstantTimeCompare(hash[:], r.hash) == 1
}

func unknownKey() error {
	return envelope.New(envelope.InvalidKey, "The key is missing, incomplete or unknown. Send the whole key, as in Authorization: Bearer %s_….", contracts.Key.Prefix)
}

// Master finds keys in the database. Lookups share queries, of which one runs at
// a time, so a flood of unknown keys cannot take over the pool.
type Master struct {
	reader *batch.Queue[string, *Record]
}

// NewMaster returns a reader of the master in db.
func NewMaster(db postgres.Querier) *Master {
	return &Master{batch.NewReader("keys", func(ctx context.Context, keyIDs []string) (map[string]*Record, error) {
		return Records(ctx, db, keyIDs...)
	})}
}

// Find returns the present record of a secret, in whatever state, or invalid_key.
func (m *Master) Find(secret string) (*Record, error) {
	keyID, ok := idOf(secret)
	if !ok || !wellFormed(secret) {
		return nil, unknownKey()
	}
	record, err := m.findByID(keyID)
	if err == nil && !record.matches(secret) {
		return nil, unknownKey()
	}
	return record, err
}

func (m *Master) findByID(keyID string) (*Record, error) {
	record, err := m.reader.Do(keyID)
	if err == nil && record == nil {
		return nil, unknownKey()
	}
	return record, err
}

// Records returns the records of those of the keys that exist.
func Records(ctx context.Context, db postgres.Querier, keyIDs ...string) (map[string]*Record, error) {
	// LIMIT keeps the planner to one index lookup for each key.
	rows, err := db.Query(ctx, `
		SELECT k.*, a.* FROM unnest($1::text[]) AS id,
		LATERAL (
			SELECT key_id, account_id, state, operator, product, coalesce(last_used_at, 'epoch'), secret_hash
			FROM entitlement.keys WHERE key_id = id LIMIT 1
		) k,
		LATERAL (SELECT tier, blocked, must_verify FROM entitlement.standings WHERE account_id = k.account_id LIMIT 1) a`, keyIDs)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	records := make(map[string]*Record, len(keyIDs))
	for rows.Next() {
		r := new(Record)
		if err := rows.Scan(&r.KeyID, &r.AccountID, (*string)(&r.State), &r.Operator, &r.Product, &r.LastUsedAt, &r.hash, (*string)(&r.Tier), &r.Blocked, &r.MustVerify); err != nil {
			return nil, err
		}
		records[r.KeyID] = r
	}
	return records, rows.Err()
}
