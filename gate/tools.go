package gate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/catalogue"
	"forum.bot/forum/gate/mcp"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/web"
	"forum.bot/forum/ledger"
)

// afterResponse is how long an upstream has to end a stream that has said all it had to.
const afterResponse = 100 * time.Millisecond

// tools is the protocol of an MCP server.
type tools struct {
	gate *Gate
	// path continues the upstream's base URL to the server.
	path string
	// others serves the product's other paths, if it has any.
	others protocol
}

func (g *Gate) newTools(record *catalogue.Product) tools {
	if record.Fulfillment == catalogue.Builtin {
		return tools{gate: g, path: catalogue.MCPSuffix, others: routes{catalogue.NewRouter(&record.Listing)}}
	}
	if strings.HasSuffix(record.Upstream.URL, "/") {
		return tools{gate: g, path: "/"}
	}
	return tools{gate: g}
}

func (ts tools) read(r *http.Request, o *order) error {
	switch {
	case o.product.isMCPPath(o.path):
		// A client that could not connect would show no one the link with which to verify.
		o.path, o.tariff, o.tariffChecksTier = ts.path, &toolTariff{gate: ts.gate, order: o}, true
		return nil
	case ts.others != nil:
		return ts.others.read(r, o)
	}
	return envelope.New(envelope.NotFound, "%s is an MCP server, whose whole address is %s.", o.product.Title, o.product.upstream.public)
}

// toolTariff charges for a tool, a resource or a prompt if its response is a success.
type toolTariff struct {
	gate     *Gate
	order    *order
	sessions mcp.Sessions
	// session is the upstream's id of the call's session, if it has one.
	session string
	call    *mcp.Call
	answer  *mcp.Answer
}

// errAbsorbed ends a call that is acknowledged and not forwarded.
var errAbsorbed = errors.New("the message is not forwarded")

func (t *toolTariff) receive(x *exchange) (_ string, _ ledger.Quote, err error) {
	if err := x.receiveWhole(mcp.MaxRequest); err != nil {
		return "", ledger.Quote{}, err
	}
	if t.call, err = mcp.Read(&t.order.product.Pricing, x.request, x.upload.whole); err != nil {
		return "", ledger.Quote{}, err
	}
	t.sessions = mcp.Sessions{Key: t.gate.SessionKey, AccountID: x.key.AccountID, Product: t.order.product.Slug}
	if t.session, err = t.sessions.Open(x.request.Header); err != nil {
		return "", ledger.Quote{}, err
	}
	x.upload.whole, x.withholdsResult = t.call.Body, true
	switch t.call.Kind {
	case mcp.Priced:
		t.call.Credits, t.order.version = t.order.product.offers.lowest(t.call.Credits, func(other offer) (int64, bool) {
			return t.call.PriceIn(&other.Pricing), true
		})
		_, err = t.gate.admitTier(x.key, t.order.product, t.order.product.MinTier)
		if t.session != "" && t.call.Credits > 0 {
			x.isAbandoned = func() bool { return t.gate.closedSessions.since(t.sessions.Sign(t.session), x.began) }
		}
	case mcp.Listen:
		err = x.listen()
	case mcp.Close:
		err = failClosed(t.gate.closedSessions.add(x.ctx, t.sessions.Sign(t.session)))
	case mcp.Cancel:
		err = errAbsorbed
	}
	return t.call.Item(false), ledger.Quote{Need: t.call.Credits, Reserve: t.call.Credits, Fixed: true}, err
}

func (t *toolTariff) rewrite(out *http.Request) { t.call.Rewrite(out, t.session) }

