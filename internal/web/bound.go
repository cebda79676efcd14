package web

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/slots"
)

// NewServer returns a server with a deadline on every read and write. A
// handler that streams or waits moves them with [http.ResponseController].
func NewServer(handler http.Handler) *http.Server {
	return &http.Server{
		Handler:        handler,
		ReadTimeout:    10 * time.Second,
		WriteTimeout:   30 * time.Second,
		IdleTimeout:    2 * time.Minute,
		MaxHeaderBytes: 32 << 10,
		// "OPTIONS *" gets a request id and an error like anything else.
		DisableGeneralOptionsHandler: true,
	}
}

// AllowTime gives a slow answer that long, and a margin, to be written.
func AllowTime(c echo.Context, d time.Duration) {
	// Only a handler that is called in this process has no deadline to move.
	_ = http.NewResponseController(c.Response().Writer).SetWriteDeadline(time.Now().Add(d + 10*time.Second))
}

const (
	// routePlaces is few, because most requests queue for a database connection,
	// and all of one route's may be ahead of another's.
	routePlaces = 64
	// routeRoom bounds a route's requests, those in progress and those that wait.
	routeRoom = 8192
	// routePatience is how long a request may wait for a place.
	routePatience = 8 * time.Second
)

// Bound limits a listener's short requests. Each route has places of its own, so
// that one which is flooded or slow leaves the others alone, and peers who compete
// for a route's places take turns.
type Bound struct {
	Proxies Proxies
	// MaxBodyBytes is at least the most that a route reads.
	MaxBodyBytes int64
	// Timeout is a request's deadline, from when it has a place. A caller who hangs
	// up does not cancel the work, which would cost a database connection.
	Timeout time.Duration
}

// Route returns the middleware for one route or tool. Call it anew for each.
func (b Bound) Route() echo.MiddlewareFunc { return b.Places(routePlaces) }

// Places is [Bound.Route] with another number of places. A route whose requests
// share their trips to the database can have many more.
func (b Bound) Places(n int) echo.MiddlewareFunc {
	queue := slots.NewQueue(n, slots.NewAnonymous(routeRoom), routePatience)
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			request := c.Request()
			if err := b.awaitBody(request); err != nil {
				return err
			}
			peer := slots.Caller{Name: b.Proxies.Peer(request)}
			if err := queue.Take(request.Context(), peer); err != nil {
				return envelope.Busy("The server is overloaded. Retry shortly.", err)
			}
			defer queue.Release(peer)
			ctx, cancel := context.WithTimeout(context.WithoutCancel(request.Context()), b.Timeout)
			defer cancel()
			c.SetRequest(request.WithContext(ctx))
			return next(c)
		}
	}
}

// awaitBody reads the body into memory, so that a caller who sends slowly holds
// no place meanwhile. Refusing one that is too large is left to the route.
func (b Bound) awaitBody(r *http.Request) error {
	if r.ContentLength == 0 || r.ContentLength > b.MaxBodyBytes {
		return nil
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, b.MaxBodyBytes+1))
	if err != nil {
		return errBrokenBody
	}
	r.Body = struct {
		io.Reader
		io.Closer
	}{bytes.NewReader(body), r.Body}
	return nil
}
