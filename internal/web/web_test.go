package web_test

import (
	"bytes"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"

	"github.com/labstack/echo/v4"
	"github.com/stretchr/testify/assert"

	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/testkit/apitest"
	"forum.bot/forum/internal/web"
)

func newRouter(log *bytes.Buffer) *echo.Echo {
	return web.NewRouter(web.Options{Name: "test", Log: slog.New(slog.NewTextHandler(log, nil)), Render: web.RenderEnvelope("")})
}

func TestPanicIsAnEnvelopeAndALogLine(t *testing.T) {
	var log bytes.Buffer
	router := newRouter(&log)
	router.GET("/pay/:token", func(echo.Context) error { panic("the cause") })
	server := httptest.NewServer(router)
	body := apitest.Plain(t, server.URL).Get("/pay/hidden?also=hidden").WantError(envelope.InternalError)
	server.Close()

	assert.NotContains(t, body.Message, "the cause")
	assert.Contains(t, log.String(), "the cause")
	assert.Contains(t, log.String(), body.RequestID)
	assert.NotContains(t, log.String(), "hidden")
}

func TestPeer(t *testing.T) {
	trusted := web.Proxies{netip.MustParsePrefix("10.0.0.0/8")}
	for _, c := range []struct {
		socket    string
		forwarded []string
		want      string
	}{
		{"192.0.2.1:9", []string{"198.51.100.1"}, "192.0.2.1"},
		{"10.0.0.1:9", nil, "10.0.0.1"},
		{"10.0.0.1:9", []string{"203.0.113.9, 198.51.100.1 , 10.0.0.2"}, "198.51.100.1"},
		{"[::ffff:10.0.0.1]:9", []string{"203.0.113.9", "198.51.100.1:443"}, "198.51.100.1"},
		{"10.0.0.1:9", []string{"203.0.113.9, unknown"}, "10.0.0.1"},
		{"[2001:db8:0:1ff::1]:9", nil, "2001:db8:0:100::/56"},
	} {
		request := &http.Request{RemoteAddr: c.socket, Header: http.Header{"X-Forwarded-For": c.forwarded}}
		assert.Equal(t, c.want, trusted.Peer(request), c)
	}
}
