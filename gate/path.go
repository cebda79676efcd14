package gate

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"forum.bot/forum/catalogue"
	"forum.bot/forum/entitlement"
)

// sentPath returns a request's path with the escapes that it came with. Only what no
// URL may hold, such as a space or an é, is escaped as well. [url.URL.EscapedPath]
// would then start again from the decoded path, and turn a %2F into a slash.
func sentPath(u *url.URL) string {
	if u.RawPath == "" {
		return u.EscapedPath()
	}
	var path strings.Builder
	for _, c := range []byte(u.RawPath) {
		if c > ' ' && c < 0x7f && !strings.ContainsRune("\"#<>?\\^`{|}", rune(c)) {
			path.WriteByte(c)
		} else {
			fmt.Fprintf(&path, "%%%02X", c)
		}
	}
	return path.String()
}

// splitPath divides the escaped path /v1/{slug}{rest}.
func splitPath(escaped string) (slug, rest string) {
	slug = strings.TrimPrefix(escaped, "/v1/")
	if i := strings.IndexByte(slug, '/'); i >= 0 {
		return slug[:i], slug[i:]
	}
	return slug, ""
}

// target returns the upstream's URL for the rest of a caller's path, which does
// not climb. Its escapes and the query are passed on as they came, but for any
// parameter that holds a key.
func (u *upstream) target(rest, query string) *url.URL {
	target := *u.base
	target.RawPath, target.RawQuery = u.base.EscapedPath()+rest, withoutKeys(query)
	if target.RawPath == "" {
		target.RawPath = "/"
	}
	target.Path, _ = url.PathUnescape(target.RawPath) // The check for climbing has unescaped it.
	return &target
}

func withoutKeys(query string) string {
	holdsKey := func(text string) bool { return entitlement.ContainsKey(catalogue.Unescape(text)) }
	if !holdsKey(query) {
		return query
	}
	return strings.Join(slices.DeleteFunc(strings.Split(query, "&"), holdsKey), "&")
}
