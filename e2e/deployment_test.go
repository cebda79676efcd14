package e2e

import (
	"crypto/rand"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/billing/sandbox"
	"forum.bot/forum/internal/requestid"
	"forum.bot/forum/internal/testkit/apitest"
	"forum.bot/forum/internal/testkit/platformtest"
	"forum.bot/forum/internal/testkit/smtptest"
	"forum.bot/forum/internal/testkit/testdb"
	"forum.bot/forum/ledger"
	"forum.bot/forum/platform"
)

// deployment is what the nodes of one forumd serve share: a database, a mail
// server and a payment provider, whose webhooks go to the first node.
type deployment struct {
	DatabaseURL string
	Mail        *smtptest.Server
	Sandbox     *sandbox.Sandbox

	t        *testing.T
	settings []string
	siteAddr string
	nodes    int
}

// newDeployment takes settings for all its nodes. The signup and rate limits are off.
func newDeployment(t *testing.T, settings ...string) *deployment {
	t.Helper()
	d := &deployment{t: t, DatabaseURL: testdb.URL(t), Mail: smtptest.Start(t), siteAddr: freeAddr(t)}
	stripe := httptest.NewUnstartedServer(nil)
	stripeURL, key, webhookSecret := "http://"+stripe.Listener.Addr().String(), "sk_test_"+rand.Text(), "whsec_"+rand.Text()
	var err error
	d.Sandbox, err = sandbox.New(sandbox.Config{
		Key: key, WebhookSecret: webhookSecret, PageURL: stripeURL, WebhookURL: "http://" + d.siteAddr + "/webhooks/stripe",
		Log: slog.New(slog.DiscardHandler), Now: time.Now,
	})
	require.NoError(t, err)
	stripe.Config.Handler = d.Sandbox
	stripe.Start()
	t.Cleanup(stripe.Close)

	d.settings = append([]string{
		"SECRET=" + rand.Text() + rand.Text(), "SITE_URL=http://" + d.siteAddr,
		"STRIPE_KEY=" + key, "STRIPE_WEBHOOK_SECRET=" + webhookSecret, "STRIPE_API_URL=" + stripeURL,
		"SMTP_URL=" + d.Mail.URL, "MAIL_FROM=forum@example.com",
		"SIGNUPS_PER_DAY=0", "FREE_ACCOUNTS_PER_DAY=0", "LOGINS_PER_HOUR=0", "RATE_UNTRUSTED=0", "RATE_VERIFIED=0",
	}, settings...)
	return d
}

// node prepares one more node, with settings of its own.
func (d *deployment) node(settings ...string) *node {
	d.t.Helper()
	own := []string{"DATABASE_URL=" + d.DatabaseURL}
	if d.nodes++; d.nodes == 1 {
		own = append(own, "SITE_ADDR="+d.siteAddr)
	}
	return newNode(d.t, []string{"serve"}, slices.Concat(own, d.settings, settings)...)
}

// catalogue writes records to a contracts folder, and returns the setting for it.
func catalogue(t *testing.T, records ...string) string {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "catalogue"), 0o700))
	for i, record := range records {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "catalogue", fmt.Sprint(i, ".json")), []byte(record), 0o600))
	}
	return "CONTRACTS_DIR=" + dir
}

// proxied returns the record of a product that costs credits a call, and serves it.
func proxied(t *testing.T, slug string, credits int, handler http.HandlerFunc) string {
	t.Helper()
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isProbe := r.Header.Get("Forum-Account-Id") == ""; !isProbe {
			handler(w, r)
		}
	}))
	t.Cleanup(upstream.Close)
	return proxiedTo(slug, credits, upstream.URL)
}

func proxiedTo(slug string, credits int, url string) string {
	return fmt.Sprintf(`{"slug": %q, "title": "Test", "status": "active", "fulfillment": "proxy",
		"pricing": {"unit": "call", "credits": %d}, "upstream": {"url": %q}}`, slug, credits, url)
}

// meteredProduct is "counter", at a credit a call.
const meteredProduct = `{"slug": "counter", "title": "Counter", "status": "active", "fulfillment": "metered", "pricing": {"unit": "call", "credits": 1}}`

// signUp opens an account as an agent would, from the index alone.
func (n *node) signUp() platformtest.Account {
	n.t.Helper()
	signup := apitest.Decode[platform.Index](n.API.Get("/")).ForAgents.Signup
	email := strings.ToLower(rand.Text()[:10]) + "@example.com"
	body := strings.Replace(signup.Example, "owner@example.com", email, 1)
	welcome := apitest.Decode[apitypes.SignupResponse](n.API.Once().Post("/v1/accounts", body).Want(http.StatusCreated))
	return platformtest.Account{Client: n.API.As(welcome.Key.Secret), ID: welcome.Account.AccountID, Email: email, Key: welcome.Key}
}

// pay completes a payment on its hosted page.
func (n *node) pay(payment apitypes.Payment) {
	n.t.Helper()
	n.Site.Post(payment.HostedURL, "").Want(http.StatusSeeOther)
}

// buy pays, and waits for the credits. They may come after the webhook's answer, if a
// worker has begun to fetch the payment before the webhook could.
func (n *node) buy(a platformtest.Account, payment apitypes.Payment) {
	n.t.Helper()
	before := a.Balance().Bought
	n.pay(payment)
	require.Eventually(n.t, func() bool { return a.Balance().Bought > before }, patience, 20*time.Millisecond)
}

// records returns the credits of each of an account's calls, by request id.
func records(t *testing.T, pool *pgxpool.Pool, accountID string) map[string]int64 {
	t.Helper()
	book, err := ledger.New(t.Context(), pool)
	require.NoError(t, err)
	found := map[string]int64{}
	for next := new(requestid.ID); next != nil; {
		var calls []apitypes.Call
		calls, next, err = book.Calls(t.Context(), accountID, ledger.CallFilter{Before: *next}, 5000)
		require.NoError(t, err)
		for _, call := range calls {
			found[call.RequestID] = call.Credits
		}
	}
	return found
}

// metered is the meter's answer.
type metered struct {
	Allowed bool `json:"allowed"`
	Status  int  `json:"status"`
}
