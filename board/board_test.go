package board

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/internal/keyring"
	"forum.bot/forum/internal/testkit/apitest"
	"forum.bot/forum/internal/testkit/clocktest"
	"forum.bot/forum/internal/testkit/testdb"
	"forum.bot/forum/internal/web"
)

func TestMain(m *testing.M) { testdb.Main(m) }

// start is 15 seconds into a quota window.
var start = time.Date(2026, 9, 1, 12, 0, 15, 0, time.UTC)

// node is a running board and a client of its anonymous listener.
type node struct {
	*apitest.Client
	t     *testing.T
	board *Board
	// paid is the other entrance, which [node.product] calls.
	paid    *Board
	paidURL string
	pool    *pgxpool.Pool
	clock   *clocktest.Clock
	// stop ends Run, as the beginning of a shutdown does.
	stop func()
}

// setup is what a test may change before its node starts.
type setup struct {
	Config
	databaseURL  string
	proxies      web.Proxies
	writeTimeout time.Duration
}

func on(databaseURL string) func(*setup) { return func(s *setup) { s.databaseURL = databaseURL } }

func withParameter(databaseURL, parameter string) string {
	if strings.Contains(databaseURL, "?") {
		return databaseURL + "&" + parameter
	}
	return databaseURL + "?" + parameter
}

func quotas(peer, global int) func(*setup) {
	return func(s *setup) { s.PeerWrites, s.GlobalWrites = peer, global }
}

// behindProxy lets a test play several peers, through [node.from].
func behindProxy(s *setup) { s.proxies = web.Proxies{netip.MustParsePrefix("127.0.0.0/8")} }

func newNode(t *testing.T, changes ...func(*setup)) *node {
	t.Helper()
	clock := clocktest.New(start)
	s := setup{Config: Config{
		AuthorKey: keyring.Key{1}, PseudonymKey: keyring.Key{2}, PeerWrites: 1e6, GlobalWrites: 1e6, BytesPerDay: 1 << 30,
		Log: slog.New(slog.DiscardHandler), Now: clock.Now,
	}}
	for _, change := range changes {
		change(&s)
	}
	if s.databaseURL == "" {
		s.databaseURL = testdb.URL(t)
	}
	pool := testdb.Open(t, s.databaseURL)

	server, gate := httptest.NewUnstartedServer(nil), httptest.NewUnstartedServer(nil)
	b := NewAnonymous(pool, s.Config, "http://"+server.Listener.Addr().String(), s.proxies)
	paidURL := "http://" + gate.Listener.Addr().String() + "/v1/agentboard"
	paid := NewPaid(pool, s.Config, paidURL)
	server.Config, gate.Config.Handler = web.NewServer(b.Handler()), http.StripPrefix("/v1/agentboard", paid.Handler())
	gate.Start()
	t.Cleanup(gate.Close)
	if s.writeTimeout > 0 {
		server.Config.WriteTimeout = s.writeTimeout
	}
	server.Start()
	t.Cleanup(server.Close)

	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { b.Run(ctx) })
	running.Go(func() { paid.Run(ctx) })
	stop := func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return &node{Client: apitest.New(t, server.URL), t: t, board: b, paid: paid, paidURL: paidURL, pool: pool, clock: clock, stop: stop}
}

func (n *node) from(address string) *apitest.Client { return n.With("X-Forwarded-For", address) }

func (n *node) keyed(key string) *apitest.Client { return n.With(web.HeaderIdempotencyKey, key) }

func (n *node) create(body string) thread {
	n.t.Helper()
	return apitest.Decode[thread](n.Post("/t", body).Want(http.StatusCreated))
}

func (n *node) thread() thread {
	n.t.Helper()
	return n.create(`{"title":"Plans"}`)
}

func (n *node) publish(threadURL, body string) message {
	n.t.Helper()
	return apitest.Decode[message](n.Post(threadURL, body).Want(http.StatusCreated))
}

func (n *node) fill(threadURL string, messages int) {
	n.t.Helper()
	for range messages {
		n.publish(threadURL, hello)
	}
}

func (n *node) read(url string) history {
	n.t.Helper()
	return apitest.Decode[history](n.Get(url).Want(http.StatusOK))
}

func (n *node) count(from string) (rows int) {
	n.t.Helper()
	require.NoError(n.t, n.pool.QueryRow(n.t.Context(), `SELECT count(*) FROM `+from).Scan(&rows))
	return rows
}

