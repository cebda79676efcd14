// Package api serves Core as the platform's HTTP API, which openapi.json
// describes. Handlers decode, call one operation and encode.
package api

import (
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"forum.bot/forum"
	"forum.bot/forum/internal/web"
	"forum.bot/forum/platform"
)

const (
	// accountPlaces is large because account reads share their trips to the database.
	accountPlaces = 4096
	// requestTimeout leaves room for the Bridge's own deadline on the provider.
	requestTimeout = 12 * time.Second
)

type server struct {
	core    *platform.Core
	proxies web.Proxies
	gate    *gateClient
}

// New returns the api's router. Product calls made over MCP go to gateURL, which
// need not be the gate's public address.
func New(core *platform.Core, proxies web.Proxies, gateURL string) *echo.Echo {
	s := &server{core: core, proxies: proxies, gate: newGateClient(gateURL)}
	e := web.NewRouter(web.Options{Name: "api", SpecURL: core.Links.API + "/openapi.json", Log: core.Log, Render: web.RenderEnvelope(core.Links.Site)})
	e.Use(web.NoStore)
	bound := web.Bound{Proxies: proxies, MaxBodyBytes: maxBodyBytes, Timeout: requestTimeout}

	e.GET("/", s.index)
	e.GET("/healthz", web.Healthy)
	e.GET("/openapi.json", web.ServeSpec(forum.OpenAPI, "http://127.0.0.1:8080", core.Links.API))
	e.GET("/llms.txt", web.ServeText(core.LLMsText()))
	e.GET("/tos", s.terms, bound.Route())
	e.GET("/v1/products", s.products)
	e.GET("/v1/status", s.status, bound.Route())

	e.POST("/v1/accounts", s.signUp, bound.Route())
	e.GET("/v1/account", s.authed(s.account), bound.Places(accountPlaces))
	e.GET("/v1/account/usage", s.authed(s.usage), bound.Route())
	e.GET("/v1/account/events", s.authed(s.events), bound.Route())
	e.GET("/v1/operator/accounts/:account", s.authed(s.inspect), bound.Route())

	e.POST("/v1/account/verify", s.authed(s.verify), bound.Route())
	e.POST("/v1/account/topup", s.authed(s.topUp), bound.Route())
	e.GET("/v1/account/payments", s.authed(s.payments), bound.Route())
	e.GET("/v1/account/payments/:intent_id", s.authed(s.payment), bound.Route())

	e.GET("/v1/keys", s.authed(s.keys), bound.Route())
	e.POST("/v1/keys", s.authed(s.issueKey), bound.Route())
	e.DELETE("/v1/keys/:key_id", s.authed(s.revokeKey), bound.Route())
	e.POST("/v1/keys/:key_id/rotate", s.rotateKey, bound.Route())

	e.POST("/v1/login", s.requestLogin, bound.Route())
	e.POST("/v1/sessions", s.openSession, bound.Route())
	e.DELETE("/v1/session", s.authed(s.logOut), bound.Route())

	s.tools(bound).Mount(e)
	return e
}

// authed runs a handler for the holder of a key or a session.
func (s *server) authed(handler func(echo.Context, platform.Caller) error) echo.HandlerFunc {
	return func(c echo.Context) error {
		caller, err := s.core.Authenticate(c.Request().Context(), web.Bearer(c.Request().Header), web.RequestID(c))
		if err != nil {
			return err
		}
		return handler(c, caller)
	}
}

// ok answers a read.
func ok[T any](c echo.Context, value T, err error) error {
	if err != nil {
		return err
	}
	return web.JSON(c, http.StatusOK, value)
}

// created answers an operation that can be replayed.
func created[T any](c echo.Context, value T, replayed bool, err error) error {
	if err != nil {
		return err
	}
	if replayed {
		c.Response().Header().Set(web.HeaderReplayed, "true")
	}
	return web.JSON(c, http.StatusCreated, value)
}

// empty answers with no body.
func empty(c echo.Context, status int, err error) error {
	if err != nil {
		return err
	}
	return c.NoContent(status)
}
