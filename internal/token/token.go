// Package token signs and checks the JWTs that Forum hands out. Each kind has
// its own audience and key, so one can never pass for another.
package token

import (
	"time"

	"github.com/golang-jwt/jwt/v5"

	"forum.bot/forum/internal/keyring"
)

// ErrExpired is in the chain of the error for a genuine token that is too old.
var ErrExpired = jwt.ErrTokenExpired

// Kind is one kind of token.
type Kind struct {
	Audience string
	Key      keyring.Key
}

// Claims is what a token says. The same claims always give the same token.
type Claims struct {
	Subject string
	ID      string
	// ExpiresAt is zero for a token that never expires.
	ExpiresAt time.Time
}

// Sign returns the token for claims.
func (k Kind) Sign(claims Claims) string {
	registered := jwt.RegisteredClaims{Audience: jwt.ClaimStrings{k.Audience}, Subject: claims.Subject, ID: claims.ID}
	if !claims.ExpiresAt.IsZero() {
		registered.ExpiresAt = jwt.NewNumericDate(claims.ExpiresAt)
	}
	// HMAC over these claims, with a key of bytes, cannot fail.
	signed, _ := jwt.NewWithClaims(jwt.SigningMethodHS256, registered).SignedString(k.Key[:])
	return signed
}

// Check returns the subject and id of a token of this kind that is valid at now.
func (k Kind) Check(signed string, now time.Time) (Claims, error) {
	var registered jwt.RegisteredClaims
	_, err := jwt.ParseWithClaims(signed, &registered,
		func(*jwt.Token) (any, error) { return k.Key[:], nil },
		jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Alg()}),
		jwt.WithAudience(k.Audience),
		jwt.WithStrictDecoding(),
		jwt.WithTimeFunc(func() time.Time { return now }),
	)
	if err != nil {
		return Claims{}, err
	}
	return Claims{Subject: registered.Subject, ID: registered.ID}, nil
}
