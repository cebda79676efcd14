package e2e

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/mccutchen/go-httpbin/v2/httpbin"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/internal/testkit/apitest"
)

// withoutTheConnection drops, from each JSON object that httpbin has echoed a
// request in, the members that tell where that came from.
func withoutTheConnection(t *testing.T, response *apitest.Response) string {
	var kept strings.Builder
	for in := jsontext.NewDecoder(strings.NewReader(string(response.Body))); in.PeekKind() == '{'; {
		var object map[string]jsontext.Value
		if json.UnmarshalDecode(in, &object) != nil {
			break
		}
		for _, name := range []string{"headers", "origin", "url"} {
			delete(object, name)
		}
		require.NoError(t, json.MarshalWrite(&kept, object, json.Deterministic(true)))
	}
	if kept.Len() == 0 {
		return string(response.Body)
	}
	return kept.String()
}

func TestHTTPBinAnswersThroughTheGateAsItDoesDirectly(t *testing.T) {
	t.Parallel()
	bin := httpbin.New().Handler()
	server := httptest.NewServer(bin)
	defer server.Close()
	n := newDeployment(t, catalogue(t, proxied(t, "bin", 1, bin.ServeHTTP))).node().start()
	product := n.Gate.URL + "/v1/bin"
	direct, gate := apitest.Plain(t, server.URL), apitest.Plain(t, product).As(n.signUp().Key.Secret)

	for _, call := range []struct{ line, header, body string }{
		{line: "GET /get?a=1&a=2&b=%20%2F&c"}, {line: "HEAD /get"}, {line: "OPTIONS /get"}, {line: "GET /anything/a%2Fb/caf%C3%A9;x=1"}, {line: "DELETE /get"},
		{line: "POST /post", body: `{"é": [1, 2]}`}, {line: "PUT /put", header: "Content-Type: application/x-www-form-urlencoded", body: "a=1&b=+"},
		{line: "PATCH /patch", header: "Content-Type: text/plain", body: strings.Repeat("large ", 100_000)}, {line: "DELETE /delete", body: "{}"},
		{line: "GET /status/201"}, {line: "GET /status/204"}, {line: "GET /status/304"}, {line: "GET /status/404"}, {line: "GET /status/418"}, {line: "GET /status/429"},
		{line: "GET /redirect/2"}, {line: "GET /absolute-redirect/2"}, {line: "GET /relative-redirect/1"}, {line: "GET /redirect-to?url=https://example.com/&status_code=307"},
		{line: "GET /gzip"}, {line: "GET /deflate", header: "Accept-Encoding: identity"}, {line: "GET /encoding/utf8"}, {line: "GET /image/png"}, {line: "GET /xml"},
		{line: "GET /bytes/100000?seed=1"}, {line: "GET /stream-bytes/100000?seed=1&chunk_size=999"}, {line: "GET /stream/20"},
		{line: "GET /drip?duration=200ms&numbytes=4&delay=50ms"}, {line: "GET /range/1000", header: "Range: bytes=10-19"},
		{line: "GET /etag/a"}, {line: "GET /etag/a", header: `If-None-Match: "a"`}, {line: "GET /etag/a", header: `If-Match: "b"`},
		{line: "GET /cache/60"}, {line: "GET /response-headers?X-Own=1&X-Own=2"}, {line: "GET /trailers?X-Sum=1"}, {line: "GET /cookies/set?a=1"},
		{line: "GET /user-agent", header: "User-Agent: agent/1"},
	} {
		method, path, _ := strings.Cut(call.line, " ")
		send := func(client *apitest.Client) *apitest.Response {
			if name, value, ok := strings.Cut(call.header, ": "); ok {
				client = client.With(name, value)
			}
			return client.Do(method, path, call.body)
		}
		want, got := send(direct), send(gate)
		assert.Equal(t, want.Status, got.Status, call.line)
		assert.Equal(t, want.Trailer, got.Trailer, call.line)
		if path != "/deflate" {
			assert.Equal(t, withoutTheConnection(t, want), withoutTheConnection(t, got), call.line)
		}

		// These are the changes that docs/proxy.md lists.
		if location := strings.TrimPrefix(want.Header.Get("Location"), server.URL); strings.HasPrefix(location, "/") {
			want.Header.Set("Location", product+location)
		}
		assert.True(t, strings.HasPrefix(got.Header.Get("Cache-Control"), "private"), call.line)
		for _, header := range []http.Header{want.Header, got.Header} {
			for name := range header {
				if strings.HasPrefix(name, "Access-Control-") || strings.HasPrefix(name, "Forum-") {
					delete(header, name)
				}
			}
			for _, name := range []string{"Cache-Control", "Vary", "Set-Cookie", "X-Request-Id", "Date", "Last-Modified", "Content-Length"} {
				delete(header, name)
			}
		}
		assert.Equal(t, want.Header, got.Header, call.line)
	}
}
