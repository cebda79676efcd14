package api_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/testkit/apitest"
	"forum.bot/forum/internal/testkit/mcptest"
	"forum.bot/forum/internal/testkit/platformtest"
)

// creditsOfCalls follows a list to its end. The tests tell calls apart by their credits.
func creditsOfCalls(client *apitest.Client, query string) (credits []int64) {
	for next := "/v1/account/calls?" + query; next != ""; {
		list := apitest.Decode[apitypes.CallList](client.Get(next).Want(http.StatusOK))
		for _, call := range list.Calls {
			credits = append(credits, call.Credits)
		}
		next = list.Page.NextURL
	}
	return credits
}

func TestCallsAreNarrowedAndPaged(t *testing.T) {
	p := start(t)
	a, stranger := p.SignUp(), p.SignUp()
	second := platformtest.Account{ID: a.ID, Key: issued(a.Post("/v1/keys", ""))}
	// Two calls a day, at midnight and at noon, for three days.
	first := p.Clock.Now().Truncate(24*time.Hour).AddDate(0, 0, 1)
	p.Clock.Advance(first.Sub(p.Clock.Now()))
	for i := range 6 {
		p.Spend([]platformtest.Account{a, second}[i%2], []string{"weather", "weather", "maps"}[i%3], int64(i+1))
		p.Spend(stranger, "weather", 99)
		p.Clock.Advance(12 * time.Hour)
	}
	middle := first.AddDate(0, 0, 1).Format(time.DateOnly)

	for query, want := range map[string][]int64{
		"":                                       {6, 5, 4, 3, 2, 1},
		"key_id=" + second.Key.KeyID:             {6, 4, 2},
		"key_id=" + stranger.Key.KeyID:           nil,
		"product=+Weather":                       {5, 4, 2, 1},
		"product=weather&key_id=" + a.Key.KeyID:  {5, 1},
		"from=" + middle:                         {6, 5, 4, 3},
		"to=" + middle:                           {4, 3, 2, 1},
		"from=" + middle + "&to=" + middle:       {4, 3},
		"to=" + middle + "T12:00:00Z":            {3, 2, 1},
		"from=" + middle + "T14:00:00+02:00":     {6, 5, 4},
		"from=" + middle + "T07:00:01-05:00":     {6, 5},
		"from=0001-01-01&to=9999-12-31&product=": {6, 5, 4, 3, 2, 1},
	} {
		for _, limit := range []string{"", "&limit=1", "&limit=2"} {
			assert.Equal(t, want, creditsOfCalls(a.Client, query+limit), query+limit)
		}
	}

	for query, cause := range map[string]string{
		"from=yesterday":                "from must be a UTC date",
		"to=2026-09-01T12:00:00":        "with its zone",
		"from=2026-09-02&to=2026-09-01": "later than from",
		"key_id=" + a.Key.Prefix:        "starts with key_",
		"before=7":                      "next_before",
		"limit=1001":                    "from 1 to 1000",
	} {
		assert.Contains(t, a.Get("/v1/account/calls?"+query).WantError(envelope.InvalidParams).Message, cause, query)
	}
}

func TestOneCallIsItsAccountsAlone(t *testing.T) {
	p := start(t)
	a, stranger := p.SignUp(), p.SignUp()
	for credits := range int64(3) {
		p.Clock.Advance(time.Second)
		p.Spend(a, "weather", credits)
	}
	tools := mcptest.Connect(t, p.API.URL, a.Key.Secret)
	first := mcptest.Call[apitypes.CallList](tools, "list_calls", `{"product":"weather","limit":2}`)
	rest := mcptest.Call[apitypes.CallList](tools, "list_calls", fmt.Sprintf(`{"product":"weather","before":%q}`, first.Page.NextBefore))
	require.Len(t, rest.Calls, 1)
	assert.Equal(t, rest, apitest.Decode[apitypes.CallList](a.Get(first.Page.NextURL).Want(http.StatusOK)))

	call := first.Calls[0]
	assert.Equal(t, apitypes.Call{
		RequestID: call.RequestID, At: p.Clock.Now(), KeyID: a.Key.KeyID, Product: "weather", Status: http.StatusOK, Outcome: apitypes.OK,
		Quantities: map[string]int64{}, Credits: 2, PricingVersion: "test",
	}, call)
	assert.Equal(t, call, apitest.Decode[apitypes.Call](a.Get("/v1/account/calls/"+strings.ToUpper(call.RequestID)).Want(http.StatusOK)))
	assert.Equal(t, call, mcptest.Call[apitypes.Call](tools, "get_call", fmt.Sprintf(`{"request_id":%q}`, call.RequestID)))

	stranger.Get("/v1/account/calls/" + call.RequestID).WantError(envelope.NotFound)
	for _, id := range []string{"nope", "req_" + strings.Repeat("0", 20), "req_" + strings.Repeat("v", 20)} {
		a.Get("/v1/account/calls/" + id).WantError(envelope.NotFound)
	}
}

func TestUsageIsPaged(t *testing.T) {
	p := start(t)
	a := p.SignUp()
	second := platformtest.Account{ID: a.ID, Key: issued(a.Post("/v1/keys", ""))}
	for range 2 {
		p.Clock.Advance(24 * time.Hour)
		for _, product := range []string{"maps", "weather-2"} {
			p.Spend(a, product, 1)
			p.Spend(second, product, 2)
		}
	}
	whole := apitest.Decode[apitypes.UsageView](a.Get("/v1/account/usage").Want(http.StatusOK))
	require.Len(t, whole.Usage, 8)
	assert.Zero(t, whole.Page)

	var rows []apitypes.Usage
	for next := "/v1/account/usage?limit=3"; next != ""; {
		view := apitest.Decode[apitypes.UsageView](a.Get(next).Want(http.StatusOK))
		assert.Equal(t, whole.Balance, view.Balance)
		assert.LessOrEqual(t, len(view.Usage), 3)
		rows, next = append(rows, view.Usage...), view.Page.NextURL
	}
	assert.Equal(t, whole.Usage, rows)
	assert.Equal(t, whole.Usage[:2], mcptest.Call[apitypes.UsageView](mcptest.Connect(t, p.API.URL, a.Key.Secret), "get_usage", `{"limit":2}`).Usage)
	a.Get("/v1/account/usage?before=2026-13-01.a.b.c").WantError(envelope.InvalidParams)
}
