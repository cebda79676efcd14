package gate_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/catalogue"
	"forum.bot/forum/entitlement"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/testkit/apitest"
	"forum.bot/forum/internal/testkit/llmtest"
	"forum.bot/forum/ledger"
)

// obey answers as the query says: status, and any other name as a header.
func obey(w http.ResponseWriter, r *http.Request) {
	status := http.StatusOK
	for name, values := range r.URL.Query() {
		if name == "status" {
			status, _ = strconv.Atoi(values[0])
		} else {
			w.Header().Set(name, values[0])
		}
	}
	w.WriteHeader(status)
	fmt.Fprint(w, "from upstream")
}

func TestUpstreamSeesTheCallAndNoCredential(t *testing.T) {
	seen := make(chan *http.Request, 1)
	s := newShop(t, func(w http.ResponseWriter, r *http.Request) {
		seen <- r
		w.WriteHeader(http.StatusEarlyHints)
		for _, name := range []string{"Forum-Credits-Charged", "X-Request-Id", "Set-Cookie"} {
			w.Header().Set(name, "theirs")
		}
		_, _ = io.Copy(w, r.Body)
	}, 0)
	c := s.customer(10)
	caller := c.With("Cookie", "a=b").With("Forum-Account-Id", "x").With("Forum_Account_Id", "x").With("X-Token", "x").With("X-Kept", "kept")
	for _, name := range []string{"X_Token", "X-Real-IP", "X_Real_IP", "X-Forwarded-For", "X-Forwarded-Host", "Forwarded", "CF-Connecting-IP", "X-Original-URL", "Remote-User"} {
		caller = caller.With(name, "x")
	}
	response := caller.With("Connection", "X-Request-Id, Upgrade").With("Upgrade", "websocket").Post("/v1/weather/a%2Fb?q=1;2&r=%ff", "body").Want(http.StatusOK)

	r := <-seen
	assert.Equal(t, "/api/a%2Fb?q=1;2&r=%ff", r.RequestURI)
	for _, name := range []string{"User-Agent", "Accept-Encoding", "Content-Length", "Content-Type", "Te"} {
		r.Header.Del(name)
	}
	assert.Equal(t, http.Header{
		"Forum-Account-Id": {c.id}, "X-Request-Id": response.Header["X-Request-Id"], "X-Token": {"Bearer " + os.Getenv("PATH")}, "X-Kept": {"kept"},
		"Forum-Account-Tier": {"untrusted"}, "X-Forwarded-Proto": {"http"}, "X-Forwarded-Prefix": {"/v1/weather"},
		"X-Forwarded-Host": {strings.TrimPrefix(s.URL, "http://")},
	}, r.Header)
	assert.Equal(t, "body", string(response.Body))
	assert.Equal(t, []string{"3"}, response.Header["Forum-Credits-Charged"])
	assert.Equal(t, "7", response.Header.Get("Forum-Credits-Remaining"))
	assert.Empty(t, response.Header.Get("Set-Cookie"))
}

func TestOnlyServedCallsAreCharged(t *testing.T) {
	s := newShop(t, obey, 0)
	c := s.customer(100)
	for query, charged := range map[string]string{
		"status=200": "3", "status=304": "3", "status=302&Location=https://other.example/": "3", "Forum-Units=50": "3",
		"Forum-Units=0": "0", "status=404": "0", "status=403": "0", "Idempotency-Replayed=true": "0", "Idempotent-Replayed=True": "0",
	} {
		assert.Equal(t, charged, c.Get("/v1/weather/x?"+query).Header.Get("Forum-Credits-Charged"), query)
	}
	assert.Equal(t, "from upstream", string(c.Get("/v1/weather?status=422").Want(http.StatusUnprocessableEntity).Body))
	for _, path := range []string{"/v1/weather/x?status=500", "/v1/dead/x"} {
		response := c.Get(path)
		assert.NotRegexp(t, `from upstream|127\.0\.0\.1`, response.WantError(envelope.UpstreamError).Message)
		assert.Equal(t, "0", response.Header.Get("Forum-Credits-Charged"))
	}
	assert.ElementsMatch(t, []string{"weather ok 7 12", "weather client_error 3 0", "weather upstream_error 1 0", "dead upstream_error 1 0"}, c.usage())
}