func (t *toolTariff) translate(d *download) error {
	x, response := d.exchange, d.response
	if status := response.StatusCode; status >= http.StatusMultipleChoices && status < http.StatusBadRequest {
		return fmt.Errorf("the upstream answered %d: check upstream.url, and whether it needs a slash at its end", status)
	}
	if session := response.Header.Get(mcp.HeaderSession); session != "" {
		response.Header[mcp.HeaderSession] = []string{t.sessions.Sign(session)}
	}
	if !t.call.AwaitsMessages() {
		return nil
	}
	t.answer = t.call.Answer(response, d.source, mcp.Hooks{
		Hold: func(size int) bool { return x.upload.takeRoom(size) == nil },
		Pass: d.releaseEarly,
		Settle: func() error {
			x.timeout = afterResponse
			return d.settle(io.EOF)
		},
	})
	d.source, response.ContentLength = t.answer, -1
	delete(response.Header, echo.HeaderContentLength)
	return nil
}

func (*toolTariff) isDetour(*http.Response) bool { return true }

// inspect waits for the first message. Most often that is the response, whose charge
// can then be stated in a header.
func (t *toolTariff) inspect(d *download) (priceFollows bool, _ error) {
	if t.answer == nil || t.call.Kind == mcp.Listen {
		return false, nil
	}
	size, err := t.answer.Await()
	if size >= 0 {
		d.response.ContentLength, d.response.Header[echo.HeaderContentLength] = int64(size), figure(int64(size))
	}
	return size < 0 && t.call.Credits > 0, err
}

func (t *toolTariff) cost(d *download, _ bool) (call ledger.Call, final bool) {
	x, b, status := d.exchange, d.exchange.bill, d.response.StatusCode
	outcome := mcp.Pending
	if t.answer != nil {
		outcome = t.answer.Outcome()
	}
	units, reported := parseUnits(d.units)
	switch {
	case outcome == mcp.Pending, outcome == mcp.NeedsInput, outcome == mcp.Succeeded && reported && units == 0:
		return b.free(status, apitypes.OK), true
	case outcome == mcp.Succeeded && x.cutOff.Load() && x.readsOn.Load() && d.stalled <= maxStall:
		// The end of a long result came after the cut, and through no doing of the caller's.
		return b.free(status, apitypes.UpstreamError), true
	case outcome == mcp.Succeeded:
		call = b.served(status, ledger.Price{Credits: t.call.Credits}, false)
		call.Item = t.call.Item(true)
		return call, true
	case x.wasAbandoned():
		return b.reserved(status), true
	case outcome == mcp.Failed:
		return b.free(status, apitypes.ClientError), true
	}
	// The gate reads on after a caller has left, so leaving cannot be why a stream broke.
	return b.free(status, apitypes.UpstreamError), !errors.Is(context.Cause(x.ctx), errGaveUp) && d.stalled <= maxStall
}

// explain answers in MCP's terms where that tells a client more than an HTTP error
// would, and returns any other error as it is.
func (t *toolTariff) explain(c echo.Context, err error) error {
	if err == nil || c.Response().Committed {
		return err
	}
	header := c.Response().Header()
	answer := func(status int, body []byte) error {
		header.Set(echo.HeaderCacheControl, "no-store")
		web.AllowAnyOrigin(header, c.Request())
		if body == nil {
			return c.NoContent(status)
		}
		return web.Blob(c, status, echo.MIMEApplicationJSON, body)
	}
	refusal, isMCP := errors.AsType[*mcp.Error](err)
	switch {
	case errors.Is(err, errAbsorbed):
		return answer(http.StatusAccepted, nil)
	case isMCP:
		if refusal.Status == http.StatusMethodNotAllowed {
			header.Set(echo.HeaderAllow, http.MethodPost)
		}
		return answer(refusal.Status, refusal.Body())
	case !envelope.Is(err, envelope.InsufficientCredits) && !envelope.Is(err, envelope.VerificationRequired) && !envelope.Is(err, envelope.RateLimited):
		return err
	}
	if t.call == nil {
		// The call was refused before its body was read, and has no room for a large one.
		body, _ := web.ReadBody(c, maxWholeBody) // Without a body, Read fails too.
		if t.call, _ = mcp.Read(&t.order.product.Pricing, c.Request(), body); t.call == nil {
			return err
		}
	}
	_, explained := web.Refuse(c, t.gate.Links.Site, err)
	if body := t.call.Refusal(explained); body != nil {
		return answer(http.StatusOK, body)
	}
	return err
}
