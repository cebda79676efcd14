package ledger

import (
	"forum.bot/forum/apitypes"
	"forum.bot/forum/internal/requestid"
)

// Call is one use of a product, and its price. One that costs nothing is still
// recorded and counted.
type Call struct {
	Subject
	// Status is the HTTP status that the caller got, or 0 if that is not known.
	Status     int
	Outcome    apitypes.Outcome
	Quantities []Quantity
	// Estimated says that the product did not report what the call used.
	Estimated bool
	Price     Price
}

// Subject is what is known of a call before it is made.
type Subject struct {
	// RequestID also dates the call.
	RequestID        requestid.ID
	AccountID, KeyID string
	Product          string
	// Item is the route, model or tool, as the catalogue names it. It is empty for
	// a product with one price, and is never text of the caller's.
	Item string
	// PricingVersion is the version of the listing that prices the call.
	PricingVersion string
}

// Quantity is something that a call used, such as input tokens.
type Quantity struct {
	Name  string
	Count int64
}

// million is how many of [Price.Millionths] make a credit.
const million = 1_000_000

// Price is an exact amount of credits. A call is charged whole credits, and its
// account keeps the change for the next price that has a fraction.
type Price struct {
	Credits int64
	// Millionths is less than a credit.
	Millionths int64
}

// ExactPrice returns the price that is so many millionths of a credit.
func ExactPrice(millionths int64) Price { return Price{}.plus(Price{Millionths: millionths}) }

func (p Price) plus(other Price) Price {
	millionths := p.Millionths + other.Millionths
	return Price{Credits: p.Credits + other.Credits + millionths/million, Millionths: millionths % million}
}

// less returns what is left of a price once some credits of it have been paid.
func (p Price) less(credits int64) Price {
	if credits > p.Credits {
		return Price{}
	}
	return Price{Credits: p.Credits - credits, Millionths: p.Millionths}
}

// pay returns the whole credits that a price costs an account with some change,
// and the change that is left.
func (p Price) pay(change int64) (credits, left int64) {
	if change < p.Millionths {
		return p.Credits + 1, change + million - p.Millionths
	}
	return p.Credits, change - p.Millionths
}
