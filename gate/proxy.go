package gate

import (
	"github.com/labstack/echo/v4"

	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/web"
	"forum.bot/forum/ledger"
)

// proxy admits a call and forwards it. Refusals, in order: the key, the product
// and its path, the tier, the rate, the product's capacity, the balance.
func (g *Gate) proxy(c echo.Context) error {
	r := c.Request()
	secret := web.Bearer(r.Header)
	key, err := g.authenticate(secret)
	if err != nil {
		return err
	}
	slug, rest := splitPath(r.URL.EscapedPath())
	p := g.products[slug]
	switch {
	case p == nil:
		return envelope.New(envelope.NotFound, "No active product has this name. The api lists them at /v1/products.")
	case p.upstream == nil:
		return envelope.New(envelope.NotFound, "%s is not called through the gate. Its entry in the api's /v1/products says where it is.", p.Title)
	case climbs(rest):
		return envelope.Invalid("The path must stay within the product: no .. segments and no control characters.")
	}
	if key, err = g.admit(key, secret, p); err != nil {
		return err
	}

	select {
	case p.upstream.slots <- struct{}{}:
		defer func() { <-p.upstream.slots }()
	default:
		return envelope.Busy(p.Title+" has too many calls in progress. Retry shortly.", nil)
	}
	// A price that is not known yet needs only that something is left.
	ceiling := p.Pricing.Ceiling()
	need := ceiling
	if !p.Pricing.PerCall() {
		need = min(1, ceiling)
	}
	hold, _, err := g.hold(key.AccountID, need, ceiling)
	if err != nil {
		return err
	}
	defer hold.Release()

	b := bill{hold: hold, pricing: p.Pricing, charge: ledger.Charge{AccountID: key.AccountID, KeyID: key.KeyID, Product: p.Slug}, log: g.Log, requestID: web.RequestID(c)}
	return forward(c, p.upstream, p.upstream.target(rest, r.URL.RawQuery), b)
}
