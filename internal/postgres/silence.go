package postgres

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
)

const (
	// suspectAfter is how long a connection waits before its host is probed.
	suspectAfter = time.Second
	// probeTimeout is how long the host then has to show that it is there.
	probeTimeout = 3 * time.Second
)

var errSilent = errors.New("the host has stopped answering")

// hosts dials for one pool, and gives up on a host that has gone silent.
//
// A host that loses its power or its network closes nothing. Left to themselves,
// its connections would each wait out a deadline and then hold their place in the
// pool while they said goodbye, and every new one would try that host first.
type hosts struct {
	mu     sync.Mutex
	byAddr map[string]*host
}

// host is one address of the database.
type host struct {
	network, addr string
	probing       atomic.Bool
	life          atomic.Pointer[life]
}

// life ends when its host is found silent, and takes the host's connections with it.
type life struct {
	context.Context
	end context.CancelFunc
}

func (hs *hosts) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	hs.mu.Lock()
	h := hs.byAddr[addr]
	if h == nil {
		h = &host{network: network, addr: addr}
		h.revive()
		hs.byAddr[addr] = h
	}
	hs.mu.Unlock()
	return h.dial(ctx)
}

func (h *host) revive() {
	ctx, end := context.WithCancel(context.Background())
	h.life.Store(&life{ctx, end})
}

func (h *host) dial(ctx context.Context) (net.Conn, error) {
	alive := h.life.Load()
	if alive.Err() != nil {
		go h.probe()
		return nil, errSilent
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(alive, cancel)()
	suspicion := time.AfterFunc(suspectAfter, h.probe)
	defer suspicion.Stop()

	conn, err := new(net.Dialer).DialContext(ctx, h.network, h.addr)
	if err != nil {
		return nil, err
	}
	return &watchedConn{Conn: conn, suspicion: suspicion, forget: context.AfterFunc(alive, func() { conn.Close() })}, nil
}

// probe finds out whether the host is silent. One runs at a time.
func (h *host) probe() {
	if !h.probing.CompareAndSwap(false, true) {
		return
	}
	defer h.probing.Store(false)
	failure, failed := errors.AsType[net.Error](h.knock())
	switch alive, silent := h.life.Load(), failed && failure.Timeout(); {
	case silent && alive.Err() == nil:
		slog.Error("a database host has stopped answering, so its connections are closed", "host", h.addr)
		alive.end()
	case !silent && alive.Err() != nil:
		h.revive()
	}
}

// knock asks whether the server speaks TLS. PostgreSQL and PgBouncer answer that
// without a login or a free connection, so being busy does not look like silence.
func (h *host) knock() error {
	deadline := time.Now().Add(probeTimeout)
	conn, err := (&net.Dialer{Deadline: deadline}).DialContext(context.Background(), h.network, h.addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	frontend := pgproto3.NewFrontend(conn, conn)
	frontend.Send(new(pgproto3.SSLRequest))
	if err := errors.Join(conn.SetDeadline(deadline), frontend.Flush()); err != nil {
		return err
	}
	_, err = conn.Read(make([]byte, 1))
	return err
}

// watchedConn has its host probed when an answer is slow to come.
type watchedConn struct {
	net.Conn
	suspicion *time.Timer
	forget    func() bool
}

func (c *watchedConn) Read(p []byte) (int, error) {
	c.suspicion.Reset(suspectAfter)
	defer c.suspicion.Stop()
	return c.Conn.Read(p)
}

func (c *watchedConn) Close() error {
	c.forget()
	return c.Conn.Close()
}