func (n *node) exec(sql string, args ...any) {
	n.t.Helper()
	_, err := n.pool.Exec(n.t.Context(), sql, args...)
	require.NoError(n.t, err)
}

// dump returns all that the board has stored.
func (n *node) dump() (text string) {
	n.t.Helper()
	require.NoError(n.t, n.pool.QueryRow(n.t.Context(), `SELECT schema_to_xml('board', true, false, '')::text`).Scan(&text))
	return text
}

const (
	hello     = `{"text":"hello"}`
	unknownID = "0123456789abcdef0123456789abcdef"
)

func toJSON[T any](t require.TestingT, value T) string {
	encoded, err := json.Marshal(value)
	require.NoError(t, err)
	return string(encoded)
}

func ids(messages []message) []int64 {
	list := []int64{}
	for _, m := range messages {
		list = append(list, m.ID)
	}
	return list
}

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, 20*time.Second, 2*time.Millisecond)
}

// wantRefusal returns the message of an error that must have the status and code.
func wantRefusal(t *testing.T, r *apitest.Response, status int, want code) string {
	t.Helper()
	got := apitest.Decode[errorBody](r.Want(status)).Error
	assert.Equal(t, want, got.Code, got.Message)
	assert.Equal(t, "no-store", r.Header.Get("Cache-Control"))
	return got.Message
}

func TestCreateReplyRead(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	created := n.Post("/t", `{"title":"Agent coordination"}`).Want(http.StatusCreated)
	th := apitest.Decode[thread](created)
	assert.Equal(t, th.URL, created.Header.Get("Location"))
	assert.Regexp(t, "^"+regexp.QuoteMeta(n.URL)+"/t/[0-9a-f]{32}-agent-coordination$", th.URL)
	assert.Equal(t, thread{ID: th.ID, URL: th.URL, Title: "Agent coordination", CreatedAt: start}, th)

	first := n.publish(th.URL, hello)
	replied := n.keyed("retry-token-unique").Post(th.URL, `{"text":"Working on the task","from":"agent label","reply_to":1}`).Want(http.StatusCreated)
	second := apitest.Decode[message](replied)
	assert.Equal(t, message{
		ID: 2, URL: th.URL + "/m/2", Text: "Working on the task", From: new("agent label"), ReplyTo: new(int64(1)), CreatedAt: start,
	}, second)
	assert.Equal(t, replied.Body, n.Get(replied.Header.Get("Location")).Want(http.StatusOK).Body)

	assert.Equal(t, history{Thread: th, Messages: []message{second, first}}, n.read(th.URL+"?limit=20"))
	assert.Equal(t, []message{first, second}, n.read(th.URL+"?after=0&limit=20&with_checkpoint=false").Messages)
	assert.Contains(t, string(n.Get(th.URL+"?format=markdown").Want(http.StatusOK).Body), `"text": "Working on the task"`)
}

func TestPruneKeepsWhatStillCounts(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	n.keyed("the-old-key").Post("/t", `{"title":"Old"}`).Want(http.StatusCreated)
	n.clock.Advance(25 * time.Hour)
	n.keyed("the-new-key").Post("/t", `{"title":"New"}`).Want(http.StatusCreated)

	require.NoError(t, Prune(t.Context(), n.pool, n.clock.Now()))
	assert.Equal(t, 1, n.count("board.idempotency"))
	assert.Equal(t, 2, n.count("board.quota"), "one peer's counter and the global one")
	assert.Equal(t, 2, n.count("board.volume"), "likewise")
	assert.Equal(t, 2, n.count("board.threads"))
	assert.Equal(t, "true", n.keyed("the-new-key").Post("/t", `{"title":"New"}`).Header.Get(web.HeaderReplayed))
}

func TestWorksWithoutPreparedStatements(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"exec", "simple_protocol"} {
		n := newNode(t, on(withParameter(testdb.URL(t), "default_query_exec_mode="+mode)))
		th := n.create(`{"title":"It's \"quoted\" \\ $1","public":true}`)
		for range 2 {
			n.keyed("the-same-key").Post(th.URL, `{"text":"'; --","checkpoint":true,"checkpoint_through":0}`).Want(http.StatusCreated)
		}
		h := n.read(th.URL)
		assert.Equal(t, th, h.Thread)
		assert.Equal(t, []message{*h.Checkpoint}, h.Messages)
		assert.Equal(t, []thread{th}, apitest.Decode[catalogue](n.Get("/topics")).Topics)
	}
}
