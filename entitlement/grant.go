package entitlement

import (
	"errors"
	"strings"
	"time"

	contracts "forum.bot/forum/contracts_vendor"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/keyring"
	"forum.bot/forum/internal/postgres"
	"forum.bot/forum/internal/token"
)

// IssueGrant queues an OAuth grant, which an owner has given to a client. A grant
// is a key that has no secret and opens one product. Its tokens only name it, so
// whatever stops a key stops them too.
func IssueGrant(tx *postgres.Tx, accountID, clientName, product string, now time.Time) (keyID string) {
	keyID, _ = idOf(newSecret())
	tx.Queue(`
		INSERT INTO entitlement.keys (key_id, account_id, secret_hash, name, by_session, product, created_at)
		VALUES ($1, $2, '', $3, true, $4, $5)`, keyID, accountID, clientName, product, now)
	return keyID
}

// tokenMark begins each token of a grant, and a JWT follows it. It begins as a key
// does, so that whatever keeps keys from an upstream finds tokens too.
var tokenMark = contracts.Key.Prefix + "_oauth."

// IsGrantToken tells a grant's token, however mangled, from a key.
func IsGrantToken(credential string) bool { return strings.HasPrefix(credential, tokenMark) }

// GrantTokens are the kinds of token that name a grant as their subject.
type GrantTokens struct{ Code, Refresh, Access GrantToken }

// NewGrantTokens derives the kinds from one key.
func NewGrantTokens(key keyring.Key) GrantTokens {
	kind := func(audience string) GrantToken {
		return GrantToken{token.Kind{Audience: audience, Key: key.Derive(audience)}}
	}
	return GrantTokens{Code: kind("code"), Refresh: kind("refresh"), Access: kind("access")}
}

// GrantToken is one kind of a grant's tokens.
type GrantToken struct{ kind token.Kind }

// Sign returns the token for claims.
func (t GrantToken) Sign(claims token.Claims) string { return tokenMark + t.kind.Sign(claims) }

// Check returns what a token says, if it is of this kind and valid at now.
func (t GrantToken) Check(signed string, now time.Time) (token.Claims, error) {
	jwt, marked := strings.CutPrefix(signed, tokenMark)
	claims, err := t.kind.Check(jwt, now)
	switch {
	case errors.Is(err, token.ErrExpired):
		return claims, envelope.New(envelope.KeyExpired, "This token has expired. Get another with the refresh token, or connect again.")
	case err != nil || !marked:
		return token.Claims{}, envelope.New(envelope.InvalidKey, "This token is incomplete, unknown or of another kind.")
	}
	return claims, nil
}
