package apitypes

import "time"

// KeyState is where a key is in its life.
type KeyState string

// A key is live until it is revoked, which is final.
const (
	KeyActive  KeyState = "active"
	KeyBlocked KeyState = "blocked"
	KeyRevoked KeyState = "revoked"
)

// Key is a key without its secret.
type Key struct {
	KeyID         string    `json:"key_id"`
	Prefix        string    `json:"prefix" jsonschema:"The part of the secret that is safe to show."`
	Name          string    `json:"name,omitempty"`
	State         KeyState  `json:"state" enum:"active,blocked,revoked,expired" jsonschema:"No key expires yet."`
	Operator      bool      `json:"operator,omitzero" jsonschema:"The seller has let this key read any account."`
	IssuedByOwner bool      `json:"issued_by_owner,omitzero" jsonschema:"The logged-in owner issued it, rather than signup or another key."`
	Product       string    `json:"product,omitempty" jsonschema:"Set for an app that the owner connected by OAuth: the one product that it may call. Such a key has no secret, and cannot be rotated."`
	CreatedAt     time.Time `json:"created_at"`
	LastUsedAt    time.Time `json:"last_used_at,omitzero" jsonschema:"Absent for a key that has not been used. To the minute, for use on this host."`
}

// KeyList is one page of an account's keys.
type KeyList struct {
	Keys []Key `json:"keys"`
	Page Page  `json:"page"`
}

// IssuedKey is a new key, in the only answer that holds its secret.
type IssuedKey struct {
	KeyID     string    `json:"key_id"`
	Prefix    string    `json:"prefix" jsonschema:"The part of the secret that is safe to show."`
	Name      string    `json:"name,omitempty"`
	Secret    string    `json:"secret" pattern:"^bf_live_[0-9A-Za-z]+_[0-9A-Za-z]{43}_[0-9A-Za-z]{12}$" jsonschema:"The whole key. Treat it as opaque."`
	CreatedAt time.Time `json:"created_at"`
}

// IssueKeyRequest asks for another key. Both fields are optional.
type IssueKeyRequest struct {
	Name           string `json:"name,omitempty" maxLength:"200" jsonschema:"A label."`
	IdempotencyKey string `json:"-"`
}

// RotateKeyRequest asks for a key to be swapped for a new one.
type RotateKeyRequest struct {
	KeyID string `json:"-"`
	// IdempotencyKey is optional, but a key that rotates itself should send one.
	IdempotencyKey string `json:"-"`
}
