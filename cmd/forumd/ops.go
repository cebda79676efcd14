package main

import (
	"context"
	"net/http"
	"net/http/pprof"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/web"
	"forum.bot/forum/migrations"
)

const readinessTimeout = 2 * time.Second

func (n *node) opsHandler() http.Handler {
	e := web.NewRouter(web.Options{Name: "ops", SpecURL: "docs/operations.md", Log: n.log, Render: web.RenderEnvelope(n.config.site.url)})
	e.GET("/healthz", web.Healthy)
	e.GET("/readyz", n.ready)
	e.GET("/metrics", echo.WrapHandler(promhttp.Handler()))
	// The command line, which can hold secrets, is left out.
	e.GET("/debug/pprof/profile", echo.WrapHandler(http.HandlerFunc(pprof.Profile)))
	e.GET("/debug/pprof/*", echo.WrapHandler(http.HandlerFunc(pprof.Index)))
	return e
}

// ready says whether a load balancer should send this node traffic.
func (n *node) ready(c echo.Context) error {
	if n.stopping.Load() {
		return envelope.Busy("The node is stopping.", nil)
	}
	// A prober that hangs up must not cancel the query, which would cost a connection.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.Request().Context()), readinessTimeout)
	defer cancel()
	if err := migrations.Check(ctx, n.pools.probe); err != nil {
		return envelope.Busy("The database is not ready.", err)
	}
	if n.gate != nil {
		if err := n.gate.Ready(); err != nil {
			return envelope.Busy("The gate cannot check keys, or cannot record charges.", err)
		}
	}
	return web.Healthy(c)
}
