package gate

import (
	"net/url"
	"regexp"
	"strings"
	"unicode"
)

// splitPath divides the escaped path /v1/{slug}{rest}.
func splitPath(escaped string) (slug, rest string) {
	slug = strings.TrimPrefix(escaped, "/v1/")
	if i := strings.IndexByte(slug, '/'); i >= 0 {
		return slug[:i], slug[i:]
	}
	return slug, ""
}

var escape = regexp.MustCompile(`%[0-9A-Fa-f]{2}`)

// maxDecodings is more layers of servers than an upstream will have.
const maxDecodings = 4

// climbs reports whether any server could read an escaped path as leaving its
// base. Some decode twice, take a backslash for a slash, or drop what follows a
// semicolon, so the path is judged as the laxest of them would read it.
func climbs(escaped string) bool {
	path, err := url.PathUnescape(escaped)
	if err != nil || strings.ContainsFunc(path, unicode.IsControl) {
		return true
	}
	for i := 0; strings.Contains(path, "%") && escape.MatchString(path); i++ {
		if i == maxDecodings {
			return true
		}
		path = escape.ReplaceAllStringFunc(path, func(escaped string) string {
			decoded, _ := url.PathUnescape(escaped) // The pattern is that of a valid escape.
			return decoded
		})
	}
	for segment := range strings.SplitSeq(strings.ReplaceAll(path, `\`, "/"), "/") {
		if name, _, _ := strings.Cut(segment, ";"); strings.TrimSpace(name) == ".." {
			return true
		}
	}
	return false
}

// target returns the upstream's URL for the rest of a caller's path, which does
// not climb. Its escapes and the query are passed on as they came.
func (u *upstream) target(rest, query string) *url.URL {
	target := *u.base
	target.RawPath, target.RawQuery = u.base.EscapedPath()+rest, query
	if target.RawPath == "" {
		target.RawPath = "/"
	}
	target.Path, _ = url.PathUnescape(target.RawPath) // climbs has unescaped it.
	return &target
}

// place is where a Location points.
type place int

const (
	elsewhere place = iota
	// inProduct can be reached through the gate.
	inProduct
	// behindGate is on the upstream's host but outside the product, so callers can
	// neither reach it nor be told of it.
	behindGate
)

// publish returns a Location as callers must see it, in answer to a request for from.
func (u *upstream) publish(from *url.URL, location string) (string, place) {
	to, err := from.Parse(location)
	if err != nil {
		return "", behindGate
	}
	if within(to.String(), u.public) {
		return location, inProduct
	}
	if !strings.EqualFold(to.Hostname(), u.base.Hostname()) || to.Port() != u.base.Port() && hasOwnPort(to, u.base) {
		return location, elsewhere
	}
	to.Scheme, to.Host, to.User = u.base.Scheme, u.base.Host, nil
	if base := u.base.String(); within(to.String(), base) {
		return u.public + strings.TrimPrefix(to.String(), base), inProduct
	}
	return "", behindGate
}

// hasOwnPort reports whether either URL names a port other than the web's own two.
func hasOwnPort(urls ...*url.URL) bool {
	for _, u := range urls {
		if port := u.Port(); port != "" && port != "80" && port != "443" {
			return true
		}
	}
	return false
}

func within(address, base string) bool {
	rest, ok := strings.CutPrefix(address, base)
	return ok && (rest == "" || strings.ContainsAny(rest[:1], "/?#"))
}
