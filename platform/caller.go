package platform

import (
	"context"
	"time"

	"forum.bot/forum/entitlement"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/postgres"
)

// lastUsedPrecision spares a busy key a write for each request.
const lastUsedPrecision = time.Minute

// Caller is who asks for an operation, on which account, in which request.
type Caller struct {
	AccountID string
	RequestID string

	// actor is how events name the caller: a key's id, or one of the names below.
	actor string
	// key is set for a caller who showed a key, and session for one who showed a session.
	key     *entitlement.Record
	session []byte
}

// The actors that are not keys.
const (
	actorSignup   = "signup"
	actorSession  = "session"
	actorPayLink  = "pay_link"
	actorPayments = "payments"
	actorOperator = "operator"
)

// IsSession reports whether the caller is the logged-in owner.
func (c Caller) IsSession() bool { return c.session != nil }

// Authenticate returns the caller who holds a key or a session token. It always
// asks the database, so nothing works after its revocation has been answered.
func (c *Core) Authenticate(ctx context.Context, credential, requestID string) (Caller, error) {
	caller, err := c.identify(ctx, credential, requestID)
	if err != nil {
		return Caller{}, err
	}
	return caller, c.admit(caller)
}

// identify finds whose a credential is, even if it is a key that no longer works.
func (c *Core) identify(ctx context.Context, credential, requestID string) (Caller, error) {
	if credential != "" && !entitlement.LooksLikeKey(credential) {
		return c.AuthenticateSession(ctx, credential, requestID)
	}
	key, err := c.keys.Find(credential)
	if err != nil {
		return Caller{}, err
	}
	return Caller{AccountID: key.AccountID, RequestID: requestID, actor: key.KeyID, key: key}, nil
}

// admit refuses a key that no longer works, and notes the use of one that does.
func (c *Core) admit(caller Caller) error {
	if caller.key == nil {
		return nil
	}
	if err := caller.key.Refusal(c.Links.Support); err != nil {
		return err
	}
	if c.now().Sub(caller.key.LastUsedAt) < lastUsedPrecision {
		return nil
	}
	_, err := c.keyUses.Do(caller.key.KeyID)
	return err
}

// lock takes the caller's account for a change. It then looks at the caller's
// key again, so that one revoked a moment ago cannot leave a successor behind.
func (c *Core) lock(ctx context.Context, tx *postgres.Tx, caller Caller) (entitlement.Standing, error) {
	if caller.key == nil {
		return entitlement.Lock(ctx, tx, caller.AccountID)
	}
	key, err := entitlement.LockAs(ctx, tx, caller.key)
	if err != nil {
		return entitlement.Standing{}, err
	}
	return key.Standing, key.Refusal(c.Links.Support)
}

// change runs work in a transaction that holds the caller's account.
func (c *Core) change(ctx context.Context, caller Caller, work func(*postgres.Tx) error) error {
	return postgres.InTx(ctx, c.pool, func(tx *postgres.Tx) error {
		if _, err := c.lock(ctx, tx, caller); err != nil {
			return err
		}
		return work(tx)
	})
}

// changeAsOwner is change for what a key must not be able to do.
func (c *Core) changeAsOwner(ctx context.Context, caller Caller, work func(*postgres.Tx) error) error {
	if !caller.IsSession() {
		return envelope.Invalid("This needs the session token of a login, not a key.")
	}
	return c.change(ctx, caller, work)
}
