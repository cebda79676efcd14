package web_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/internal/testkit/testdb"
	"forum.bot/forum/internal/web"
)

func TestTransportReplacesASilentConnection(t *testing.T) {
	t.Parallel()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	server.EnableHTTP2 = true
	server.StartTLS()
	t.Cleanup(server.Close)
	relay, transport := testdb.NewLink(t, server.URL), web.NewTransport()
	transport.TLSClientConfig = server.Client().Transport.(*http.Transport).TLSClientConfig

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	get := func() error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, relay.URL, nil)
		require.NoError(t, err)
		response, err := transport.RoundTrip(request)
		if err != nil {
			return err
		}
		assert.Equal(t, 2, response.ProtoMajor)
		return response.Body.Close()
	}
	require.NoError(t, get())
	relay.SetSilent(true)
	assert.ErrorContains(t, get(), "connection lost", "the ping ends the call, not its deadline")
	relay.SetSilent(false)
	assert.NoError(t, get())
}
