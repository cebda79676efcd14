package gate_test

import (
	"bufio"
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/internal/envelope"
)

// codec makes and reads one Content-Encoding. read gives what it can of a body that is cut short.
type codec struct {
	name  string
	write func(io.Writer) (io.WriteCloser, error)
	read  func(io.Reader) (io.Reader, error)
}

var codecs = []codec{
	{"gzip", func(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriter(w), nil }, func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) }},
	{"Deflate", func(w io.Writer) (io.WriteCloser, error) { return zlib.NewWriter(w), nil }, func(r io.Reader) (io.Reader, error) { return zlib.NewReader(r) }},
	{"deflate", func(w io.Writer) (io.WriteCloser, error) { return flate.NewWriter(w, 1) }, func(r io.Reader) (io.Reader, error) { return flate.NewReader(r), nil }},
	{"identity, br", func(w io.Writer) (io.WriteCloser, error) { return brotli.NewWriterLevel(w, 1), nil }, func(r io.Reader) (io.Reader, error) { return brotli.NewReader(r), nil }},
	{"zstd", func(w io.Writer) (io.WriteCloser, error) { return zstd.NewWriter(w) }, func(r io.Reader) (io.Reader, error) { return zstd.NewReader(r, zstd.WithDecoderConcurrency(1)) }},
}

func (c codec) pack(t *testing.T, text string) string {
	var packed bytes.Buffer
	w, err := c.write(&packed)
	require.NoError(t, err)
	_, err = io.WriteString(w, text)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return packed.String()
}

func (c codec) unpack(packed string) string {
	r, err := c.read(strings.NewReader(packed))
	if err != nil {
		return ""
	}
	text, _ := io.ReadAll(r) // What comes before a break is what matters.
	return string(text)
}

// noise is text that compresses to about so many bytes.
func noise(size int) string {
	random := make([]byte, size)
	rand.Read(random)
	return hex.EncodeToString(random)
}

// newUploadShop sends on the channel as much of each body as its upstream got.
func newUploadShop(t *testing.T) (*shop, <-chan string) {
	got := make(chan string, 1)
	return newShop(t, func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if got <- string(body); err != nil {
			w.WriteHeader(http.StatusBadRequest)
		}
	}, 0), got
}

func TestNoKeyReachesAnUpstreamInACompressedBody(t *testing.T) {
	s, got := newUploadShop(t)
	c, filler := s.customer(1000), noise(1<<20+300<<10)
	secret := c.secret[len(c.secret)-30:][:8]
	for _, codec := range codecs {
		sender := c.With("Content-Encoding", codec.name)
		for _, text := range []string{"", "hello", filler} {
			packed := codec.pack(t, text)
			sender.Post("/v1/weather/x", packed).Want(http.StatusOK)
			require.Equal(t, sha256.Sum256([]byte(packed)), sha256.Sum256([]byte(<-got)), "%s: a clean body of %d bytes must arrive as it was sent", codec.name, len(text))
		}

		refusal := sender.Post("/v1/weather/x", codec.pack(t, strings.Repeat("a", 1000)+c.secret)).WantError(envelope.InvalidParams)
		assert.Contains(t, refusal.Message, "holds a key")
		assert.Empty(t, got)

		_, _ = sender.Try(http.MethodPost, "/v1/weather/x", codec.pack(t, filler[:700<<10]+c.secret+filler[:100<<10])) // The answer may overtake the upload.
		arrived := codec.unpack(<-got)
		assert.Greater(t, len(arrived), 300<<10, codec.name)
		assert.Zero(t, strings.Count(arrived, secret), codec.name)
	}

	sender := c.With("Content-Encoding", "snappy")
	sender.Post("/v1/weather/x", string(snappy.Encode(nil, []byte(strings.Repeat("a", 1000)+c.secret)))).WantError(envelope.InvalidParams)
	sender.Post("/v1/weather/x", string(snappy.Encode(nil, []byte("hello")))).Want(http.StatusOK)
	assert.EqualValues(t, 1000-3*(3*len(codecs)+1), c.remaining())
}

func TestACompressedBodyThatCannotBeCheckedIsRefused(t *testing.T) {
	var forwarded atomic.Int64
	c := newShop(t, func(http.ResponseWriter, *http.Request) { forwarded.Add(1) }, 0).customer(100)
	zipped := codecs[0].pack(t, "hello")
	for _, bad := range []struct{ encoding, body, message string }{
		{"lzma", zipped, "must be one of"},
		{"gzip, gzip", codecs[0].pack(t, zipped), "must be one of"},
		{"gzip", "hello, in plain text", "not what its Content-Encoding says"},
		{"gzip", zipped[:len(zipped)-9], "cut short"},
		{"deflate", codecs[1].pack(t, "hello") + codecs[1].pack(t, c.secret), "more after its end"},
		{"gzip", zipped + codecs[0].pack(t, strings.Repeat("a", 1000)+c.secret), "holds a key"},
		{"zstd", codecs[4].pack(t, strings.Repeat("a", 20<<20)), "expands too far"},
	} {
		refusal := c.With("Content-Encoding", bad.encoding).Post("/v1/weather/x", bad.body).WantError(envelope.InvalidParams)
		assert.Contains(t, refusal.Message, bad.message)
	}
	assert.Zero(t, forwarded.Load())
	c.With("Content-Encoding", "UTF-8").Post("/v1/weather/x", "hello").Want(http.StatusOK)
}

func TestACompressedBodyStillFlowsBothWaysAtOnce(t *testing.T) {
	c := newShop(t, func(w http.ResponseWriter, r *http.Request) {
		if text, err := gzip.NewReader(r.Body); assert.NoError(t, err) {
			echoLines(w, text)
		}
	}, 0).customer(5)
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	fmt.Fprintln(w, "one")
	require.NoError(t, w.Flush())
	call := c.dial("POST /v1/weather/echo", "Content-Encoding: gzip\r\nTransfer-Encoding: chunked", fmt.Sprintf("%x\r\n%s\r\n", packed.Len(), &packed))
	line, err := bufio.NewReader(call.answer().Body).ReadString('\n') //nolint:bodyclose // The connection is closed instead.
	require.NoError(t, err)
	assert.Equal(t, "one\n", line)
	call.Close()
}
