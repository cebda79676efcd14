package llm

import (
	"bytes"
	"slices"
)

// dataField begins each line of a server-sent event that carries its JSON.
const dataField = "data:"

// stream is where an [Answer] stands in a stream of server-sent events.
type stream struct {
	// start is where the current event begins in the buffer. It is below zero if
	// some of the event has been read already.
	start int
	// column counts the bytes of the current line, up to the length of dataField, and
	// isOther is set once they have differed from it.
	column  int
	isOther bool
	// afterCR is set where a line feed would only complete the last line's end.
	afterCR bool
	// last is what became of the event before, if no other has begun.
	last fate
}

// fate is what becomes of an event.
type fate uint8

const (
	// Held events may be the stream's last, so they wait for the next.
	held fate = iota
	passed
	hidden
)

func (a *Answer) takeEvents(p []byte) {
	s := &a.stream
	for len(p) > 0 && !a.ending {
		if s.afterCR {
			if s.afterCR = false; p[0] == '\n' {
				a.takeLineFeed()
				p = p[1:]
				continue
			}
		}
		s.last = held
		end := lineEnd(p)
		a.takeLine(p[:end])
		if end == len(p) {
			a.hold(p)
			return
		}
		a.hold(p[:end+1])
		if s.column == 0 {
			a.endEvent()
		}
		s.column, s.isOther, s.afterCR, p = 0, false, p[end] == '\r', p[end+1:]
	}
	a.hold(p)
}

// lineEnd returns the index of the first CR or LF, or else len(p).
func lineEnd(p []byte) int {
	for _, c := range [...]byte{'\n', '\r'} {
		if i := bytes.IndexByte(p, c); i >= 0 {
			p = p[:i]
		}
	}
	return len(p)
}

// takeLine reads some of a line.
func (a *Answer) takeLine(p []byte) {
	s := &a.stream
	n := min(len(p), len(dataField)-s.column)
	s.isOther = s.isOther || string(p[:n]) != dataField[s.column:s.column+n]
	if s.column += n; !s.isOther {
		a.skimmer.write(p[n:])
	}
}

// takeLineFeed sends the LF of a CRLF the way that its CR went.
func (a *Answer) takeLineFeed() {
	s := &a.stream
	if s.last == hidden {
		return
	}
	if s.start == len(*a.buffer) {
		s.start++
	}
	if a.hold([]byte{'\n'}); s.last == passed {
		a.release()
	}
}

func (a *Answer) endEvent() {
	s, e := &a.stream, &a.skimmer.event
	kind := string(e.kind.text())
	e.failed = e.failed || kind == "error"
	a.tally.add(e)
	onlyUsage := e.hasCount && !e.hasChoice && !e.failed && kind == ""
	switch {
	case slices.Contains(a.call.layout.Last, kind):
		a.ending, a.tally.finished = true, true
	case onlyUsage && a.call.hideUsage && s.start >= a.ready:
		*a.buffer, s.last = (*a.buffer)[:s.start], hidden
	case !onlyUsage && !e.failed && a.err == nil:
		a.release()
		s.last = passed
	}
	s.start = len(*a.buffer)
	a.skimmer.reset(a.call.layout.Root)
}
