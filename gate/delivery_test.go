package gate_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// countedRecord sells a unit for a credit.
func countedRecord(pricing string) string {
	return `"fulfillment": "proxy", "pricing": {"credits": 1, "max_units": 1000, ` + pricing + `}, "upstream": {"url": "UP"}`
}

// take opens a stream, and reads so many bytes of it.
func (c customer) take(path string, size int) io.ReadCloser {
	body := c.begin(http.MethodGet, path, nil)
	_, err := io.CopyN(io.Discard, body, int64(size))
	require.NoError(c.shop.t, err)
	return body
}

// awaitLeast has the gate renew its reservations until the account's would be charged
// so many credits if the gate died.
func (c customer) awaitLeast(credits int64) {
	s := c.shop
	s.eventually(func() bool {
		var (
			least  int64
			endsAt time.Time
		)
		err := s.pool.QueryRow(s.t.Context(), `SELECT least_credits, ends_at FROM ledger.reservations WHERE account_id = $1`, c.id).Scan(&least, &endsAt)
		// A lease of a minute is renewed once 10 seconds of it have gone.
		if isFresh := endsAt.Sub(s.clock.Now()) > 50*time.Second; isFresh && least != credits {
			s.clock.Advance(11 * time.Second)
		}
		return err == nil && least == credits
	})
}

func TestAStreamWithoutItsCountPaysForTheUnitsThatWereDelivered(t *testing.T) {
	// It has three events, four lines that are not blank, and the beginning of another.
	const text = "data: a\r\n\r\n: ping\n\ndata: b\n\n\ndata: c\n\ndata: d"
	s := newShopOf(t, map[string]string{
		"bytes": countedRecord(`"unit": "Bytes"`), "lines": countedRecord(`"unit": "line"`), "rows": countedRecord(`"unit": "row"`),
		"tokens": countedRecord(`"unit": "token", "streamed_as": "event"`),
	}, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", r.URL.Query().Get("type"))
		fmt.Fprint(w, text)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	want := map[string]int64{"bytes/": int64(len(text)), "lines/": 4, "tokens/": 3, "rows/?type=application/x-ndjson": 4, "rows/?type=text/plain": 1}
	customers := map[string]customer{}
	for path := range want {
		customers[path] = s.customer(1000)
		customers[path].take("/v1/"+path, len(text))
	}
	customers["bytes/"].awaitLeast(want["bytes/"])

	s.cutEndless()
	for path, c := range customers {
		assert.Equal(t, want[path], c.charged(), path)
		assert.True(t, c.calls()[0].Estimated)
	}
}

func TestAModelsStreamRaisesWhatItsReservationOwes(t *testing.T) {
	s := newModelShop(t, func(w http.ResponseWriter, r *http.Request) {
		send(w, strings.Repeat(word, 5))
		<-r.Context().Done()
	})
	c := s.customer(10_000)
	c.beginStream(chatPath)
	c.awaitLeast(streamTokens + 2*5)
	s.cutEndless()
	assert.EqualValues(t, streamTokens+2*5, c.charged())
}

func TestHoldingAStreamBackUntilItIsCutMakesItNoCheaper(t *testing.T) {
	const size = 48 << 20
	s := newShopOf(t, map[string]string{"tokens": countedRecord(`"unit": "token"`)}, func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		assert.NoError(t, control.EnableFullDuplex())
		w.Header().Set("Trailer", "Forum-Units")
		if r.Method == http.MethodGet {
			_, _ = w.Write(make([]byte, size))
		} else {
			fmt.Fprint(w, "all")
			assert.NoError(t, control.Flush())
			_, _ = io.Copy(io.Discard, r.Body)
		}
		w.Header().Set("Forum-Units", "1000")
	})
	slowReader, slowSender := s.customer(1000), s.customer(1000)
	stream := slowReader.take("/v1/tokens/x", size/4)
	_, err := io.CopyN(io.Discard, slowSender.dial("POST /v1/tokens/x", "Content-Length: 1000000", "{}").answer().Body, 3) //nolint:bodyclose // The connection is closed instead.
	require.NoError(t, err)

	s.gate.CutCalls(t.Context())
	assert.EqualValues(t, 1000, slowSender.charged(), "it had the whole stream, whose count waited for the end of its body")
	more, err := io.Copy(io.Discard, stream)
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
	had := 1000 * (size/4 + more) / size
	assert.LessOrEqual(t, slowReader.charged(), had)
	assert.InDelta(t, had, slowReader.charged(), 2)
}
