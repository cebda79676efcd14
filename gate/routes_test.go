package gate_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/entitlement"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/testkit/apitest"
)

const companyRoutes = `"fulfillment": "proxy", "pricing": {"unit": "call", "credits": 3}, "upstream": {"url": "UP", "max_concurrent": 8}, "routes": [
	{"match": "GET /companies/{id}"},
	{"match": "POST /companies/{id}"},
	{"match": "DELETE /companies/{id}", "credits": 20},
	{"match": "GET /companies/{id}/report", "credits": 50, "min_tier": "verified"},
	{"match": "HEAD /companies/{id}/report", "credits": 0},
	{"match": "GET /jobs/{id}", "credits": 0},
	{"match": "GET /openapi.json", "public": true},
	{"match": "POST /search", "pricing": {"unit": "row", "credits": 1, "per": 10, "max_units": 1000}}`

// newRoutedShop sells its routes as closed, and as open with all other paths too.
// Its handler also sees the calls that have no key.
func newRoutedShop(t *testing.T, handler http.HandlerFunc, ratePerMinute int) *shop {
	t.Helper()
	s := newEmptyShop(t, nil)
	s.serve(func(w http.ResponseWriter, r *http.Request) {
		if isProbe := r.Header.Get("X-Request-Id") == ""; !isProbe {
			handler(w, r)
		}
	})
	s.startGate(map[string]string{"closed": companyRoutes + `]`, "open": companyRoutes + `, {"match": "/{rest...}", "credits": 1}]`}, ratePerMinute)
	return s
}

func price(r *apitest.Response) string { return r.Header.Get("Forum-Credits-Charged") }

func TestWorkThatEndsInARedirectPaysItsOwnRoute(t *testing.T) {
	s := newRoutedShop(t, obey, 0)
	c := s.customer(1000)
	for _, redirect := range []struct{ method, from, status, to, want string }{
		{http.MethodGet, "/companies/1", "301", "/companies/2", "0"},
		{http.MethodGet, "/companies/1", "302", "/companies/1/report", "0"},
		{http.MethodGet, "/companies/1", "302", "/unsold", "0"},
		{http.MethodDelete, "/companies/1", "308", "/companies/2", "0"},
		{http.MethodGet, "/companies/1", "302", "/jobs/7", "3"},
		{http.MethodGet, "/companies/1", "307", "/openapi.json", "3"},
		{http.MethodPost, "/companies/1", "302", "/jobs/7", "3"},
		{http.MethodPost, "/companies/1", "307", "/search", "3"},
		{http.MethodPost, "/search", "308", "/search", "0"},
		{http.MethodDelete, "/companies/1", "303", "/companies/1/report", "20"},
	} {
		got := c.Do(redirect.method, "/v1/closed"+redirect.from+"?Location="+redirect.to+"&status="+redirect.status, "")
		assert.Equal(t, s.URL+"/v1/closed"+redirect.to, got.Header.Get("Location"))
		assert.Equal(t, redirect.want, price(got), redirect)
	}
	s.sell(records)
	assert.Equal(t, "0", price(c.Post("/v1/shared/x?Location=/y&status=303", "")), "with one price, the call that follows pays it")
}

