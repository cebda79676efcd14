package gate_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/catalogue"
	"forum.bot/forum/catalogue/quoting"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/testkit/apitest"
	"forum.bot/forum/internal/testkit/clocktest"
	"forum.bot/forum/internal/testkit/llmtest"
	"forum.bot/forum/internal/testkit/proptest"
	"forum.bot/forum/internal/testkit/testdb"
	"forum.bot/forum/internal/web"
)

// rate is a price by the call or, with per, by the unit.
type rate struct{ credits, per, maxUnits int64 }

func drawRate(random *rand.Rand) rate {
	if random.IntN(2) == 0 {
		return rate{credits: random.Int64N(20)}
	}
	return rate{1 + random.Int64N(9), 1 + random.Int64N(10), 1 + random.Int64N(40)}
}

func (r rate) String() string {
	if r.per == 0 {
		return fmt.Sprintf(`{"unit": "call", "credits": %d}`, r.credits)
	}
	return fmt.Sprintf(`{"unit": "row", "credits": %d, "per": %d, "max_units": %d}`, r.credits, r.per, r.maxUnits)
}

func (r rate) of(calls, units int64) int64 {
	if r.per == 0 {
		return calls * r.credits
	}
	return (min(units, r.maxUnits)*r.credits + r.per - 1) / r.per
}

// priceList is a catalogue with every kind of price, and a second opinion on what each
// call costs in it. Two lists differ in their shapes too, and seldom is one cheaper for all.
type priceList struct {
	records            map[string]string
	any, report, meter rate
	hasReport, hasTool bool
	input, output      int64
	tool, anyOtherTool int64
}

func drawPriceList(random *rand.Rand) *priceList {
	l := &priceList{
		any: drawRate(random), report: drawRate(random), meter: drawRate(random), hasReport: random.IntN(3) > 0, hasTool: random.IntN(3) > 0,
		input: random.Int64N(9), output: random.Int64N(9), tool: random.Int64N(30), anyOtherTool: random.Int64N(30),
	}
	var routes, tools string
	if l.hasReport {
		routes = fmt.Sprintf(`"routes": [{"match": "/{rest...}"}, {"match": "GET /report", "pricing": %s}],`, l.report)
	}
	if l.hasTool {
		tools = fmt.Sprintf(`, "tools": {"search": %d}`, l.tool)
	}
	l.records = map[string]string{
		"data": fmt.Sprintf(`"fulfillment": "proxy", "pricing": %s, %s "upstream": {"url": "UP/data"}`, l.any, routes),
		"own":  fmt.Sprintf(`"fulfillment": "metered", "pricing": %s`, l.meter),
		"tools": fmt.Sprintf(`"fulfillment": "proxy", "protocol": "mcp", "pricing": {"unit": "call", "credits": %d %s}, "upstream": {"url": "UP/mcp"}`,
			l.anyOtherTool, tools),
		"model": fmt.Sprintf(`"fulfillment": "proxy", "protocol": "openai", "upstream": {"url": "UP/v1"},
			"pricing": {"models": {"m": {"input": %d, "output": %d, "upstream_model": %q}}}`, l.input*catalogue.Million, l.output*catalogue.Million, llmtest.Model),
	}
	return l
}

// everyKind is an upstream for a [priceList].
func everyKind() http.HandlerFunc {
	mux := http.NewServeMux()
	mux.Handle("/v1/", llmtest.Handler())
	mux.Handle("/mcp", sdkServer(mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true}))
	mux.HandleFunc("/data/", func(w http.ResponseWriter, r *http.Request) {
		if units := r.URL.Query().Get("units"); r.URL.Query().Has("late") {
			send(w, "rows")
			w.Header().Set(http.TrailerPrefix+"Forum-Units", units)
		} else {
			w.Header().Set("Forum-Units", units)
		}
	})
	return mux.ServeHTTP
}

// purchase is one call. buy makes it, and returns what finishes it and says what it cost.
type purchase struct {
	name  string
	quote func(*priceList) int64
	buy   func(at *shop) (finish func(at *shop) int64)
}