func TestUnitsArePricedFromTheHeader(t *testing.T) {
	c := newShop(t, obey, 0).customer(10_000)
	for units, charged := range map[string]string{
		"0": "0", "1": "1", "10": "3", "11": "4", "+11+": "4", "1000": "300", "1001": "300", strings.Repeat("9", 30): "300",
		"50.0": "15", "5e1": "15", "10.5": "4", "0.0": "0", "1e999": "300",
		"": "1", "-5": "1", "many": "1", "1,000": "1", "NaN": "1", "0x10": "1",
	} {
		assert.Equal(t, charged, c.Get("/v1/tokens/x?Forum-Units="+units).Header.Get("Forum-Credits-Charged"), units)
	}
	assert.Equal(t, "1", c.Get("/v1/tokens/x").Header.Get("Forum-Credits-Charged"))
}

func TestEveryCallHasItsRecordAtOnce(t *testing.T) {
	s := newShop(t, obey, 0)
	c := s.customer(1000)
	for path, want := range map[string]apitypes.Call{
		"/v1/weather/secret?q=secret":            {Product: "weather", Status: 200, Outcome: apitypes.OK, Credits: 3},
		"/v1/tokens/x?status=201&Forum-Units=95": {Product: "tokens", Status: 201, Outcome: apitypes.OK, Credits: 29, Quantities: map[string]int64{"units": 95}},
		"/v1/tokens/x":                           {Product: "tokens", Status: 200, Outcome: apitypes.OK, Credits: 1, Estimated: true},
		"/v1/tokens/x?status=404":                {Product: "tokens", Status: 404, Outcome: apitypes.ClientError},
		"/v1/dead/x":                             {Product: "dead", Status: 502, Outcome: apitypes.UpstreamError},
	} {
		want.RequestID, want.KeyID = c.Get(path).Header.Get("X-Request-Id"), c.keyID
		got := c.calls()[0]
		assert.WithinDuration(t, time.Now(), got.At, patience)
		listings, err := catalogue.FindVersions(t.Context(), s.pool, got.PricingVersion)
		require.NoError(t, err)
		assert.Equal(t, want.Product, listings[0].Slug)
		if want.At, want.PricingVersion = got.At, got.PricingVersion; want.Quantities == nil {
			want.Quantities = map[string]int64{}
		}
		assert.Equal(t, want, got)
	}
}

func TestRushSpendsExactlyTheBalance(t *testing.T) {
	release := make(chan struct{})
	s := newShop(t, func(http.ResponseWriter, *http.Request) { <-release }, 0)
	s.refuseHeld()
	c := s.customer(30)
	statuses := make(chan int)
	for range 90 {
		go func() { statuses <- c.Get("/v1/weather/x").Status }()
	}
	for range 80 {
		assert.Equal(t, http.StatusTooManyRequests, <-statuses, "the credits are held, not gone")
	}
	close(release)
	for range 10 {
		assert.Equal(t, http.StatusOK, <-statuses)
	}
	assert.Zero(t, c.remaining())

	c.Get("/v1/weather/x").WantError(envelope.InsufficientCredits)
	c.grant(3)
	c.Get("/v1/weather/x").Want(http.StatusOK)
}

func TestCallsThatEachReserveTheWholeBalanceTakeTurns(t *testing.T) {
	c := newShop(t, obey, 0).customer(100)
	c.shop.setPatience(func(p *ledger.Patience) { p.Held = patience })
	var calls sync.WaitGroup
	for range 3 {
		calls.Go(func() { c.Get("/v1/tokens/x?Forum-Units=10").Want(http.StatusOK) })
	}
	calls.Wait()
	assert.Equal(t, apitypes.Balance{Granted: 100, Remaining: 91}, c.balance())
}

