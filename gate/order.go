package gate

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/catalogue"
	"forum.bot/forum/entitlement"
	"forum.bot/forum/gate/anthropic"
	"forum.bot/forum/gate/llm"
	"forum.bot/forum/gate/openai"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/ledger"
)

// order is what a call's method and path ask of a product.
type order struct {
	product *product
	// path is escaped, and continues the product's base URL.
	path string
	// version is that of the listing which has the call's price, as far as that is known.
	version string
	minTier apitypes.Tier
	// tariffChecksTier is set where only the body tells whether the tier matters.
	tariffChecksTier bool
	public           bool
	// tariff is set for a call that goes to the upstream, and reply for one that the
	// gate answers itself.
	tariff tariff
	reply  []byte
}

// tariff is how one call is priced: by its route, its tokens or its tool. Its methods
// are called in order, inspect and cost only for an answer that is not free by its status.
type tariff interface {
	// receive takes the request's body, and says what the call is and may come to.
	receive(x *exchange) (item string, quote ledger.Quote, err error)
	// rewrite changes the request on its way to the upstream.
	rewrite(out *http.Request)
	// translate changes any answer on its way back. Its error is the upstream's failure.
	translate(d *download) error
	// isDetour reports whether a redirect within the product leaves the price to the call
	// that follows it, and so is free.
	isDetour(redirect *http.Response) bool
	// inspect reports whether the price can only follow the answer's body. Its error
	// is the upstream's failure.
	inspect(d *download) (priceFollows bool, err error)
	// cost returns the call's record, given whether the upstream finished. If that is
	// not final, it is for what is known to have been delivered.
	cost(d *download, finished bool) (call ledger.Call, final bool)
	// explain may answer a call's error in the protocol's own terms, and returns it otherwise.
	explain(c echo.Context, err error) error
}

// protocol reads the calls to one product.
type protocol interface {
	// read completes an order, or says why the product has no such thing.
	read(r *http.Request, o *order) error
}

func (g *Gate) protocolOf(record *catalogue.Product) protocol {
	if record.Basis() == catalogue.ByTool {
		return g.newTools(record)
	}
	switch record.Protocol {
	case catalogue.OpenAI:
		return models{llm.NewProduct(openai.Protocol, record)}
	case catalogue.Anthropic:
		return models{llm.NewProduct(anthropic.Protocol, record)}
	default:
		return routes{catalogue.NewRouter(&record.Listing)}
	}
}

// readOrder needs no key, so that a public route can be told from the rest.
func (g *Gate) readOrder(r *http.Request) (*order, error) {
	slug, path := splitPath(sentPath(r.URL))
	p := g.product(slug)
	switch {
	case p == nil:
		return nil, envelope.New(envelope.NotFound, "No active product has this name. The api lists them at /v1/products.")
	case p.upstream == nil:
		return nil, envelope.New(envelope.NotFound, "%s is not called through the gate. Its entry in the api's /v1/products says where it is.", p.Title)
	case catalogue.Climbs(path):
		return nil, envelope.Invalid("The path must stay within the product: no .. segments and no control characters.")
	case entitlement.ContainsKey(r.URL.Path):
		return nil, envelope.Invalid("The path holds a key, which must not reach the product. Send the key in a header only.")
	}
	o := &order{product: p, path: path, version: p.Version, minTier: p.MinTier}
	return o, p.protocol.read(r, o)
}
