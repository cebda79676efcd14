package gate

import (
	"errors"
	"net/http"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/catalogue"
	"forum.bot/forum/entitlement"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/web"
	"forum.bot/forum/ledger"
)

const (
	maxServiceBody  = 64 << 10
	maxEventIDBytes = 255
)

type meterRequest struct {
	Key     string  `json:"key"`
	Units   *int64  `json:"units"`
	EventID *string `json:"event_id"`
	Served  bool    `json:"served"`
}

type meterAllowed struct {
	Allowed          bool          `json:"allowed"`
	AccountID        string        `json:"account_id"`
	KeyID            string        `json:"key_id"`
	Tier             apitypes.Tier `json:"tier"`
	CreditsCharged   int64         `json:"credits_charged"`
	RemainingCredits int64         `json:"remaining_credits"`
}

type meterRefused struct {
	Allowed bool           `json:"allowed"`
	Status  int            `json:"status"`
	Error   apitypes.Error `json:"error"`
}

// serviceRequest reads what a product sends. A mistyped field must not become a
// wrong charge, so unknown ones are refused.
func serviceRequest[T any](g *Gate, c echo.Context) (p *product, request T, err error) {
	if p, err = g.callingProduct(c.Request().Header); err != nil {
		return nil, request, err
	}
	body, err := web.ReadBody(c, maxServiceBody)
	if err != nil {
		return nil, request, err
	}
	request, err = web.Decode[T](body, web.Strict)
	return p, request, err
}

// meter checks and charges a key for a product that has its own front door.
func (g *Gate) meter(c echo.Context) error {
	p, request, err := serviceRequest[meterRequest](g, c)
	if err != nil {
		return err
	}
	key, receipt, err := g.charge(p, request)
	if wall, ok := errors.AsType[*envelope.Error](err); ok && wall.Code != envelope.InvalidParams && wall.Code != envelope.Unavailable {
		// The product asked well, and its caller is refused.
		return web.JSON(c, http.StatusOK, meterRefused{Status: envelope.Status(wall.Code), Error: wall.Body(g.Links.Site, web.RequestID(c))})
	}
	if err != nil {
		return err
	}
	if receipt.Verdict == ledger.Repeated {
		c.Response().Header().Set(web.HeaderReplayed, "true")
	}
	return web.JSON(c, http.StatusOK, meterAllowed{
		Allowed: true, AccountID: key.AccountID, KeyID: key.KeyID, Tier: key.Tier,
		CreditsCharged: receipt.Credits, RemainingCredits: receipt.Remaining,
	})
}

func (r *meterRequest) units() int64 {
	if r.Units == nil {
		return 1
	}
	return *r.Units
}

func (r *meterRequest) check() error {
	if r.units() < 0 || r.units() > catalogue.MaxUnits {
		return envelope.Invalid("units must be a whole number from 0 to %d.", catalogue.MaxUnits)
	}
	if r.EventID != nil && (*r.EventID == "" || len(*r.EventID) > maxEventIDBytes) {
		return envelope.Invalid("event_id must be 1 to %d bytes, or be left out.", maxEventIDBytes)
	}
	return nil
}

func (g *Gate) charge(p *product, request meterRequest) (key *entitlement.Record, receipt ledger.Receipt, err error) {
	if err := request.check(); err != nil {
		return nil, receipt, err
	}
	secret := strings.TrimSpace(request.Key)
	key, err = g.authenticate(secret)
	book := g.till.Take
	switch {
	case request.Served && key != nil:
		// Work that is done is owed, whatever has become of the key.
		book, err = g.till.Book, nil
	case err == nil:
		key, err = g.admit(key, secret, p)
	}
	if err != nil {
		return nil, receipt, err
	}
	if request.units() == 0 && !request.Served {
		_, receipt, err = g.hold(key.AccountID, min(1, p.Pricing.Ceiling()), 0)
		return key, receipt, err
	}

	charge := ledger.Charge{AccountID: key.AccountID, KeyID: key.KeyID, Product: p.Slug, Outcome: apitypes.OK, Credits: p.Pricing.Price(request.units())}
	if request.EventID != nil {
		charge.EventID = *request.EventID
		charge.Fingerprint = key.KeyID + " " + strconv.FormatInt(request.units(), 10) + " " + strconv.FormatBool(request.Served)
	}
	receipt, err = book(charge)
	switch {
	case err != nil:
		err = failClosed(err)
	case receipt.Verdict == ledger.Refused:
		err = g.creditWall(key.AccountID, charge.Credits, receipt)
	case receipt.Verdict == ledger.Conflicting:
		err = envelope.Invalid("This event_id was charged with another key, units or served. Repeat that body exactly, or send a new event_id.")
	}
	return key, receipt, err
}
