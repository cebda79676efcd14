package sandbox

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/stripe/stripe-go/v76/webhook"

	"forum.bot/forum/internal/testkit/apitest"
	"forum.bot/forum/internal/testkit/clocktest"
)

// rig serves a sandbox under a prefix, beside an endpoint for its webhooks.
type rig struct {
	*Sandbox
	t     *testing.T
	clock *clocktest.Clock
	// browser has no key, and stripe has.
	browser, stripe *apitest.Client

	heardMu sync.Mutex
	heard   []string
}

func newRig(t *testing.T, stateFile string) *rig {
	t.Helper()
	r := &rig{t: t, clock: clocktest.New(time.Date(2030, 3, 1, 0, 0, 0, 0, time.UTC))}
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)

	var err error
	r.Sandbox, err = New(Config{
		Key: "sk_test", WebhookSecret: "whsec", PageURL: server.URL + "/sandbox", WebhookURL: server.URL + "/hook",
		StateFile: stateFile, Log: slog.New(slog.DiscardHandler), Now: r.clock.Now,
	})
	require.NoError(t, err)
	mux.Handle("/sandbox/", http.StripPrefix("/sandbox", r.Sandbox))
	mux.HandleFunc("POST /hook", r.hear)
	r.browser = apitest.Plain(t, server.URL+"/sandbox").With("Content-Type", "application/x-www-form-urlencoded")
	r.stripe = r.browser.As("sk_test")
	return r
}

// hear reads a webhook as Stripe's SDK does.
func (r *rig) hear(_ http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	assert.NoError(r.t, err)
	e, err := webhook.ConstructEvent(body, request.Header.Get("Stripe-Signature"), "whsec")
	assert.NoError(r.t, err)
	r.heardMu.Lock()
	defer r.heardMu.Unlock()
	r.heard = append(r.heard, string(e.Type))
}

// takeHeard returns the types of the webhooks that came since it was last called.
func (r *rig) takeHeard() (types []string) {
	r.heardMu.Lock()
	defer r.heardMu.Unlock()
	types, r.heard = r.heard, nil
	return types
}

func order(title string) string {
	return url.Values{
		"mode": {"payment"}, "success_url": {"https://site.example/paid"}, "cancel_url": {"https://site.example/left"},
		"metadata[forum_account]":                       {"acct_1"},
		"line_items[0][quantity]":                       {"1"},
		"line_items[0][price_data][currency]":           {"usd"},
		"line_items[0][price_data][unit_amount]":        {"1000"},
		"line_items[0][price_data][product_data][name]": {title},
	}.Encode()
}

func (r *rig) create(key, form string) *apitest.Response {
	r.t.Helper()
	return r.stripe.With("Idempotency-Key", key).Post("/v1/checkout/sessions", form)
}

// open returns the address of a new page.
func (r *rig) open(form string) string {
	r.t.Helper()
	return *apitest.Decode[sessionObject](r.create("", form).Want(http.StatusOK)).URL
}
