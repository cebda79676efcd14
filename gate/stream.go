package gate

import (
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/labstack/echo/v4"

	"forum.bot/forum/internal/web"
)

const (
	// callerTimeout bounds each wait for a caller to send or to take more.
	callerTimeout = 30 * time.Second
	// maxDrain bounds reading a stream for its trailer after the caller has left.
	maxDrain = 5 * time.Minute
)

// callerWriter is the caller's side of an exchange. A stream may last as long as
// the caller keeps reading.
type callerWriter struct {
	*echo.Response
	control   *http.ResponseController
	requestID []string
	extended  time.Time
}

func newCallerWriter(c echo.Context) callerWriter {
	response := c.Response()
	return callerWriter{
		Response: response, control: http.NewResponseController(response.Writer),
		requestID: response.Header()[echo.HeaderXRequestID], extended: time.Now(),
	}
}

// restoreID undoes what the proxy does to the header: it adds the upstream's own
// request id, and clears ours after an informational answer.
func (w *callerWriter) restoreID() { w.Header()[echo.HeaderXRequestID] = w.requestID }

// WriteHeader holds back informational answers, since nothing is charged yet.
func (w *callerWriter) WriteHeader(status int) {
	if status >= http.StatusOK {
		w.restoreID()
		w.Response.WriteHeader(status)
	}
}

func (w *callerWriter) Write(p []byte) (int, error) {
	w.extendDeadline()
	return w.Response.Write(p)
}

// FlushError stands in for Echo's Flush, which panics on a writer that cannot.
func (w *callerWriter) FlushError() error { return w.control.Flush() }

// extendDeadline leaves a quick call, which has the server's own, untouched.
func (w *callerWriter) extendDeadline() {
	if time.Since(w.extended) > time.Second {
		w.extended = time.Now()
		_ = w.control.SetWriteDeadline(w.extended.Add(callerTimeout)) // A writer in this process has none.
	}
}

// upload is a request's body on its way to the upstream. A nil one is no body.
type upload struct {
	exchange *exchange
	body     io.Reader
	ended    bool
	// The transport reads in a goroutine of its own.
	isAnswered, isBroken atomic.Bool
}

func newUpload(x *exchange, body io.Reader) *upload {
	// The upstream may begin its answer before it has the whole request.
	_ = x.caller.control.EnableFullDuplex() // A writer in this process needs no telling.
	return &upload{exchange: x, body: body}
}

func (u *upload) Read(p []byte) (int, error) {
	if u.ended {
		return 0, io.EOF
	}
	x := u.exchange
	_ = x.caller.control.SetReadDeadline(time.Now().Add(callerTimeout)) // A reader in this process has none.
	n, err := u.body.Read(p)
	u.ended = errors.Is(err, io.EOF)
	u.isBroken.Store(err != nil && !u.ended)
	if !u.isAnswered.Load() {
		x.idle.Reset(x.upstream.timeout)
	}
	return n, err
}

func (*upload) Close() error { return nil }

func (u *upload) answered() {
	if u != nil {
		u.isAnswered.Store(true)
	}
}

func (u *upload) failed() bool { return u != nil && u.isBroken.Load() }

// download is an answer's body on its way to the caller.
type download struct {
	exchange *exchange
	response *http.Response
	body     io.ReadCloser
	// owing is set while the call's price waits for the trailer.
	owing bool
}

// awaitTrailer announces that the whole price will follow the body.
func (d *download) awaitTrailer() {
	d.owing = true
	if d.response.Trailer == nil {
		d.response.Trailer = http.Header{}
	}
	d.response.Trailer[web.HeaderCharged], d.response.Trailer[web.HeaderRemaining] = nil, nil
	d.response.Header.Del(echo.HeaderContentLength)
}

// Read times only the upstream: the clock stands while a slow caller catches up.
// The end of a stream is not released until its price is committed.
func (d *download) Read(p []byte) (int, error) {
	x := d.exchange
	x.idle.Reset(x.upstream.timeout)
	n, err := d.body.Read(p)
	x.idle.Stop()
	if err != nil {
		if unpaid := d.finish(); unpaid != nil {
			return 0, unpaid
		}
	}
	return n, err
}

func (d *download) finish() error {
	x, trailer := d.exchange, d.response.Trailer
	units := trailer.Get(web.HeaderUnits)
	dropOurs(trailer)
	if !d.owing {
		return nil
	}
	d.owing = false
	// Left in the header, the first unit's figures would be repeated in the trailer.
	dropOurs(x.caller.Header())
	err := x.bill.settle(units, trailer)
	if err != nil {
		x.bill.log.Error("the rest of a stream was not charged", "request_id", x.bill.requestID, "units", units, "error", err)
	}
	x.caller.extendDeadline()
	return err
}

// Close reads on for the trailer if the caller has left before it. Hanging up
// just before the end must not make a stream cost one unit.
func (d *download) Close() error {
	if d.owing {
		giveUp := time.AfterFunc(maxDrain, d.exchange.abandon)
		defer giveUp.Stop()
		_, _ = io.Copy(io.Discard, d) // However it ends, Read has settled the bill.
	}
	return d.body.Close()
}
