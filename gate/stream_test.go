package gate_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/entitlement"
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

// begin opens a call that must be answered, and returns its body. It hangs up when the test ends.
func (c customer) begin(method, path string, body io.Reader) io.ReadCloser {
	t := c.shop.t
	t.Helper()
	response, err := c.open(t.Context(), method, path, body)
	require.NoError(t, err)
	t.Cleanup(func() { response.Body.Close() })
	return response.Body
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
	c.shop.refuseHeld()
	response, err := c.open(t.Context(), http.MethodGet, "/v1/tokens/chat", nil)
	require.NoError(t, err)
	defer response.Body.Close()
	lines := bufio.NewReader(response.Body)
	first, err := lines.ReadString('\n')
	require.NoError(t, err)
	assert.Equal(t, "line 0\n", first)
	assert.Equal(t, apitypes.Balance{Granted: 5, Remaining: 5, Reserved: 300}, c.balance())
	assert.NotContains(t, response.Header, "Forum-Credits-Charged", "it would not be the total")
	assert.EqualValues(t, 1, c.Get("/v1/tokens/chat").WantError(envelope.RateLimited).RetryAfter)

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
	require.NoError(t, midStream.begin(http.MethodGet, "/v1/tokens/chat", nil).Close())

	ctx, hangUp := context.WithCancel(t.Context())
	go func() {
		<-arrived
		hangUp()
	}()
	_, err := beforeHeaders.open(ctx, http.MethodGet, "/v1/weather/x", nil) //nolint:bodyclose // There is none.
	require.ErrorIs(t, err, context.Canceled)

	close(proceed)
	s.eventually(func() bool { return midStream.remaining() == 71 && beforeHeaders.remaining() == 97 })
	s.gate.CutCalls(t.Context()) // It returns when the calls have ended.
	assert.Empty(t, s.errors.about(midStream), "hanging up is no fault of the seller's")
}

func TestAStreamThatReportsNoUnitsIsFree(t *testing.T) {
	c := newShop(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Trailer", "Forum-Units")
		fmt.Fprint(w, "data: error")
		w.Header().Set("Forum-Units", "0")
	}, 0).customer(1000)
	for _, product := range []string{"tokens", "weather"} {
		response := c.Get("/v1/" + product + "/x").Want(http.StatusOK)
		assert.Equal(t, http.Header{"Forum-Credits-Charged": {"0"}, "Forum-Credits-Remaining": {"1000"}}, response.Trailer, product)
	}
}

// halfAnswer begins a stream, and never ends it.
func halfAnswer(w http.ResponseWriter, r *http.Request) {
	fmt.Fprintln(w, "half")
	_ = http.NewResponseController(w).Flush()
	<-r.Context().Done()
}

func TestSilenceBreaksAStreamVisibly(t *testing.T) {
	s := newShop(t, halfAnswer, 0)
	for _, product := range []string{"narrow", "brisk"} {
		c := s.customer(1000)
		_, err := c.Try(http.MethodGet, "/v1/"+product+"/x", "")
		assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
		assert.EqualValues(t, 1, c.charged(), "all that is known to have been delivered")
		assert.Contains(t, s.errors.about(c), "silent for longer than timeout_seconds")
	}
}

func TestAStreamThatIsLeftAndNeverEndsPaysWhatWasReserved(t *testing.T) {
	c := newShop(t, halfAnswer, 0).customer(1000)
	require.NoError(t, c.begin(http.MethodGet, "/v1/brisk/x", nil).Close())
	assert.EqualValues(t, 300, c.charged())
	assert.True(t, c.calls()[0].Estimated)
}

func TestStallingAStreamUntilItBreaksPaysWhatWasReserved(t *testing.T) {
	s := newShop(t, func(w http.ResponseWriter, _ *http.Request) {
		send(w, word)
		panic(http.ErrAbortHandler)
	}, 0)
	prompt, stalling := s.customer(1000), s.customer(1000)
	prompt.watch(http.MethodGet, "/v1/tokens/x", "", func([]byte) {})
	stalling.watch(http.MethodGet, "/v1/tokens/x", "", func([]byte) { s.stall() })
	assert.Equal(t, []int64{1, 300}, []int64{prompt.charged(), stalling.charged()})
}

