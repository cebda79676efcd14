package gate_test

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"github.com/stretchr/testify/assert"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/entitlement"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/keyring"
	"forum.bot/forum/internal/postgres"
	"forum.bot/forum/internal/testkit/apitest"
	"forum.bot/forum/internal/token"
)

// The shop's gate has the zero key.
var grantTokens = entitlement.NewGrantTokens(keyring.Key{})

// app returns the customer as an app that it has connected to a product.
func (c customer) app(product string) customer {
	c.shop.change(func(tx *postgres.Tx) error {
		c.keyID = entitlement.IssueGrant(tx, c.id, "App", product, c.shop.clock.Now())
		return nil
	})
	c.secret = grantTokens.Access.Sign(token.Claims{Subject: c.keyID, ExpiresAt: c.shop.clock.Now().Add(time.Hour)})
	c.Client = c.As(c.secret)
	return c
}

func TestA401PointsToTheMetadata(t *testing.T) {
	s := newToolShop(t, nil, 0)
	for _, path := range []string{"/v1/tools", "/v1/tools/", "/v1/tools/mcp"} {
		at := s.URL + "/.well-known/oauth-protected-resource" + path
		refusal := s.Post(path, pingCall).Want(http.StatusUnauthorized)
		assert.Equal(t, `Bearer resource_metadata="`+at+`", scope="tools"`, refusal.Header.Get("WWW-Authenticate"))
		answer := s.With("Origin", "https://app.example").Get(at).Want(http.StatusOK)
		assert.Equal(t, "*", answer.Header.Get("Access-Control-Allow-Origin"))
		metadata := apitest.Decode[oauthex.ProtectedResourceMetadata](answer)
		assert.Equal(t, s.URL+path, metadata.Resource)
		assert.Equal(t, []string{"https://site.example"}, metadata.AuthorizationServers)
	}
	assert.Equal(t, "Bearer", s.Get("/v1/weather").Header.Get("WWW-Authenticate"))
	s.Get("/.well-known/oauth-protected-resource/v1/weather").WantError(envelope.NotFound)
}

func TestATokenOpensOneProductWhileItsGrantLives(t *testing.T) {
	server := newSlowServer()
	s := newToolShop(t, server.serve, 0)
	c := s.customer(100)
	app := c.app("tools")
	app.Post("/v1/tools", pingCall).Want(http.StatusOK)
	assert.Equal(t, app.keyID, c.calls()[0].KeyID)

	refusal := app.Post("/v1/viptool", pingCall)
	refusal.WantError(envelope.InvalidKey)
	assert.Contains(t, refusal.Header.Get("WWW-Authenticate"), `error="invalid_token"`)
	app.Get("/v1/weather/x").WantError(envelope.InvalidKey)
	assert.Equal(t, "401 invalid_key", meter(s.anotherGate(records).product("own", false), c.app("own").secret, ""))

	claims := token.Claims{Subject: app.keyID}
	for _, wrong := range []string{grantTokens.Refresh.Sign(claims), grantTokens.Code.Sign(claims), entitlement.NewGrantTokens(keyring.Key{1}).Access.Sign(claims)} {
		s.As(wrong).Post("/v1/tools", pingCall).WantError(envelope.InvalidKey)
	}
	claims.ExpiresAt = s.clock.Now().Add(-time.Second)
	assert.Equal(t, http.StatusUnauthorized, s.As(grantTokens.Access.Sign(claims)).Post("/v1/tools", pingCall).Status)

	status := func(want int) func() bool { return func() bool { return app.Post("/v1/tools", "").Status == want } }
	c.setStanding(entitlement.Standing{Tier: apitypes.Untrusted, Blocked: true})
	s.eventually(status(http.StatusForbidden))
	app.revoke()
	s.eventually(status(http.StatusUnauthorized))
}

func TestATokenReachesNoUpstream(t *testing.T) {
	seen := make(chan string, 1)
	s := newToolShop(t, func(w http.ResponseWriter, r *http.Request) {
		dump, _ := httputil.DumpRequest(r, true)
		seen <- string(dump)
		w.WriteHeader(http.StatusBadRequest)
	}, 0)
	c := s.customer(100)
	app := c.app("tools")
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","arguments":{"a":%q}}}`, app.secret)
	for path, caller := range map[string]customer{"/v1/tools": app, "/v1/weather/x": c} {
		caller.With("X-Api-Key", app.secret).With("User-Agent", app.secret).Post(path+"?access_token="+app.secret, body).Want(http.StatusBadRequest)
		assert.NotContains(t, <-seen, app.secret[len(app.secret)-20:])
	}
	c.Get("/v1/weather/" + app.secret).WantError(envelope.InvalidParams)
}
