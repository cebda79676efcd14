package gate

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/catalogue"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/web"
	"forum.bot/forum/ledger"
)

const (
	defaultReservationSeconds = 10 * 60
	maxReservationSeconds     = 24 * 60 * 60
)

// reserve sets a key's credits aside for work whose price is not known yet.
func (g *Gate) reserve(c echo.Context) error {
	p, request, err := serviceRequest[apitypes.ReserveRequest](g, c)
	if err != nil {
		return err
	}
	seconds := int64(defaultReservationSeconds)
	if request.ExpiresInSeconds != nil {
		seconds = *request.ExpiresInSeconds
	}
	if seconds < 1 || seconds > maxReservationSeconds {
		return envelope.Invalid("expires_in_seconds must be from 1 to %d, which is a day.", maxReservationSeconds)
	}
	u, err := newUse(c, p, request.KeyUse, "reserve "+strconv.FormatInt(seconds, 10))
	if err != nil {
		return err
	}
	if u.units == 0 {
		return envelope.Invalid("units must be 1 or more: the most that the work should use. To check a key only, ask the meter for 0 units.")
	}

	lifetime := time.Duration(seconds) * time.Second
	receipt, err := g.decide(&u, func() (ledger.Receipt, error) { return g.charger.Reserve(u.subject, u.credits, lifetime, u.event) })
	if err != nil {
		return g.relay(c, err)
	}
	return web.JSON(c, http.StatusOK, apitypes.Reservation{
		Allowance:     u.allowance(0, receipt.Remaining),
		ReservationID: receipt.ReservationID, CreditsReserved: receipt.Credits, ExpiresAt: receipt.At.Add(lifetime),
	})
}

// settle charges a reservation for what its work used.
func (g *Gate) settle(c echo.Context) error {
	p, request, err := serviceRequest[apitypes.SettleRequest](g, c)
	if err != nil {
		return err
	}
	if request.Units == nil {
		return envelope.Invalid("units is required: what the work used, or 0 to release the reservation.")
	}
	r, err := g.charger.FindReservation(strings.ToLower(strings.TrimSpace(web.Param(c, "id"))))
	if err != nil {
		return failClosed(err)
	}
	if r == nil || r.Product != p.Slug {
		return envelope.New(envelope.NotFound, "This product has no such reservation. One is forgotten a day after it was settled or expired.")
	}
	pricing, err := g.pricingOf(c.Request().Context(), p, r.PricingVersion)
	if err != nil {
		return failClosed(err)
	}
	units := int64(*request.Units)
	credits, err := priceOf(pricing, units)
	if err != nil {
		return err
	}

	// The call is recorded under this request, since that of the reservation may be days old.
	subject := r.Subject
	subject.RequestID = requestIDOf(c)
	receipt, err := owed(g.charger.Settle(r, meteredCall(subject, units, credits), strconv.FormatInt(units, 10)))
	switch {
	case err != nil:
		return failClosed(err)
	case receipt.Verdict == ledger.Conflicting:
		return envelope.Invalid("This reservation has been settled with other units, for %d credits. That charge stands.", receipt.Credits)
	}
	markRepeat(c, receipt)
	return web.JSON(c, http.StatusOK, apitypes.Settlement{
		ReservationID: r.ID, AccountID: r.AccountID, KeyID: r.KeyID, CreditsCharged: receipt.Credits, RemainingCredits: receipt.Remaining,
	})
}

// pricingOf returns a product's price in some version. Work keeps the price at which
// it was reserved.
func (g *Gate) pricingOf(ctx context.Context, p *product, version string) (catalogue.Pricing, error) {
	if version == p.Version {
		return p.Pricing, nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), queryTimeout)
	defer cancel()
	listing, err := catalogue.FindVersion(ctx, g.pool, version)
	return listing.Pricing, err
}
