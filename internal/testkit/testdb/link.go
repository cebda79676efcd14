package testdb

import (
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// Link is a TCP relay to a database, which a test can break.
type Link struct {
	// URL reaches the database through the link.
	URL string

	down     atomic.Bool
	silent   atomic.Bool
	loseNext atomic.Int64
	conns    sync.Map // of net.Conn
}

// NewLink relays to the database at databaseURL until the test ends.
func NewLink(t testing.TB, databaseURL string) *Link {
	t.Helper()
	target, err := url.Parse(databaseURL)
	require.NoError(t, err)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	through := *target
	through.Host = listener.Addr().String()

	link := &Link{URL: through.String()}
	t.Cleanup(func() {
		listener.Close()
		link.Cut()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go link.relay(client, target.Host)
		}
	}()
	return link
}

// Cut breaks every open connection. New ones work.
func (l *Link) Cut() {
	for key := range l.conns.Range {
		if conn, ok := key.(net.Conn); ok {
			conn.Close()
		}
	}
}

// SetDown breaks every connection and refuses new ones, or ends that.
func (l *Link) SetDown(down bool) {
	l.down.Store(down)
	if down {
		l.Cut()
	}
}

// SetSilent has the link answer nothing and close nothing, like a host without
// power, or lets new connections work again.
func (l *Link) SetSilent(silent bool) { l.silent.Store(silent) }

// LoseReplies drops the database's next n replies, each with its connection. A
// statement so answered has taken effect, and its sender cannot know.
func (l *Link) LoseReplies(n int) { l.loseNext.Store(int64(n)) }

func (l *Link) relay(client net.Conn, target string) {
	defer client.Close()
	l.conns.Store(client, nil)
	defer l.conns.Delete(client)
	defer func() {
		if l.silent.Load() {
			_, _ = io.Copy(io.Discard, client)
		}
	}()
	if l.down.Load() || l.silent.Load() {
		return
	}
	database, err := net.Dial("tcp", target) //nolint:noctx // Loopback answers at once.
	if err != nil {
		return
	}
	go func() {
		defer database.Close()
		_, _ = io.Copy(database, client)
	}()
	buf := make([]byte, 32<<10)
	for {
		n, err := database.Read(buf)
		if err != nil || l.silent.Load() || l.loseNext.Add(-1) >= 0 {
			return
		}
		if _, err := client.Write(buf[:n]); err != nil {
			return
		}
	}
}
