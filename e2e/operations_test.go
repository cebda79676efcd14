package e2e

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/testkit/apitest"
	"forum.bot/forum/internal/testkit/testdb"
)

func receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		require.FailNow(t, "nothing came")
	}
	return value
}

// byTheWord has a proxied product charge its price for each unit.
func byTheWord(record string) string {
	return strings.Replace(record, `"unit": "call"`, `"unit": "word", "max_units": 100`, 1)
}

func readDeployed(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("..", "deploy", name))
	require.NoError(t, err)
	return string(content)
}

func TestSIGTERMFinishesAndChargesCallsInFlight(t *testing.T) {
	t.Parallel()
	const calls = 3
	arrived, finish := make(chan struct{}, calls), make(chan struct{})
	d := newDeployment(t, catalogue(t, proxied(t, "slow", 7, func(w http.ResponseWriter, r *http.Request) {
		arrived <- struct{}{}
		select {
		case <-finish:
			fmt.Fprint(w, "done")
		case <-r.Context().Done():
		}
	})))
	n := d.node().start()
	a := n.signUp()
	answers := make(chan *apitest.Response, calls)
	for range calls {
		go func() { answers <- n.Gate.As(a.Key.Secret).Get("/v1/slow/work") }()
		receive(t, arrived)
	}

	require.NoError(t, n.process.Process.Signal(syscall.SIGTERM))
	require.Eventually(t, func() bool { return n.Ops.Get("/readyz").Status == http.StatusServiceUnavailable }, patience, 10*time.Millisecond)
	require.Eventually(t, func() bool {
		_, err := n.Gate.Try(http.MethodGet, "/healthz", "")
		return err != nil
	}, patience, 20*time.Millisecond, "the port must close while the calls are in flight")
	n.Ops.Get("/healthz").Want(http.StatusOK)

	close(finish)
	for range calls {
		assert.Equal(t, "done", string(receive(t, answers).Want(http.StatusOK).Body))
	}
	require.NoError(t, receive(t, n.exited))
	n.start()
	assert.EqualValues(t, 1000-7*calls, a.Balance().Remaining)
	n.run("audit")
}

func TestChangingTheSecretKeepsWhatItProtects(t *testing.T) {
	t.Parallel()
	d := newDeployment(t, catalogue(t, meteredProduct))
	n := d.node().start()
	a, serviceToken, thread := n.signUp(), n.run("product", "token", "counter"), n.newThread()
	n.API.Post("/v1/login", `{"email":"`+a.Email+`"}`).Want(http.StatusAccepted)
	_, linkToken, _ := strings.Cut(d.Mail.Next(a.Email).Link(), "token=")
	session := apitest.Decode[struct {
		Session apitypes.Session `json:"session"`
	}](n.API.Post("/v1/sessions", `{"token":"`+linkToken+`"}`)).Session
	repeater, signature := a.Once(), rand.Text()+rand.Text()

	type protected struct{ payLink, fingerprint, replayedKey string }
	use := func() (p protected) {
		n.API.As(session.Token).Get("/v1/account").Want(http.StatusOK)
		p.payLink = apitest.Decode[struct {
			Error apitypes.Error `json:"error"`
		}](n.Gate.As(serviceToken).Post("/service/v1/meter", `{"key":"`+a.Key.Secret+`","units":5000}`).Want(http.StatusOK)).Error.ActionURL
		assert.Contains(t, string(n.Site.Get(p.payLink).Want(http.StatusOK).Body), a.ID)
		p.fingerprint = apitest.Decode[struct {
			Fingerprint string `json:"author_fingerprint"`
		}](n.Board.Post(thread, `{"text":"Me again","signature":"`+signature+`"}`).Want(http.StatusCreated)).Fingerprint
		require.NotEmpty(t, p.fingerprint)
		p.replayedKey = apitest.Decode[apitypes.IssuedKey](repeater.Post("/v1/keys", "").Want(http.StatusCreated)).Secret
		return p
	}
	refuses := func(secret string) {
		output, err := d.node("SECRET=" + secret).try("serve")
		require.Error(t, err)
		assert.Contains(t, output, "FORUM_SECRET is not the secret of this database")
		assert.NotContains(t, output, secret)
	}

	before, oldSecret, newSecret := use(), n.setting("SECRET"), rand.Text()+rand.Text()
	refuses(newSecret)
	for _, secret := range []string{newSecret + "," + oldSecret, newSecret} {
		n.kill()
		n.set("SECRET=" + secret)
		n.start()
		assert.Equal(t, before, use())
	}
	refuses(oldSecret)
}

