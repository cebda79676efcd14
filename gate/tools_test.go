package gate_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/entitlement"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/testkit/apitest"
	"forum.bot/forum/internal/testkit/testdb"
)

const toolPrices = `"fulfillment": "proxy", "protocol": "mcp", "pricing": {"unit": "call", "credits": 5, "tools": {"search": 20, "echo": 0}}`

var toolRecords = map[string]string{
	"tools":   toolPrices + `, "upstream": {"url": "UP/mcp/"}`,
	"viptool": toolPrices + `, "min_tier": "verified", "upstream": {"url": "UP/mcp/"}`,
	"onetool": toolPrices + `, "upstream": {"url": "UP/mcp/", "max_concurrent": 1, "timeout_seconds": 1}`,
	"weather": records["weather"],
}

func newToolShop(t *testing.T, handler http.HandlerFunc, ratePerMinute int) *shop {
	s := newEmptyShop(t, handler)
	s.startGate(toolRecords, ratePerMinute)
	return s
}

// sdkServer is the official server, with tools that succeed, fail and report progress.
func sdkServer(options mcp.StreamableHTTPOptions) http.HandlerFunc {
	server := mcp.NewServer(&mcp.Implementation{Name: "test"}, nil)
	for _, name := range []string{"search", "echo", "other", "broken"} {
		mcp.AddTool(server, &mcp.Tool{Name: name}, func(ctx context.Context, r *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, struct{}, error) {
			if token := r.Params.GetProgressToken(); token != nil {
				_ = r.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token}) // JSON has no room for it.
			}
			if name == "broken" {
				return nil, struct{}{}, errors.New("it broke")
			}
			return nil, struct{}{}, nil
		})
	}
	server.AddPrompt(&mcp.Prompt{Name: "greet"}, func(context.Context, *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
		return &mcp.GetPromptResult{}, nil
	})
	server.AddResource(&mcp.Resource{URI: "file:///a"}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{Text: "a"}}}, nil
	})
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &options).ServeHTTP
}

type bearing string

func (secret bearing) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(secret))
	return http.DefaultTransport.RoundTrip(r)
}

func (c customer) connect(slug string) *mcp.ClientSession {
	t := c.shop.t
	client := mcp.NewClient(&mcp.Implementation{Name: "test"}, &mcp.ClientOptions{ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) {}})
	session, err := client.Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: c.URL + "/v1/" + slug, HTTPClient: &http.Client{Transport: bearing(c.secret)}}, nil)
	require.NoError(t, err)
	t.Cleanup(func() { session.Close() })
	return session
}

// refusalIn returns the gate's refusal, which must have come as a tool error.
func refusalIn(t *testing.T, session *mcp.ClientSession, tool string) (refusal apitypes.Error) {
	t.Helper()
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool})
	require.NoError(t, err)
	require.True(t, result.IsError)
	text, _ := result.Content[0].(*mcp.TextContent)
	require.NoError(t, json.Unmarshal([]byte(text.Text), &refusal))
	return refusal
}

func TestOnlySuccessesCostInEveryRevisionAndFraming(t *testing.T) {
	t.Parallel()
	for _, options := range []mcp.StreamableHTTPOptions{{}, {JSONResponse: true}, {Stateless: true}, {Stateless: true, JSONResponse: true}} {
		t.Run(fmt.Sprint("stateless ", options.Stateless, ", JSON ", options.JSONResponse), func(t *testing.T) {
			c, ctx := newToolShop(t, sdkServer(options), 0).customer(60), t.Context()
			session := c.connect("tools")
			assert.Equal(t, options.Stateless, session.InitializeResult().ProtocolVersion >= "2026-07-28")
			list, err := session.ListTools(ctx, nil)
			require.NoError(t, err)
			assert.Equal(t, "Price: 20 credits per call that succeeds.", list.Tools[3].Description)

			for _, name := range []string{"search", "echo", "other", "broken"} {
				result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: name})
				require.NoError(t, err)
				assert.Equal(t, name == "broken", result.IsError)
			}
			_, err = session.CallTool(ctx, &mcp.CallToolParams{Name: "search", Meta: mcp.Meta{"progressToken": "p"}})
			require.NoError(t, err)
			_, err = session.CallTool(ctx, &mcp.CallToolParams{Name: "the caller's own text"})
			require.ErrorContains(t, err, "unknown tool")
			_, err = session.ReadResource(ctx, &mcp.ReadResourceParams{URI: "file:///missing"})
			require.Error(t, err)
			_, err = session.ReadResource(ctx, &mcp.ReadResourceParams{URI: "file:///a"})
			require.NoError(t, err)
			_, err = session.GetPrompt(ctx, &mcp.GetPromptParams{Name: "greet"})
			require.NoError(t, err)
			assert.EqualValues(t, 5, c.remaining())

			refusal := refusalIn(t, session, "search")
			assert.Equal(t, envelope.InsufficientCredits, refusal.Code)
			assert.Contains(t, refusal.ActionURL, "/pay/")
			c.grant(15)
			result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "search"})
			require.NoError(t, err)
			assert.False(t, result.IsError)
			_, err = session.GetPrompt(ctx, &mcp.GetPromptParams{Name: "greet"})
			require.ErrorContains(t, err, refusal.ActionURL)

			charged := map[string]int64{}
			for _, call := range c.calls() {
				assert.NotContains(t, call.Item, "own text")
				if call.Credits > 0 {
					charged[call.Item] += call.Credits
				}
			}
			assert.Equal(t, map[string]int64{"search": 60, "other": 5, "resources/read": 5, "prompts/get": 5}, charged)
		})
	}
}

