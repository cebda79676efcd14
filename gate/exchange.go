package gate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/labstack/echo/v4"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/entitlement"
	"forum.bot/forum/gate/sse"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/slots"
	"forum.bot/forum/internal/web"
)

// exchange is one call on its way through the reverse proxy.
//
// Nothing that a caller does to its connection makes the call cheaper. The upstream
// does the work whether or not the caller stays for it, so the exchange goes on to
// learn the price; and if the caller has kept it from that, the call pays what was
// reserved.
type exchange struct {
	// key is nil for a call to a public route that has none.
	key *entitlement.Record
	// sharer is the account or network address whose shares the call takes.
	sharer slots.Caller
	// slot is the pool in which the call has one, until it is freed.
	slot     *slots.Pool
	tariff   tariff
	product  *product
	upstream *upstream
	target   *url.URL
	// began is when the call was let in, and forwarded when it left for the upstream.
	began, forwarded time.Time

	// request is the caller's, and so is its context.
	request *http.Request
	caller  callerWriter
	upload  upload
	bill    *bill

	// ctx is the upstream's. abort ends it, with the reason as its cause.
	ctx   context.Context
	abort context.CancelCauseFunc
	// idle aborts the call when the upstream has been silent for timeout.
	idle    *time.Timer
	timeout time.Duration
	// answered is set once the upstream's answer has begun.
	answered atomic.Bool
	// err is what the caller gets instead of the upstream's answer.
	err error
	// broke is why an answer that had begun could not be read to its end.
	broke error

	// wasCut is set once the call has been ended from outside, and cutOff if its caller
	// was still there.
	wasCut, cutOff atomic.Bool
	// readsOn is set for a stream whose end is worth a short wait after it has been cut.
	readsOn atomic.Bool
	// listening is set for a stream that has no price and no end.
	listening atomic.Bool
	// withholdsResult is set if what the caller pays for comes only after the charge,
	// even in a stream. The hold then need not outlive the node.
	withholdsResult bool
	// isAbandoned, if it is set, reports whether the caller has had the upstream drop the
	// call, by some other request.
	isAbandoned func() bool
}

func (x *exchange) wasAbandoned() bool { return x.isAbandoned != nil && x.isAbandoned() }

var (
	errSilent = errors.New("the upstream was silent for longer than timeout_seconds")
	errGaveUp = errors.New("the caller has left, and the upstream has not finished")
	errCutOff = errors.New("the call was cut, because its node is stopping or its key is blocked")
)

// begin returns a new exchange, which must be given to [Gate.end]. It takes over the
// caller's slot at the upstream.
func (g *Gate) begin(c echo.Context, o *order, key *entitlement.Record, sharer slots.Caller) *exchange {
	r, u := c.Request(), o.product.upstream
	x := &exchange{key: key, sharer: sharer, tariff: o.tariff, product: o.product, upstream: u, target: u.target(o.path, r.URL.RawQuery), began: time.Now(), request: r}
	x.slot, x.timeout = u.slots, u.timeout
	x.upload.exchange, x.upload.allowance, x.upload.room = x, uploadGrace, g.bodies
	x.caller.init(c, &x.upload)
	parent := r.Context()
	// A call without a key has no price to learn. The board finishes its own writes,
	// and has no use for a wait whose caller has left.
	if key != nil && !u.builtin {
		parent = context.WithoutCancel(parent)
	}
	x.ctx, x.abort = context.WithCancelCause(parent)
	g.inFlight.add(x)
	return x
}

func (g *Gate) end(x *exchange) {
	x.abort(nil)
	x.upload.release()
	g.inFlight.remove(x)
	x.freeSlot()
}

// quiet takes the proxy's own log lines, since the request's has the error.
var quiet = log.New(io.Discard, "", 0)

// forward passes the call to its upstream, and releases the answer once the bill is
// committed.
func (x *exchange) forward() (err error) {
	x.forwarded = time.Now()
	x.idle = time.AfterFunc(x.timeout, func() { x.abort(errSilent) })
	defer x.idle.Stop()
	defer x.caller.extendDeadline()
	defer x.upload.finish()
	defer func() {
		if thrown := recover(); thrown == http.ErrAbortHandler { //nolint:errorlint // The proxy panics with exactly this.
			err = x.explainAbort()
		} else if thrown != nil {
			panic(thrown)
		}
	}()

	proxy := httputil.ReverseProxy{Transport: x.upstream.transport, BufferPool: copyBuffers, ErrorLog: quiet, Rewrite: x.rewrite, ErrorHandler: x.fail}
	proxy.ModifyResponse = func(response *http.Response) error {
		if sse.IsStream(response.Header) {
			proxy.BufferPool = eventBuffers
		}
		return x.answer(response)
	}
	proxy.ServeHTTP(&x.caller, x.request.WithContext(x.upload.trace(x.ctx)))
	x.caller.restoreID()
	return x.err
}

