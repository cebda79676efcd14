package llm

import (
	"bytes"
	"strconv"

	"forum.bot/forum/catalogue"
)

// counts holds a number for each [Fact] that is a count, if it was reported.
type counts [Total + 1]struct {
	n        int64
	reported bool
}

// event is what a skimmer found in one JSON value.
type event struct {
	counts counts
	// text is the size of what the model wrote, in bytes of JSON.
	text                        int64
	failed, hasChoice, hasCount bool
	kind                        word
}

// word is a short name or number. One that does not fit matches nothing.
type word struct {
	bytes [40]byte
	size  int
}

func (w *word) add(p []byte) { w.size += copy(w.bytes[w.size:], p) }

func (w *word) text() []byte { return w.bytes[:w.size] }

// skimmer picks facts out of JSON that arrives in pieces of any size. A decoder
// would hold a whole string or value in memory, and an answer can have megabytes
// of either; a skimmer has a fixed size. It trusts the upstream to write valid
// JSON, and to escape no letter of a name.
type skimmer struct {
	event event

	// open has the objects and arrays that lead to a fact, and skipped counts the
	// ones inside the last of them that lead to none.
	open           [12]container
	depth, skipped int
	// at is the place of the value that is being read or comes next, if it has one.
	at *Place
	// wantsName is set where the next string names a member.
	wantsName bool

	inString, escaped bool
	word              word
}

type container struct {
	place   *Place
	isArray bool
}

// reset makes the skimmer ready for a new value.
func (s *skimmer) reset(root *Place) {
	s.event, s.at = event{}, root
	s.depth, s.skipped, s.word.size = 0, 0, 0
	s.wantsName, s.inString, s.escaped = false, false, false
}

// isOpen reports whether an object or array has begun and not ended.
func (s *skimmer) isOpen() bool { return s.depth+s.skipped > 0 }

func (s *skimmer) write(p []byte) {
	for i := 0; i < len(p); i++ {
		if s.inString {
			i += s.readString(p[i:])
			continue
		}
		switch p[i] {
		case '"':
			s.inString = true
		case '{', '[':
			s.enter(p[i] == '[')
		case '}', ']':
			s.endWord()
			s.leave()
		case ',':
			s.endWord()
			s.nextPart()
		case ':', ' ', '\t', '\r', '\n':
		default:
			if s.at != nil {
				s.word.add(p[i : i+1])
			}
		}
	}
}

// readString reads up to the quote that ends a string, and returns the quote's
// index, or len(p) if it is yet to come.
func (s *skimmer) readString(p []byte) int {
	end := s.findQuote(p)
	switch {
	case s.wantsName, s.at != nil && s.at.fact == Type:
		s.word.add(p[:end])
	case s.at != nil && s.at.fact == Text:
		s.event.text += int64(end)
	case s.at != nil && s.at.fact == Failure && end > 0:
		s.event.failed = true
	}
	if end < len(p) {
		s.inString = false
		if s.wantsName {
			s.at, s.wantsName, s.word.size = s.open[s.depth-1].place.member(s.word.text()), false, 0
		}
	}
	return end
}

func (s *skimmer) findQuote(p []byte) int {
	from := 0
	if s.escaped {
		from, s.escaped = 1, false
	}
	for {
		end := len(p)
		if i := bytes.IndexByte(p[from:], '"'); i >= 0 {
			end = from + i
		}
		escaped := false
		for i := end - 1; i >= from && p[i] == '\\'; i-- {
			escaped = !escaped
		}
		if end == len(p) || !escaped {
			s.escaped = escaped
			return end
		}
		from = end + 1
	}
}

func (s *skimmer) enter(isArray bool) {
	place := s.at
	s.at, s.wantsName, s.word.size = nil, false, 0
	if place != nil && !isArray {
		s.event.failed = s.event.failed || place.fact == Failure
		s.event.hasChoice = s.event.hasChoice || place.fact == Choice
	}
	if place == nil || s.depth == len(s.open) {
		s.skipped++
		return
	}
	s.open[s.depth] = container{place, isArray}
	s.depth++
	s.nextPart()
}

func (s *skimmer) leave() {
	s.at, s.wantsName = nil, false
	switch {
	case s.skipped > 0:
		s.skipped--
	case s.depth > 0:
		s.depth--
	}
}

// nextPart gets ready for an element or a member of the innermost container.
func (s *skimmer) nextPart() {
	s.at = nil
	if s.skipped > 0 || s.depth == 0 {
		return
	}
	inner := s.open[s.depth-1]
	if s.wantsName = !inner.isArray; inner.isArray {
		s.at = inner.place
	}
}

// endWord takes note of the value that has just ended.
func (s *skimmer) endWord() {
	if s.word.size == 0 {
		return
	}
	switch text := s.word.text(); {
	case s.at == nil:
	case s.at.fact == Type:
		s.event.kind = s.word
	case s.at.fact.isCount() && '0' <= text[0] && text[0] <= '9':
		// A count may be written as 12.0. Past the range of a float, it is infinite.
		n, _ := strconv.ParseFloat(string(text), 64)
		count := &s.event.counts[s.at.fact]
		count.n, count.reported, s.event.hasCount = int64(min(n, catalogue.MaxUnits)), true, true
	}
	s.word.size = 0
}
