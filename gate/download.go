package gate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/web"
	"forum.bot/forum/ledger"
)

const (
	// maxDrain bounds reading a stream for its price after the caller has left.
	maxDrain = 15 * time.Minute
	// A caller that has kept the upstream waiting for longer than maxStall in all may
	// be why it broke off.
	maxStall = 2 * time.Second
)

// download is an answer's body on its way to the caller.
type download struct {
	exchange *exchange
	response *http.Response
	body     io.ReadCloser

	// err is how the body ended, once it has, and count the trailer's Forum-Units.
	err   error
	count []string
	// first holds what was read before the answer was released, in one of copyBuffers.
	// So many of its bytes have been passed on.
	first  []byte
	passed int

	// owing is set while the call's price waits for the trailer.
	owing bool
	// left is set when the caller takes no more.
	left bool
	// stalled sums the time between reads, of which the last ended at lastRead.
	stalled  time.Duration
	lastRead time.Time
}

// newDownload takes over an answer's body and waits for its first bytes, since a
// status with nothing after it is no answer. It does not wait while the caller is
// still sending, who may be waiting for the status.
func (x *exchange) newDownload(response *http.Response) (*download, error) {
	d := &download{exchange: x, response: response, body: response.Body}
	response.Body = d
	if !d.isExpected() || x.upload.isOpen() {
		return d, nil
	}
	buf := copyBuffers.Get()
	n, err := io.ReadAtLeast(readerFunc(d.fromUpstream), buf, 1)
	if n == 0 && !errors.Is(err, io.EOF) {
		copyBuffers.Put(buf)
		return nil, fmt.Errorf("the upstream answered %d, and then broke off: %w", response.StatusCode, err)
	}
	d.first = buf[:n]
	return d, nil
}

// isExpected reports whether the answer may have a body.
func (d *download) isExpected() bool {
	r := d.response
	return r.ContentLength != 0 && r.Request.Method != http.MethodHead && r.StatusCode != http.StatusNoContent && r.StatusCode != http.StatusNotModified
}

// awaitTrailer announces that the price will follow the body.
func (d *download) awaitTrailer() {
	d.owing, d.lastRead = true, time.Now()
	if d.response.Trailer == nil {
		d.response.Trailer = http.Header{}
	}
	d.response.Trailer[web.HeaderCharged], d.response.Trailer[web.HeaderRemaining] = nil, nil
	d.response.Header.Del(echo.HeaderContentLength)
}

// fromUpstream times only the upstream: the clock stands while a slow caller catches
// up. Its first error is also its last.
func (d *download) fromUpstream(p []byte) (n int, _ error) {
	if d.err != nil {
		return 0, d.err
	}
	x := d.exchange
	x.idle.Reset(x.upstream.timeout)
	n, d.err = d.body.Read(p)
	x.idle.Stop()
	if d.err != nil {
		d.count = d.response.Trailer[web.HeaderUnits]
		dropForbidden(d.response.Trailer)
	}
	if n > 0 {
		return n, nil
	}
	return 0, d.err
}

// Read does not release the end of a stream until its price is committed.
func (d *download) Read(p []byte) (n int, err error) {
	if d.owing {
		d.stalled += time.Since(d.lastRead)
		defer func() { d.lastRead = time.Now() }()
	}
	if d.passed < len(d.first) {
		n = copy(p, d.first[d.passed:])
		if d.passed += n; d.passed == len(d.first) {
			d.dropFirst()
		}
		return n, nil
	}
	if n, err = d.fromUpstream(p); err != nil && d.owing {
		if unpaid := d.finish(); unpaid != nil {
			return 0, unpaid
		}
	}
	return n, err
}

func (d *download) dropFirst() {
	if d.first != nil {
		copyBuffers.Put(d.first[:copyBufferBytes])
		d.first = nil
	}
}

// finish settles a stream that has ended.
func (d *download) finish() error {
	x := d.exchange
	d.owing = false
	err := x.bill.settleDelivered(d.record(), d.response.Trailer)
	if err != nil {
		x.bill.gate.Log.Error("a stream has not been charged yet, and the node keeps trying", "request_id", x.caller.requestID[0], "error", err)
	}
	x.caller.extendDeadline()
	return err
}

func (d *download) record() ledger.Call {
	x, status := d.exchange, d.response.StatusCode
	_, cut := errors.AsType[*envelope.Error](context.Cause(x.ctx))
	switch whole := errors.Is(d.err, io.EOF); {
	case whole && (len(d.count) > 0 || !x.upload.isBroken()):
		return x.bill.counted(status, d.count)
	case !cut && (x.upload.isBroken() || d.left || x.request.Context().Err() != nil || d.stalled > maxStall):
		return x.bill.reserved(status)
	}
	return x.bill.least(status)
}

// Close reads on for the trailer if the caller has left before it.
func (d *download) Close() error {
	if d.owing {
		d.left = true
		giveUp := time.AfterFunc(maxDrain, func() { d.exchange.abort(errGaveUp) })
		defer giveUp.Stop()
		_, _ = io.Copy(io.Discard, d) // However it ends, Read has settled the bill.
	}
	d.dropFirst()
	return d.body.Close()
}