func TestAProductsCapacityIsSharedOut(t *testing.T) {
	arrived, release := make(chan struct{}), make(chan struct{})
	s := newShop(t, func(http.ResponseWriter, *http.Request) {
		arrived <- struct{}{}
		<-release
	}, 0)
	var calls sync.WaitGroup
	defer calls.Wait()
	defer close(release)
	occupy := func(c customer, n int) {
		for range n {
			calls.Go(func() { c.Get("/v1/shared/x").Want(http.StatusOK) })
			<-arrived
		}
	}
	greedy, second, third, paying := s.customer(100), s.customer(100), s.customer(100), s.customer(100)
	paying.setStanding(entitlement.Standing{Tier: apitypes.Verified})

	occupy(greedy, 3)
	greedy.Get("/v1/shared/x").WantError(envelope.RateLimited)
	occupy(second, 3)
	third.Get("/v1/shared/x").WantError(envelope.RateLimited)
	occupy(paying, 2)
	paying.Get("/v1/shared/x").WantError(envelope.Unavailable)
}

func TestACallerAtItsLimitMayCallAgainAsSoonAsItHasItsAnswer(t *testing.T) {
	const single = `"upstream": {"url": "UP/v1", "max_concurrent": 1}`
	mux := http.NewServeMux()
	mux.Handle("/v1/chat/", llmtest.Handler())
	mux.Handle("/v1", sdkServer(mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true}))
	mux.HandleFunc("/v1/file", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100003")
		fmt.Fprint(w, strings.Repeat("a", 100_000), "end")
	})
	c := newShopOf(t, map[string]string{
		"files":  `"fulfillment": "proxy", "pricing": {"unit": "call", "credits": 1}, ` + single,
		"openai": modelRates + `, "protocol": "openai", ` + single,
		"tools":  toolPrices + `, ` + single,
	}, func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Accept", "application/json, text/event-stream")
		mux.ServeHTTP(w, r)
	}).customer(10_000)

	for _, call := range []struct{ method, path, body, end string }{
		{http.MethodHead, "/v1/files/file", "", ""},
		{http.MethodGet, "/v1/files/file", "", "end"},
		{http.MethodPost, chatPath, hello + `}`, "}}}"},
		{http.MethodPost, chatPath, hello + `, "stream": true}`, "[DONE]\n\n"},
		{http.MethodPost, "/v1/tools", searchCall, "}}"},
	} {
		var (
			answer []byte
			next   *apitest.Response
		)
		require.Equal(t, http.StatusOK, c.watch(call.method, call.path, call.body, func(piece []byte) {
			if answer = append(answer, piece...); bytes.HasSuffix(answer, []byte(call.end)) {
				next = c.Do(call.method, call.path, call.body)
			}
		}), call)
		require.NotNil(t, next, call)
		assert.NotEmpty(t, price(next)+next.Trailer.Get("Forum-Credits-Charged"), call)
	}
}

func TestSlowProductSlowsOnlyItself(t *testing.T) {
	arrived := make(chan struct{})
	s := newShop(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hang" {
			arrived <- struct{}{}
			<-r.Context().Done()
		}
	}, 0)
	c := s.customer(100)
	c.setStanding(entitlement.Standing{Tier: apitypes.Verified})
	var hung sync.WaitGroup
	for range 2 {
		hung.Go(func() { c.Get("/v1/narrow/hang").WantError(envelope.UpstreamError) })
	}
	<-arrived
	<-arrived
	c.Get("/v1/narrow/x").WantError(envelope.RateLimited)
	c.Get("/v1/weather/x").Want(http.StatusOK)
	hung.Wait()
	c.Get("/v1/narrow/x").Want(http.StatusOK)
	assert.EqualValues(t, 96, c.remaining())
}