// explainAbort says why the proxy gave up an answer midway, which its panic does not. A
// caller who has hung up is no fault of the product's, and its connection is broken already.
func (x *exchange) explainAbort() error {
	if x.cutOff.Load() {
		x.broke = errCutOff
	}
	if x.broke == nil {
		return nil
	}
	return fmt.Errorf("the answer broke off: %w (%w)", x.broke, http.ErrAbortHandler)
}

func (x *exchange) rewrite(r *httputil.ProxyRequest) {
	r.Out.URL, r.Out.Trailer = x.target, nil
	x.upload.attach(r.Out)
	x.tariff.rewrite(r.Out)
	x.upstream.cleanRequest(r.Out.Header, x.sharer.Name)
	r.Out.Header[echo.HeaderXRequestID] = x.caller.requestID
	if x.key != nil {
		r.Out.Header[web.HeaderAccountID], r.Out.Header[web.HeaderAccountTier] = []string{x.key.AccountID}, []string{string(x.key.Tier)}
	}
	x.upstream.addHeaders(r.Out)
}

// answer decides the outcome and commits its charge, or leaves that to the end of
// a stream. If it returns an error, the caller sees nothing of the upstream's answer.
func (x *exchange) answer(response *http.Response) error {
	x.answered.Store(true)
	x.idle.Stop()
	x.product.tally.timeUpstream(time.Since(x.forwarded))
	status, header := response.StatusCode, response.Header
	if err := x.faultIn(response); err != nil {
		return err
	}
	redirected := x.upstream.publishLinks(x.target, response)
	if redirected == behindGate {
		return errors.New("the upstream redirected to a path of its own outside upstream.url")
	}
	body, replayed := x.newDownload(response), isReplay(header)
	cleanAnswer(header, x.request.Header)
	if err := x.tariff.translate(body); err != nil {
		return err
	}
	if err := body.awaitFirst(); err != nil {
		return err
	}
	switch b := x.bill; {
	case status >= http.StatusBadRequest:
		x.err = b.settle(b.free(status, apitypes.ClientError), header)
	case redirected == inProduct && x.tariff.isDetour(response) || replayed:
		x.err = b.settle(b.free(status, apitypes.OK), header)
	default:
		priceFollows, err := x.tariff.inspect(body)
		if err != nil {
			return err
		}
		x.err = x.charge(body, priceFollows)
	}
	if !body.isExpected() {
		x.freeSlot()
	}
	x.upstream.recent.served()
	return x.err
}

func (x *exchange) charge(body *download, priceFollows bool) error {
	if !priceFollows {
		call, _ := x.tariff.cost(body, true)
		return x.bill.settle(call, body.response.Header)
	}
	if !x.withholdsResult {
		if err := x.bill.postpone(); err != nil {
			return err
		}
	}
	body.awaitTrailer()
	return nil
}

// fail records a call that got no usable answer.
func (x *exchange) fail(_ http.ResponseWriter, _ *http.Request, cause error) {
	if x.err != nil {
		return
	}
	fault, refused := errors.AsType[*upstreamError](cause)
	refusal, cut := errors.AsType[*envelope.Error](context.Cause(x.ctx))
	call := x.bill.free(http.StatusBadGateway, apitypes.UpstreamError)
	switch {
	case cut:
		refusal = new(*refusal)
		if call.Status = envelope.Status(refusal.Code); call.Status < http.StatusInternalServerError {
			call.Outcome = apitypes.ClientError
		}
	case x.upload.isBroken() && !refused:
		// The upstream may have done the work, and then have waited for the rest of the body.
		refusal = envelope.Invalid("%s Its beginning had reached the product, so the call was charged.", *x.upload.fault.Load())
		call = x.bill.reserved(http.StatusBadRequest)
	case x.wasAbandoned():
		refusal = envelope.Invalid("The session was ended while the call ran, so the call was charged.")
		call = x.bill.reserved(http.StatusBadRequest)
	default:
		// A call that ends with its caller says nothing of the upstream's health.
		if !errors.Is(context.Cause(x.ctx), context.Canceled) {
			x.upstream.recent.failed()
		}
		refusal = envelope.New(envelope.UpstreamError, "The product failed to answer. The call was not charged.")
		if refused {
			refusal.RetryAfter = fault.retryAfter
		}
	}
	refusal.Cause = errors.Join(cause, x.bill.settle(call, x.caller.Header()))
	x.err = refusal
}
