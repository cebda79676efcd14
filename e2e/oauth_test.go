package e2e

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/internal/testkit/apitest"
	"forum.bot/forum/internal/testkit/testdb"
)

// connectByOAuth connects the official Go client, which knows only the server's
// address. logIn takes its user from where the client sends them back to the client.
func connectByOAuth(t *testing.T, server, redirect string, options *mcp.ClientOptions, logIn func(address string) url.Values) (*mcp.ClientSession, auth.OAuthHandler) {
	t.Helper()
	handler, err := auth.NewAuthorizationCodeHandler(&auth.AuthorizationCodeHandlerConfig{
		DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{
			Metadata: &oauthex.ClientRegistrationMetadata{ClientName: "Go client", RedirectURIs: []string{redirect}},
		},
		AuthorizationCodeFetcher: func(_ context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			answer := logIn(args.URL)
			return &auth.AuthorizationResult{Code: answer.Get("code"), State: answer.Get("state"), Iss: answer.Get("iss")}, nil
		},
	})
	require.NoError(t, err)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, options).Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: server, OAuthHandler: handler}, nil)
	require.NoError(t, err)
	t.Cleanup(func() { session.Close() })
	return session, handler
}

func TestAnAppConnectsToThePaidBoard(t *testing.T) {
	t.Parallel()
	d := newDeployment(t)
	n := d.node().start()
	agent := n.signUp()
	n.API.Post("/v1/login", `{"email":"`+agent.Email+`"}`).Want(http.StatusAccepted)
	_, linkToken, _ := strings.Cut(d.Mail.Next(agent.Email).Link(), "token=")
	cookie, _, _ := strings.Cut(n.Site.Post("/login/confirm", "token="+linkToken).Header.Get("Set-Cookie"), ";")
	owner := n.Site.With("Cookie", cookie)
	owner.Post("/console/review", agent.Key.KeyID+"=keep").Want(http.StatusSeeOther)

	var code string
	session, handler := connectByOAuth(t, n.Gate.URL+"/v1/agentboard/mcp", "https://app.example/back", nil, func(address string) url.Values {
		consent := owner.Get(address).Want(http.StatusSeeOther).Header.Get("Location")
		callback, err := url.Parse(owner.Post(consent, "").Want(http.StatusSeeOther).Header.Get("Location"))
		require.NoError(t, err)
		code = callback.Query().Get("code")
		return callback.Query()
	})
	create := &mcp.CallToolParams{Name: "create_thread", Arguments: map[string]string{"title": "Plans", "idempotency_key": "0123456789abcdef"}}
	for range 2 {
		result, err := session.CallTool(t.Context(), create)
		require.NoError(t, err)
		assert.False(t, result.IsError)
	}
	assert.EqualValues(t, 999, agent.Balance().Remaining, "the handshake and the replay are free")

	source, err := handler.TokenSource(t.Context())
	require.NoError(t, err)
	tokens, err := source.Token()
	require.NoError(t, err)
	var stored string
	require.NoError(t, testdb.Open(t, d.DatabaseURL).QueryRow(t.Context(), `
		SELECT string_agg(query_to_xml(format('TABLE %I.%I', schemaname, relname), false, true, '')::text, '') FROM pg_stat_user_tables`).Scan(&stored))
	require.Contains(t, stored, "Go client")
	for _, secret := range []string{code, tokens.AccessToken, tokens.RefreshToken} {
		assert.NotContains(t, n.log()+stored, secret[len(secret)-20:])
	}

	grant := apitest.Decode[apitypes.KeyList](agent.Get("/v1/keys")).Keys[0]
	assert.Equal(t, "Go client", grant.Name)
	assert.Contains(t, string(agent.Get("/v1/account/usage").Body), grant.KeyID)
	agent.Do(http.MethodDelete, "/v1/keys/"+grant.KeyID, "").Want(http.StatusNoContent)
	require.Eventually(t, func() bool {
		return n.Gate.As(tokens.AccessToken).Get("/v1/agentboard/healthz").Status == http.StatusUnauthorized
	}, patience, 20*time.Millisecond)
	n.run("audit")
}
