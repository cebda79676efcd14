package gate_test

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/catalogue"
	contracts "forum.bot/forum/contracts_vendor"
	"forum.bot/forum/entitlement"
	"forum.bot/forum/gate"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/links"
	"forum.bot/forum/internal/postgres"
	"forum.bot/forum/internal/testkit/apitest"
	"forum.bot/forum/internal/testkit/clocktest"
	"forum.bot/forum/internal/testkit/testdb"
	"forum.bot/forum/ledger"
)

func TestMain(m *testing.M) {
	// Many tests wait for an upstream or the ledger to give up, and leave their core idle.
	if err := flag.Set("test.parallel", strconv.Itoa(max(runtime.GOMAXPROCS(0), 6))); err != nil {
		panic(err)
	}
	testdb.Main(m)
}

const (
	// patience bounds a wait for what is sure to happen, and moment one for what is sure not to.
	patience = 30 * time.Second
	moment   = 50 * time.Millisecond
)

// shop is a gate before one upstream. Its books are audited when the test ends.
type shop struct {
	*apitest.Client
	gate     *gate.Gate
	upstream string
	// checkLease, if it is set, goes to the gates that follow.
	checkLease func() error

	t      *testing.T
	pool   *pgxpool.Pool
	ledger *ledger.Ledger
	link   *testdb.Link
	clock  *clocktest.Clock
	// errors has what the gates have logged as errors.
	errors *logBook
}

type logBook struct {
	mu    sync.Mutex
	lines []string
}

func (b *logBook) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lines = append(b.lines, string(line))
	return len(line), nil
}

// about returns the lines that name an account.
func (b *logBook) about(c customer) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Join(slices.DeleteFunc(slices.Clone(b.lines), func(line string) bool { return !strings.Contains(line, c.id) }), "")
}

// records sell the same upstream in several ways. UP stands for its URL.
var records = map[string]string{
	"weather": `"fulfillment": "proxy", "pricing": {"unit": "call", "credits": 3},
		"upstream": {"url": "UP/api/", "health_path": "/health", "headers": {"X-Token": "Bearer ${PATH}"}}`,
	"tokens": `"fulfillment": "proxy", "pricing": {"unit": "token", "credits": 3, "per": 10, "max_units": 1000}, "upstream": {"url": "UP"}`,
	"narrow": `"fulfillment": "proxy", "pricing": {"unit": "call", "credits": 1}, "upstream": {"url": "UP", "timeout_seconds": 1, "max_concurrent": 2, "max_per_account": 2}`,
	"shared": `"fulfillment": "proxy", "pricing": {"unit": "call", "credits": 1}, "upstream": {"url": "UP", "max_concurrent": 8}`,
	"brisk":  `"fulfillment": "proxy", "pricing": {"unit": "token", "credits": 3, "per": 10, "max_units": 1000}, "upstream": {"url": "UP", "timeout_seconds": 1}`,
	"dear":   `"fulfillment": "metered", "pricing": {"unit": "call", "credits": 1000000}`,
	"dead":   `"fulfillment": "proxy", "pricing": {"unit": "call", "credits": 1}, "upstream": {"url": "http://127.0.0.1:1", "health_path": "/"}`,
	"vip":    `"fulfillment": "proxy", "min_tier": "verified", "pricing": {"unit": "call", "credits": 1}, "upstream": {"url": "UP"}`,
	"own":    `"fulfillment": "metered", "pricing": {"unit": "call", "credits": 2}`,
}

// newShop sells [records], and holds each answer against the gate's document.
func newShop(t *testing.T, handler http.HandlerFunc, ratePerMinute int) *shop {
	t.Helper()
	s := newEmptyShop(t, handler)
	s.startGate(records, ratePerMinute)
	s.Client = apitest.New(t, s.URL)
	return s
}

// newShopOf sells other records. Its answers are not checked, since the gate's document
// leaves MCP's open, and OpenAPI has no way to describe a path of many segments.
func newShopOf(t *testing.T, records map[string]string, handler http.HandlerFunc) *shop {
	t.Helper()
	s := newEmptyShop(t, handler)
	s.startGate(records, 0)
	return s
}

