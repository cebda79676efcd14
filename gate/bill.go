package gate

import (
	"errors"
	"math"
	"net/http"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/catalogue"
	"forum.bot/forum/internal/web"
	"forum.bot/forum/ledger"
)

var badUnits = promauto.NewCounterVec(prometheus.CounterOpts{
	Name: "forum_bad_units_total", Help: "Calls charged as one unit because Forum-Units was missing or malformed.",
}, []string{"product"})

// bill is what one proxied call owes. It is settled once, with one of the records
// that its methods make.
type bill struct {
	gate    *Gate
	subject ledger.Subject
	pricing catalogue.Pricing
	quote   ledger.Quote
	hold    *ledger.Hold
}

// openBill holds the most that a call can cost, or returns why the balance refuses it.
func (g *Gate) openBill(subject ledger.Subject, pricing catalogue.Pricing) (*bill, error) {
	ceiling := pricing.Ceiling()
	b := &bill{gate: g, subject: subject, pricing: pricing, quote: ledger.Quote{Need: ceiling, Reserve: ceiling, Fixed: true}}
	if !pricing.PerCall() {
		// A price that is not known yet needs only that something is left.
		b.quote = ledger.Quote{Need: min(1, ceiling), Reserve: ceiling, Least: pricing.Price(1)}
	}
	hold, receipt, err := g.charger.Hold(subject, b.quote)
	if err == nil {
		err = g.refusalOf(receipt, subject.AccountID, b.quote.Need)
	}
	b.hold = hold
	return b, failClosed(err)
}

// release ends a bill that has not been settled, and charges nothing.
func (b *bill) release() { b.hold.Release() }

// postpone prepares for an answer that is released before its price is known. A
// fixed price must then outlive the node, as any other does already.
func (b *bill) postpone() error {
	if !b.quote.Fixed {
		return nil
	}
	b.quote = ledger.Quote{Reserve: b.quote.Reserve, Least: b.quote.Reserve}
	hold, _, err := b.gate.charger.Hold(b.subject, b.quote)
	if err != nil {
		return failClosed(err)
	}
	b.hold.Release()
	b.hold = hold
	return nil
}

// free returns the record of a call that costs nothing.
func (b *bill) free(status int, outcome apitypes.Outcome) ledger.Call {
	return ledger.Call{Subject: b.subject, Status: status, Outcome: outcome}
}

// counted returns the record of a call that was served, given its Forum-Units.
func (b *bill) counted(status int, reported []string) ledger.Call {
	units, valid := parseUnits(reported)
	switch {
	case valid && units == 0:
		return b.free(status, apitypes.OK)
	case b.pricing.PerCall():
		return b.served(status, b.pricing.Price(1), false)
	case !valid:
		badUnits.WithLabelValues(b.subject.Product).Inc()
		b.gate.Log.Warn("Forum-Units is missing or not a number, so one unit is charged",
			"product", b.subject.Product, "request_id", b.subject.RequestID.String())
		return b.least(status)
	}
	call := b.served(status, b.pricing.Price(units), false)
	call.Quantities = countOf(units)
	return call
}

// least returns the record of a call of which we know only that something was delivered.
func (b *bill) least(status int) ledger.Call {
	return b.served(status, b.pricing.Price(1), !b.pricing.PerCall())
}

// reserved returns the record of a call whose caller kept us from learning what it used.
func (b *bill) reserved(status int) ledger.Call { return b.served(status, b.quote.Reserve, true) }

func (b *bill) served(status int, credits int64, estimated bool) ledger.Call {
	return ledger.Call{Subject: b.subject, Status: status, Outcome: apitypes.OK, Estimated: estimated, Price: ledger.Price{Credits: credits}}
}

// settle commits a call whose answer has not begun, and states the charge in a header.
func (b *bill) settle(call ledger.Call, header http.Header) error {
	receipt, err := b.hold.Settle(call)
	return state(receipt, err, header)
}

// settleDelivered commits a postponed call, and states the charge in a trailer.
func (b *bill) settleDelivered(call ledger.Call, trailer http.Header) error {
	receipt, err := b.hold.SettleDelivered(call)
	return state(receipt, err, trailer)
}

func state(receipt ledger.Receipt, err error, into http.Header) error {
	if err != nil {
		return failClosed(err)
	}
	into[web.HeaderCharged] = []string{strconv.FormatInt(receipt.Credits, 10)}
	into[web.HeaderRemaining] = []string{strconv.FormatInt(receipt.Remaining, 10)}
	return nil
}

func countOf(units int64) []ledger.Quantity { return []ledger.Quantity{{Name: "units", Count: units}} }

// parseUnits reads a decimal number, as any language prints one, and rounds it up.
func parseUnits(values []string) (units int64, ok bool) {
	if len(values) == 0 {
		return 0, false
	}
	text := strings.TrimSpace(values[0])
	if text == "" || strings.Trim(text, "0123456789.+-eE") != "" {
		return 0, false
	}
	n, err := strconv.ParseFloat(text, 64)
	if err != nil && !errors.Is(err, strconv.ErrRange) || n < 0 {
		return 0, false
	}
	return int64(min(math.Ceil(n), catalogue.MaxUnits)), true
}
