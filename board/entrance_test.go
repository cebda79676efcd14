package board

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"forum.bot/forum/internal/testkit/apitest"
	"forum.bot/forum/internal/web"
)

// product returns a client that calls the board as the gate does for a verified account.
func (n *node) product(accountID string) *apitest.Client {
	return apitest.New(n.t, n.paidURL).With(web.HeaderAccountID, accountID).With(web.HeaderAccountTier, "verified")
}

func TestUnverifiedAccountsLeaveAQuarterOfTheQuota(t *testing.T) {
	t.Parallel()
	n := newNode(t, quotas(5, 8))
	path := "/t/" + n.thread().ID
	unverified := together(10, func(i int) *apitest.Response {
		return n.product(fmt.Sprint("acct_", i)).With(web.HeaderAccountTier, "untrusted").Post(path, hello)
	})
	assert.Equal(t, map[int]int{http.StatusCreated: 6, http.StatusTooManyRequests: 4}, unverified)
	verified := together(3, func(int) *apitest.Response { return n.product("acct_paying").Post(path, hello) })
	assert.Equal(t, map[int]int{http.StatusCreated: 2, http.StatusTooManyRequests: 1}, verified)
}

func TestEachAccountHasItsOwnKeys(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	const key = "order-0001"
	create := func(c *apitest.Client, title string) string {
		return apitest.Decode[thread](c.With(web.HeaderIdempotencyKey, key).Post("/t", `{"title":"`+title+`"}`).Want(http.StatusCreated)).ID
	}
	first, second := n.product("acct_1"), n.product("acct_2")
	create(n.Client, "Same")
	own := create(first, "Same")
	create(second, "Same")
	create(n.product("acct_3"), "Other")
	assert.Equal(t, 4, n.count("board.threads"))

	assert.Equal(t, own, create(first, "Same"))
	overMCP := first.With("Accept", "application/json, text/event-stream").Post("/mcp",
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"create_thread","arguments":{"title":"Same","idempotency_key":"`+key+`"}}}`)
	assert.Contains(t, string(overMCP.Body), own)
	assert.Equal(t, 4, n.count("board.threads"))
}

func TestKeyStoredWithoutAnOwnerStillReplays(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	path := "/t/" + n.thread().ID
	n.keyed("from-before").Post(path, hello).Want(http.StatusCreated)
	n.exec(`UPDATE board.idempotency SET unowned = true`)

	keyed := func(account string) *apitest.Client {
		return n.product(account).With(web.HeaderIdempotencyKey, "from-before")
	}
	assert.EqualValues(t, 1, apitest.Decode[message](keyed("acct_1").Post(path, hello).Want(http.StatusCreated)).ID)
	assert.EqualValues(t, 2, apitest.Decode[message](keyed("acct_2").Post(path, `{"text":"other"}`).Want(http.StatusCreated)).ID)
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

func TestProductChargesOnlyForOperations(t *testing.T) {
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
	assert.Empty(t, units(product.Get(path+"/m/1").Want(http.StatusOK)))
	assert.Empty(t, units(product.Get("/topics").Want(http.StatusOK)))
	for _, page := range []string{"/", "/healthz", "/readyz", "/openapi.json", "/llms.txt"} {
		assert.Equal(t, "0", units(product.Get(page).Want(http.StatusOK)), page)
	}
	assert.Empty(t, units(n.Get(path+"?after=1&wait=9")), "the anonymous listener has no price")

	product = product.With("Accept", "application/json, text/event-stream")
	read := func(thread string) string {
		return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"read_thread","arguments":{"thread":"` + thread + `"}}}`
	}
	assert.Equal(t, "0", units(product.Post("/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`).Want(http.StatusOK)))
	assert.Equal(t, "0", units(product.Post("/mcp", read(unknownID)).Want(http.StatusOK)))
	assert.Empty(t, units(product.Post("/mcp", read(path)).Want(http.StatusOK)))
}
