package gate_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/gate/llm"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/testkit/apitest"
	"forum.bot/forum/internal/testkit/llmtest"
)

const (
	// A token of dear costs a credit going in, half of one from the cache, and two coming out.
	modelRates = `"fulfillment": "proxy", "pricing": {"unit": "token", "models": {
		"dear": {"input": 1000000, "cached_input": 500000, "output": 2000000, "max_output_tokens": 10, "upstream_model": "` + llmtest.Model + `"},
		"small": {"input": 150, "cached_input": 15, "output": 600, "max_output_tokens": 500000, "upstream_model": "` + llmtest.Model + `"}}}`
	dearPrompt = llmtest.Input + llmtest.Cached/2

	chatPath = "/v1/openai/chat/completions"
	hello    = `{"model": "dear", "messages": [{"role": "user", "content": "Hello"}]`
	// helloTokens is the estimate of hello's input, and streamTokens that with "stream" set.
	helloTokens, streamTokens = 13, 14

	word   = `data: {"choices":[{"delta":{"content":"word"}}]}` + "\n\n"
	ending = `data: {"choices":[],"usage":{"prompt_tokens":5,"completion_tokens":9}}` + "\n\ndata: [DONE]\n\n"
)

func newModelShop(t *testing.T, handler http.HandlerFunc) *shop {
	t.Helper()
	return newShopOf(t, map[string]string{
		"openai":    modelRates + `, "protocol": "openai", "upstream": {"url": "UP/v1"}`,
		"anthropic": modelRates + `, "protocol": "anthropic", "upstream": {"url": "UP"}`,
		"brisk":     modelRates + `, "protocol": "openai", "upstream": {"url": "UP/v1", "timeout_seconds": 1}`,
	}, handler)
}

func send(w http.ResponseWriter, events string) {
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprint(w, events)
	_ = http.NewResponseController(w).Flush()
}

// beginStream returns once a stream's first event has come.
func (c customer) beginStream(path string) (*bufio.Reader, io.Closer) {
	body := c.begin(http.MethodPost, path, strings.NewReader(hello+`, "stream": true}`))
	events := bufio.NewReader(body)
	_, err := events.Discard(len(word))
	require.NoError(c.shop.t, err)
	return events, body
}

func TestEveryEndpointIsChargedWhatItReports(t *testing.T) {
	s := newModelShop(t, llmtest.Handler().ServeHTTP)
	for _, path := range []string{chatPath, "/v1/openai/completions", "/v1/openai/responses", "/v1/anthropic/v1/messages"} {
		c := s.customer(100)
		whole := c.Post(path, `{"model": "dear"}`).Want(http.StatusOK)
		assert.Equal(t, fmt.Sprint(dearPrompt+20), price(whole), path)
		assert.Contains(t, string(whole.Body), strings.Repeat(llmtest.Word, 10))

		streamed := c.Post(path, `{"model": "dear", "stream": true}`).Want(http.StatusOK)
		assert.Empty(t, price(streamed))
		assert.Equal(t, http.Header{"Forum-Credits-Charged": {"27"}, "Forum-Credits-Remaining": {"46"}}, streamed.Trailer, path)
		assert.NotContains(t, string(streamed.Body), "prompt_tokens", "the usage chunk was not asked for")
		for _, call := range c.calls() {
			assert.Equal(t, "dear", call.Item)
			assert.Equal(t, map[string]int64{"input_tokens": llmtest.Input, "cached_input_tokens": llmtest.Cached, "output_tokens": 10}, call.Quantities)
			assert.False(t, call.Estimated)
		}
	}
	c := s.customer(llmtest.Input)
	assert.Equal(t, fmt.Sprint(llmtest.Input), price(c.Post("/v1/openai/embeddings", `{"model": "dear", "input": "a"}`).Want(http.StatusOK)))
	assert.Equal(t, "0", price(c.Post("/v1/anthropic/v1/messages/count_tokens", hello+`}`).Want(http.StatusOK)))
}

