package gate

import (
	"errors"
	"log/slog"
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

// bill is what one proxied call owes. Each method commits, and then writes the
// total so far and the balance into a header or trailer.
type bill struct {
	hold    *ledger.Hold
	pricing catalogue.Pricing
	charge  ledger.Charge
	charged int64

	log       *slog.Logger
	requestID string
}

// free counts a call that costs nothing.
func (b *bill) free(outcome apitypes.Outcome, into http.Header) error {
	return b.book(b.hold.Settle, outcome, 0, into)
}

// firstUnit books the least that a stream can cost, before its first byte. Should
// the node die during the stream, that is all that the caller pays.
func (b *bill) firstUnit(into http.Header) error {
	return b.book(b.hold.Draw, apitypes.OK, b.pricing.Price(1), into)
}

// settle books whatever is still owed, given the upstream's Forum-Units.
func (b *bill) settle(reported string, into http.Header) error {
	return b.book(b.hold.Settle, apitypes.OK, max(b.pricing.Price(b.units(reported))-b.charged, 0), into)
}

func (b *bill) units(reported string) int64 {
	units, err := strconv.ParseUint(strings.TrimSpace(reported), 10, 63)
	valid := err == nil || errors.Is(err, strconv.ErrRange)
	switch {
	case valid && units == 0:
		return 0
	case b.pricing.PerCall():
		return 1
	case valid:
		return int64(units)
	}
	badUnits.WithLabelValues(b.charge.Product).Inc()
	b.log.Warn("Forum-Units is missing or not a whole number, so one unit is charged", "product", b.charge.Product, "request_id", b.requestID)
	return 1
}

func (b *bill) book(commit func(ledger.Charge) (ledger.Receipt, error), outcome apitypes.Outcome, credits int64, into http.Header) error {
	b.charge.Outcome, b.charge.Credits = outcome, credits
	receipt, err := commit(b.charge)
	if err != nil {
		return failClosed(err)
	}
	b.charge.Continues, b.charged = true, b.charged+credits
	into[web.HeaderCharged] = []string{strconv.FormatInt(b.charged, 10)}
	into[web.HeaderRemaining] = []string{strconv.FormatInt(receipt.Remaining, 10)}
	return nil
}