func TestEachRouteHasItsOwnTerms(t *testing.T) {
	c := newRoutedShop(t, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Forum-Units", "95") }, 0).customer(100)
	assert.Equal(t, "3", price(c.Get("/v1/closed/companies/1").Want(http.StatusOK)))
	assert.Equal(t, "3", price(c.Do(http.MethodHead, "/v1/closed/companies/1", "").Want(http.StatusOK)))
	assert.Equal(t, "0", price(c.Do(http.MethodHead, "/v1/closed/companies/1/report", "").Want(http.StatusOK)))
	assert.Equal(t, "1", price(c.Do(http.MethodOptions, "/v1/open/companies/1", "").Want(http.StatusOK)))
	assert.Equal(t, "10", price(c.Post("/v1/closed/search", `{"payment_method": "card"}`).Want(http.StatusOK)))

	c.Get("/v1/closed/companies/1/report").WantError(envelope.VerificationRequired)
	c.Get("/v1/open/Companies/1/report.json").WantError(envelope.VerificationRequired)
	c.setStanding(entitlement.Standing{Tier: apitypes.Verified})
	assert.Equal(t, "50", price(c.Get("/v1/closed/companies/secret%2Freport").Want(http.StatusOK)))
	assert.Equal(t, "GET /companies/{id}/report", c.calls()[0].Item)

	wall := c.Get("/v1/closed/companies/1/report")
	wall.WantError(envelope.InsufficientCredits)
	assert.Equal(t, []string{"33", "50"}, []string{wall.Header.Get("Forum-Credits-Remaining"), wall.Header.Get("Forum-Credits-Needed")})
	c.shop.customer(0).Get("/v1/closed/jobs/1").Want(http.StatusOK)
}

func TestAClosedRouteIsNeverReached(t *testing.T) {
	s := newRoutedShop(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the upstream got %s %s", r.Method, r.URL) }, 0)
	c := s.customer(100)
	s.Get("/v1/closed/admin").WantError(envelope.InvalidKey)
	c.Get("/v1/closed/admin").WantError(envelope.NotFound)
	c.Get("/v1/closed").WantError(envelope.NotFound)
	c.Do(http.MethodPut, "/v1/closed/companies/1", "{}").WantError(envelope.NotFound)
	c.Get("/v1/closed/jobs/1%2Fadmin").WantError(envelope.InvalidParams)
	c.With("X-HTTP-Method-Override", "put").Post("/v1/closed/companies/1", "{}").WantError(envelope.InvalidParams)
	s.With("X-HTTP-Method", "DELETE").Get("/v1/closed/openapi.json").WantError(envelope.InvalidKey)
	for contentType, body := range map[string]string{
		"application/x-www-form-urlencoded": "a=1&++%20%5Fmethod=PUT",
		"application/json":                  `{"a": 1, "\u005fmethod": "PUT"}`,
		"multipart/form-data; boundary=b":   "--b\r\nContent-Disposition: form-data; name=.method\r\n\r\nPUT\r\n--b--",
	} {
		refusal := c.With("Content-Type", contentType).Post("/v1/closed/companies/1", body).WantError(envelope.InvalidParams)
		assert.Contains(t, refusal.Message, "_method")
	}
	assert.EqualValues(t, 100, c.remaining())
}

func TestAnOverriddenMethodIsPaidFor(t *testing.T) {
	var sawOverride atomic.Bool
	c := newRoutedShop(t, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		sawOverride.Store(strings.Contains(string(body), "DELETE"))
	}, 0).customer(1000)
	assert.Equal(t, "20", price(c.With("X_HTTP_METHOD_OVERRIDE", "DELETE").Post("/v1/closed/companies/1", "").Want(http.StatusOK)))
	assert.Equal(t, "20", price(c.Post("/v1/closed/companies/1?a=b;%5Fmethod=delete", "").Want(http.StatusOK)))
	// Here every method has the same price.
	assert.Equal(t, "1", price(c.Post("/v1/open/other", `{"_method": "PUT"}`).Want(http.StatusOK)))

	zipped := codecs[0].pack(t, strings.Repeat("a", 1000)+"&_method=DELETE")
	assert.Contains(t, c.With("Content-Encoding", "gzip").Post("/v1/closed/companies/1", zipped).WantError(envelope.InvalidParams).Message, "_method")

	_, _ = c.Try(http.MethodPost, "/v1/closed/companies/1", `{"a": "`+strings.Repeat("a", 1<<20)+`", "_method": "DELETE"}`)
	c.shop.eventually(func() bool { return len(c.calls()) == 4 })
	assert.False(t, sawOverride.Load(), "a body that streams is cut before the field")
}

func TestAPublicRouteNeedsNoKeyAndIsLimitedForEachPeer(t *testing.T) {
	s := newRoutedShop(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "spec for ", r.Header["Forum-Account-Id"]) }, 2)
	assert.Equal(t, "spec for []", string(s.With("Forum-Account-Id", "forged").Get("/v1/closed/openapi.json").Want(http.StatusOK).Body))
	assert.Equal(t, "0", price(s.As("mistyped").Get("/v1/closed/openapi.json").Want(http.StatusOK)))
	s.Get("/v1/closed/openapi.json").WantError(envelope.RateLimited)
	s.Get("/v1/open/OPENAPI.json").WantError(envelope.InvalidKey)

	c := s.customer(0)
	assert.Equal(t, "spec for ["+c.id+"]", string(c.Get("/v1/closed/openapi.json").Want(http.StatusOK).Body))
}

func TestCallsWithoutAKeyLeaveRoomForCustomers(t *testing.T) {
	s := newRoutedShop(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/openapi.json" {
			halfAnswer(w, r)
		}
	}, 0)
	response, err := customer{Client: s.Client}.open(t.Context(), http.MethodGet, "/v1/closed/openapi.json", nil)
	require.NoError(t, err)
	defer response.Body.Close()
	s.Get("/v1/closed/openapi.json").WantError(envelope.RateLimited)
	s.customer(3).Get("/v1/closed/companies/1").Want(http.StatusOK)
}
