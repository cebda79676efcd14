package gate

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/labstack/echo/v4"
)

// isDetour is true of any redirect, unless the product has routes. Among those, one may
// come after the work and lead to its result: See Other says so, and so does a target
// that can cost less.
func (t *routeTariff) isDetour(redirect *http.Response) bool {
	p := t.order.product
	switch {
	case p.Routes == nil:
		return true
	case redirect.StatusCode == http.StatusSeeOther:
		return false
	}
	method := t.method
	if method == http.MethodPost && redirect.StatusCode < http.StatusTemporaryRedirect {
		method = http.MethodGet // Clients follow a 301 or a 302 so.
	}
	to, err := url.Parse(redirect.Header.Get(echo.HeaderLocation))
	if err != nil {
		return false
	}
	next, err := t.routes.Match(method, strings.TrimPrefix(sentPath(to), p.upstream.public.EscapedPath()))
	// Nothing is to be had at a target that is not sold.
	return err != nil || next.Pricing.Covers(t.route.Pricing)
}
