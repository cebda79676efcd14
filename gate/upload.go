package gate

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/labstack/echo/v4"

	"forum.bot/forum/entitlement"
	"forum.bot/forum/internal/envelope"
)

const (
	// maxWholeBody is the largest body that is received before any of it is passed on.
	// If such a body breaks off, the upstream has seen nothing, and the call is free.
	maxWholeBody = 256 << 10

	// Until the answer begins, an upload must keep up leastRate, in bytes a second.
	// It may fall behind by uploadGrace, and get ahead by callerTimeout.
	leastRate   = 1 << 10
	uploadGrace = 10 * time.Second
)

// upload is a request's body on its way to the upstream, with any key in it masked.
type upload struct {
	exchange *exchange
	// whole is the body, if that is neither empty nor streamed.
	whole    []byte
	streamed bool

	// The transport reads a streamed body in a goroutine of its own.

	// allowance is how long the caller may still keep us waiting.
	allowance     time.Duration
	masker        entitlement.Masker
	ended, broken atomic.Bool
	upstreamConn  atomic.Pointer[net.Conn]
}

// receive reads a small body, and prepares to stream any other.
func (x *exchange) receive() error {
	u, length := &x.upload, x.request.ContentLength
	u.exchange, u.allowance = x, uploadGrace
	switch {
	case length == 0:
		return nil
	case length < 0 || length > maxWholeBody:
		// The upstream may begin its answer before it has the whole request.
		_ = x.caller.control.EnableFullDuplex() // A writer in this process needs no telling.
		u.streamed = true
		return nil
	}
	u.whole = make([]byte, length)
	if _, err := io.ReadFull(readerFunc(u.fromCaller), u.whole); err != nil {
		x.caller.extendDeadline()
		if refusal, cut := errors.AsType[*envelope.Error](context.Cause(x.ctx)); cut {
			return refusal
		}
		return envelope.Invalid("The body did not arrive whole, or came at less than %d bytes a second. The call was not charged.", leastRate)
	}
	return nil
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func (u *upload) fromCaller(p []byte) (int, error) {
	x := u.exchange
	if err := x.ctx.Err(); err != nil {
		return 0, err
	}
	if x.answered.Load() {
		u.allowance = callerTimeout
	}
	began := time.Now()
	x.caller.readWithin(u.allowance)
	n, err := x.request.Body.Read(p)
	u.allowance = min(u.allowance-time.Since(began)+time.Duration(n)*time.Second/leastRate, callerTimeout)
	u.masker.Mask(p[:n])
	return n, err
}

// attach makes the upload the body of the request to the upstream.
func (u *upload) attach(r *http.Request) {
	switch {
	case u.streamed:
		r.Body = io.NopCloser(readerFunc(u.stream))
	case u.whole != nil:
		r.Body = io.NopCloser(bytes.NewReader(u.whole))
	}
}

// trace has the transport tell a streamed upload which connection it is on.
func (u *upload) trace(ctx context.Context) context.Context {
	if !u.streamed {
		return ctx
	}
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) { u.upstreamConn.Store(&got.Conn) }})
}

// stream does not count a wait for the caller as the upstream's silence.
func (u *upload) stream(p []byte) (int, error) {
	if u.ended.Load() {
		return 0, io.EOF
	}
	x := u.exchange
	if !x.answered.Load() {
		x.idle.Stop()
	}
	n, err := u.fromCaller(p)
	if !x.answered.Load() {
		x.idle.Reset(x.upstream.timeout)
	}
	u.ended.Store(errors.Is(err, io.EOF))
	if err == nil || u.ended.Load() || x.ctx.Err() != nil {
		return n, err
	}

	// An error would have the transport drop the upstream's answer, and the price with
	// it. Instead the upstream sees the body end early, and is left to answer.
	u.broken.Store(true)
	if u.endUpstreamBody() {
		<-x.ctx.Done()
	}
	return 0, err
}

// endUpstreamBody closes the sending half of the connection to the upstream, unless
// other calls share it. It reports whether there is a connection at all.
func (u *upload) endUpstreamBody() bool {
	conn := u.upstreamConn.Load()
	if conn == nil {
		return false
	}
	if secure, ok := (*conn).(*tls.Conn); ok && secure.ConnectionState().NegotiatedProtocol == "h2" {
		return true
	}
	if half, ok := (*conn).(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite() // If it fails, so does the call.
	}
	return true
}

// isBroken reports whether the caller broke off a body of which the upstream may have some.
func (u *upload) isBroken() bool { return u.broken.Load() }

// isOpen reports whether the caller may have more to send.
func (u *upload) isOpen() bool { return u.streamed && !u.ended.Load() }

// closeIfOpen keeps a connection from being used again while some of the body may
// be left in it, which would be read as a request.
func (u *upload) closeIfOpen(header http.Header) {
	if u.isOpen() {
		header.Set(echo.HeaderConnection, "close")
	}
}

// finish stops reading a body that the upstream had no use for. The caller gets a
// moment to stop sending, so that it does not meet a reset before it has the answer.
func (u *upload) finish() {
	if !u.isOpen() {
		return
	}
	x := u.exchange
	x.abort(nil)
	u.closeIfOpen(x.caller.Header())
	if x.caller.released.Load() {
		_ = x.caller.FlushError() // A caller who has gone needs nothing more.
	}
	x.caller.readWithin(time.Second)
	x.request.Body.Close()
}
