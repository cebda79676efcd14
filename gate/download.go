package gate

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"forum.bot/forum/internal/web"
)

const (
	// maxSmallAnswer is the longest answer that is received before it is charged. If such an
	// answer breaks off, the caller has seen nothing, and the call is free.
	maxSmallAnswer = 32 << 10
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
	// source is what the caller reads: the body, or what a tariff has wrapped it in.
	source io.Reader
	// units is the upstream's Forum-Units: the header's or else, in the end, the trailer's.
	units []string
	// unitsLead is set if the header has them, and unitsFollow if it announces them.
	unitsLead, unitsFollow bool

	// err is how the body ended, once it has.
	err error
	// first is what was read before the answer was released, and has not been passed on.
	first []byte

	// owing is set while the call's price waits for the trailer.
	owing bool
	// charge has the figures for the trailer, once they are known.
	charge http.Header
	// given counts the bytes that the caller has been given.
	given int64
	// left is set when the caller takes no more.
	left bool
	// stalled sums the time between reads, which is the caller's. The last ended at lastRead.
	stalled  time.Duration
	lastRead time.Time
}

// newDownload takes over an answer's body.
func (x *exchange) newDownload(response *http.Response) *download {
	d := &download{exchange: x, response: response, body: response.Body}
	d.source, response.Body = readerFunc(d.readBody), d
	d.units, d.unitsLead = response.Header[web.HeaderUnits]
	_, d.unitsFollow = response.Trailer[web.HeaderUnits]
	dropForbidden(response.Trailer)
	return d
}

// awaitFirst waits for all of an answer that declares a small length, and otherwise for
// the first bytes, since a status with nothing after it is no answer. It does not wait
// while the caller is still sending, who may be waiting for the status, nor for a stream
// that only listens.
func (d *download) awaitFirst() error {
	if !d.isExpected() || d.exchange.upload.isOpen() || d.exchange.listening.Load() {
		return nil
	}
	least, most := 1, unsizedBuffer
	if length := d.response.ContentLength; length > 0 && length <= maxSmallAnswer {
		least, most = int(length), int(length)
	}
	buf := make([]byte, most)
	n, err := io.ReadAtLeast(readerFunc(d.fromUpstream), buf, least)
	if err != nil && !errors.Is(err, io.EOF) {
		return d.brokeOff(err)
	}
	d.first = buf[:n]
	return nil
}

// readAhead reads up to limit bytes of the source before the answer is released.
func (d *download) readAhead(limit int64) error {
	ahead := bytes.NewBuffer(make([]byte, 0, min(max(d.response.ContentLength, 0), limit)+bytes.MinRead))
	n, err := ahead.ReadFrom(io.LimitReader(d.source, limit))
	if err != nil {
		return d.brokeOff(err)
	}
	if d.source = io.MultiReader(ahead, d.source); n < limit {
		d.response.ContentLength, d.response.Header[echo.HeaderContentLength] = n, figure(n)
	}
	return nil
}

func (d *download) brokeOff(cause error) error {
	return fmt.Errorf("the upstream answered %d, and then broke off: %w", d.response.StatusCode, cause)
}

// isExpected reports whether the answer may have a body.
func (d *download) isExpected() bool {
	r := d.response
	return r.ContentLength != 0 && r.Request.Method != http.MethodHead && r.StatusCode != http.StatusNoContent && r.StatusCode != http.StatusNotModified
}

// isCompressed reports whether an answer's body has an encoding, and so cannot be counted.
func isCompressed(header http.Header) bool {
	encoding := header.Get(echo.HeaderContentEncoding)
	return encoding != "" && !strings.EqualFold(encoding, "identity")
}

// awaitTrailer announces that the price will follow the body.
func (d *download) awaitTrailer() {
	d.owing, d.lastRead = true, d.exchange.bill.gate.Now()
	if d.response.Trailer == nil {
		d.response.Trailer = http.Header{}
	}
	d.response.Trailer[web.HeaderCharged], d.response.Trailer[web.HeaderRemaining] = nil, nil
	d.response.Header.Del(echo.HeaderContentLength)
}

