//go:build faults

package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/internal/testkit/testdb"
)

func TestFaultSlowClients(t *testing.T) {
	t.Parallel()
	const deafClients = 4
	abandoned := make(chan struct{}, deafClients)
	endless := proxied(t, "endless", 1, func(w http.ResponseWriter, _ *http.Request) {
		for chunk := make([]byte, 64<<10); ; {
			if _, err := w.Write(chunk); err != nil {
				abandoned <- struct{}{}
				return
			}
		}
	})
	l := startLoad(t, testdb.URL(t), endless)
	n, key := l.pair[0], l.customers()[0].Key.Secret
	head := func(line, bearer string) string {
		return fmt.Sprintf("%s HTTP/1.1\r\nHost: forum\r\nAuthorization: Bearer %s\r\nContent-Type: application/json\r\n", line, bearer)
	}
	const longBody = "Content-Length: 9999\r\n\r\n"

	var trickles sync.WaitGroup
	// There are more than the site and the board admit at once.
	for _, crowd := range []struct {
		listener, begun string
		size            int
	}{
		{"API", head("POST /v1/keys", key), 80},
		{"GATE", head("POST /service/v1/meter", l.serviceToken), 80},
		{"GATE", head("POST /v1/echo/hi", key), 40},
		{"BOARD", head("POST "+l.thread, ""), 80},
		{"SITE", head("POST /login", ""), 1100},
	} {
		for range crowd.size {
			slowHeaders, slowBody := begin(n, crowd.listener, crowd.begun+"X-Slow: "), begin(n, crowd.listener, crowd.begun+longBody)
			trickles.Go(func() { trickle(t, slowHeaders) })
			trickles.Go(func() { trickle(t, slowBody) })
		}
	}
	// These are never read from. Their calls were served, so they are charged.
	for range deafClients {
		begin(n, "GATE", head("GET /v1/endless/", key)+"\r\n")
	}
	l.customers()[0].otherSpend = deafClients

	l.awaitRecovery(time.Now())
	n.Site.Get("/").Want(http.StatusOK)
	l.end()
	assert.Zero(t, l.retries.Load(), "slow clients made others fail")
	trickles.Wait()
	for range deafClients {
		receive(t, abandoned)
	}
	l.check()
}

// begin sends the beginning of a request.
func begin(n *node, listener, text string) net.Conn {
	conn, err := new(net.Dialer).DialContext(n.t.Context(), "tcp", n.setting(listener+"_ADDR"))
	require.NoError(n.t, err)
	n.t.Cleanup(func() { conn.Close() })
	_, err = io.WriteString(conn, text)
	require.NoError(n.t, err)
	return conn
}

// trickle sends a byte a second, and expects the server to hang up.
func trickle(t *testing.T, conn net.Conn) {
	for range patience / time.Second {
		assert.NoError(t, conn.SetDeadline(time.Now().Add(time.Second)))
		_, _ = io.WriteString(conn, " ") // The read shows whether the connection lives.
		if _, err := io.Copy(io.Discard, conn); !os.IsTimeout(err) {
			return
		}
	}
	assert.Fail(t, "a slow client keeps its connection", conn.RemoteAddr())
}
