package gate

import (
	"net/http"
	"sync/atomic"
	"time"

	"github.com/labstack/echo/v4"

	"forum.bot/forum/internal/web"
)

// callerTimeout bounds each wait for a caller to send or to take more.
const callerTimeout = 30 * time.Second

// callerWriter is the caller's side of an exchange. A stream may last as long as
// the caller keeps reading.
//
// Setting a deadline fails only for a caller in this process, which needs none.
type callerWriter struct {
	*echo.Response
	control   *http.ResponseController
	request   *http.Request
	requestID []string
	upload    *upload
	extended  time.Time
	// released is set once the answer has begun.
	released atomic.Bool
}

func (w *callerWriter) init(c echo.Context, u *upload) {
	w.Response, w.control, w.request, w.upload = c.Response(), http.NewResponseController(c.Response().Writer), c.Request(), u
	w.requestID, w.extended = w.Header()[echo.HeaderXRequestID], time.Now()
}

// restoreID undoes what the proxy does to the header: it adds the upstream's own
// request id, and clears ours after an informational answer.
func (w *callerWriter) restoreID() { w.Header()[echo.HeaderXRequestID] = w.requestID }

// WriteHeader holds back informational answers, since nothing is charged yet.
func (w *callerWriter) WriteHeader(status int) {
	if status >= http.StatusOK {
		w.restoreID()
		web.AllowAnyOrigin(w.Header(), w.request)
		w.upload.closeIfOpen(w.Header())
		w.released.Store(true)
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
		_ = w.control.SetWriteDeadline(w.extended.Add(callerTimeout))
	}
}

func (w *callerWriter) readWithin(d time.Duration) { _ = w.control.SetReadDeadline(time.Now().Add(d)) }

// interrupt ends any wait for the caller to send, or to take more of an answer. It
// may be called from another goroutine.
func (w *callerWriter) interrupt() {
	w.readWithin(0)
	if w.released.Load() {
		_ = w.control.SetWriteDeadline(time.Now())
	}
}
