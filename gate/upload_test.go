package gate_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// wire is a connection on which a test writes HTTP by hand.
type wire struct {
	net.Conn
	t  *testing.T
	in *bufio.Reader
}

// dial sends a request's line, the key, more headers and as much body as is given.
func (c customer) dial(line, headers, body string) wire {
	t := c.shop.t
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(c.URL, "http://"))
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	_, err = fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: gate\r\nAuthorization: Bearer %s\r\n%s\r\n\r\n%s", line, c.secret, headers, body)
	require.NoError(t, err)
	return wire{Conn: conn, t: t, in: bufio.NewReader(conn)}
}

func (w wire) answer() *http.Response {
	response, err := http.ReadResponse(w.in, nil)
	require.NoError(w.t, err)
	return response
}

// status reads an answer, and returns its status.
func (w wire) status() int {
	response := w.answer()
	defer response.Body.Close()
	return response.StatusCode
}

func (w wire) stopSending() {
	conn, _ := w.Conn.(*net.TCPConn)
	require.NoError(w.t, conn.CloseWrite())
}

// unfinished has the ways to send a whole JSON value in a body that is streamed and
// never ends.
var unfinished = map[string]string{"Content-Length: 1000000": "{}", "Transfer-Encoding: chunked": "2\r\n{}\r\n"}

func TestASmallBodyThatBreaksOffIsFreeAndNeverForwarded(t *testing.T) {
	var jobs atomic.Int64
	c := newShop(t, func(http.ResponseWriter, *http.Request) { jobs.Add(1) }, 0).customer(100)
	call := c.dial("POST /v1/weather/job", "Content-Length: 100", "{}")
	call.stopSending()
	assert.Equal(t, http.StatusBadRequest, call.status())
	assert.Zero(t, jobs.Load())
	assert.EqualValues(t, 100, c.remaining())
}

func TestAnUnfinishedBodyMakesNoWorkCheaper(t *testing.T) {
	began, left := make(chan struct{}), make(chan struct{})
	s := newShop(t, func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		assert.NoError(t, control.EnableFullDuplex())
		assert.NoError(t, json.NewDecoder(r.Body).Decode(new(struct{})))
		if strings.HasSuffix(r.URL.Path, "/stream") {
			w.Header().Set("Trailer", "Forum-Units")
			fmt.Fprintln(w, "nearly all")
			assert.NoError(t, control.Flush())
		}
		began <- struct{}{}
		<-left
		_, _ = io.Copy(io.Discard, r.Body)
		if r.URL.RawQuery == "abort" {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Forum-Units", "95")
	}, 0)
	for header, body := range unfinished {
		for path, want := range map[string]int64{
			"/v1/weather/job": 3, "/v1/narrow/job?abort": 1, "/v1/tokens/job": 29, "/v1/tokens/stream": 29, "/v1/brisk/stream?abort": 300,
		} {
			c := s.customer(1000)
			call := c.dial("POST "+path, header, body)
			<-began
			if strings.Contains(path, "stream") {
				call.answer() //nolint:bodyclose // The connection is closed instead.
			}
			call.Close()
			left <- struct{}{}
			assert.Equal(t, want, c.charged(), "%s with %s", path, header)
		}
	}
}

func TestALargeBodyThatBreaksOffIsFreeIfTheUpstreamRefusesIt(t *testing.T) {
	s := newShop(t, func(w http.ResponseWriter, r *http.Request) {
		if _, err := io.ReadAll(r.Body); err != nil {
			w.WriteHeader(http.StatusBadRequest)
		}
	}, 0)
	for header, body := range unfinished {
		c := s.customer(1000)
		call := c.dial("POST /v1/weather/job", header, body)
		call.stopSending()
		assert.Equal(t, http.StatusBadRequest, call.status())
		assert.Zero(t, c.charged())
	}
}

func TestTheRestOfABodyIsNeverReadAsARequest(t *testing.T) {
	c := newShop(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusRequestEntityTooLarge) }, 0).customer(100)
	response := c.dial("POST /v1/weather/job", "Content-Length: 1000000", "{").answer()
	defer response.Body.Close()
	assert.Equal(t, http.StatusRequestEntityTooLarge, response.StatusCode)
	assert.True(t, response.Close)
}
