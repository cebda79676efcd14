package web

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"forum.bot/forum/internal/envelope"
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

// Bound is middleware that sheds requests beyond a number in progress and gives
// the others a deadline. A caller who hangs up does not cancel the work, which
// would cost a database connection.
func Bound(concurrent int, timeout time.Duration) echo.MiddlewareFunc {
	slots := make(chan struct{}, concurrent)
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			select {
			case slots <- struct{}{}:
				defer func() { <-slots }()
			default:
				return envelope.Busy("The server is overloaded. Retry shortly.", nil)
			}
			ctx, cancel := context.WithTimeout(context.WithoutCancel(c.Request().Context()), timeout)
			defer cancel()
			request := c.Request().WithContext(ctx)
			if request.ContentLength != 0 {
				request.Body = &awaitedBody{request.Body, slots}
			}
			c.SetRequest(request)
			return next(c)
		}
	}
}

// awaitedBody gives its request's slot back while it waits for the caller, so
// that callers who send slowly cannot crowd the others out.
type awaitedBody struct {
	io.ReadCloser
	slots chan struct{}
}

func (b *awaitedBody) Read(p []byte) (int, error) {
	<-b.slots
	defer func() { b.slots <- struct{}{} }()
	return b.ReadCloser.Read(p)
}
