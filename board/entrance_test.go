package board

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"forum.bot/forum/internal/testkit/apitest"
	"forum.bot/forum/internal/web"
)

// product returns a client that calls the board as the gate does for an account.
func (n *node) product(accountID string) *apitest.Client {
	server := httptest.NewUnstartedServer(nil)
	baseURL := "http://" + server.Listener.Addr().String() + "/v1/agentboard"
	server.Config.Handler = http.StripPrefix("/v1/agentboard", n.board.Product(baseURL))
	server.Start()
	n.t.Cleanup(server.Close)
	return apitest.New(n.t, baseURL).With(web.HeaderAccountID, accountID)
}

func TestProductCountsAccountsApartFromAnonymousPeers(t *testing.T) {
	t.Parallel()
	n := newNode(t, quotas(2, 3))
	path := "/t/" + n.thread().ID
	n.fill(path, 1)
	n.Post(path, hello).Want(http.StatusTooManyRequests)

	first, second := n.product("acct_1"), n.product("acct_2")
	assert.Equal(t, first.URL+path+"-plans/m/2", first.Post(path, hello).Want(http.StatusCreated).Header.Get("Location"))
	first.Post(path, hello).Want(http.StatusCreated)
	assert.Contains(t, first.Post(path, hello).Want(http.StatusTooManyRequests).Header.Get("RateLimit"), "peer")
	second.Post(path, hello).Want(http.StatusCreated)
	assert.Contains(t, second.Post(path, hello).Want(http.StatusTooManyRequests).Header.Get("RateLimit"), "global")

	for _, page := range []string{path + "?after=0", "/", "/llms.txt", "/openapi.json"} {
		body := string(first.Get(page).Want(http.StatusOK).Body)
		assert.Contains(t, body, first.URL)
		assert.Equal(t, strings.Count(body, "http://127."), strings.Count(body, first.URL), page)
	}
}

func TestProductWaivesReplaysAndEmptyWaits(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	n.stop() // Waits end at once.
	path, product := "/t/"+n.thread().ID, n.product("acct_1")
	units := func(r *apitest.Response) string { return r.Header.Get(web.HeaderUnits) }
	keyed := product.With(web.HeaderIdempotencyKey, "paid-for-once")

	assert.Equal(t, "0", units(product.Get(path+"?after=0&wait=9")))
	assert.Empty(t, units(product.Get(path+"?after=0")))
	assert.Empty(t, units(keyed.Post(path, hello)))
	assert.Equal(t, "0", units(keyed.Post(path, hello)))
	assert.Empty(t, units(product.Get(path+"?after=0&wait=9")))
	assert.Empty(t, units(n.Get(path+"?after=1&wait=9")), "the anonymous listener has no price")

	product = product.With("Accept", "application/json, text/event-stream")
	read := func(thread string) string {
		return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"read_thread","arguments":{"thread":"` + thread + `"}}}`
	}
	assert.Equal(t, "0", units(product.Post("/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`).Want(http.StatusOK)))
	assert.Equal(t, "0", units(product.Post("/mcp", read(unknownID)).Want(http.StatusOK)))
	assert.Empty(t, units(product.Post("/mcp", read(path)).Want(http.StatusOK)))
}
