package llm

import (
	"bytes"
	"errors"
	"io"
	"sync"

	"forum.bot/forum/internal/jsonerr"
)

const (
	// maxHeld bounds how much of one event waits for its end. Of a longer one, only
	// the last heldTail bytes do, without which it cannot be parsed.
	maxHeld  = 64 << 10
	heldTail = len("}\r\n")
)

// format is how an answer is framed. Its first byte tells, since servers label
// their streams carelessly.
type format uint8

const (
	unknown format = iota
	whole
	events
)

// Answer passes an upstream's answer on, and counts what it uses.
type Answer struct {
	call   *Call
	body   io.Reader
	settle func(broken error) error

	format  format
	skimmer skimmer
	stream  stream
	tally   tally

	// Of buffer, what lies before sent has been read, and what lies before ready may be.
	buffer      *[]byte
	sent, ready int
	// ending is set once nothing more will be counted, and settled once that is paid.
	ending, settled bool
	// err is what ended the body.
	err error
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// Answer returns a reader of the answer to a call that is not free. The reader
// calls settle once, when [Answer.Usage] is final and before it gives out the last
// event, which it never does if settle fails. If the answer broke off, settle is
// told why.
func (c *Call) Answer(body io.Reader, settle func(broken error) error) *Answer {
	a := &Answer{call: c, body: body, settle: settle}
	a.buffer, _ = buffers.Get().(*[]byte)
	a.skimmer.reset(c.layout.Root)
	return a
}

// Usage returns what the call has used so far.
func (a *Answer) Usage() Usage { return a.tally.usage(a.call) }

func (a *Answer) Read(p []byte) (int, error) {
	for a.sent == a.ready && len(p) > 0 {
		switch {
		case a.ending && !a.settled:
			a.pay()
		case a.err != nil:
			a.recycle()
			return 0, a.err
		default:
			a.fill(p)
		}
	}
	if a.sent == a.ready {
		return 0, nil
	}
	n := copy(p, (*a.buffer)[a.sent:a.ready])
	a.sent += n
	return n, nil
}

// fill reads from the upstream, using scratch.
func (a *Answer) fill(scratch []byte) {
	*a.buffer = append((*a.buffer)[:0], (*a.buffer)[a.sent:]...)
	a.stream.start -= a.sent
	a.sent, a.ready = 0, 0

	var n int
	n, a.err = a.body.Read(scratch)
	a.take(scratch[:n])
	if a.err != nil {
		a.end()
	}
}

func (a *Answer) take(p []byte) {
	if a.format == unknown {
		p = a.sniff(p)
	}
	switch {
	case a.settled:
		a.hold(p)
		a.release()
	case a.format == events:
		a.takeEvents(p)
	default:
		a.skimmer.write(p)
		a.hold(p)
		if a.skimmer.isOpen() {
			a.release()
		}
	}
	if !a.ending && len(*a.buffer)-a.ready > maxHeld {
		a.ready = len(*a.buffer) - heldTail
	}
}

// sniff passes on the spaces with which some servers keep a connection alive, and
// returns what follows them.
func (a *Answer) sniff(p []byte) []byte {
	for i, c := range p {
		if bytes.IndexByte([]byte(space+jsonerr.BOM), c) < 0 {
			if a.format = events; c == '{' {
				a.format = whole
			}
			return p[i:]
		}
		a.hold(p[i : i+1])
		a.release()
		a.stream.start = a.ready
	}
	return nil
}

func (a *Answer) hold(p []byte) { *a.buffer = append(*a.buffer, p...) }

func (a *Answer) release() { a.ready = len(*a.buffer) }

// end counts what was left when the body ended.
func (a *Answer) end() {
	switch {
	case a.ending:
	case a.format == events:
		a.endEvent()
	default:
		a.tally.add(&a.skimmer.event)
		a.tally.finished = a.format == whole && !a.skimmer.isOpen()
		if !a.tally.finished && errors.Is(a.err, io.EOF) {
			a.err = io.ErrUnexpectedEOF
		}
	}
	if a.ending = true; a.tally.finished {
		a.err = io.EOF
	}
}

func (a *Answer) pay() {
	broken := a.err
	if errors.Is(broken, io.EOF) {
		broken = nil
	}
	a.settled = true
	if err := a.settle(broken); err != nil {
		a.err = err
		return
	}
	a.release()
}

func (a *Answer) recycle() {
	if a.buffer != nil {
		*a.buffer = (*a.buffer)[:0]
		buffers.Put(a.buffer)
		a.buffer = nil
	}
}
