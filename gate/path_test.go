package gate

import (
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/catalogue"
)

var (
	climbing = []string{"/..", "/a/../../b", "/%2e%2E/b", "/.%2e%2fb", `/..\b`, "/..%5Cb", "/..;x/b", "/..%20/b", "/%252e%252e/b", "/%25252e./b", "/%25%32%65./b", "/%252%2565./b", "/..%3F", "/a%00", "/a%0d%0aX:1"}
	staying  = []string{"", "/", "/a/b.c", "/a..b/...", "/./a", "//other.example/a", "/a%2Fb", "/100%25", "/%ff", "/@a;b"}
)

func TestClimbs(t *testing.T) {
	for _, rest := range climbing {
		assert.True(t, catalogue.Climbs(rest), rest)
	}
	for _, rest := range staying {
		assert.False(t, catalogue.Climbs(rest), rest)
	}
}

// However often an upstream decodes a path that was let through, it stays under the base.
func FuzzPathStaysInProduct(f *testing.F) {
	for _, rest := range append(climbing, staying...) {
		f.Add(rest)
	}
	u := &upstream{base: &url.URL{Scheme: "http", Host: "upstream.example", Path: "/api"}}
	f.Fuzz(func(t *testing.T, typed string) {
		request, err := url.ParseRequestURI("/v1/weather" + typed)
		if err != nil {
			return
		}
		_, rest := splitPath(sentPath(request))
		if catalogue.Climbs(rest) {
			return
		}
		target, err := url.Parse(u.target(rest, "").String())
		require.NoError(t, err)
		require.Equal(t, "upstream.example", target.Host)
		require.Equal(t, "/api"+rest, target.EscapedPath())
		for seen := target.EscapedPath(); err == nil; {
			require.True(t, strings.HasPrefix(path.Clean(strings.ReplaceAll(seen, `\`, "/"))+"/", "/api/"), seen)
			if !strings.Contains(seen, "%") {
				break
			}
			seen, err = url.PathUnescape(seen)
		}
	})
}