// newEmptyShop has a database and an upstream, and no gate yet.
func newEmptyShop(t *testing.T, handler http.HandlerFunc) *shop {
	t.Helper()
	t.Parallel()
	url := testdb.URL(t)
	s := &shop{t: t, pool: testdb.Open(t, url), link: testdb.NewLink(t, url), clock: clocktest.New(time.Now()), errors: new(logBook)}
	var err error
	s.ledger, err = ledger.New(t.Context(), s.pool)
	require.NoError(t, err)
	t.Cleanup(func() {
		ctx := context.WithoutCancel(t.Context())
		assert.NoError(t, postgres.InSnapshot(ctx, s.pool, func(tx *postgres.Tx) error {
			findings, err := s.ledger.Audit(ctx, tx)
			assert.Empty(t, findings)
			return err
		}))
		reserved, err := postgres.Column[string](ctx, s.pool, `SELECT product FROM ledger.reservations WHERE least_credits > 0`)
		assert.NoError(t, err)
		assert.Empty(t, reserved, "proxied calls that were never settled")
	})
	s.serve(func(w http.ResponseWriter, r *http.Request) {
		if isCall := r.Header.Get("Forum-Account-Id") != ""; isCall && handler != nil {
			handler(w, r)
		}
	})
	return s
}

// serve starts the upstream of the gates that follow.
func (s *shop) serve(handler http.HandlerFunc) {
	upstream := httptest.NewServer(handler)
	s.t.Cleanup(upstream.Close)
	s.upstream = upstream.URL
}

// anotherGate returns the shop as a second node sees it, with another catalogue.
func (s *shop) anotherGate(records map[string]string) *shop {
	other := *s
	other.startGate(records, 0)
	if s.Spec != nil {
		other.Client = apitest.New(s.t, other.URL)
	}
	return &other
}

func (s *shop) load(records map[string]string) []catalogue.Product {
	t := s.t
	dir := filepath.Join(t.TempDir(), "catalogue")
	require.NoError(t, os.Mkdir(dir, 0o700))
	for slug, fields := range records {
		record := fmt.Sprintf(`{"slug": %q, "title": "Test", "status": "active", %s}`, slug, strings.ReplaceAll(fields, "UP", s.upstream))
		require.NoError(t, os.WriteFile(filepath.Join(dir, slug+".json"), []byte(record), 0o600))
	}
	set, err := contracts.Load(filepath.Dir(dir))
	require.NoError(t, err)
	require.NoError(t, catalogue.StoreVersions(t.Context(), s.pool, set.Products))
	return set.Products
}

// sell replaces the gate's catalogue.
func (s *shop) sell(records map[string]string) {
	sell, err := s.gate.Prepare(s.load(records))
	require.NoError(s.t, err)
	sell()
}

func (s *shop) startGate(records map[string]string, ratePerMinute int) {
	t, server := s.t, httptest.NewUnstartedServer(nil)
	var err error
	s.gate, err = gate.New(t.Context(), testdb.Open(t, s.link.URL), gate.Config{
		RateUntrusted: ratePerMinute, RateVerified: 2 * ratePerMinute, CallDays: 30, CheckLease: s.checkLease,
		Links: &links.Links{Site: "https://site.example", Gate: "http://" + server.Listener.Addr().String(), Support: "https://site.example/support"},
		Log:   slog.New(slog.NewTextHandler(io.MultiWriter(t.Output(), s.errors), &slog.HandlerOptions{Level: slog.LevelError})), Now: s.clock.Now,
	})
	require.NoError(t, err)
	s.sell(records)
	server.Config.Handler = s.gate.Handler()
	server.Start()
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		s.gate.Run(t.Context())
	}()
	t.Cleanup(func() {
		server.Close()
		<-stopped
	})
	s.Client = apitest.Plain(t, server.URL)
}

// customer is an account, with a client that sends its key.
type customer struct {
	*apitest.Client
	id, keyID, secret string
	shop              *shop
}

func (s *shop) change(work func(*postgres.Tx) error) {
	s.t.Helper()
	require.NoError(s.t, postgres.InTx(s.t.Context(), s.pool, work))
}

func (s *shop) customer(credits int64) customer {
	c := customer{id: "acct_" + rand.Text(), shop: s}
	s.change(func(tx *postgres.Tx) error {
		entitlement.Open(tx, c.id)
		c.shop.ledger.OpenAccount(tx, c.id)
		c.keyID, c.secret = entitlement.Issue(tx, c.id, "", entitlement.Origin{}, s.clock.Now())
		return nil
	})
	c.Client = s.As(c.secret)
	c.grant(credits)
	return c
}

func (c customer) grant(credits int64) {
	c.shop.change(func(tx *postgres.Tx) error {
		c.shop.ledger.Fund(tx, ledger.Funding{AccountID: c.id, Provenance: apitypes.Granted, Credits: credits, Cause: rand.Text(), At: c.shop.clock.Now()})
		return nil
	})
}

