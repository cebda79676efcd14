// Package oauth serves the routes that an OAuth client calls by itself: the server's
// metadata, registration, and the exchange of tokens. The pages that its user sees
// are the console's, and the rules are Core's.
//
// No route reads a cookie, so a page on any origin may call them.
package oauth

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/links"
	"forum.bot/forum/internal/web"
	"forum.bot/forum/platform"
)

const (
	metadataPath = "/.well-known/oauth-authorization-server"
	registerPath = "/oauth/register"
	tokenPath    = "/oauth/token" //nolint:gosec // It is a path.

	maxBodyBytes = 16 << 10
	// timeout is within the ten seconds that hosted clients wait.
	timeout = 8 * time.Second
	// noSecret is the one way in which clients authenticate.
	noSecret = "none"
)

var (
	grantTypes    = []string{platform.GrantTypeCode, platform.GrantTypeRefresh}
	responseTypes = []string{"code"}
)

type server struct {
	core    *platform.Core
	proxies web.Proxies
}

// Mount adds the routes to the site's router.
func Mount(site *echo.Echo, core *platform.Core, proxies web.Proxies) {
	s, bound := server{core, proxies}, web.Bound{Proxies: proxies, MaxBodyBytes: maxBodyBytes, Timeout: timeout}
	site.GET(metadataPath, s.metadata, s.forClients)
	site.POST(registerPath, s.register, s.forClients, bound.Route())
	site.POST(tokenPath, s.token, s.forClients, bound.Route())
	for _, path := range []string{metadataPath, registerPath, tokenPath} {
		site.OPTIONS(path, web.AnswerPreflight)
	}
}

type errorBody struct {
	Code        platform.OAuthCode `json:"error"`
	Description string             `json:"error_description"`
}

// forClients lets any origin read an answer, and words an error as OAuth does.
func (s server) forClients(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		web.AllowAnyOrigin(c.Response().Header(), c.Request())
		err := next(c)
		if err == nil {
			return nil
		}
		status, refusal := web.Refuse(c, s.core.Links.Site, err)
		code, named := errors.AsType[platform.OAuthCode](err)
		switch {
		case named:
		case status >= http.StatusInternalServerError:
			code = "temporarily_unavailable"
		case c.Path() == registerPath:
			code = platform.OAuthInvalidMetadata
		default:
			code = platform.OAuthInvalidRequest
		}
		// The router logs err, and leaves the answer as it is.
		return errors.Join(err, web.JSON(c, status, errorBody{code, refusal.Message}))
	}
}

func (s server) principal(c echo.Context) platform.Principal {
	return platform.Anonymous(s.proxies.Peer(c.Request()), web.RequestID(c))
}

func (s server) metadata(c echo.Context) error {
	site := s.core.Links.Site
	return web.JSON(c, http.StatusOK, struct {
		oauthex.AuthServerMeta
		// Only the gate reads a token, so no keys are published. The SDK would write "".
		JWKSURI string `json:"jwks_uri,omitempty"`
	}{AuthServerMeta: oauthex.AuthServerMeta{
		Issuer: site, AuthorizationEndpoint: site + links.AuthorizePath, TokenEndpoint: site + tokenPath, RegistrationEndpoint: site + registerPath,
		ResponseTypesSupported: responseTypes, ResponseModesSupported: []string{"query"}, GrantTypesSupported: grantTypes,
		TokenEndpointAuthMethodsSupported: []string{noSecret}, CodeChallengeMethodsSupported: []string{"S256"},
		ClientIDMetadataDocumentSupported: true, AuthorizationResponseIssParameterSupported: true, OpTOSURI: site + "/terms",
	}})
}

// register answers with what was accepted, which RFC 7591 lets differ from what was asked.
func (s server) register(c echo.Context) error {
	body, err := web.ReadBody(c, maxBodyBytes)
	if err != nil {
		return err
	}
	client, err := web.Decode[platform.Client](body)
	if err != nil {
		return err
	}
	if client, err = s.core.RegisterClient(c.Request().Context(), s.principal(c), client); err != nil {
		return err
	}
	return web.JSON(c, http.StatusCreated, oauthex.ClientRegistrationResponse{
		ClientID: client.ID,
		ClientRegistrationMetadata: oauthex.ClientRegistrationMetadata{
			ClientName: client.Name, RedirectURIs: client.RedirectURIs,
			TokenEndpointAuthMethod: noSecret, GrantTypes: grantTypes, ResponseTypes: responseTypes,
		},
	})
}

func (s server) token(c echo.Context) error {
	body, err := web.ReadBody(c, maxBodyBytes)
	if err != nil {
		return err
	}
	form, err := url.ParseQuery(string(body))
	if err != nil || web.Repeats(form) {
		return envelope.Invalid("The body must be a form that has each parameter once.")
	}
	// Some libraries name even a client that has no secret in Basic authentication.
	user, _, _ := c.Request().BasicAuth()
	user, _ = url.QueryUnescape(user) // A name that is not escaped well is no name.
	tokens, err := s.core.ExchangeToken(c.Request().Context(), s.principal(c), platform.TokenRequest{
		GrantType: form.Get("grant_type"), ClientID: cmp.Or(form.Get("client_id"), user), Resource: form.Get("resource"),
		Code: form.Get("code"), CodeVerifier: form.Get("code_verifier"), RedirectURI: form.Get("redirect_uri"),
		RefreshToken: form.Get("refresh_token"),
	})
	if err != nil {
		return err
	}
	return web.JSON(c, http.StatusOK, tokens)
}
