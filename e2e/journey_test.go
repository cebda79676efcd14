package e2e

import (
	"encoding/hex"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/testkit/apitest"
	"forum.bot/forum/internal/testkit/smtptest"
	"forum.bot/forum/internal/testkit/testdb"
	"forum.bot/forum/platform"
)

// journey goes from signup to logout, and returns every secret that it was given.
func journey(n *node, nextMail func(to string) smtptest.Mail) (secrets []string) {
	t := n.t
	a := n.signUp()
	assert.EqualValues(t, 1000, a.Balance().Remaining)

	issued := apitest.Decode[apitypes.IssuedKey](a.Once().Post("/v1/keys", `{"name":"second"}`).Want(http.StatusCreated))
	rotated := apitest.Decode[apitypes.IssuedKey](a.Once().Post("/v1/keys/"+issued.KeyID+"/rotate", "").Want(http.StatusCreated))
	a.Do(http.MethodDelete, "/v1/keys/"+rotated.KeyID, "").Want(http.StatusNoContent)
	n.API.As(rotated.Secret).Get("/v1/account").WantError(envelope.KeyRevoked)

	n.buy(a, a.TopUp(1000))
	account := apitest.Decode[apitypes.AccountView](a.Get("/v1/account"))
	assert.Equal(t, apitypes.Verified, account.Tier)
	assert.EqualValues(t, 11_000, account.Entitlements.Budget.RemainingCredits)
	spec := n.Gate.Get(apitest.Decode[platform.Index](n.API.Get("/")).Products[0].SubSpec).Want(http.StatusOK)
	assert.Contains(t, string(spec.Body), n.Gate.URL+"/v1/agentboard")
	call := n.Gate.As(a.Key.Secret).Post("/v1/agentboard/t", `{"title":"Plans"}`).Want(http.StatusCreated)
	assert.Equal(t, "10999", call.Header.Get("Forum-Credits-Remaining"))

	n.API.Post("/v1/login", `{"email":"`+a.Email+`"}`).Want(http.StatusAccepted)
	link := nextMail(a.Email).Link()
	n.Site.Get(link)
	_, linkToken, _ := strings.Cut(link, "token=")
	session := apitest.Decode[struct {
		Session apitypes.Session `json:"session"`
	}](n.API.Post("/v1/sessions", `{"token":"`+linkToken+`"}`).Want(http.StatusCreated)).Session
	owner := n.API.As(session.Token)
	owned := apitest.Decode[apitypes.IssuedKey](owner.Post("/v1/keys", "").Want(http.StatusCreated))
	n.Gate.As(session.Token).Get("/v1/agentboard/topics").WantError(envelope.InvalidKey)
	owner.Do(http.MethodDelete, "/v1/session", "").Want(http.StatusNoContent)
	owner.Get("/v1/account").WantError(envelope.SessionExpired)

	n.run("audit")
	for _, key := range []apitypes.IssuedKey{a.Key, issued, rotated, owned} {
		secrets = append(secrets, strings.Split(key.Secret, "_")[3])
	}
	return append(secrets, linkToken, session.Token[strings.LastIndex(session.Token, ".")+1:])
}

func TestDevJourneyAndRestarts(t *testing.T) {
	t.Parallel()
	n := startDev(t)
	journey(n, func(string) smtptest.Mail { return smtptest.Mail(n.nextMail()) })
	n.awaitLog("curl " + n.API.URL + "/v1/accounts")

	output, err := newNode(t, nil, "DATA="+n.setting("DATA")).try("dev")
	require.Error(t, err)
	assert.Contains(t, output, "in use by another process")

	a := n.signUp()
	for _, end := range []func(){n.stop, n.kill} {
		before, payment := a.Balance().Remaining, a.TopUp(1000)
		end()
		n.start()
		n.buy(a, payment)
		assert.Equal(t, before+10_000, a.Balance().Remaining)
	}
	n.stop()
}

// An operator may choose any of pgx's ways of sending a query, for a pooler's sake.
func TestEveryQueryModeWorks(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"cache_describe", "describe_exec", "exec", "simple_protocol"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			d := newDeployment(t, "SIGNUPS_PER_DAY=5")
			n := d.node("DATABASE_URL=" + d.DatabaseURL + "&default_query_exec_mode=" + mode).start()
			journey(n, d.Mail.Next)

			a, product := n.signUp(), n.Gate.As(n.run("product", "token", "agentboard"))
			for _, fields := range []string{`"units":0`, `"units":950,"event_id":"e"`, `"units":950,"event_id":"e"`} {
				assert.True(t, apitest.Decode[metered](product.Post("/service/v1/meter", `{"key":"`+a.Key.Secret+`",`+fields+`}`)).Allowed)
			}
			assert.EqualValues(t, 50, a.Balance().Remaining)
			for _, path := range []string{"/v1/keys", "/v1/account/events", "/v1/account/payments", "/v1/status"} {
				a.Get(path).Want(http.StatusOK)
			}
			n.run("account", "close", a.Email)
			n.stop()
			whileServing, _, _ := strings.Cut(n.log(), `"msg":"stopping"`)
			assert.NotContains(t, whileServing, `"level":"ERROR"`)
		})
	}
}

func TestNoSecretIsStoredOrLogged(t *testing.T) {
	t.Parallel()
	d := newDeployment(t)
	n := d.node("LOG_LEVEL=debug").start()
	secrets := journey(n, d.Mail.Next)
	n.stop()

	dump, log := pgDump(t, d.DatabaseURL), n.log()
	require.Contains(t, dump, "key.rotated")
	require.Contains(t, log, `"route":"/v1/sessions"`)
	for _, secret := range append(secrets, n.setting("SECRET"), n.setting("STRIPE_KEY"), n.setting("STRIPE_WEBHOOK_SECRET")) {
		assert.False(t, strings.Contains(dump, secret) || strings.Contains(dump, hex.EncodeToString([]byte(secret))), "a secret is in the dump")
		assert.NotContains(t, log, secret)
	}
}

func pgDump(t *testing.T, databaseURL string) string {
	t.Helper()
	dump := exec.CommandContext(t.Context(), filepath.Join(testdb.BinDir(), "pg_dump"), databaseURL)
	dump.Stderr = os.Stderr
	output, err := dump.Output()
	require.NoError(t, err)
	return string(output)
}