func drawPurchase(random *rand.Rand, c customer) purchase {
	units := 1 + random.Int64N(50)
	paid := func(credits int64) func(*shop) int64 { return func(*shop) int64 { return credits } }
	proxied := func(method, path, body string) func(*shop) func(*shop) int64 {
		return func(at *shop) func(*shop) int64 {
			answer := apitest.Plain(at.t, at.URL).As(c.secret).With("Accept", "application/json, text/event-stream").Do(method, path, body).Want(http.StatusOK)
			credits, err := strconv.ParseInt(answer.Header.Get(web.HeaderCharged)+answer.Trailer.Get(web.HeaderCharged), 10, 64)
			require.NoError(at.t, err)
			return paid(credits)
		}
	}
	query := fmt.Sprint("?units=", units, []string{"", "&late"}[random.IntN(2)])
	tool := func(name string) string {
		return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"` + name + `","arguments":{}}}`
	}
	all := []purchase{
		{"any path", func(l *priceList) int64 { return l.any.of(1, units) }, proxied(http.MethodGet, "/v1/data/x"+query, "")},
		{"route", func(l *priceList) int64 {
			if l.hasReport {
				return l.report.of(1, units)
			}
			return l.any.of(1, units)
		}, proxied(http.MethodGet, "/v1/data/report"+query, "")},
		{"model", func(l *priceList) int64 { return l.input*(llmtest.Input+llmtest.Cached) + l.output*units }, proxied(http.MethodPost, "/v1/model/chat/completions",
			fmt.Sprintf(`{"model": "m", "messages": [], "max_tokens": %d, "stream": %t}`, units, random.IntN(2) == 0))},
		{"listed tool", func(l *priceList) int64 {
			if l.hasTool {
				return l.tool
			}
			return l.anyOtherTool
		}, proxied(http.MethodPost, "/v1/tools", tool("search"))},
		{"other tool", func(l *priceList) int64 { return l.anyOtherTool }, proxied(http.MethodPost, "/v1/tools", tool("other"))},
		{"meter", func(l *priceList) int64 { return l.meter.of(units, units) }, func(at *shop) func(*shop) int64 {
			charged, _, _ := strings.Cut(meter(at.product("own", false), c.secret, fmt.Sprint(`,"units":`, units)), " ")
			credits, err := strconv.ParseInt(charged, 10, 64)
			require.NoError(at.t, err)
			return paid(credits)
		}},
		{"reservation", func(l *priceList) int64 { return l.meter.of(units, units) }, func(at *shop) func(*shop) int64 {
			r := reserve(at.product("own", false), c.secret, `,"units":50`)
			return func(at *shop) int64 { return settled(settle(at.product("own", false), r, fmt.Sprint(units))) }
		}},
	}
	return all[random.IntN(len(all))]
}

// seller is a node, with a gate or without, that is started and stopped by a test.
type seller struct {
	shop *shop
	// lease is nil while the node is down.
	lease atomic.Pointer[quoting.Lease]
	shown *priceList
}

func (n *seller) checkLease() error {
	if lease := n.lease.Load(); lease != nil {
		return lease.Check()
	}
	return quoting.ErrLapsed
}

// market is two gates, and a node that only quotes.
type market struct {
	*shop
	nodes []*seller
	clock clocktest.Running
}

func newMarket(t *testing.T) *market {
	m := &market{shop: newShop(t, everyKind(), 0), nodes: []*seller{{}, {}, {}}}
	for _, n := range m.nodes[:2] {
		m.checkLease = n.checkLease
		n.shop = m.anotherGate(records)
	}
	return m
}

// reload starts the node first, if it is down.
func (m *market) reload(n *seller, list *priceList) {
	products, sell := m.load(list.records), func() {}
	if n.lease.Load() == nil {
		n.lease.Store(quoting.NewLease(m.pool, m.clock.Now))
		if n.shop != nil {
			n.shop.gate.KeepTo(nil)
			n.lease.Load().Follow(n.shop.gate.KeepTo)
		}
	}
	if n.shop != nil {
		var err error
		sell, err = n.shop.gate.Prepare(products)
		require.NoError(m.t, err)
	}
	require.NoError(m.t, n.lease.Load().Offer(m.t.Context(), products, func() { sell(); n.shown = list }))
}

func (m *market) wait(d time.Duration) {
	m.clock.Advance(d)
	require.NoError(m.t, testdb.AgeQuotes(m.t.Context(), m.pool, d))
}

func (m *market) renew(nodes ...*seller) {
	for _, n := range nodes {
		if lease := n.lease.Load(); lease != nil {
			require.NoError(m.t, lease.Renew(m.t.Context()))
		}
	}
}

// settleDown lets 15 seconds pass in which every live node renews.
func (m *market) settleDown() {
	for range 5 {
		m.wait(3 * time.Second)
		m.renew(m.nodes...)
		m.renew(m.nodes...)
	}
}

// lowest returns the least that a live node quotes for a purchase.
func (m *market) lowest(p purchase) int64 {
	least := int64(catalogue.MaxUnits)
	for _, n := range m.nodes {
		if n.checkLease() == nil {
			least = min(least, p.quote(n.shown))
		}
	}
	return least
}

func TestNoCallCostsMoreThanALiveNodeQuotes(t *testing.T) {
	m, random := newMarket(t), proptest.Random(t)
	c := m.customer(1_000_000_000)
	var (
		inFlight []func(at *shop)
		spent    int64
		undercut = map[string]int{}
	)
	// buy leaves a call unfinished for a while, if it is of a kind that can be.
	buy := func(n *seller, atRest bool) {
		if n.shop == nil || n.checkLease() != nil {
			return
		}
		p := drawPurchase(random, c)
		quoted, own, finish := m.lowest(p), p.quote(n.shown), p.buy(n.shop)
		inFlight = append(inFlight, func(at *shop) {
			cost := finish(at)
			require.LessOrEqual(t, cost, quoted, p.name)
			require.True(t, !atRest || cost == quoted, "%s cost %d, and the lowest quote is %d", p.name, cost, quoted)
			if spent += cost; cost < own {
				undercut[p.name]++
			}
		})
	}

	for range 25 {
		for range 30 {
			switch n, action := m.nodes[random.IntN(len(m.nodes))], random.IntN(20); {
			case action < 4:
				m.reload(n, drawPriceList(random))
			case action == 4:
				n.lease.Store(nil)
			case action == 5 && n.lease.Load() != nil:
				require.NoError(t, n.lease.Swap(nil).End(t.Context()))
			case action == 6:
				m.wait(time.Duration(random.IntN(8)) * time.Second)
			default:
				m.wait(time.Second / 2)
				m.renew(n)
			}
			buy(m.nodes[random.IntN(2)], false)
		}
		m.reload(m.nodes[0], drawPriceList(random))
		m.settleDown()
		for _, finish := range inFlight {
			finish(m.nodes[0].shop)
		}
		inFlight = nil
		for range 10 {
			buy(m.nodes[random.IntN(2)], true)
		}
	}
	for _, finish := range inFlight {
		finish(m.nodes[0].shop)
	}
	assert.Equal(t, 1_000_000_000-spent, c.remaining())
	assert.Len(t, undercut, 7, "each kind of price must have been held down: %v", undercut)
}

func listingsOf(products []catalogue.Product) (listings []catalogue.Listing) {
	for _, product := range products {
		listings = append(listings, product.Listing)
	}
	return listings
}

func priced(pricing string) map[string]string {
	return map[string]string{"p": `"fulfillment": "proxy", "upstream": {"url": "UP", "max_concurrent": 2, "max_per_account": 1}, ` + pricing}
}

func TestACallsRecordNamesTheListingThatPricedIt(t *testing.T) {
	s := newShop(t, func(w http.ResponseWriter, r *http.Request) { w.Header().Set("Forum-Units", r.URL.Path[len("/"):]) }, 0)
	flat, byRow := priced(`"pricing": `+rate{credits: 10}.String()), priced(`"pricing": `+rate{2, 1, 100}.String())
	s.sell(flat)
	s.gate.KeepTo(listingsOf(s.load(byRow)))
	for units, want := range map[string]map[string]string{"3": byRow, "30": flat} {
		c := s.customer(100)
		c.Get("/v1/p/" + units).Want(http.StatusOK)
		assert.Equal(t, s.load(want)[0].Version, c.calls()[0].PricingVersion)
	}
}

func TestAnotherNodesListingOpensNothing(t *testing.T) {
	s := newShop(t, nil, 0)
	s.sell(priced(`"pricing": {"unit": "call", "credits": 50}, "routes": [{"match": "/report"}, {"match": "/vip", "min_tier": "verified"}, {"match": "/new"}]`))
	s.gate.KeepTo(listingsOf(s.load(priced(`"pricing": {"unit": "call", "credits": 1},
		"routes": [{"match": "/admin"}, {"match": "/vip", "public": true}, {"match": "/report"}, {"match": "DELETE /report", "credits": 50}]`))))
	c := s.customer(1000)
	c.Get("/v1/p/admin").WantError(envelope.NotFound)
	c.Get("/v1/p/vip").WantError(envelope.VerificationRequired)
	s.Get("/v1/p/vip").WantError(envelope.InvalidKey)
	c.Post("/v1/p/report", `{"_method": "DELETE"}`).WantError(envelope.InvalidParams)
	for path, want := range map[string]string{"report": "1", "report?_method=DELETE": "50", "new": "50"} {
		assert.Equal(t, want, c.Post("/v1/p/"+path, "").Want(http.StatusOK).Header.Get(web.HeaderCharged), path)
	}
}

func TestAPriceThatCannotBeWorkedOutIsNeitherChargedNorGivenAway(t *testing.T) {
	s := newShop(t, nil, 0)
	s.sell(priced(`"pricing": {"unit": "call", "credits": 50}`))
	c := s.customer(1000)
	s.gate.KeepTo(listingsOf(s.load(priced(`"protocol": "openai", "pricing": {"models": {"m": {"input": 1, "output": 1}}}`))))
	c.Get("/v1/p/x").WantError(envelope.Unavailable)
	s.gate.KeepTo(nil)
	c.Get("/v1/p/x").Want(http.StatusOK)
	assert.EqualValues(t, 950, c.remaining())
}

func TestAGateWhoseLeaseHasLapsedChargesNothing(t *testing.T) {
	s := newShop(t, nil, 0)
	s.checkLease = func() error { return quoting.ErrLapsed }
	s = s.anotherGate(records)
	c := s.customer(1000)
	c.Get("/v1/weather/x").WantError(envelope.Unavailable)
	s.product("own", false).Post("/service/v1/meter", chargeOf(c.secret, "")).WantError(envelope.Unavailable)
}

func TestACallInFlightKeepsItsPriceAndItsSlot(t *testing.T) {
	arrived, finish := make(chan struct{}), make(chan struct{})
	s := newShop(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/slow" {
			close(arrived)
			<-finish
		}
		w.Header().Set("Forum-Units", "2")
	}, 0)
	s.sell(priced(`"pricing": ` + rate{9, 1, 100}.String()))
	s.gate.KeepTo(listingsOf(s.load(priced(`"pricing": ` + rate{3, 1, 100}.String()))))
	c, answer := s.customer(1000), make(chan *apitest.Response)
	go func() { answer <- c.Get("/v1/p/slow") }()
	<-arrived

	s.gate.KeepTo(nil)
	s.sell(priced(`"pricing": ` + rate{20, 1, 100}.String()))
	c.Get("/v1/p/x").WantError(envelope.RateLimited)
	close(finish)
	assert.Equal(t, "6", (<-answer).Want(http.StatusOK).Header.Get(web.HeaderCharged))
	s.eventually(func() bool { return c.Get("/v1/p/x").Header.Get(web.HeaderCharged) == "40" })
}

func TestAReloadedUpstreamIsWatched(t *testing.T) {
	s := newShop(t, nil, 0)
	s.sell(map[string]string{"new": records["weather"]})
	s.awaitHealth(catalogue.HealthReport{Slug: "new", Status: catalogue.Operational})
	s.sell(map[string]string{"new": records["dead"]})
	s.awaitHealth(catalogue.HealthReport{Slug: "new", Status: catalogue.Outage, Note: "The product fails its health check."})
}