func (c customer) setStanding(standing entitlement.Standing) {
	c.shop.change(func(tx *postgres.Tx) error { return entitlement.SetStanding(c.shop.t.Context(), tx, c.id, standing) })
}

func (c customer) revoke() {
	c.shop.change(func(tx *postgres.Tx) error {
		_, err := entitlement.SetState(c.shop.t.Context(), tx, []string{c.keyID}, entitlement.Revoked, c.shop.clock.Now())
		return err
	})
}

func (c customer) balance() apitypes.Balance {
	balances, err := c.shop.ledger.Balances(c.shop.t.Context(), c.shop.pool, c.id)
	require.NoError(c.shop.t, err)
	return balances[c.id].Balance
}

func (c customer) remaining() int64 { return c.balance().Remaining }

// calls returns the account's records, newest first.
func (c customer) calls() []apitypes.Call {
	calls, _, err := c.shop.ledger.Calls(c.shop.t.Context(), c.id, ledger.CallFilter{}, 100)
	require.NoError(c.shop.t, err)
	return calls
}

// charged waits for the account's one call to be recorded, and returns what it cost.
func (c customer) charged() int64 {
	c.shop.t.Helper()
	c.shop.eventually(func() bool { return len(c.calls()) == 1 })
	return c.calls()[0].Credits
}

// usage returns lines of "product outcome calls credits".
func (c customer) usage() (lines []string) {
	ctx := c.shop.t.Context()
	var usage ledger.UsageRows
	require.NoError(c.shop.t, postgres.InSnapshot(ctx, c.shop.pool, func(tx *postgres.Tx) (err error) {
		usage, err = c.shop.ledger.Usage(ctx, tx, c.id, time.Time{}, nil, 100)
		return err
	}))
	for _, u := range usage.List() {
		lines = append(lines, fmt.Sprintf("%s %s %d %d", u.Product, u.Outcome, u.Calls, u.Credits))
	}
	return lines
}

// watchedCaller is told of each write as the gate makes it, and the gate waits meanwhile.
type watchedCaller struct {
	*httptest.ResponseRecorder
	// see gets nil for the header.
	see func(piece []byte)
}

func (w watchedCaller) WriteHeader(status int) {
	w.ResponseRecorder.WriteHeader(status)
	w.see(nil)
}

func (w watchedCaller) Write(piece []byte) (int, error) {
	w.see(piece)
	return len(piece), nil
}

// watch makes a call in this process, and returns its status.
func (c customer) watch(method, path, body string, see func(piece []byte)) int {
	request, w := httptest.NewRequestWithContext(c.shop.t.Context(), method, path, strings.NewReader(body)), watchedCaller{httptest.NewRecorder(), see}
	request.Header.Set("Authorization", "Bearer "+c.secret)
	c.shop.gate.Handler().ServeHTTP(w, request)
	return w.Code
}

// stall lets more time pass than a caller may keep an upstream waiting.
func (s *shop) stall() { s.clock.Advance(3 * time.Second) }

// setPatience gives the gate the ledger's default patience with some changes.
func (s *shop) setPatience(change func(*ledger.Patience)) {
	p := ledger.DefaultPatience()
	change(&p)
	s.gate.SetPatience(p)
}

// refuseHeld has the gate wait only briefly for credits that other calls have reserved.
func (s *shop) refuseHeld() { s.setPatience(func(p *ledger.Patience) { p.Held = moment }) }

// loseDatabase takes the database away, and has the gate soon give up on each batch.
func (s *shop) loseDatabase() (restore func()) {
	s.setPatience(func(p *ledger.Patience) { p.Batch = moment })
	s.link.SetDown(true)
	return func() {
		s.forgive()
		s.link.SetDown(false)
	}
}

// forgive has the gate trust the database again soon after a write has succeeded.
func (s *shop) forgive() { s.setPatience(func(p *ledger.Patience) { p.Calm = moment }) }

// cutEndless cuts calls whose upstreams will send no more, which is not worth waiting for.
func (s *shop) cutEndless() {
	s.gate.SetAfterCut(moment)
	s.gate.CutCalls(s.t.Context())
}

func (s *shop) eventually(condition func() bool) {
	s.t.Helper()
	require.Eventually(s.t, condition, patience, 10*time.Millisecond)
}

func TestOpenAPIFileIsCurrent(t *testing.T) {
	newShop(t, nil, 0).SameDocument("openapi.json", "http://127.0.0.1:8082")
}

