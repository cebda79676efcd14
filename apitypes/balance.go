package apitypes

import "time"

// Balance is an account's credits. Remaining is Granted plus Bought less all
// spend, and may be negative.
type Balance struct {
	Granted   int64 `json:"granted_credits" jsonschema:"The signup grant, and any that the seller has added."`
	Bought    int64 `json:"bought_credits" jsonschema:"Net of refunds and disputes."`
	Remaining int64 `json:"remaining_credits" jsonschema:"Granted plus bought, less all spend. It can be negative, and is then not billed."`
	Reserved  int64 `json:"reserved_credits" jsonschema:"Set aside for calls that have not ended. It is not deducted from remaining_credits, and can be more."`
}

// Provenance says where credits came from.
type Provenance string

// Nothing books earned credits yet.
const (
	Granted Provenance = "granted"
	Bought  Provenance = "bought"
)

// Entry is a grant, a purchase or a correction, as the customer sees it.
type Entry struct {
	Credits        int64      `json:"credits" jsonschema:"Negative for a refund or a dispute."`
	Provenance     Provenance `json:"provenance" enum:"bought,earned,granted"`
	PricingVersion string     `json:"pricing_version" jsonschema:"The commit id of the build that booked it."`
	OccurredAt     time.Time  `json:"occurred_at"`
}