func TestNodesStartTogetherOnAnEmptyDatabase(t *testing.T) {
	t.Parallel()
	d := newDeployment(t, catalogue(t, meteredProduct))
	d.DatabaseURL = testdb.EmptyURL(t)
	nodes := []*node{d.node(), d.node(), d.node(), d.node()}
	for _, n := range nodes {
		n.launch()
	}
	// Each accepts the token only if all have agreed on one keyring.
	a, serviceToken := nodes[0].await().signUp(), nodes[0].run("product", "token", "counter")
	for _, n := range nodes {
		n.await().Gate.As(serviceToken).Post("/service/v1/meter", `{"key":"`+a.Key.Secret+`"}`).Want(http.StatusOK)
	}
	assert.EqualValues(t, 1000-len(nodes), a.Balance().Remaining)
}

func TestAPoolTooSmallToMigrateIsRefused(t *testing.T) {
	t.Parallel()
	output, err := newNode(t, nil, "DATABASE_URL="+testdb.EmptyURL(t)+"&pool_max_conns=1").try("migrate")
	require.Error(t, err)
	assert.Contains(t, output, "pool_max_conns")
}

func TestEachRoleStartsWithOnlyItsOwnSettings(t *testing.T) {
	t.Parallel()
	for role, needs := range map[string][]string{
		"api":    {"STRIPE_KEY"},
		"site":   {"STRIPE_KEY", "STRIPE_WEBHOOK_SECRET"},
		"gate":   nil,
		"board":  nil,
		"worker": {"STRIPE_KEY", "SMTP_URL", "MAIL_FROM"},
	} {
		t.Run(role, func(t *testing.T) {
			t.Parallel()
			full, n := newDeployment(t).node(), newNode(t, []string{"serve"}, "ROLES="+role)
			for _, name := range append(needs, "DATABASE_URL", "SECRET") {
				n.set(name + "=" + full.setting(name))
				if name == "STRIPE_KEY" {
					n.set("STRIPE_API_URL=" + full.setting("STRIPE_API_URL"))
				}
			}
			n.start()
			for _, listener := range []string{"API", "SITE", "GATE", "BOARD"} {
				_, err := apitest.Plain(t, n.url(listener)).Try(http.MethodGet, "/", "")
				assert.Equal(t, strings.EqualFold(listener, role), err == nil, "whether %s listens", listener)
			}
			n.stop()
		})
	}
}

func TestServeListsEveryBadSettingAndShowsNone(t *testing.T) {
	t.Parallel()
	output, err := newNode(t, nil, "DATABASE_URL=postgres://forum:hunter2@127.0.0.1:port/forum", "SECRET=hunter2",
		"SMTP_URL=smtp://forum:hunter2%@127.0.0.1", "STRIPE_API_URL=http://forum:hunter2@127.0.0.1", "RATE_VERIFIED=1e6",
		"API_URL=https://api.example.com", "BOARD_ADDR=8083", "LOG_LEVEL=loud").try("serve")
	require.Error(t, err)
	assert.NotContains(t, output, "hunter2")
	var named []string
	for _, match := range regexp.MustCompile(`(?m)^\s*FORUM_(\w+)`).FindAllStringSubmatch(output, -1) {
		named = append(named, match[1])
	}
	assert.ElementsMatch(t, []string{
		"DATABASE_URL", "SECRET", "SMTP_URL", "STRIPE_API_URL", "RATE_VERIFIED", "TRUSTED_PROXIES", "BOARD_ADDR", "LOG_LEVEL",
		"STRIPE_KEY", "STRIPE_WEBHOOK_SECRET", "MAIL_FROM", "SITE_URL", "GATE_URL",
	}, named)
}