func TestTheGateAnswersOrRefusesAllElse(t *testing.T) {
	c := newModelShop(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the upstream got %s", r.URL) }).customer(0)
	for _, path := range []string{"/v1/openai/models", "/v1/openai/models/small", "/v1/anthropic/v1/models?limit=20"} {
		list := c.Get(path).Want(http.StatusOK)
		assert.Equal(t, "0", price(list))
		assert.Contains(t, string(list.Body), `"small"`)
		assert.NotContains(t, string(list.Body), llmtest.Model)
	}
	c.grant(1000)
	c.Get("/v1/openai/responses/resp_1").WantError(envelope.NotFound)
	c.Post("/v1/openai/chat%2Fcompletions", hello+`}`).WantError(envelope.NotFound)
	c.Post(chatPath, `{"model": "`+llmtest.Model+`"}`).WantError(envelope.NotFound)
	c.Post(chatPath, `{"model": "small", "model": "dear"}`).WantError(envelope.InvalidParams)
	c.Post(chatPath, "").WantError(envelope.InvalidParams)
	assert.EqualValues(t, 1000, c.remaining())
}

func TestWhatCrossesToAModel(t *testing.T) {
	c := newModelShop(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "beta=true", r.URL.RawQuery)
		assert.Equal(t, "identity", r.Header.Get("Accept-Encoding"))
		assert.Equal(t, "2023-06-01", r.Header.Get("Anthropic-Version"))
		assert.NotContains(t, r.Header, "X-Model")
		w.Header().Set("Anthropic-Organization-Id", "the seller's")
		w.WriteHeader(http.StatusTooManyRequests)
	}).customer(100)
	answer := c.With("X-Model", "dearer").With("Anthropic-Version", "2023-06-01").Post("/v1/anthropic/v1/messages?beta=true", hello+`}`)
	assert.Equal(t, "0", price(answer.Want(http.StatusTooManyRequests)))
	assert.NotContains(t, answer.Header, "Anthropic-Organization-Id")
}

func TestErrorsAreAsTheSDKsReadThem(t *testing.T) {
	s := newModelShop(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) })
	c := s.customer(2)
	refusal := c.Post(chatPath, hello+`}`)
	flat := refusal.WantError(envelope.InsufficientCredits)
	assert.Equal(t, flat, apitest.Decode[llm.ErrorBody](refusal).Member)
	assert.Contains(t, flat.Message, flat.ActionURL)
	for name, want := range map[string]string{"X-Should-Retry": "false", "Forum-Credits-Remaining": "2", "Forum-Credits-Needed": fmt.Sprint(helloTokens)} {
		assert.Equal(t, want, refusal.Header.Get(name), name)
	}
	assert.Equal(t, envelope.InvalidKey, apitest.Decode[llm.ErrorBody](s.Get("/v1/anthropic/v1/models")).Member.Code)
	assert.Equal(t, "true", c.Post(chatPath, `{"model": "small"}`).Want(http.StatusBadGateway).Header.Get("X-Should-Retry"))
}

func TestAStreamPassesLiveAndItsEndWaitsForTheCommit(t *testing.T) {
	proceed := make(chan struct{})
	c := newModelShop(t, func(w http.ResponseWriter, r *http.Request) {
		send(w, word)
		<-proceed
		send(w, ending)
		<-r.Context().Done()
	}).customer(streamTokens)
	c.shop.refuseHeld()
	events, _ := c.beginStream(chatPath)
	assert.Greater(t, c.balance().Reserved, int64(streamTokens), "a small balance is not refused for the worst case")
	c.Post(chatPath, hello+`}`).WantError(envelope.RateLimited)

	close(proceed)
	last, err := events.ReadString('\n')
	require.NoError(t, err)
	assert.Equal(t, "data: [DONE]\n", last)
	assert.Equal(t, apitypes.Balance{Granted: streamTokens, Remaining: streamTokens - 5 - 2*9}, c.balance())
	c.shop.cutEndless()
}

func TestAStreamThatIsLeftPaysWhatItUsed(t *testing.T) {
	proceed := make(chan struct{})
	c := newModelShop(t, func(w http.ResponseWriter, _ *http.Request) {
		send(w, word)
		<-proceed
		for range 200 {
			send(w, word)
		}
		send(w, ending)
	}).customer(100)
	_, connection := c.beginStream(chatPath)
	require.NoError(t, connection.Close())
	close(proceed)
	assert.EqualValues(t, 5+2*9, c.charged())
}

