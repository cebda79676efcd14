package gate

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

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

var escape = regexp.MustCompile(`%[0-9A-Fa-f]{2}`)

// unescapeLaxly decodes the valid escapes, and leaves the rest.
func unescapeLaxly(text string) string {
	if !strings.Contains(text, "%") {
		return text
	}
	return escape.ReplaceAllStringFunc(text, func(escaped string) string {
		decoded, _ := url.PathUnescape(escaped) // The pattern is that of a valid escape.
		return decoded
	})
}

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
		path = unescapeLaxly(path)
	}
	for segment := range strings.SplitSeq(strings.ReplaceAll(path, `\`, "/"), "/") {
		if name, _, _ := strings.Cut(segment, ";"); strings.TrimSpace(name) == ".." {
			return true
		}
	}
	return false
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
	target.Path, _ = url.PathUnescape(target.RawPath) // climbs has unescaped it.
	return &target
}

func withoutKeys(query string) string {
	holdsKey := func(text string) bool { return entitlement.ContainsKey(unescapeLaxly(text)) }
	if !holdsKey(query) {
		return query
	}
	return strings.Join(slices.DeleteFunc(strings.Split(query, "&"), holdsKey), "&")
}