func TestSettingsAsPeopleTypeThem(t *testing.T) {
	t.Parallel()
	d := newDeployment(t, catalogue(t, meteredProduct))
	clean := d.node().start()
	a := clean.signUp()

	n := d.node("ROLES=api, site,gate board,WORKER,", "LOG_LEVEL=Debug", "TRUSTED_PROXIES=None", "API_URL=HTTPS://API.Example.com/",
		"SELLER_NAME=", "SUPPORT_URL=", "BOARD_PEER_WRITES=", "SIGNUPS_PER_DAY=")
	n.set("GATE_URL=" + n.url("GATE"))
	typed := n.prepare("serve")
	typed.Env = nil
	for _, variable := range n.env {
		if name, value, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "FORUM_") {
			variable = name + "= '" + value + "' \r"
		}
		typed.Env = append(typed.Env, variable)
	}
	n.launchCommand(typed)
	n.await()

	assert.Contains(t, string(n.API.Get("/").Body), `"https://api.example.com/v1/accounts"`)
	assert.Contains(t, string(n.Site.Get("/").Body), "The Bot Forum")
	answer := n.Gate.As(clean.run("product", "token", "counter")).Post("/service/v1/meter", `{"key":"`+a.Key.Secret+`"}`)
	assert.True(t, apitest.Decode[metered](answer.Want(http.StatusOK)).Allowed)
	a.Client = n.API.As(a.Key.Secret)
	n.buy(a, a.TopUp(1000))
	assert.EqualValues(t, 10_999, a.Balance().Remaining)
}

func TestMetricsHaveWhatTheAlertsAndTheDocsName(t *testing.T) {
	t.Parallel()
	uncounted := byTheWord(proxied(t, "words", 1, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") }))
	n := newDeployment(t, catalogue(t, uncounted)).node().start()
	a := n.signUp()
	n.buy(a, a.TopUp(1000))
	n.Gate.As(a.Key.Secret).Get("/v1/words/say").Want(http.StatusOK)
	n.API.Get("/v1/account").WantError(envelope.InvalidKey)

	docs, err := os.ReadFile("../docs/operations.md")
	require.NoError(t, err)
	names := regexp.MustCompile(`\bforum_\w+`).FindAllString(readDeployed(t, "alerts.yml")+string(docs), -1)
	require.NotEmpty(t, names)
	// A request is counted once it has been answered.
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		metrics := string(n.Ops.Get("/metrics").Body)
		for _, name := range names {
			assert.Regexp(t, `(?m)^`+name+`(_count)?[ {]`, metrics)
		}
		for _, series := range []string{
			`forum_http_request_duration_seconds_count{listener="api",method="POST",route="/v1/accounts",status="201"} 1`,
			`forum_http_request_duration_seconds_count{listener="api",method="GET",route="/v1/account",status="401"} 1`,
			`forum_http_request_duration_seconds_bucket{listener="gate",method="GET",route="/v1/:slug/*",status="200",le="+Inf"} 1`,
			`forum_batch_size_count{queue="ledger"} `, `forum_batch_duration_seconds_count{queue="ledger"} `,
			`forum_bad_units_total{product="words"} 1`, `forum_upstream_refusals_total{product="words"} 0`,
			`forum_chore_runs_total{chore="book payments",outcome="ok"}`,
			"forum_replica_lag_seconds ", "forum_job_backlog 0", "forum_oldest_unbooked_payment_seconds 0",
		} {
			assert.Contains(t, metrics, "\n"+series)
		}
	}, patience, 100*time.Millisecond)

	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(readDeployed(t, "alerts.yml"), -1) {
		assert.Contains(t, string(docs), "`"+alert[1]+"`", "an alert needs its remedy")
	}
}

func TestLogLinesAreJSONWithTheRequestID(t *testing.T) {
	t.Parallel()
	n := newDeployment(t).node().start()
	want := map[string]int{}
	for _, listener := range []*apitest.Client{n.API, n.Site, n.Gate, n.Board, n.Ops} {
		for _, path := range []string{"/healthz", "/nowhere"} {
			response := listener.Get(path)
			want[response.Header.Get("X-Request-Id")] = response.Status
		}
	}
	require.Len(t, want, 10)
	n.stop()

	logged := map[string]int{}
	for text := range strings.Lines(n.log()) {
		var line struct {
			RequestID string `json:"request_id"`
			Status    int    `json:"status"`
		}
		require.NoError(t, json.Unmarshal([]byte(text), &line), text)
		logged[line.RequestID] = line.Status
	}
	assert.Subset(t, logged, want)
}