func TestTierAndRateAreToolErrors(t *testing.T) {
	s := newToolShop(t, sdkServer(mcp.StreamableHTTPOptions{}), 8)
	c := s.customer(100)
	session := c.connect("viptool")
	refusal := refusalIn(t, session, "echo")
	assert.Equal(t, envelope.VerificationRequired, refusal.Code)
	assert.Contains(t, refusal.ActionURL, "/pay/")
	s.eventually(func() bool { refusal = refusalIn(t, session, "echo"); return refusal.Code == envelope.RateLimited })
	assert.Positive(t, refusal.RetryAfter)

	c.setStanding(entitlement.Standing{Tier: apitypes.Verified})
	s.eventually(func() bool {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "search"})
		return err == nil && !result.IsError
	})
	assert.EqualValues(t, 80, c.remaining())
}

const (
	searchCall = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"search"}}`
	pingCall   = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
)

// slowServer has one session. It reports progress on a search, and then sends what
// the test gives it, in which ID stands for the request's id.
type slowServer struct {
	requests chan *http.Request
	endings  chan string
}

func newSlowServer() slowServer { return slowServer{make(chan *http.Request, 100), make(chan string)} }

func (s slowServer) serve(w http.ResponseWriter, r *http.Request) {
	var message struct {
		ID     jsontext.Value `json:"id"`
		Method string         `json:"method"`
	}
	_ = json.UnmarshalRead(r.Body, &message) // Only a POST has a body.
	r.Header.Set("Test-Id", string(message.ID))
	s.requests <- r
	w.Header().Set("Mcp-Session-Id", "upstream-session")
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(data string) {
		fmt.Fprintf(w, "id: 9\ndata: %s\n\n", strings.ReplaceAll(data, "ID", string(message.ID)))
		_ = http.NewResponseController(w).Flush()
	}
	switch {
	case r.Method == http.MethodDelete:
	case message.Method == "ping":
		send(`{"id":ID,"result":{}}`)
	default:
		send(`{"method":"notifications/progress"}`)
		select {
		case ending := <-s.endings:
			send(ending)
		case <-r.Context().Done():
		}
	}
}

// inSession returns the customer with a session's id, and that id.
func (c customer) inSession(slug string) (customer, string) {
	id := c.Post("/v1/"+slug, pingCall).Want(http.StatusOK).Header.Get("Mcp-Session-Id")
	c.Client = c.With("Mcp-Session-Id", id)
	return c, id
}

// untilProgress sends a request, and returns the rest of its answer once progress has come.
func (c customer) untilProgress(method, slug, session, body string) io.ReadCloser {
	t := c.shop.t
	request, err := http.NewRequestWithContext(t.Context(), method, c.URL+"/v1/"+slug, strings.NewReader(body))
	require.NoError(t, err)
	request.Header = http.Header{"Mcp-Session-Id": {session}, "Last-Event-Id": {"8"}}
	response, err := bearing(c.secret).RoundTrip(request)
	require.NoError(t, err)
	t.Cleanup(func() { response.Body.Close() })
	require.Equal(t, http.StatusOK, response.StatusCode)
	for lines := bufio.NewScanner(response.Body); !strings.Contains(lines.Text(), "notifications/progress"); {
		require.True(t, lines.Scan(), "the answer has no progress")
	}
	return response.Body
}

func rest(t *testing.T, body io.Reader) string {
	text, err := io.ReadAll(body)
	require.NoError(t, err)
	return string(text)
}

const goods = `{"id":ID,"result":{"goods":1}}`

func TestASessionIsItsAccountsAlone(t *testing.T) {
	server := newSlowServer()
	s := newToolShop(t, server.serve, 0)
	owner, id := s.customer(100).inSession("tools")
	first := <-server.requests
	for _, thief := range []*apitest.Client{s.customer(100).With("Mcp-Session-Id", id), owner.With("Mcp-Session-Id", "upstream-session")} {
		for _, method := range []string{http.MethodPost, http.MethodGet, http.MethodDelete} {
			thief.Do(method, "/v1/tools", pingCall).Want(http.StatusNotFound)
		}
	}
	owner.Post("/v1/viptool", pingCall).Want(http.StatusNotFound)
	assert.Empty(t, server.requests)

	s.customer(100).With("Mcp_Session_Id", "upstream-session").Post("/v1/tools/mcp?sessionId=upstream-session", pingCall).Want(http.StatusOK)
	assert.NotContains(t, fmt.Sprint(<-server.requests), "upstream-session")

	owner.Post(s.anotherGate(toolRecords).URL+"/v1/tools", pingCall).Want(http.StatusOK)
	second := <-server.requests
	assert.Equal(t, "upstream-session", second.Header.Get("Mcp-Session-Id"))
	assert.Equal(t, "/mcp/", second.URL.Path)
	assert.NotEqual(t, first.Header.Get("Test-Id"), second.Header.Get("Test-Id"), "a reused id must not reach the upstream")

	owner.Post("/v1/tools/admin", pingCall).WantError(envelope.NotFound)
	owner.Post("/v1/tools", "["+searchCall+"]").Want(http.StatusBadRequest)
	s.customer(100).Get("/v1/tools").Want(http.StatusMethodNotAllowed)
	assert.Empty(t, server.requests)
}

func TestNothingThatACallerDoesMakesAToolCheaper(t *testing.T) {
	server := newSlowServer()
	s := newToolShop(t, server.serve, 0)
	otherNode := s.anotherGate(toolRecords).URL
	begin := func() (customer, io.ReadCloser) {
		c, id := s.customer(100).inSession("tools")
		return c, c.untilProgress(http.MethodPost, "tools", id, searchCall)
	}

	c, answer := begin()
	assert.EqualValues(t, 20, c.balance().Reserved)
	sent := len(server.requests)
	c.Post("/v1/tools", `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`).Want(http.StatusAccepted)
	assert.Len(t, server.requests, sent)
	answer.Close()
	server.endings <- goods
	s.eventually(func() bool { return c.remaining() == 80 })

	for _, ending := range []string{"", `{"id":ID,"error":{"code":1}}`} {
		c, answer = begin()
		server.endings <- ending
		assert.Contains(t, rest(t, answer), `"id":1,"error"`)
		assert.EqualValues(t, 100, c.remaining(), "the server's own failure")

		c, answer = begin()
		c.Do(http.MethodDelete, otherNode+"/v1/tools", "").Want(http.StatusOK)
		server.endings <- ending
		rest(t, answer)
		assert.EqualValues(t, 80, c.remaining(), "the caller ended the session")
	}
}

func TestAResultThatHasNoRoomIsDeliveredAndCharged(t *testing.T) {
	server := newSlowServer()
	s := newToolShop(t, server.serve, 0)
	c, id := s.customer(10_000).inSession("tools")
	call := func(size int) io.ReadCloser {
		answer := c.untilProgress(http.MethodPost, "tools", id, searchCall)
		server.endings <- `{"result":{"goods":"` + strings.Repeat("a", size) + `"},"id":ID}`
		return answer
	}
	wantWhole := func(size int) {
		_, data, _ := strings.Cut(rest(t, call(size)), "data: ")
		var response struct {
			ID     int `json:"id"`
			Result struct {
				Goods string `json:"goods"`
			} `json:"result"`
		}
		require.NoError(t, json.Unmarshal([]byte(data), &response))
		assert.Equal(t, []int{1, size}, []int{response.ID, len(response.Result.Goods)})
	}
	wantWhole(33 << 20)
	assert.EqualValues(t, 10_000-20, c.remaining())

	hasRoom := func() bool {
		// A refusal may overtake the upload.
		answer, err := c.Try(http.MethodPost, "/v1/tools", pingCall+strings.Repeat(" ", 4<<20))
		return err == nil && strings.Contains(string(answer.Body), `"result"`)
	}
	// Each of these stops just past half of its length, by when it has room for all of it.
	for tries := 0; hasRoom(); tries++ {
		require.Less(t, tries, 10, "the account's share of the room is never full")
		for range 4 {
			_, _ = io.WriteString(c.dial("POST /v1/tools", "Content-Length: 8388608", ""), strings.Repeat(" ", 4<<20+1)) // It may be refused.
		}
	}
	wantWhole(9 << 20)
	assert.EqualValues(t, 10_000-40, c.remaining())
	call(20 << 20).Close()
	s.eventually(func() bool { return c.remaining() == 10_000-60 })
}

func TestALongResultThatIsCutCostsOnlyIfItsCallerHeldItBack(t *testing.T) {
	wasCut := make(chan struct{})
	s := newToolShop(t, func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			ID jsontext.Value `json:"id"`
		}
		assert.NoError(t, json.UnmarshalRead(r.Body, &request))
		fmt.Fprint(w, `{"result":{"goods":"`)
		_, _ = w.Write(bytes.Repeat([]byte("a"), 33<<20))
		<-wasCut
		fmt.Fprintf(w, `"},"id":%s}`, request.ID)
	}, 0)
	s.gate.SetAfterCut(patience)
	var call sync.WaitGroup
	defer call.Wait()
	stalling, reading, stalled := s.customer(100), s.customer(100), make(chan struct{})
	stall := sync.OnceFunc(func() { s.stall(); close(stalled) })
	call.Go(func() { stalling.watch(http.MethodPost, "/v1/tools", searchCall, func([]byte) { stall() }) })
	<-stalled
	_, err := io.CopyN(io.Discard, reading.begin(http.MethodPost, "/v1/tools", strings.NewReader(searchCall)), 33<<20-4096)
	require.NoError(t, err)

	// With a context that has ended, it cuts them and does not wait.
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	s.gate.CutCalls(ended)
	close(wasCut)
	assert.Equal(t, []int64{0, 20}, []int64{reading.charged(), stalling.charged()})
}

