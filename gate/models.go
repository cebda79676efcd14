package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/labstack/echo/v4"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/catalogue"
	"forum.bot/forum/gate/llm"
	"forum.bot/forum/gate/sse"
	"forum.bot/forum/ledger"
)

// maxWholeAnswer is the largest answer of a model that waits for its price, which
// can then be stated in a header. A longer one passes as a stream does.
const maxWholeAnswer = 1 << 20

// models is the protocol of a language model's API.
type models struct{ *llm.Product }

func (m models) read(r *http.Request, o *order) error {
	endpoint, reply, err := m.Route(r.Method, o.path)
	if o.reply = reply; endpoint != nil {
		o.tariff = &tokenTariff{order: o, product: m.Product, endpoint: endpoint}
	}
	return err
}

// tokenTariff charges for the tokens that an answer reports.
type tokenTariff struct {
	order    *order
	product  *llm.Product
	endpoint *llm.Endpoint
	call     *llm.Call
	answer   *llm.Answer
}

// receive asks the balance only for the input, so that a small one is never refused
// for a worst case. The worst case is what is reserved.
func (t *tokenTariff) receive(x *exchange) (_ string, _ ledger.Quote, err error) {
	if err := x.receiveWhole(llm.MaxBody); err != nil {
		return "", ledger.Quote{}, err
	}
	if t.call, err = t.product.Check(t.endpoint, x.upload.whole); err != nil {
		return "", ledger.Quote{}, err
	}
	x.upload.whole = t.call.Body
	if t.call.Free() {
		return t.call.Model, freeQuote, nil
	}
	input, version := t.priceOf(catalogue.Tokens{Input: t.call.Input})
	ceiling, _ := t.lowest(func(rates catalogue.Model) int64 { return rates.Ceiling(t.call.MostInput, t.call.MostOutput) })
	most := catalogue.WholeCredits(ceiling)
	t.order.version = version
	return t.call.Model, ledger.Quote{Need: max(catalogue.WholeCredits(input), min(1, most)), Reserve: most, Least: input / catalogue.Million}, nil
}

func (*tokenTariff) explain(_ echo.Context, err error) error { return err }

func (t *tokenTariff) priceOf(used catalogue.Tokens) (millionths int64, version string) {
	return t.lowest(func(rates catalogue.Model) int64 { return rates.Price(used) })
}

// lowest returns the least, in millionths of a credit, that something comes to at the
// rates which are quoted for the call's model.
func (t *tokenTariff) lowest(at func(catalogue.Model) int64) (millionths int64, version string) {
	return t.order.product.offers.lowest(at(t.call.Rates), func(other offer) (int64, bool) {
		rates, sold := other.Pricing.Models[t.call.Model]
		if !sold || t.call.MostOutput > 0 && !rates.Generates() {
			return 0, false
		}
		return at(rates), true
	})
}

func (t *tokenTariff) rewrite(out *http.Request) {
	t.product.CleanHeader(out.Header)
	out.URL.RawQuery = t.product.CleanQuery(out.URL.RawQuery)
}

func (*tokenTariff) translate(d *download) error {
	llm.CleanAnswer(d.response.Header)
	return nil
}

func (*tokenTariff) isDetour(*http.Response) bool { return true }

func (t *tokenTariff) inspect(d *download) (priceFollows bool, _ error) {
	header := d.response.Header
	switch {
	case d.response.StatusCode >= http.StatusMultipleChoices:
		return false, fmt.Errorf("the upstream answered %d: check upstream.url", d.response.StatusCode)
	case isCompressed(header):
		return false, errors.New("the upstream compressed its answer unasked, which hides the usage")
	case t.call.Free():
		return false, nil
	}
	counted := false
	t.answer = t.call.Answer(d.source, func(broken error) error {
		counted = true
		return d.settle(cmp.Or(broken, io.EOF))
	})
	d.source = t.answer
	if t.call.Stream || sse.IsStream(header) {
		t.follow(d)
		return true, nil
	}
	err := d.readAhead(maxWholeAnswer)
	return !counted, err
}

// follow has the reservation keep up with a stream, for the case that its node dies.
func (t *tokenTariff) follow(d *download) {
	d.beforeEachRead(func() {
		millionths, _ := t.priceOf(t.answer.Usage().Tokens)
		d.exchange.bill.hold.RaiseLeast(millionths / catalogue.Million)
	})
}

func (t *tokenTariff) cost(d *download, finished bool) (ledger.Call, bool) {
	b, status := d.exchange.bill, d.response.StatusCode
	if t.call.Free() {
		return b.free(status, apitypes.OK), true
	}
	usage := t.answer.Usage()
	if !usage.Served {
		return b.free(status, apitypes.UpstreamError), !errors.Is(context.Cause(d.exchange.ctx), errGaveUp)
	}
	millionths, version := t.priceOf(usage.Tokens)
	if finished && usage.Estimated {
		d.exchange.product.tally.missingCounts.inc()
	}
	call := b.served(status, ledger.ExactPrice(millionths), usage.Estimated)
	call.PricingVersion = version
	call.Quantities = slices.DeleteFunc([]ledger.Quantity{
		{Name: "input_tokens", Count: usage.Tokens.Input},
		{Name: "cached_input_tokens", Count: usage.Tokens.CachedInput},
		{Name: "cache_write_tokens", Count: usage.Tokens.CacheWrite},
		{Name: "output_tokens", Count: usage.Tokens.Output},
	}, func(q ledger.Quantity) bool { return q.Count == 0 })
	return call, finished || !usage.Estimated
}