func TestAStreamIsChargedInFullThoughTheDatabaseIsAwayAtItsEnd(t *testing.T) {
	proceed := make(chan struct{})
	s := newShop(t, tokenStream(proceed), 0)
	c := s.customer(100)
	response, err := c.open(t.Context(), http.MethodGet, "/v1/tokens/chat", nil)
	require.NoError(t, err)
	defer response.Body.Close()

	restore := s.loseDatabase()
	close(proceed)
	s.eventually(func() bool { return s.gate.Ready() != nil })
	restore()
	_, err = io.Copy(io.Discard, response.Body)
	require.NoError(t, err)
	assert.Equal(t, "29", response.Trailer.Get("Forum-Credits-Charged"))
	assert.EqualValues(t, 71, c.remaining())
}

func TestACutStreamPaysForWhatIsKnown(t *testing.T) {
	arrived := make(chan struct{})
	s := newShop(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/unanswered":
			close(arrived)
			<-r.Context().Done()
		case "/endless":
			// It writes more than the buffers on the way hold, and then knows that the gate drains it.
			_, _ = w.Write(make([]byte, 64<<20))
			arrived <- struct{}{}
			<-r.Context().Done()
		default:
			halfAnswer(w, r)
		}
	}, 0)
	stayed, left, waiting := s.customer(1000), s.customer(1000), s.customer(1000)
	stayed.begin(http.MethodGet, "/v1/tokens/x", nil)
	require.NoError(t, left.begin(http.MethodGet, "/v1/tokens/endless", nil).Close())
	<-arrived
	var call sync.WaitGroup
	call.Go(func() { waiting.Get("/v1/tokens/unanswered").WantError(envelope.Unavailable) })
	<-arrived

	s.cutEndless()
	assert.Equal(t, []int64{999, 700, 1000}, []int64{stayed.remaining(), left.remaining(), waiting.remaining()})
	call.Wait()
}

func TestBlockingEndsAnAccountsCalls(t *testing.T) {
	s := newShop(t, halfAnswer, 0)
	s.gate.SetAfterCut(moment)
	blocked, rotated := s.customer(1000), s.customer(1000)
	stream := blocked.begin(http.MethodGet, "/v1/tokens/x", nil)
	rotated.begin(http.MethodGet, "/v1/tokens/x", nil)
	trickle := blocked.dial("POST /v1/weather/x", "Content-Length: 100\r\nExpect: 100-continue", "")
	assert.Equal(t, http.StatusContinue, trickle.status())

	rotated.revoke()
	blocked.setStanding(entitlement.Standing{Tier: apitypes.Untrusted, Blocked: true})
	assert.Equal(t, http.StatusForbidden, trickle.status())
	_, err := io.Copy(io.Discard, stream)
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
	assert.EqualValues(t, 1, blocked.charged())

	assert.EqualValues(t, 300, rotated.balance().Reserved, "a revoked key may finish")
	s.gate.CutCalls(t.Context())
}

// echoLines sends back each line of a body as soon as it has come.
func echoLines(w http.ResponseWriter, body io.Reader) {
	control := http.NewResponseController(w)
	_ = control.EnableFullDuplex()
	for lines := bufio.NewScanner(body); lines.Scan(); {
		fmt.Fprintln(w, lines.Text())
		_ = control.Flush()
	}
}

func TestBodiesFlowBothWaysAtOnce(t *testing.T) {
	c := newShop(t, func(w http.ResponseWriter, r *http.Request) { echoLines(w, r.Body) }, 0).customer(5)
	body, send := io.Pipe()
	go fmt.Fprintln(send, "one")
	answer := c.begin(http.MethodPost, "/v1/weather/echo", body)

	fmt.Fprintln(send, "two")
	require.NoError(t, send.Close())
	assert.Equal(t, "one\ntwo\n", rest(t, answer))
}
