package catalogue

import (
	"net/http"
	"strings"
)

// pattern is a route's Match, taken apart.
type pattern struct {
	route *Route
	// method is empty for any method.
	method string
	// parts are the segments, less a final {name...}, which sets hasRest. A final
	// {$} is an empty literal.
	parts   []part
	hasRest bool
	// shape has a letter for each segment. Of two patterns that match one path, the
	// more specific has the shape that sorts first.
	shape string
}

// part is a literal segment, or else a {name}.
type part struct {
	segment
	wild bool
}

// The letters of a shape, from the most specific.
const (
	literalShape = "a"
	wildShape    = "b"
	restShape    = "c"
)

// newPattern takes a pattern that [http.ServeMux] has accepted.
func newPattern(match string, route *Route) pattern {
	method, path := splitPattern(match)
	p := pattern{route: route, method: method}
	for text := range strings.SplitSeq(path[1:], "/") {
		switch {
		case text == "" || strings.HasSuffix(text, "...}"):
			p.hasRest, p.shape = true, p.shape+restShape
		case text == "{$}":
			p.parts = append(p.parts, part{})
		case text[0] == '{':
			p.parts, p.shape = append(p.parts, part{wild: true}), p.shape+wildShape
		default:
			p.parts, p.shape = append(p.parts, part{segment: newSegment(text)}), p.shape+literalShape
		}
	}
	return p
}

func (p *pattern) allows(method string) bool {
	return p.method == "" || p.method == method || p.method == http.MethodGet && method == http.MethodHead
}

// methodCount returns how many methods the pattern allows.
func (p *pattern) methodCount() (n int) {
	for _, method := range Methods {
		if p.allows(method) {
			n++
		}
	}
	return n
}

func (p *pattern) matchesAll() bool { return p.shape == restShape && p.method == "" }

// matches reports whether every server would match the path to this pattern.
func (p *pattern) matches(path []segment) bool {
	if len(path) < len(p.parts) || p.hasRest != (len(path) > len(p.parts)) {
		return false
	}
	for i := range p.parts {
		part, got := &p.parts[i], &path[i]
		if part.wild && got.text == "" || !part.wild && (got.text != part.text || got.disguised && !part.disguised) {
			return false
		}
	}
	return true
}

// resembles reports whether a lenient server might match the path to this pattern:
// one that ignores case, a trailing slash, and a suffix such as .json.
func (p *pattern) resembles(path []segment) bool {
	parts := p.parts
	if last := len(parts) - 1; last >= 0 && parts[last] == (part{}) {
		parts = parts[:last]
	}
	if last := len(path) - 1; path[last].text == "" {
		path = path[:last]
	}
	if len(path) == len(parts)+1 && strings.HasPrefix(path[len(parts)].folded, ".") {
		path = path[:len(parts)] // The suffix follows a trailing slash.
	}
	if len(path) < len(parts) || !p.hasRest && len(path) > len(parts) {
		return false
	}
	for i := range parts {
		if parts[i].wild {
			continue
		}
		suffix, found := strings.CutPrefix(path[i].folded, parts[i].folded)
		if !found || suffix != "" && (suffix[0] != '.' || i < len(path)-1) {
			return false
		}
	}
	return true
}
