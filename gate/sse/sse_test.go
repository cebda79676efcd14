package sse_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"forum.bot/forum/gate/sse"
)

// A transcript is a stream's data, and these where something ends. No data has a line feed.
const endOfData, endOfComment, endOfEvent = "/\n", "#\n", "|\n"

const sample = "\ufeffdata: a\ndata:b\ndata:  c\ndata:\n\n: ping\nid: 1\ndat\ndatum: d\n data: e\n\ndata\ndata: f"

var lineEnds = []string{"\n", "\r\n", "\r"}

// scan returns the transcript of a stream that arrives in pieces.
func scan(t *testing.T, pieces ...[]byte) string {
	t.Helper()
	shown := map[sse.Mark]string{sse.EndOfData: endOfData, sse.EndOfComment: endOfComment, sse.EndOfEvent: endOfEvent}
	var (
		scanner    sse.Scanner
		transcript strings.Builder
	)
	for _, piece := range pieces {
		for len(piece) > 0 {
			n, data, mark := scanner.Next(piece)
			require.Positive(t, n)
			transcript.WriteString(string(data) + shown[mark])
			piece = piece[n:]
		}
	}
	return transcript.String()
}

var lineEnd = regexp.MustCompile(`\r\n|\r|\n`)

// readWhole returns the transcript of a stream by the rules of the HTML standard, except
// that it drops any bytes of a byte order mark at the start, as a scanner does.
func readWhole(stream string) string {
	for stream != "" && slices.Contains([]byte("\ufeff"), stream[0]) {
		stream = stream[1:]
	}
	var transcript strings.Builder
	lines := lineEnd.Split(stream, -1)
	for i, line := range lines {
		field, value, _ := strings.Cut(line, ":")
		if field == "data" {
			transcript.WriteString(strings.TrimPrefix(value, " "))
		}
		switch {
		case i == len(lines)-1: // It has not ended.
		case line == "":
			transcript.WriteString(endOfEvent)
		case field == "":
			transcript.WriteString(endOfComment)
		case field == "data":
			transcript.WriteString(endOfData)
		}
	}
	return transcript.String()
}

func TestAStreamReadsAlikeHoweverItIsCut(t *testing.T) {
	for _, end := range lineEnds {
		text := []byte(strings.ReplaceAll(sample, "\n", end))
		for size := 1; size <= len(text); size++ {
			transcript := scan(t, slices.Collect(slices.Chunk(text, size))...)
			require.Equal(t, "a/b/ c//|#|/f", strings.ReplaceAll(transcript, "\n", ""), "%q in pieces of %d", end, size)
		}
	}
}

// FuzzScanner reads a stream whole, byte by byte, and in pieces of the given sizes.
func FuzzScanner(f *testing.F) {
	for _, end := range lineEnds {
		f.Add(strings.ReplaceAll(sample, "\n", end), []byte{1, 9, 1, 4})
	}
	f.Fuzz(func(t *testing.T, stream string, sizes []byte) {
		want, rest := readWhole(stream), []byte(stream)
		require.Equal(t, want, scan(t, rest))
		require.Equal(t, want, scan(t, slices.Collect(slices.Chunk(rest, 1))...))
		var pieces [][]byte
		for _, size := range sizes {
			n := min(int(size), len(rest))
			pieces, rest = append(pieces, rest[:n]), rest[n:]
		}
		require.Equal(t, want, scan(t, append(pieces, rest)...))
	})
}
