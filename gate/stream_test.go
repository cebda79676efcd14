package gate_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/testkit/apitest"
)

// open begins a call, and returns when its headers have come.
func (c customer) open(ctx context.Context, method, path string, body io.Reader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.secret)
	return apitest.HTTP.Do(request)
}

// tokenStream sends a line, waits to be told to go on, sends many more and
// reports 95 units in a trailer.
func tokenStream(proceed <-chan struct{}) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Trailer", "Forum-Units")
		for i := range 200 {
			fmt.Fprintln(w, "line", i)
			_ = http.NewResponseController(w).Flush()
			<-proceed
		}
		w.Header().Set("Forum-Units", "95")
	}
}

func TestStreamIsDeliveredLiveAndChargedByItsTrailer(t *testing.T) {
	proceed := make(chan struct{})
	c := newShop(t, tokenStream(proceed), 0).customer(5)
	response, err := c.open(t.Context(), http.MethodGet, "/v1/tokens/chat", nil)
	require.NoError(t, err)
	defer response.Body.Close()
	lines := bufio.NewReader(response.Body)
	first, err := lines.ReadString('\n')
	require.NoError(t, err)
	assert.Equal(t, "line 0\n", first)
	assert.EqualValues(t, 4, c.remaining(), "one unit, before the first byte")
	c.Get("/v1/tokens/chat").WantError(envelope.InsufficientCredits)

	close(proceed)
	_, err = io.Copy(io.Discard, lines)
	require.NoError(t, err)
	assert.Equal(t, http.Header{"Forum-Credits-Charged": {"29"}, "Forum-Credits-Remaining": {"-24"}}, response.Trailer)
	assert.Equal(t, []string{"tokens ok 1 29"}, c.usage())
}

func TestHangingUpDoesNotAvoidTheCharge(t *testing.T) {
	arrived, proceed := make(chan struct{}), make(chan struct{})
	s := newShop(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/chat" {
			tokenStream(proceed)(w, r)
			return
		}
		close(arrived)
		<-proceed
	}, 0)
	midStream, beforeHeaders := s.customer(100), s.customer(100)
	response, err := midStream.open(t.Context(), http.MethodGet, "/v1/tokens/chat", nil)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())

	ctx, hangUp := context.WithCancel(t.Context())
	go func() {
		<-arrived
		hangUp()
	}()
	_, err = beforeHeaders.open(ctx, http.MethodGet, "/v1/weather/x", nil) //nolint:bodyclose // There is none.
	require.ErrorIs(t, err, context.Canceled)

	close(proceed)
	s.eventually(func() bool { return midStream.remaining() == 71 && beforeHeaders.remaining() == 97 })
}

func TestSilenceBreaksAStreamVisibly(t *testing.T) {
	c := newShop(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "half")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}, 0).customer(5)
	_, err := c.Try(http.MethodGet, "/v1/narrow/x", "")
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
}

func TestBodiesFlowBothWaysAtOnce(t *testing.T) {
	c := newShop(t, func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		_ = control.EnableFullDuplex()
		for lines := bufio.NewScanner(r.Body); lines.Scan(); {
			fmt.Fprintln(w, lines.Text())
			_ = control.Flush()
		}
	}, 0).customer(5)
	body, send := io.Pipe()
	go fmt.Fprintln(send, "one")
	response, err := c.open(t.Context(), http.MethodPost, "/v1/weather/echo", body)
	require.NoError(t, err)
	defer response.Body.Close()

	fmt.Fprintln(send, "two")
	require.NoError(t, send.Close())
	echoed, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	assert.Equal(t, "one\ntwo\n", string(echoed))
}
