// Package sse reads server-sent events that arrive in pieces of any size. It holds
// nothing back and copies nothing, so an event may be of any length.
package sse

import (
	"bytes"
	"net/http"
	"strings"

	"forum.bot/forum/internal/jsonerr"
)

const mediaType = "text/event-stream"

// IsStream reports whether a header labels its body as server-sent events.
func IsStream(header http.Header) bool {
	label := header.Get("Content-Type")
	return strings.EqualFold(label[:min(len(label), len(mediaType))], mediaType)
}

// Mark says what ended with the bytes that a [Scanner] has just read.
type Mark uint8

const (
	// None is for the middle of a line, and for the end of a field other than data.
	None Mark = iota
	// EndOfData ends one line of an event's data.
	EndOfData
	// EndOfComment ends a line with which a server keeps a stream alive.
	EndOfComment
	// EndOfEvent is an empty line.
	EndOfEvent
	// LineFeed is the LF of a CRLF, whose CR has ended the line already.
	LineFeed
)

// dataField begins each line of an event's data. Its space may be left out, and so may the
// colon of a line that has no more.
const dataField = "data: "

// Scanner is a position in a stream. The zero value is at its beginning.
type Scanner struct {
	// column counts the bytes of the current line, up to the length of dataField.
	column int
	// isOther is set once they have differed from it.
	isOther, isComment bool
	// afterCR is set where a line feed would only complete the last line's end.
	afterCR bool
	// begun is set past any byte order mark.
	begun bool
}

// Next reads up to the end of the first line in p, which must not be empty. It
// returns how many bytes that took, and those of them that are an event's data.
func (s *Scanner) Next(p []byte) (n int, data []byte, _ Mark) {
	if s.begun = s.begun || strings.IndexByte(jsonerr.BOM, p[0]) < 0; !s.begun {
		return 1, nil, None
	}
	if s.afterCR {
		if s.afterCR = false; p[0] == '\n' {
			return 1, nil, LineFeed
		}
	}
	end := lineEnd(p)
	if data = s.dataIn(p[:end]); end == len(p) {
		return end, data, None
	}
	mark := None
	switch {
	case s.column == 0:
		mark = EndOfEvent
	case s.isComment:
		mark = EndOfComment
	case !s.isOther && s.column >= len("data"):
		mark = EndOfData
	}
	*s = Scanner{begun: true, afterCR: p[end] == '\r'}
	return end + 1, data, mark
}

// dataIn reads some of a line.
func (s *Scanner) dataIn(p []byte) []byte {
	for ; len(p) > 0 && s.column < len(dataField) && !s.isOther; s.column++ {
		switch {
		case p[0] == dataField[s.column]:
			p = p[1:]
		case dataField[s.column] != ' ':
			s.isOther, s.isComment = true, s.column == 0 && p[0] == ':'
		}
	}
	if s.isOther {
		return nil
	}
	return p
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