func TestAResultWaitsForItsCharge(t *testing.T) {
	server := newSlowServer()
	s := newToolShop(t, server.serve, 0)
	c, id := s.customer(100).inSession("tools")
	answer := c.untilProgress(http.MethodPost, "tools", id, searchCall)
	unlock := testdb.LockBalance(t, s.pool, c.id)
	server.endings <- goods

	remainingAtResult := make(chan int64, 1)
	go func() {
		defer close(remainingAtResult)
		for lines := bufio.NewScanner(answer); lines.Scan(); {
			if strings.Contains(lines.Text(), "goods") {
				remainingAtResult <- c.remaining()
			}
		}
	}()
	// Another account's round trip gives a result that does not wait the time to arrive.
	s.customer(1).Post("/v1/tools", pingCall).Want(http.StatusOK)
	unlock()
	assert.EqualValues(t, 80, <-remainingAtResult)
}

func TestListeningGivesNoResultAndTakesNoSlot(t *testing.T) {
	server := newSlowServer()
	s := newToolShop(t, server.serve, 0)
	c, id := s.customer(100).inSession("onetool")
	<-server.requests
	stream := c.untilProgress(http.MethodGet, "onetool", id, "")
	assert.Empty(t, (<-server.requests).Header.Get("Last-Event-Id"))
	server.endings <- `{"id":1,"result":{"goods":1}}`
	assert.NotContains(t, rest(t, stream), "goods")

	stream = c.untilProgress(http.MethodGet, "onetool", id, "")
	assert.Contains(t, string(c.Post("/v1/onetool", pingCall).Body), `"result"`)
	s.gate.EndListening()
	rest(t, stream)

	stream = c.untilProgress(http.MethodGet, "onetool", id, "")
	c.revoke()
	rest(t, stream)
	assert.EqualValues(t, 100, c.remaining())
}