// releaseEarly prepares for giving the caller some of a result that was to be withheld.
func (d *download) releaseEarly() error {
	x := d.exchange
	if d.owing {
		if err := x.bill.postpone(); err != nil {
			return err
		}
	}
	x.withholdsResult = false
	x.readsOn.Store(true)
	return nil
}

// fromUpstream times only the upstream: the clock stands while a slow caller catches
// up. Its first error is also its last.
func (d *download) fromUpstream(p []byte) (n int, _ error) {
	if d.err != nil {
		return 0, d.err
	}
	x := d.exchange
	x.idle.Reset(x.timeout)
	n, d.err = d.body.Read(p)
	x.idle.Stop()
	if d.err != nil {
		if !d.unitsLead {
			d.units = d.response.Trailer[web.HeaderUnits]
		}
		dropForbidden(d.response.Trailer)
	}
	if n > 0 {
		return n, nil
	}
	return 0, d.err
}

// Read does not release the end of a stream until its price is committed.
func (d *download) Read(p []byte) (n int, err error) {
	x := d.exchange
	if d.owing {
		now := x.bill.gate.Now
		d.stalled += now().Sub(d.lastRead)
		defer func() { d.lastRead = now() }()
	}
	n, err = d.source.Read(p)
	switch d.given += int64(n); {
	case err != nil:
		if unpaid := d.settle(err); unpaid != nil {
			x.broke = unpaid
			return 0, unpaid
		}
		if !errors.Is(err, io.EOF) {
			x.broke = err
		}
		maps.Copy(d.response.Trailer, d.charge)
	case d.owing && !d.left && x.readsOn.Load() && x.cutOff.Load():
		return 0, errCutOff
	case d.given == d.response.ContentLength:
		x.freeSlot()
	}
	return n, err
}

// readBody reads the upstream's answer from its beginning.
func (d *download) readBody(p []byte) (int, error) {
	if len(d.first) == 0 {
		return d.fromUpstream(p)
	}
	n := copy(p, d.first)
	d.first = d.first[n:]
	return n, nil
}

// settle charges a stream that is owing, given the error that ended its count.
func (d *download) settle(end error) error {
	x := d.exchange
	if x.caller.released.Load() || d.owing {
		defer x.freeSlot()
	}
	if !d.owing {
		return nil
	}
	d.owing, d.charge = false, http.Header{}
	call, final := x.tariff.cost(d, errors.Is(end, io.EOF))
	if !final && d.isCallersDoing() {
		call = x.bill.reserved(d.response.StatusCode)
	}
	defer x.caller.extendDeadline()
	if x.withholdsResult {
		return x.bill.settle(call, d.charge)
	}
	err := x.bill.settleDelivered(call, d.charge)
	if err != nil {
		x.bill.gate.Log.Error("a stream has not been charged yet, and the node keeps trying", "request_id", x.caller.requestID[0], "error", err)
	}
	return err
}

// isCallersDoing reports whether the caller may be why a stream did not finish.
func (d *download) isCallersDoing() bool {
	x := d.exchange
	return !x.cutOff.Load() && (x.upload.isBroken() || d.left || x.request.Context().Err() != nil || d.stalled > maxStall)
}

// beforeEachRead has note called whenever all that has been read so far has gone on to
// the caller, or been left by it.
func (d *download) beforeEachRead(note func()) {
	source := d.source
	d.source = readerFunc(func(p []byte) (int, error) {
		if !d.exchange.cutOff.Load() {
			note()
		}
		return source.Read(p)
	})
}

// Close reads on for the trailer if the caller has left before it.
func (d *download) Close() error {
	if d.owing {
		d.left = true
		giveUp := time.AfterFunc(maxDrain, func() { d.exchange.abort(errGaveUp) })
		defer giveUp.Stop()
		_, _ = io.Copy(io.Discard, d) // However it ends, Read has settled the bill.
	}
	return d.body.Close()
}
