package platform

import (
	"context"

	"forum.bot/forum/entitlement"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/postgres"
)

// Rotation asks for a key to be swapped for a new one. It carries a credential
// rather than a [Caller], because a revoked key may replay its own rotation.
type Rotation struct {
	Credential, RequestID string
	KeyID                 string
	// Marker is optional.
	Marker string
}

// rotated is the stored answer to a rotation.
type rotated struct {
	Successor IssuedKey
	Actor     string
}

// RotateKey revokes an active key and issues another with the same name, and
// without the operator flag.
//
// A key that rotates itself and loses the reply would be locked out. So it may
// repeat that one request, under the same marker, while its successor works.
func (c *Core) RotateKey(ctx context.Context, r Rotation) (_ IssuedKey, replayed bool, err error) {
	caller, err := c.identify(ctx, r.Credential, r.RequestID)
	if err != nil {
		return IssuedKey{}, false, err
	}
	refusal := c.admit(caller)
	marker, err := optionalMarker.parse(r.Marker)
	mayBeReplay := envelope.Is(refusal, envelope.KeyRevoked) && caller.actor == r.KeyID && marker != ""
	if refusal != nil && !mayBeReplay {
		return IssuedKey{}, false, refusal
	}
	if err != nil {
		return IssuedKey{}, false, err
	}

	// For a revoked caller the work fails at the lock, so only a replay gets through.
	a := attempt{accountID: caller.AccountID, operation: "rotate", marker: marker, request: []string{r.KeyID}}
	answer, replayed, err := once(ctx, c, a, func(tx *postgres.Tx) (rotated, error) { return c.rotate(ctx, tx, caller, r.KeyID) })
	if refusal == nil || err != nil && !envelope.Is(err, envelope.InvalidParams) {
		return answer.Successor, replayed, err
	}
	if err != nil || answer.Actor != caller.actor {
		return IssuedKey{}, false, refusal
	}
	successor, err := c.keys.Find(answer.Successor.Secret)
	if err == nil {
		err = successor.Refusal(c.Links.Support)
	}
	if err != nil {
		return IssuedKey{}, false, err
	}
	return answer.Successor, true, nil
}

func (c *Core) rotate(ctx context.Context, tx *postgres.Tx, caller Caller, keyID string) (rotated, error) {
	if _, err := c.lock(ctx, tx, caller); err != nil {
		return rotated{}, err
	}
	old, err := ownKey(ctx, tx, caller, keyID)
	if err != nil {
		return rotated{}, err
	}
	if old.State != entitlement.Active {
		return rotated{}, envelope.Invalid("This key is %s, and only an active key can be rotated. Issue a new one instead.", old.State)
	}
	now := c.now()
	successor := issue(tx, caller, old.Name, now)
	record(tx, caller, now, KeyRotated, keyID)
	record(tx, caller, now, KeyIssued, successor.KeyID)
	_, err = entitlement.SetState(ctx, tx, []string{keyID}, entitlement.Revoked, now)
	return rotated{Successor: successor, Actor: caller.actor}, err
}
