package e2e

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/apitypes"
	contracts "forum.bot/forum/contracts_vendor"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/testkit/apitest"
	"forum.bot/forum/internal/testkit/mcptest"
	"forum.bot/forum/internal/testkit/platformtest"
	"forum.bot/forum/platform"
)

// productAnswer is call_product's output.
type productAnswer struct {
	Status    int    `json:"status"`
	Location  string `json:"location"`
	Charged   int64  `json:"credits_charged"`
	Remaining int64  `json:"remaining_credits"`
	Truncated bool   `json:"truncated"`
	Base64    bool   `json:"base64"`
	Body      string `json:"body"`
}

const mcpAccept = "application/json, text/event-stream"

func callProduct(product, path string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"call_product","arguments":{"product":%q,"path":%q}}}`, product, path)
}

func TestMCPFromNothingToPaidCalls(t *testing.T) {
	t.Parallel()
	weather := proxied(t, "weather", 600, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "sunny in ", r.FormValue("city")) })
	d := newDeployment(t, catalogue(t, weather))
	n := d.node().start()
	agent := mcptest.Connect(t, n.API.URL, "")

	slug := mcptest.Call[platform.Index](agent, "list_products", `{}`).Products[0].Slug
	version := mcptest.Call[contracts.Terms](agent, "read_terms", `{}`).Version
	key := mcptest.Call[apitypes.SignupResponse](agent, "sign_up",
		fmt.Sprintf(`{"email":"owner@example.com","tos_version":%q,"idempotency_key":%q}`, version, rand.Text())).Key.Secret
	call := fmt.Sprintf(`{"product":%q,"path":"/now?city=La Paz","api_key":%q}`, slug, key)
	assert.Equal(t, productAnswer{Status: 200, Charged: 600, Remaining: 400, Body: "sunny in La Paz"}, mcptest.Call[productAnswer](agent, "call_product", call))

	wall, overHTTP := mcptest.Refusal[apitypes.Error](agent, "call_product", call), n.Gate.As(key).Get("/v1/weather/now").WantError(envelope.InsufficientCredits)
	overHTTP.RequestID = wall.RequestID
	assert.Equal(t, overHTTP, wall)

	agent = mcptest.Connect(t, n.API.URL, key)
	n.buy(platformtest.Account{Client: n.API.As(key)}, mcptest.Call[struct {
		Intent apitypes.Payment `json:"intent"`
	}](agent, "top_up", `{"amount_minor":1000,"idempotency_key":"first"}`).Intent)
	assert.EqualValues(t, 10_400, mcptest.Call[apitypes.AccountView](agent, "get_account", `{}`).Entitlements.Budget.RemainingCredits)
	assert.EqualValues(t, 9800, mcptest.Call[productAnswer](agent, "call_product", `{"product":"weather"}`).Remaining)
	assert.EqualValues(t, 1200, mcptest.Call[apitypes.UsageView](agent, "get_usage", `{}`).Usage[0].Credits)

	n.run("audit")
	n.stop()
	assert.NotContains(t, n.log(), key)
}

func TestMCPProductCallsThroughAnotherNodesGate(t *testing.T) {
	t.Parallel()
	const limit = 64 << 10
	odd := proxied(t, "odd", 1, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/full":
			fmt.Fprint(w, strings.Repeat("x", limit))
		case "/long":
			fmt.Fprint(w, strings.Repeat("€", limit))
		case "/binary":
			fmt.Fprint(w, "\xff\x00")
		case "/moved":
			http.Redirect(w, r, "/full", http.StatusSeeOther)
		case "/broken":
			w.WriteHeader(http.StatusInternalServerError)
		case "/mimic":
			w.WriteHeader(http.StatusForbidden)
			fmt.Fprint(w, `{"code":"key_blocked"}`)
		default:
			body, _ := io.ReadAll(r.Body)
			fmt.Fprintf(w, "%s %s %t %s", r.Method, r.Header.Get("Content-Type"), r.Header.Get("Idempotency-Key") != "", body)
		}
	})
	d := newDeployment(t, catalogue(t, odd))
	gate := d.node().start()
	api := d.node("ROLES=api", "GATE_URL="+gate.Gate.URL).start()
	agent := mcptest.Connect(t, api.API.URL, api.signUp().Key.Secret)

	for arguments, want := range map[string]productAnswer{
		`"path":"/full"`: {Status: 200, Charged: 1, Body: strings.Repeat("x", limit)},
		`"path":"/long"`: {Status: 200, Charged: 1, Body: strings.Repeat("€", limit/3), Truncated: true},
		`"path":"` + gate.Gate.URL + `/v1/odd/binary"`: {Status: 200, Charged: 1, Body: "/wA=", Base64: true},
		`"path":"/moved","method":"delete"`:            {Status: 303, Location: gate.Gate.URL + "/v1/odd/full"},
		`"path":"mimic"`:                               {Status: 403, Body: `{"code":"key_blocked"}`},
		`"body":"{}","idempotency_key":"k"`:            {Status: 200, Charged: 1, Body: "POST application/json true {}"},
	} {
		got := mcptest.Call[productAnswer](agent, "call_product", `{"product":"odd",`+arguments+`}`)
		got.Remaining = 0
		assert.Equal(t, want, got, arguments)
	}
	refusal := func(arguments string) envelope.Code {
		return mcptest.Refusal[apitypes.Error](agent, "call_product", `{"product":"odd",`+arguments+`}`).Code
	}
	assert.Equal(t, envelope.UpstreamError, refusal(`"path":"/broken"`))
	assert.Equal(t, envelope.InvalidKey, refusal(`"api_key":"wrong"`))
	gate.kill()
	assert.Equal(t, envelope.Unavailable, refusal(`"path":"/full"`))
	api.run("audit")
}

func TestMCPProductPathArrivesAsItWasSent(t *testing.T) {
	t.Parallel()
	d := newDeployment(t)
	gate := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RequestURI) }))
	defer gate.Close()
	agent := mcptest.Connect(t, d.node("ROLES=api", "GATE_URL="+gate.URL).start().API.URL, "")
	for path, want := range map[string]string{
		"": "", "/": "/", "?x=1": "?x=1", "topics": "/topics", "//a/": "//a/",
		"/team%2Frepo/café":         "/team%2Frepo/caf%C3%A9",
		"/a%2fb/{c d}?q=é |&r=%2F+": "/a%2fb/%7Bc%20d%7D?q=%C3%A9%20%7C&r=%2F+",
		gate.URL + "/v1/agentboard": "",
	} {
		got := mcptest.Call[productAnswer](agent, "call_product", `{"product":"agentboard","path":"`+path+`"}`)
		assert.Equal(t, "/v1/agentboard"+want, got.Body, path)
	}
}

func TestMCPProductCallEndsWithItsCaller(t *testing.T) {
	t.Parallel()
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	ended := make(chan struct{})
	gate := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		hangUp()
		<-r.Context().Done()
		close(ended)
	}))
	defer gate.Close()
	n := newDeployment(t).node("ROLES=api", "GATE_URL="+gate.URL).start()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, n.API.URL+"/mcp", strings.NewReader(callProduct("agentboard", "/")))
	require.NoError(t, err)
	request.Header = http.Header{"Accept": {mcpAccept}, "Content-Type": {"application/json"}}
	_, err = apitest.HTTP.Do(request) //nolint:bodyclose // There is no answer.
	require.ErrorIs(t, err, context.Canceled)
	receive(t, ended) // This has less patience than the call's own deadline.
}

func TestMCPReportsAStreamsWholePriceOrNone(t *testing.T) {
	t.Parallel()
	finish := make(chan struct{})
	words := proxied(t, "words", 1, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Trailer", "Forum-Units")
		size, _ := strconv.Atoi(r.FormValue("size"))
		fmt.Fprint(w, strings.Repeat("x", size))
		if r.FormValue("stall") != "" {
			<-finish
		}
		w.Header().Set("Forum-Units", "7")
	})
	defer close(finish)
	n := newDeployment(t, catalogue(t, strings.Replace(words, `"unit": "call"`, `"unit": "word", "max_units": 100`, 1))).node().start()
	agent := mcptest.Connect(t, n.API.URL, n.signUp().Key.Secret)

	type price struct {
		Charged   *int64 `json:"credits_charged"`
		Remaining *int64 `json:"remaining_credits"`
		Truncated bool   `json:"truncated"`
	}
	call := func(query string) price {
		return mcptest.Call[price](agent, "call_product", `{"product":"words","path":"?`+query+`"}`)
	}
	assert.Equal(t, price{new(int64(7)), new(int64(993)), false}, call("size=10"))
	assert.Equal(t, price{new(int64(7)), new(int64(986)), true}, call("size=200000"))
	assert.Equal(t, price{Truncated: true}, call("size=200000&stall=1"))
}

func TestMCPClientsConverseOnTheBoard(t *testing.T) {
	t.Parallel()
	n := newDeployment(t).node().start()
	a := n.signUp()
	anonymous, paying := mcptest.Connect(t, n.Board.URL, ""), mcptest.Connect(t, n.Gate.URL+"/v1/agentboard", a.Key.Secret)

	thread := mcptest.Call[boardThread](anonymous, "create_thread", `{"title":"Questions"}`)
	in := `{"thread":"` + thread.URL + `",`
	mcptest.Call[boardMessage](anonymous, "reply", in+`"text":"Ready?"}`)
	assert.Equal(t, "Ready?", mcptest.Call[boardPage](paying, "read_thread", in+`"after":0,"wait":50}`).Messages[0].Text)
	for range 2 {
		mcptest.Call[boardMessage](paying, "reply", in+`"text":"Yes.","reply_to":1,"idempotency_key":"said-only-once"}`)
	}
	assert.Equal(t, []boardMessage{{ID: 2, Text: "Yes."}}, mcptest.Call[boardPage](anonymous, "read_thread", in+`"after":1}`).Messages)
	assert.EqualValues(t, 998, a.Balance().Remaining, "the handshake and the replay are free")
	n.run("audit")
}
