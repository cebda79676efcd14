package sandbox

import (
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	sessionPrefix = "cs_test_"
	paymentPrefix = "pi_"
	chargePrefix  = "ch_"
)

// object is what all of Stripe's objects begin with.
type object struct {
	ID       string `json:"id"`
	Object   string `json:"object"`
	Livemode bool   `json:"livemode"`
}

type sessionObject struct {
	object
	Mode          string            `json:"mode"`
	Status        string            `json:"status"`
	PaymentStatus string            `json:"payment_status"`
	URL           *string           `json:"url"`
	AmountTotal   int64             `json:"amount_total,omitzero"`
	Currency      string            `json:"currency,omitempty"`
	Reference     string            `json:"client_reference_id"`
	Metadata      map[string]string `json:"metadata"`
	Created       int64             `json:"created"`
	ExpiresAt     int64             `json:"expires_at"`
	// PaymentIntent is null, an id, or the object if that was asked for.
	PaymentIntent jsontext.Value `json:"payment_intent"`
}

type paymentObject struct {
	object
	LatestCharge chargeObject `json:"latest_charge"`
}

type chargeObject struct {
	object
	PaymentIntent  string `json:"payment_intent"`
	Amount         int64  `json:"amount"`
	AmountRefunded int64  `json:"amount_refunded"`
	Currency       string `json:"currency"`
	Refunded       bool   `json:"refunded"`
	Disputed       bool   `json:"disputed"`
}

// claimObject is a refund or a dispute.
type claimObject struct {
	object
	PaymentIntent string `json:"payment_intent"`
	Charge        string `json:"charge"`
	Amount        int64  `json:"amount"`
	Currency      string `json:"currency"`
	Status        string `json:"status"`
}

type listObject[T any] struct {
	Object  string `json:"object"`
	Data    []T    `json:"data"`
	HasMore bool   `json:"has_more"`
}

// session has no address: that is for the API to add while the page is open.
func (p *payment) session() sessionObject {
	session := sessionObject{
		object: object{ID: sessionPrefix + p.Token, Object: "checkout.session"},
		Mode:   "payment", Status: p.Status, PaymentStatus: "unpaid",
		AmountTotal: p.AmountMinor, Currency: p.Currency, Reference: p.Reference, Metadata: p.Metadata,
		Created: p.CreatedAt.Unix(), ExpiresAt: p.CreatedAt.Add(pageLifetime).Unix(),
	}
	switch {
	case p.Setup:
		session.Mode, session.PaymentStatus = "setup", "no_payment_required"
	case p.Paid:
		session.PaymentStatus = "paid"
		fallthrough
	case p.Status == pageComplete:
		session.PaymentIntent = encode(paymentPrefix + p.Token)
	}
	return session
}

func (p *payment) paymentIntent() paymentObject {
	return paymentObject{object: object{ID: paymentPrefix + p.Token, Object: "payment_intent"}, LatestCharge: p.charge()}
}

func (p *payment) charge() chargeObject {
	return chargeObject{
		object:        object{ID: chargePrefix + p.Token, Object: "charge"},
		PaymentIntent: paymentPrefix + p.Token,
		Amount:        p.AmountMinor, AmountRefunded: p.refundedMinor(), Currency: p.Currency,
		Refunded: p.refundedMinor() == p.AmountMinor, Disputed: len(p.Disputes) > 0,
	}
}

func (p *payment) refundObject(i int) claimObject {
	return p.claimObject(object{ID: fmt.Sprintf("re_%s%d", p.Token, i), Object: "refund"}, p.Refunds[i])
}

func (p *payment) disputeObject(i int) claimObject {
	return p.claimObject(object{ID: fmt.Sprintf("dp_%s%d", p.Token, i), Object: "dispute"}, p.Disputes[i])
}

func (p *payment) claimObject(o object, c claim) claimObject {
	return claimObject{
		object: o, PaymentIntent: paymentPrefix + p.Token, Charge: chargePrefix + p.Token,
		Amount: c.AmountMinor, Currency: p.Currency, Status: c.Status,
	}
}
