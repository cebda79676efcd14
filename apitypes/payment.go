package apitypes

import "time"

// PaymentType says what a payment is for.
type PaymentType string

// A verification attaches a card and costs nothing. A top-up buys credits.
const (
	PaymentVerification PaymentType = "verification"
	PaymentTopup        PaymentType = "topup"
)

// PaymentState says how far a payment has come.
type PaymentState string

// Nothing leads out of PaymentSucceeded, not even a refund.
const (
	PaymentCreated   PaymentState = "created"
	PaymentPending   PaymentState = "pending"
	PaymentSucceeded PaymentState = "succeeded"
	PaymentFailed    PaymentState = "failed"
	PaymentExpired   PaymentState = "expired"
)

// Payment is a top-up or a verification, with nothing of the provider's but the
// address of its page. What it shows as paid is in the balance.
type Payment struct {
	IntentID      string       `json:"intent_id"`
	Type          PaymentType  `json:"type" enum:"verification,topup"`
	State         PaymentState `json:"state" enum:"created,pending,succeeded,failed,expired"`
	HostedURL     string       `json:"hosted_url,omitempty" format:"uri" jsonschema:"The provider's page, while it can be paid, which is a day at most. The action_url of a refusal lasts."`
	AmountMinor   int64        `json:"amount_minor,omitzero"`
	Currency      string       `json:"currency,omitempty"`
	Credits       int64        `json:"credits,omitzero" jsonschema:"What the whole amount buys, at the rate when the payment was opened."`
	ReversedMinor int64        `json:"reversed_minor,omitzero" jsonschema:"What refunds and disputes have taken back."`
	CreatedAt     time.Time    `json:"created_at"`
	PaidAt        *time.Time   `json:"paid_at,omitzero"`
}

// PaymentResponse is one payment.
type PaymentResponse struct {
	Intent Payment `json:"intent"`
}

// PaymentList is one page of an account's payments.
type PaymentList struct {
	Payments []Payment `json:"payments"`
	Page     Page      `json:"page"`
}

// TopUpRequest asks for a page on which the owner buys credits.
type TopUpRequest struct {
	AmountMinor    int64  `json:"amount_minor" minimum:"1" jsonschema:"In cents, or the like, within the limits that the index gives."`
	Currency       string `json:"currency" pattern:"^[A-Z]{3}$" jsonschema:"The index gives the one that is accepted."`
	IdempotencyKey string `json:"-"`
}

// VerifyResponse has either a new verification or, if none was needed, the account's tier.
type VerifyResponse struct {
	Intent *Payment `json:"intent,omitzero"`
	Tier   Tier     `json:"tier,omitempty" enum:"verified"`
}
