package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/testkit/apitest"
	"forum.bot/forum/internal/testkit/platformtest"
	"forum.bot/forum/platform"
)

// issue has the agent issue a key.
func (s site) issue(name string) apitypes.IssuedKey {
	return apitest.Decode[apitypes.IssuedKey](s.agent.Post("/v1/keys", fmt.Sprintf(`{"name":%q}`, name)).Want(http.StatusCreated))
}

// spend books one call of a key.
func (s site) spend(key apitypes.IssuedKey, product string, credits int64) {
	s.Spend(platformtest.Account{ID: s.agent.ID, Key: key}, product, credits)
}

func (s site) keys() []apitypes.Key {
	details, err := s.Commands.InspectAccount(s.guest.t.Context(), platform.HostCommand(), apitypes.InspectRequest{Account: s.agent.ID})
	require.NoError(s.guest.t, err)
	return details.Keys
}

func TestOneFormIssuesOneKeyAndShowsItOnce(t *testing.T) {
	s := start(t, platformtest.Options{})
	form := s.owner().open("/console/keys")
	answers := form.pressAtOnce("Issue key", "name", " crawler ")
	secret := answers[0].text("#secret")
	for _, answer := range answers {
		assert.Equal(t, secret, answer.text("#secret"))
	}
	s.API.As(secret).Get("/v1/account").Want(http.StatusOK)
	assert.NotContains(t, string(answers[0].click("Back to keys").Body), secret)

	s.Clock.Advance(2 * time.Minute)
	reloaded := form.press("Issue key", "name", "crawler")
	assert.Equal(t, "This key was issued already", reloaded.text("h1"))
	assert.NotContains(t, string(reloaded.Body), secret)
	assert.Len(t, s.keys(), 2)

	assert.NotEqual(t, secret, form.press("Issue key", "name", "another").text("#secret"))
}

func TestRefusedNameComesBackAsTyped(t *testing.T) {
	s := start(t, platformtest.Options{})
	name := strings.Repeat("é", platform.MaxKeyName+1)
	form := s.owner().open("/console/keys").press("Issue key", "name", name)
	assert.Contains(t, form.refusal(http.StatusBadRequest), "Name must be at most 200 characters")
	assert.Equal(t, name, form.value("name"))
	form.press("Issue key", "name", strings.TrimPrefix(name, "é")).Want(http.StatusOK)
}

func TestRotateRevokeAndRevokeAll(t *testing.T) {
	s := start(t, platformtest.Options{})
	owner := s.owner()
	question := owner.open("/console/keys").click("Rotate")
	stale := owner.open(question.path)
	s.Clock.Advance(time.Second)
	successor := s.API.As(question.pressAtOnce("Rotate key")[0].text("#secret"))
	assert.Len(t, s.keys(), 2)
	assert.Contains(t, stale.press("Rotate key").refusal(http.StatusBadRequest), "This key is revoked")
	s.agent.Get("/v1/account").WantError(envelope.KeyRevoked)
	successor.Get("/v1/account").Want(http.StatusOK)

	list := owner.open("/console/keys/" + s.keys()[0].KeyID + "/revoke").press("Revoke key").follow()
	assert.Contains(t, list.text("main"), "No live keys")
	successor.Get("/v1/account").WantError(envelope.KeyRevoked)

	secrets := []string{list.press("Issue key", "name", "a").text("#secret"), list.press("Issue key", "name", "b").text("#secret")}
	assert.Contains(t, owner.open("/console/keys").click("Revoke all").press("Revoke all keys").follow().text("main"), "Revoked keys (4)")
	for _, secret := range secrets {
		s.API.As(secret).Get("/v1/account").WantError(envelope.KeyRevoked)
	}
}

func TestAnotherAccountsThingsDoNotExist(t *testing.T) {
	s := start(t, platformtest.Options{})
	owner, other := s.owner(), s.SignUp()
	for _, action := range []string{"/rotate", "/revoke"} {
		owner.get("/console/keys/" + other.Key.KeyID + action).Want(http.StatusNotFound)
		owner.post("/console/keys/"+other.Key.KeyID+action, url.Values{"marker": {"m"}}).Want(http.StatusNotFound)
	}
	owner.get("/console/payments/" + other.TopUp(1000).IntentID).Want(http.StatusNotFound)
}

func TestHostileKeyNameStaysTextOnEveryPage(t *testing.T) {
	s := start(t, platformtest.Options{})
	const name = `"'></bdi></title><img src=x onerror=alert(1)><script>alert(2)</script>{{.}}`
	key := s.issue(name)
	s.spend(key, "agentboard", 1)
	owner := s.logIn(s.agent.Email)
	pages := []*page{owner.open("/console/review")}
	owner.post("/console/review", url.Values{key.KeyID: {"keep"}})
	for _, path := range []string{"", "/keys", "/keys/" + key.KeyID + "/revoke", "/events", "/keys/" + key.KeyID + "/rotate"} {
		pages = append(pages, owner.open("/console"+path))
	}
	for _, shown := range append(pages, pages[len(pages)-1].press("Rotate key")) {
		assert.Contains(t, shown.text("main"), name, shown.path)
	}
}

func TestKeysArePaged(t *testing.T) {
	s := start(t, platformtest.Options{})
	owner := s.owner()
	_, err := s.Pool.Exec(t.Context(), `
		INSERT INTO entitlement.keys (key_id, account_id, secret_hash, name, by_session, created_at, state, ended_at)
		SELECT 'key_' || n, $1::text, '', 'worker ' || n || '.', false, $2::timestamptz - n * interval '1 second',
			CASE WHEN n <= 104 THEN 'active' ELSE 'revoked' END, CASE WHEN n > 104 THEN $2 - n * interval '1 millisecond' END
		FROM generate_series(1, 204) n`, s.agent.ID, s.agent.Key.CreatedAt)
	require.NoError(t, err)

	first := owner.open("/console/keys")
	assert.Equal(t, 99, strings.Count(first.text("#live"), "worker"))
	second := first.click("More keys")
	assert.Equal(t, 5, strings.Count(second.text("#live"), "worker"))
	assert.Contains(t, second.text("main"), "Revoked keys (95 on this page)")
	last := second.click("More keys").text("main")
	assert.Contains(t, last, "worker 204.")
	assert.NotContains(t, last, "No live keys")
	assert.NotContains(t, last, "More keys")

	assert.Contains(t, owner.open("/console/keys/key_104/revoke").text("main"), "worker 104.")
	assert.Contains(t, string(owner.get("/console/keys?before=live.1").Want(http.StatusBadRequest).Body), "link to a later page")
}
