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
	"strings"
	"sync"
	"time"

	"github.com/labstack/echo/v4"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/web"
)

// exchange is one call on its way through the reverse proxy.
type exchange struct {
	upstream *upstream
	target   *url.URL
	bill     bill
	caller   callerWriter
	// idle calls abandon when the upstream has been silent for its timeout.
	idle    *time.Timer
	abandon func()
	upload  *upload
	// err is what the caller gets instead of the upstream's answer.
	err error
}

// quiet takes the proxy's own log lines, since the request's has the error.
var quiet = log.New(io.Discard, "", 0)

// forward passes a call to its upstream, and releases the answer once the bill
// is committed.
func forward(c echo.Context, u *upstream, target *url.URL, b bill) error {
	// The upstream does the work whether or not the caller stays for it.
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(c.Request().Context()))
	defer cancel(nil)
	x := &exchange{upstream: u, target: target, bill: b, caller: newCallerWriter(c)}
	x.abandon = func() { cancel(errSilent) }
	x.idle = time.AfterFunc(u.timeout, x.abandon)
	defer x.idle.Stop()
	defer x.caller.extendDeadline()

	request := c.Request().WithContext(ctx)
	if request.ContentLength != 0 {
		x.upload = newUpload(x, request.Body)
		defer request.Body.Close()
		request.Body = x.upload
	}
	proxy := httputil.ReverseProxy{
		Transport: u.transport, BufferPool: copyBuffers, ErrorLog: quiet,
		Rewrite: x.rewrite, ModifyResponse: x.answer, ErrorHandler: x.fail,
	}
	proxy.ServeHTTP(&x.caller, request)
	x.caller.restoreID()
	return x.err
}

var errSilent = errors.New("the upstream was silent for longer than timeout_seconds")

func (x *exchange) rewrite(r *httputil.ProxyRequest) {
	header := r.Out.Header
	dropOurs(header)
	// An upgraded connection would have no outcome to charge by, and an answer to
	// Expect is ours to give.
	for _, name := range []string{echo.HeaderAuthorization, echo.HeaderCookie, echo.HeaderConnection, echo.HeaderUpgrade, "Expect"} {
		delete(header, name)
	}
	header["Te"] = []string{"trailers"}
	header[web.HeaderAccountID] = []string{x.bill.charge.AccountID}
	header[echo.HeaderXRequestID] = []string{x.bill.requestID}
	r.Out.URL, r.Out.Trailer = x.target, nil
	x.upstream.addHeaders(r.Out)
}

// dropOurs removes the Forum-* headers, which only the gate may set. Some servers
// take an underscore for a dash.
func dropOurs(header http.Header) {
	for name := range header {
		if strings.HasPrefix(name, "Forum-") || strings.HasPrefix(name, "Forum_") {
			delete(header, name)
		}
	}
}

// answer decides the outcome and commits its charge. If it returns an error, the
// caller sees nothing of the upstream's answer.
func (x *exchange) answer(response *http.Response) error {
	x.idle.Stop()
	x.upload.answered()
	status, header := response.StatusCode, response.Header
	if status < http.StatusOK || status >= http.StatusInternalServerError {
		return fmt.Errorf("the upstream answered %d", status)
	}
	redirected := x.publishLocations(response)
	if redirected == behindGate {
		return errors.New("the upstream redirected to a path of its own outside upstream.url")
	}
	units, counted := header.Get(web.HeaderUnits), header[web.HeaderUnits] != nil
	dropOurs(header)
	dropOurs(response.Trailer)
	// Products share the gate's origin, and no cookie is ever sent back to them.
	delete(header, echo.HeaderSetCookie)

	body := &download{exchange: x, response: response, body: response.Body}
	response.Body = body
	switch {
	case status >= http.StatusBadRequest:
		x.err = x.bill.free(apitypes.ClientError, header)
	case redirected == inProduct:
		x.err = x.bill.free(apitypes.OK, header)
	case counted || x.bill.pricing.PerCall() || response.ContentLength >= 0 && response.Trailer == nil:
		x.err = x.bill.settle(units, header)
	default:
		if x.err = x.bill.firstUnit(header); x.err == nil {
			body.awaitTrailer()
		}
	}
	return x.err
}

// publishLocations keeps the upstream's address out of an answer, and returns
// where the answer redirects to, if it does.
func (x *exchange) publishLocations(response *http.Response) (redirected place) {
	for _, name := range []string{echo.HeaderLocation, "Content-Location"} {
		if location := response.Header.Get(name); location != "" {
			public, where := x.upstream.publish(x.target, location)
			response.Header.Set(name, public)
			if where == behindGate {
				response.Header.Del(name)
			}
			if name == echo.HeaderLocation && response.StatusCode/100 == 3 {
				redirected = where
			}
		}
	}
	return redirected
}

// fail counts a call that got no usable answer.
func (x *exchange) fail(_ http.ResponseWriter, _ *http.Request, cause error) {
	if x.err != nil {
		return
	}
	outcome, refusal := apitypes.UpstreamError, envelope.New(envelope.UpstreamError, "The product failed to answer. The call was not charged.")
	if x.upload.failed() {
		outcome, refusal = apitypes.ClientError, envelope.Invalid("The body did not arrive whole. The call was not charged.")
	}
	refusal.Cause = errors.Join(cause, x.bill.free(outcome, x.caller.Header()))
	x.err = refusal
}

var copyBuffers = &bufferPool{sync.Pool{New: func() any { return new([32 << 10]byte) }}}

type bufferPool struct{ pool sync.Pool }

func (p *bufferPool) Get() []byte {
	buf, _ := p.pool.Get().(*[32 << 10]byte)
	return buf[:]
}

func (p *bufferPool) Put(buf []byte) { p.pool.Put((*[32 << 10]byte)(buf)) }
