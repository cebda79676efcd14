//go:build faults

package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/testkit/apitest"
)

// This cache keeps all that it is allowed to, by the URL alone.
const nginxConfig = `daemon off; master_process off; pid pid; events {}
http {
	access_log off; client_body_temp_path body; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
	proxy_cache_path cache keys_zone=answers:1m;
	server {
		listen %s;
		location / {
			proxy_pass %s; proxy_cache answers; proxy_cache_valid any 1h; proxy_ignore_headers Vary;
			add_header Cache-Status $upstream_cache_status always;
		}
	}
}`

func TestFaultCacheKeepsNoAnswer(t *testing.T) {
	t.Parallel()
	n := newDeployment(t, catalogue(t, proxied(t, "dear", 600, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Cache-Control", "public, max-age=600, s-maxage=600")
		w.Header().Set("Expires", "Fri, 01 Jan 2100 00:00:00 GMT")
		w.Header().Set("X-Accel-Expires", "600")
		fmt.Fprint(w, "the goods")
	}))).node().start()
	addr := freeAddr(t)
	nginx := newDaemon(t, addr, "nginx", "-p", ".", "-c", "nginx.conf", "-e", "stderr")
	nginx.write("nginx.conf", fmt.Sprintf(nginxConfig, addr, n.Gate.URL))
	nginx.start()
	stranger := apitest.Plain(t, "http://"+addr)
	stranger.Get("/openapi.json")
	assert.Equal(t, "HIT", stranger.Get("/openapi.json").Header.Get("Cache-Status"), "the cache works")

	buyer := stranger.With("X-Api-Key", n.signUp().Key.Secret)
	buyer.Get("/v1/dear/x").Want(http.StatusOK)
	stranger.Get("/v1/dear/x").WantError(envelope.InvalidKey)
	buyer.Get("/v1/dear/x").WantError(envelope.InsufficientCredits)
	stranger.Get("/v1/dear/x").WantError(envelope.InvalidKey)
}
