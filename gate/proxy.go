package gate

import (
	"errors"
	"time"

	"github.com/labstack/echo/v4"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/entitlement"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/requestid"
	"forum.bot/forum/internal/slots"
	"forum.bot/forum/internal/web"
	"forum.bot/forum/ledger"
)

// proxy admits a call and forwards it. Refusals, in order: the key, the product
// and its path, the tier, the rate, the product's capacity, the body, the balance.
func (g *Gate) proxy(c echo.Context) error {
	r := c.Request()
	if isPreflight(r) {
		return answerPreflight(c)
	}
	secret := secretOf(r.Header)
	key, err := g.authenticate(secret)
	if err != nil {
		return err
	}
	slug, rest := splitPath(sentPath(r.URL))
	p := g.products[slug]
	switch {
	case p == nil:
		return envelope.New(envelope.NotFound, "No active product has this name. The api lists them at /v1/products.")
	case p.upstream == nil:
		return envelope.New(envelope.NotFound, "%s is not called through the gate. Its entry in the api's /v1/products says where it is.", p.Title)
	case climbs(rest):
		return envelope.Invalid("The path must stay within the product: no .. segments and no control characters.")
	case entitlement.ContainsKey(r.URL.Path):
		return envelope.Invalid("The path holds a key, which must not reach the product. Send the key in a header only.")
	}
	if key, err = g.admit(key, secret, p); err != nil {
		return err
	}

	caller := slots.Caller{Name: key.AccountID, Trusted: key.Tier == apitypes.Verified}
	if err := p.upstream.slots.Take(caller, 1); err != nil {
		return capacityRefusal(p, err)
	}
	defer p.upstream.slots.Release(caller, 1)

	x := g.begin(c, key, p.upstream, p.upstream.target(rest, r.URL.RawQuery))
	defer g.inFlight.end(x)
	if err := x.receive(); err != nil {
		return err
	}
	if x.bill, err = g.openBill(subjectOf(c, key, p), p.Pricing); err != nil {
		return err
	}
	defer x.bill.release()
	return x.forward()
}

func subjectOf(c echo.Context, key *entitlement.Record, p *product) ledger.Subject {
	return ledger.Subject{RequestID: requestIDOf(c), AccountID: key.AccountID, KeyID: key.KeyID, Product: p.Slug, PricingVersion: p.Version}
}

func requestIDOf(c echo.Context) requestid.ID {
	id, _ := requestid.Parse(web.RequestID(c)) // The router made it.
	return id
}

func capacityRefusal(p *product, err error) error {
	if errors.Is(err, slots.ErrOverShare) {
		return envelope.Limited(time.Second,
			"This account, or unverified accounts together, have as many calls to %s in progress as they may. Retry when some have ended.", p.Title)
	}
	return envelope.Busy(p.Title+" has too many calls in progress. Retry shortly.", nil)
}
