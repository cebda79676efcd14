package gate

import (
	"net/http"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"forum.bot/forum/entitlement"
)

// headerSet is a set of header names in canonical form. A name that ends in a dash
// stands for all that begin with it.
type headerSet struct {
	names    map[string]bool
	prefixes []string
}

func newHeaderSet(names string) headerSet {
	set := headerSet{names: map[string]bool{}}
	for name := range strings.FieldsSeq(names) {
		if strings.HasSuffix(name, "-") {
			set.prefixes = append(set.prefixes, name)
		} else {
			set.names[name] = true
		}
	}
	return set
}

func (s headerSet) has(name string) bool {
	return s.names[name] || slices.ContainsFunc(s.prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// notFromCallers is what only the gate may tell an upstream: credentials, the
// connection, and what proxies say of the peer, the user and the original request.
// An upgraded connection would have no outcome to charge by.
var notFromCallers = newHeaderSet(`
	Forum- X-Request-Id Authorization Cookie Connection Upgrade Expect Origin Proxy Via
	Forwarded Forwarded-For X-Forwarded X-Forwarded- X-Original- X-Rewrite-Url X-Host X-Scheme X-Url-Scheme Front-End-Https
	Script-Name X-Script-Name X-Real-Ip Client-Ip X-Client-Ip True-Client-Ip X-Cluster-Client-Ip X-Originating-Ip X-Proxyuser-Ip
	Cf- Cloudfront- Fastly- Fly- X-Azure- X-Appengine- X-Envoy- X-Amzn-Oidc- X-Goog-Iap- X-Goog-Authenticated- X-Ms-Client-Principal
	X-Ms-Client-Principal- Remote- X-Remote- X-Auth-Request- X-Webauth- Client-Cert Client-Cert-Chain X-Client-Cert X-Ssl- Ssl-Client-`)

// notFromUpstreams is what only the gate may tell a caller or a proxy before it.
// Products share the gate's origin, so none may speak for it, nor have a shared
// cache keep an answer.
var notFromUpstreams = newHeaderSet(`
	Forum- Set-Cookie Set-Cookie2 Set-Login Www-Authenticate Via Alt-Svc Strict-Transport-Security Public-Key-Pins Expect-Ct Clear-Site-Data
	Nel Report-To Reporting-Endpoints Accept-Ch Critical-Ch Origin-Agent-Cluster Service-Worker-Allowed Access-Control-
	X-Accel-Expires X-Accel-Redirect X-Accel-Limit-Rate X-Sendfile X-Lighttpd-Send-File Surrogate- Edge-Control`)

// cleanRequest leaves the headers of a caller's that the upstream may see.
func (u *upstream) cleanRequest(header http.Header, accountID string) {
	for name, values := range header {
		// Some servers take an underscore for a dash.
		readAs := name
		if strings.Contains(name, "_") {
			readAs = http.CanonicalHeaderKey(strings.ReplaceAll(name, "_", "-"))
		}
		switch {
		case notFromCallers.has(readAs), u.headers[readAs] != nil, slices.ContainsFunc(values, entitlement.ContainsKey):
			delete(header, name)
		case idempotencyKeys.has(readAs) && !u.builtin:
			// The board keeps accounts apart itself, since its tools take a key in the body.
			header[name] = []string{ownIdempotencyKey(accountID, values)}
		}
	}
	header["Te"] = acceptTrailers
}

var acceptTrailers = []string{"trailers"}

// cleanAnswer leaves the headers of an upstream's that the caller may see.
func cleanAnswer(header, asked http.Header) {
	dropForbidden(header)
	restoreIdempotencyKeys(header, asked)
	header[echo.HeaderCacheControl] = []string{private(header[echo.HeaderCacheControl])}
	header[echo.HeaderVary] = append(header[echo.HeaderVary], varyBy)
}

// varyBy keeps a caller's own cache from mixing up its keys, or its pages.
const varyBy = "Authorization, X-Api-Key, Origin"

// dropForbidden cleans a header or a trailer.
func dropForbidden(header http.Header) {
	for name := range header {
		// CDNs have names of their own for Cache-Control, which override it.
		if notFromUpstreams.has(name) || strings.HasSuffix(name, "-Cache-Control") {
			delete(header, name)
		}
	}
}

// private returns a Cache-Control under which only the caller may keep an answer,
// and for as long as the upstream has said.
func private(values []string) string {
	kept := []string{"private"}
	for _, value := range values {
		for directive := range strings.SplitSeq(value, ",") {
			directive = strings.TrimSpace(directive)
			switch name, _, _ := strings.Cut(strings.ToLower(directive), "="); name {
			case "no-cache":
				// Its list of fields, if any, was split above. Without one it covers them all.
				kept = append(kept, name)
			case "max-age", "no-store", "no-transform", "must-revalidate", "immutable", "stale-while-revalidate", "stale-if-error":
				kept = append(kept, directive)
			}
		}
	}
	return strings.Join(kept, ", ")
}
