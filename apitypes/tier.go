// Package apitypes holds the types that cross the wire. It imports only the
// standard library, so that a client can use it without taking on the server.
package apitypes

// Tier is how far an account is trusted.
type Tier string

// An account is untrusted until its owner pays or attaches a card.
const (
	Untrusted Tier = "untrusted"
	Verified  Tier = "verified"
)

// Meets reports whether t is at least the required tier.
func (t Tier) Meets(required Tier) bool { return t == Verified || required == Untrusted }
