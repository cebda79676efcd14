// Package web is what the listeners have in common: a router whose every
// answer, routed or not, has a request id, a log line and a metric, and whose
// every error goes to one renderer; strict JSON; and the caller's address.
package web

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"runtime/debug"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/labstack/echo/v4"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/internal/batch"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/requestid"
)

// Options describes one listener.
type Options struct {
	// Name labels the listener's log lines and metrics.
	Name string
	// SpecURL is where a caller who is lost finds the routes.
	SpecURL string
	Log     *slog.Logger
	// Render answers with an error in the listener's own shape. The router's
	// own refusals are [envelope.Error] values: not_found, and invalid_params
	// for a wrong method or an address that is not text.
	Render func(echo.Context, error) error
}

// NewRouter returns a router with no routes yet.
func NewRouter(options Options) *echo.Echo {
	e := echo.New()
	observer := newObserver(options.Name, options.Log)
	e.Use(func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(plain echo.Context) error {
			start, c := time.Now(), newLabelled(plain)
			defer c.recycle()
			assignRequestID(c, start)
			route, err := options.serve(c, next)
			aborted := errors.Is(err, http.ErrAbortHandler)
			if err != nil && !aborted && !c.Response().Committed {
				err = errors.Join(err, options.Render(c, Shed(err)))
			}
			observer.observe(c, route, start, err)
			if aborted {
				// Only a broken connection tells the caller that a stream is incomplete.
				panic(http.ErrAbortHandler)
			}
			return nil
		}
	})
	return e
}

// serve decides routing, before any handler can ask for a credential.
func (o *Options) serve(c echo.Context, next echo.HandlerFunc) (route string, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			if err, _ = cause.(error); !errors.Is(err, http.ErrAbortHandler) {
				err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
			}
		}
	}()
	route = c.Path()
	// A wildcard route carries someone else's addresses, and judges them itself.
	wildcard := strings.HasSuffix(route, "*")
	allow, wrongMethod := c.Get(echo.ContextKeyHeaderAllow).(string)
	switch {
	case route == "" || !wildcard && !fillsRoute(c.Request().URL, route):
		return "unrouted", envelope.New(envelope.NotFound, "There is no such path. Re-read %s, which lists every route.", o.SpecURL)
	case wrongMethod:
		allow = strings.TrimPrefix(allow, http.MethodOptions+", ")
		c.Response().Header().Set(echo.HeaderAllow, allow)
		return route, envelope.Invalid("This path does not serve %.20s. Use %s.", c.Request().Method, allow)
	case !wildcard && !isText(c.Request().URL):
		return route, envelope.Invalid("The path and query must be percent-encoded UTF-8, without NUL or a bare semicolon.")
	}
	return route, next(c)
}

// fillsRoute reports whether a path has one segment for each of its route's, and none of
// them is empty. Echo lets a parameter be empty, and the last one run on over slashes.
func fillsRoute(u *url.URL, route string) bool {
	path := cmp.Or(u.RawPath, u.Path) // As Echo reads it.
	return strings.Count(path, "/") == strings.Count(route, "/") && !strings.Contains(path, "//") &&
		strings.HasSuffix(path, "/") == strings.HasSuffix(route, "/")
}

// isText reports whether PostgreSQL could store every part of an address.
func isText(u *url.URL) bool {
	query, err := url.QueryUnescape(u.RawQuery)
	return err == nil && !strings.Contains(u.RawQuery, ";") && Storable(u.Path) && Storable(query)
}

// Storable reports whether s is valid UTF-8 without NUL, as PostgreSQL's text is.
func Storable(s string) bool { return utf8.ValidString(s) && !strings.Contains(s, "\x00") }

// Shed turns a full queue, wherever it was met, into a 503.
func Shed(err error) error {
	if errors.Is(err, batch.ErrOverloaded) {
		return envelope.Busy("The server is overloaded. Retry shortly.", err)
	}
	return err
}

// assignRequestID replaces whatever id the caller sent. The request gets it
// too, for the handlers and upstreams that see only that. A listener that is
// called through [Local] keeps the id of the outer request.
func assignRequestID(c echo.Context, now time.Time) {
	header := c.Response().Header()
	id := header[echo.HeaderXRequestID]
	if id == nil {
		id = []string{requestid.New(now).String()}
		header[echo.HeaderXRequestID] = id
	}
	c.Request().Header[echo.HeaderXRequestID] = id
}

// RequestID returns the id of the request being served.
func RequestID(c echo.Context) string { return c.Request().Header.Get(echo.HeaderXRequestID) }

// RenderEnvelope returns the renderer that answers with the envelope alone.
func RenderEnvelope(siteURL string) func(echo.Context, error) error {
	return func(c echo.Context, err error) error {
		status, body := Refuse(c, siteURL, err)
		return JSON(c, status, body)
	}
}

// Refuse sets the headers that go with an error, and returns the rest of the answer.
func Refuse(c echo.Context, siteURL string, err error) (int, apitypes.Error) {
	body := envelope.From(err).Body(siteURL, RequestID(c))
	status, header := envelope.Status(body.Code), c.Response().Header()
	if body.RetryAfter > 0 {
		header.Set(echo.HeaderRetryAfter, strconv.FormatInt(body.RetryAfter, 10))
	}
	if status == http.StatusUnauthorized {
		header.Set(echo.HeaderWWWAuthenticate, "Bearer")
	}
	return status, body
}

// Bearer returns the request's bearer credential, or "" if it has none.
func Bearer(header http.Header) string {
	scheme, credential, _ := strings.Cut(header.Get(echo.HeaderAuthorization), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(credential)
}

// Param returns a path parameter, decoded. Echo leaves it encoded when the
// caller has escaped more than was needed.
func Param(c echo.Context, name string) string {
	if c.Request().URL.RawPath == "" {
		return c.Param(name)
	}
	decoded, _ := url.PathUnescape(c.Param(name)) // The server has parsed the path already.
	return decoded
}

// Repeats reports whether a query or a form has some parameter more than once.
func Repeats(values url.Values) bool {
	for _, given := range values {
		if len(given) > 1 {
			return true
		}
	}
	return false
}
