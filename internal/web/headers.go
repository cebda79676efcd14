package web

// The headers that pass between the gate and a product.
const (
	// HeaderAccountID tells a product which account is calling.
	HeaderAccountID = "Forum-Account-Id"
	// HeaderAccountTier tells it that account's tier: untrusted or verified.
	HeaderAccountTier = "Forum-Account-Tier"
	// HeaderUnits tells the gate how much a call used. Zero makes it free.
	HeaderUnits = "Forum-Units"
)

// The headers, or on a stream the trailers, in which the gate reports a charge.
const (
	HeaderCharged   = "Forum-Credits-Charged"
	HeaderRemaining = "Forum-Credits-Remaining"
)

// HeaderNeeded stands beside HeaderRemaining when the balance refuses a call.
const HeaderNeeded = "Forum-Credits-Needed"

// The headers that make a retry safe.
const (
	HeaderIdempotencyKey = "Idempotency-Key"
	HeaderReplayed       = "Idempotency-Replayed"
)
