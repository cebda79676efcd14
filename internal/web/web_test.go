package web_test

import (
	"bytes"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"
	"time"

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

func TestBoundSheds(t *testing.T) {
	router := newRouter(new(bytes.Buffer))
	server := httptest.NewServer(router)
	defer server.Close()
	client := apitest.Plain(t, server.URL)
	router.GET("/", func(c echo.Context) error {
		client.Get("/").WantError(envelope.Unavailable)
		return c.NoContent(http.StatusNoContent)
	}, web.Bound(1, time.Minute))
	client.Get("/").Want(http.StatusNoContent)
	client.Get("/").Want(http.StatusNoContent)
}

func TestBoundDoesNotCountABodyThatIsAwaited(t *testing.T) {
	router := newRouter(new(bytes.Buffer))
	router.POST("/", func(c echo.Context) error {
		_, err := web.ReadBody(c, 100)
		return err
	}, web.Bound(1, time.Minute))
	status := func(body io.Reader) int {
		answer := httptest.NewRecorder()
		router.ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", body))
		return answer.Code
	}
	body, sender := io.Pipe()
	slow := make(chan int)
	go func() { slow <- status(body) }()
	_, err := sender.Write([]byte("{"))
	assert.NoError(t, err)

	assert.Eventually(t, func() bool { return status(nil) == http.StatusOK }, time.Minute, time.Millisecond)
	sender.Close()
	assert.Equal(t, http.StatusOK, <-slow)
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
