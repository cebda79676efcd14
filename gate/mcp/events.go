package mcp

import (
	"bufio"
	"bytes"
	"cmp"
	"io"

	"forum.bot/forum/internal/jsonerr"
)

// events reads server-sent events whole, since each may have to be changed or dropped.
type events struct {
	lines *bufio.Scanner
	// searched is how much of the current line is known to have no end in it.
	searched int
	// afterCR is set where a line feed would only complete the last line's end.
	afterCR bool
}

func newEvents(r io.Reader) *events {
	e := &events{lines: bufio.NewScanner(r)}
	e.lines.Buffer(make([]byte, 1<<10), 2*MaxMessage)
	e.lines.Split(e.split)
	return e
}

func (e *events) split(data []byte, atEOF bool) (advance int, line []byte, _ error) {
	start := 0
	if e.afterCR && len(data) > 0 && data[0] == '\n' {
		start = 1
	}
	from := max(start, e.searched)
	end := bytes.IndexAny(data[from:], "\r\n")
	switch {
	case end >= 0:
		end += from
		e.searched, e.afterCR = 0, data[end] == '\r'
		return end + 1, data[start:end], nil
	case atEOF && len(data) > start:
		e.searched = 0
		return len(data), data[start:], nil
	}
	e.searched = len(data)
	return 0, nil, nil
}

// next returns the data of the next event that has any. For a comment, with which a
// server keeps a stream alive, it returns nil. Ids and the rest are left out, so that
// no client tries to resume.
func (e *events) next() (data []byte, _ error) {
	for e.lines.Scan() {
		line := bytes.TrimPrefix(e.lines.Bytes(), []byte(jsonerr.BOM))
		value, isData := bytes.CutPrefix(line, []byte("data:"))
		switch value = bytes.TrimSpace(value); {
		case isData && len(value) > 0:
			data = append(append(data, value...), '\n')
		case len(line) == 0 && data != nil:
			return data[:len(data)-1], nil
		case len(line) > 0 && line[0] == ':' && data == nil:
			return nil, nil
		}
	}
	if data != nil {
		return data[:len(data)-1], nil
	}
	return nil, cmp.Or(e.lines.Err(), io.EOF)
}

var keepAlive = []byte(":\n\n")

// event frames a message. In JSON that is valid, a line ends only between tokens.
func event(message []byte) []byte {
	if bytes.IndexByte(message, '\n') >= 0 {
		message = bytes.ReplaceAll(message, []byte("\n"), nil)
	}
	return bytes.Join([][]byte{[]byte("event: message\ndata: "), message, []byte("\n\n")}, nil)
}
