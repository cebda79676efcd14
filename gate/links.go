package gate

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/labstack/echo/v4"
)

// place is where an upstream's link points.
type place int

const (
	elsewhere place = iota
	// inProduct can be reached through the gate.
	inProduct
	// behindGate is on the upstream's host but outside the product, so callers can
	// neither reach it nor be told of it.
	behindGate
)

var (
	// link is one member of a Link header: its target and its parameters.
	link = regexp.MustCompile(`<([^>]*)>((?:[^",]|"(?:[^"\\]|\\.)*")*)`)
	// refresh is a Refresh header: its delay and its target.
	refresh = regexp.MustCompile(`(?i)^(\s*[\d.]+\s*[;,]\s*(?:url\s*=\s*)?)['"]?([^'"]+)`)
	anchor  = regexp.MustCompile(`(?i)\banchor="([^"]*)"`)
)

// publishLinks keeps the upstream's address out of the headers of its answer to a
// request for from. It returns where the answer redirects to, if it does.
func (u *upstream) publishLinks(from *url.URL, response *http.Response) (redirected place) {
	header := response.Header
	for _, name := range []string{echo.HeaderLocation, "Content-Location", "Operation-Location"} {
		if values := header[name]; len(values) > 0 {
			public, where := u.publish(from, values[0])
			setOrDrop(header, name, public)
			if name == echo.HeaderLocation && response.StatusCode/100 == 3 {
				redirected = where
			}
		}
	}
	if parts := refresh.FindStringSubmatch(header.Get("Refresh")); parts != nil {
		public, where := u.publish(from, parts[2])
		if header.Set("Refresh", parts[1]+public); where == behindGate {
			header.Del("Refresh")
		}
	}
	if values := header["Link"]; len(values) > 0 {
		setOrDrop(header, "Link", u.publishLinkHeader(from, strings.Join(values, ", ")))
	}
	return redirected
}

func setOrDrop(header http.Header, name, value string) {
	if header.Set(name, value); value == "" {
		header.Del(name)
	}
}

func (u *upstream) publishLinkHeader(from *url.URL, value string) string {
	var members []string
	for _, parts := range link.FindAllStringSubmatch(value, -1) {
		public, where := u.publish(from, parts[1])
		parameters := anchor.ReplaceAllStringFunc(parts[2], func(parameter string) string {
			context, _ := u.publish(from, anchor.FindStringSubmatch(parameter)[1])
			return `anchor="` + context + `"`
		})
		if where != behindGate {
			members = append(members, "<"+public+">"+parameters)
		}
	}
	return strings.Join(members, ", ")
}

// publish returns a link as callers must see it, or "" if they must not.
func (u *upstream) publish(from *url.URL, reference string) (string, place) {
	to, err := from.Parse(strings.TrimSpace(reference))
	if err != nil {
		return "", behindGate
	}
	onGate := sameServer(to, u.public)
	if !onGate && !sameServer(to, u.base) && !strings.EqualFold(to.Host, u.headers.Get("Host")) {
		return reference, elsewhere
	}

	// The upstream is told the gate's host and the product's prefix, and may have used
	// both, either or neither.
	path, base, prefix := sentPath(to), u.base.EscapedPath(), u.public.EscapedPath()
	roots := []string{prefix + base, base, prefix}
	if onGate || base == "" {
		roots = []string{prefix + base, prefix, base}
	}
	if onGate && !isUnder(path, prefix) && u.isOnGate(path) {
		return reference, elsewhere
	}
	for _, root := range roots {
		if isUnder(path, root) {
			ending := url.URL{RawQuery: to.RawQuery, Fragment: to.Fragment, RawFragment: to.RawFragment}
			return u.public.String() + strings.TrimPrefix(path, root) + ending.String(), inProduct
		}
	}
	if onGate {
		return reference, elsewhere
	}
	return "", behindGate
}

// sameServer takes the web's own two ports for one, since an upstream behind a TLS
// proxy often has its scheme wrong.
func sameServer(a, b *url.URL) bool {
	isUsual := func(port string) bool { return port == "" || port == "80" || port == "443" }
	return strings.EqualFold(a.Hostname(), b.Hostname()) && (a.Port() == b.Port() || isUsual(a.Port()) && isUsual(b.Port()))
}

func isUnder(path, root string) bool {
	rest, ok := strings.CutPrefix(path, root)
	return ok && (rest == "" || rest[0] == '/')
}