func TestDocumentMatchesRouter(t *testing.T) {
	s := newShop(t, nil, 0)
	s.SameRoutes(s.gate.Handler())
	assert.Equal(t, s.URL, s.Spec.Servers[0].URL)
	vendored, err := contracts.Files.ReadFile("schemas/error-envelope.schema.json")
	require.NoError(t, err)
	described, err := s.Spec.Components.Schemas["ErrorEnvelope"].MarshalJSON()
	require.NoError(t, err)
	assert.JSONEq(t, string(vendored), string(described))

	s.Get("/nope").WantError(envelope.NotFound)
	s.Get("/service/v1/meter").WantError(envelope.InvalidParams)
	s.Do(http.MethodTrace, "/v1/weather/x", "").WantError(envelope.InvalidParams)
}

func TestRefusalsComeInOrder(t *testing.T) {
	s := newShop(t, nil, 1)
	c := s.customer(0)
	s.Get("/v1/nope/x").WantError(envelope.InvalidKey)
	c.Get("/v1/nope/x").WantError(envelope.NotFound)
	c.Get("/v1/own/x").WantError(envelope.NotFound)
	verify := c.Get("/v1/vip/x").WantError(envelope.VerificationRequired)
	refusal := c.Get("/v1/weather/x").WantError(envelope.InsufficientCredits)
	assert.Equal(t, refusal.ActionURL+"?need=card", verify.ActionURL)
	assert.EqualValues(t, 60, c.Get("/v1/weather/x").WantError(envelope.RateLimited).RetryAfter)

	c.setStanding(entitlement.Standing{Tier: apitypes.Verified})
	c.grant(2)
	c.Get("/v1/vip/x").Want(http.StatusOK)
	c.Get("/v1/vip/x").Want(http.StatusOK)
	c.Get("/v1/vip/x").WantError(envelope.RateLimited)

	c.setStanding(entitlement.Standing{Tier: apitypes.Verified, Blocked: true})
	s.eventually(func() bool { return c.Get("/v1/nope/x").Status == http.StatusForbidden })
	assert.Equal(t, "https://site.example/support", c.Get("/v1/vip/x").WantError(envelope.KeyBlocked).ActionURL)
}

func TestGateFailsClosed(t *testing.T) {
	s := newShop(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "the goods") }, 0)
	c := s.customer(1000)
	c.Get("/v1/weather/x").Want(http.StatusOK)

	restore := s.loseDatabase()
	unpaid := c.Get("/v1/weather/x")
	unpaid.WantError(envelope.Unavailable)
	assert.NotContains(t, string(unpaid.Body), "the goods")

	// Any other shards are found out by their probes.
	s.eventually(func() bool { return errors.Is(s.gate.Ready(), ledger.ErrUnwritable) })
	s.clock.Advance(entitlement.MaxLag + time.Second)
	require.ErrorIs(t, s.gate.Ready(), entitlement.ErrStale)
	c.Get("/v1/nope/x").WantError(envelope.Unavailable)

	restore()
	s.eventually(func() bool { return s.gate.Ready() == nil })
	c.Get("/v1/weather/x").Want(http.StatusOK)
	assert.EqualValues(t, 994, c.remaining())
}

func TestNothingIsForwardedWhileTheDiskIsFull(t *testing.T) {
	var forwarded atomic.Int64
	s := newShop(t, func(http.ResponseWriter, *http.Request) { forwarded.Add(1) }, 0)
	c := s.customer(1_000_000)
	c.Get("/v1/weather/x").Want(http.StatusOK)

	undo := testdb.RefuseWrites(t, s.pool, "ledger.daybook")
	s.eventually(func() bool { return s.gate.Ready() != nil })
	c.Get("/v1/weather/x").WantError(envelope.Unavailable)
	c.Get("/v1/tokens/x").WantError(envelope.Unavailable)
	assert.EqualValues(t, 1, forwarded.Load())

	s.forgive()
	undo()
	// A gate is ready as soon as one shard is, which need not be the account's.
	s.eventually(func() bool { return s.gate.Ready() == nil && c.Get("/v1/weather/x").Status == http.StatusOK })
	assert.EqualValues(t, 2, forwarded.Load())
}

func TestAnAccountPastTheDaysFreeOnesMustVerify(t *testing.T) {
	s := newShop(t, nil, 0)
	c := s.customer(10)
	c.setStanding(entitlement.Standing{Tier: apitypes.Untrusted, MustVerify: true})
	assert.Contains(t, c.Get("/v1/weather/x").WantError(envelope.VerificationRequired).ActionURL, "/pay/")
	assert.Equal(t, "403 verification_required", meter(s.product("own", false), c.secret, ""))

	c.setStanding(entitlement.Standing{Tier: apitypes.Verified})
	c.Get("/v1/weather/x").Want(http.StatusOK)
}