func TestAStreamThatNeverEnds(t *testing.T) {
	s := newModelShop(t, func(w http.ResponseWriter, r *http.Request) {
		send(w, word)
		<-r.Context().Done()
	})
	leaves, stays := s.customer(10_000), s.customer(10_000)
	_, connection := leaves.beginStream("/v1/brisk/chat/completions")
	reserved := leaves.balance().Reserved
	require.NoError(t, connection.Close())
	assert.Equal(t, reserved, leaves.charged())

	stays.beginStream(chatPath)
	s.cutEndless()
	assert.EqualValues(t, streamTokens+2*1, stays.charged(), "the estimate of the input, and of the word delivered")
	assert.True(t, stays.calls()[0].Estimated)
}

func TestAModelThatFailsBeforeAnyContentIsFree(t *testing.T) {
	s := newModelShop(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.UserAgent() {
		case "event":
			send(w, `data: {"error":{"message":"overloaded"}}`+"\n\n")
		case "cut":
			fmt.Fprint(w, `{"choices":[{"message":{"content":"never delivered`)
		case "compressed":
			w.Header().Set("Content-Encoding", "br")
			fmt.Fprint(w, "{}")
		}
	})
	for failure, status := range map[string]int{"event": http.StatusOK, "cut": http.StatusBadGateway, "compressed": http.StatusBadGateway, "empty": http.StatusBadGateway} {
		c := s.customer(100)
		c.With("User-Agent", failure).Post(chatPath, hello+`}`).Want(status)
		assert.Equal(t, []string{"openai upstream_error 1 0"}, c.usage(), failure)
	}
}

func TestLargeRequestsAndAnswers(t *testing.T) {
	c := newModelShop(t, llmtest.Handler().ServeHTTP).customer(10_000)
	long := c.Post(chatPath, `{"model": "small", "max_tokens": 400000}`).Want(http.StatusOK)
	assert.Greater(t, len(long.Body), 400_000*len(llmtest.Word))
	assert.Equal(t, "241", long.Trailer.Get("Forum-Credits-Charged"))

	const head, tail = `{"model": "small", "max_tokens": 1, "user": "`, `"}`
	largest := head + strings.Repeat("a", llm.MaxBody-len(head+tail)) + tail
	// More than an account may have in memory at once, so the room must be given back.
	for range 3 {
		c.Post(chatPath, largest).Want(http.StatusOK)
	}
	for body, status := range map[string]int{largest: http.StatusOK, largest + " ": http.StatusBadRequest} {
		response, err := c.open(t.Context(), http.MethodPost, chatPath, io.MultiReader(strings.NewReader(body)))
		require.NoError(t, err)
		response.Body.Close()
		assert.Equal(t, status, response.StatusCode, "without a stated length")
	}
}

func TestLargeRequestsShareTheNodesMemory(t *testing.T) {
	arrived, proceed := make(chan struct{}), make(chan struct{})
	s := newModelShop(t, func(w http.ResponseWriter, r *http.Request) {
		if r.UserAgent() == "greedy" {
			arrived <- struct{}{}
			<-proceed
		}
		llmtest.Handler().ServeHTTP(w, r)
	})
	large := `{"model": "small", "max_tokens": 1}` + strings.Repeat(" ", llm.MaxBody-100)
	greedy := s.customer(100).With("User-Agent", "greedy")
	var calls sync.WaitGroup
	for range 3 {
		calls.Go(func() { greedy.Post(chatPath, large) })
		<-arrived
	}
	greedy.Post(chatPath, large[:300<<10]).WantError(envelope.RateLimited)
	s.customer(100).Post(chatPath, large).Want(http.StatusOK)
	close(proceed)
	calls.Wait()
}

func TestTenThousandTinyCallsCostTheirExactTotal(t *testing.T) {
	c := newModelShop(t, llmtest.Handler().ServeHTTP).customer(1000)
	var callers sync.WaitGroup
	for i := range 50 {
		callers.Go(func() {
			for range 200 {
				assert.Equal(t, http.StatusOK, c.Post(chatPath, fmt.Sprintf(`{"model": "small", "max_tokens": 1, "stream": %t}`, i%2 == 0)).Status)
			}
		})
	}
	callers.Wait()
	const exact = 10_000 * (llmtest.Input*150 + llmtest.Cached*15 + 600) / 1e6
	assert.InDelta(t, exact+0.5, 1000-c.remaining(), 0.5)
}
