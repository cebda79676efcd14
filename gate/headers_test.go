package gate_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/testkit/apitest"
)

// mirror answers with the whole request as it arrived.
func mirror(w http.ResponseWriter, r *http.Request) {
	dump, _ := httputil.DumpRequest(r, false)
	body, _ := io.ReadAll(r.Body)
	_, _ = w.Write(append(dump, body...))
}

func TestNoKeyReachesAnUpstream(t *testing.T) {
	s := newShop(t, mirror, 0)
	c, other := s.customer(100), s.customer(0)
	secretPart := func(c customer) string { return strings.Split(c.secret, "_")[3] }
	caller := s.With("X-Api-Key", c.secret).With("X-Goog-Api-Key", other.secret).With("Referer", "https://app.example/?k="+c.secret)
	query := "?a=1&key=" + c.secret + "&b=%20&spelled=" + strings.ReplaceAll(other.secret, "_", "%5F")

	for _, padding := range []int{0, 300_000} {
		body := strings.Repeat(" ", padding) + `{"api_key":"` + c.secret + `"}`
		seen := string(caller.Post("/v1/weather/x"+query, body).Want(http.StatusOK).Body)
		assert.Contains(t, seen, "POST /api/x?a=1&b=%20 HTTP")
		assert.True(t, strings.HasSuffix(seen, strings.Replace(body, secretPart(c), strings.Repeat("x", 43), 1)))
		assert.NotContains(t, seen, secretPart(c))
		assert.NotContains(t, seen, secretPart(other))
	}
	c.Get("/v1/weather/" + c.secret).WantError(envelope.InvalidParams)

	caller.As("a placeholder").Get("/v1/weather/x").Want(http.StatusOK)
	assert.Contains(t, string(c.With("X-Api-Key", "theirs").Get("/v1/weather/x").Body), "X-Api-Key: theirs")
	assert.EqualValues(t, 88, c.remaining())
}

func TestThePathArrivesAsItWasSent(t *testing.T) {
	c := newShop(t, func(w http.ResponseWriter, r *http.Request) { w.Header().Set("Seen", r.RequestURI) }, 0).customer(100)
	for sent, want := range map[string]string{
		"": "/api", "/": "/api/", "?x=1": "/api?x=1", "//a//": "/api//a//", "/a%2fb%41": "/api/a%2fb%41", "/a[1];b=c,d@e+f": "/api/a[1];b=c,d@e+f",
		"/team%2Frepo/café": "/api/team%2Frepo/caf%C3%A9", "/a%2Fb|{c}#d": "/api/a%2Fb%7C%7Bc%7D%23d",
	} {
		response := c.dial("GET /v1/weather"+sent, "Accept: */*", "").answer()
		assert.Equal(t, want, response.Header.Get("Seen"), sent)
		response.Body.Close()
	}
}

func TestEachAccountHasItsOwnIdempotencyKeys(t *testing.T) {
	s := newShop(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header()["Idempotency-Key"] = r.Header["Idempotency-Key"]
		fmt.Fprint(w, r.Header.Get("Idempotency-Key"))
	}, 0)
	a, b := s.customer(100), s.customer(100)
	seen := func(c customer, key string) string {
		response := c.With("Idempotency-Key", key).Post("/v1/weather/orders", "")
		assert.Equal(t, key, response.Header.Get("Idempotency-Key"))
		return string(response.Body)
	}
	first := seen(a, "order-1")
	assert.Regexp(t, `^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`, first)
	assert.Equal(t, first, seen(a, "order-1"))
	assert.Equal(t, `"`+first+`"`, seen(a, `"order-1"`))
	assert.NotContains(t, []string{seen(a, "order-2"), seen(b, "order-1"), seen(b, first)}, first)
}

func TestAnAnswerIsPrivateAndDoesNotSpeakForTheOrigin(t *testing.T) {
	c := newShop(t, obey, 0).customer(100)
	for sent, want := range map[string]string{
		"": "private", "public, max-age=60, s-maxage=600": "private, max-age=60", "no-store": "private, no-store",
		`private="A, B", No-Cache="C, public", must-revalidate`: "private, no-cache, must-revalidate",
	} {
		assert.Equal(t, want, c.Get("/v1/weather/x?Cache-Control="+url.QueryEscape(sent)).Header.Get("Cache-Control"))
	}
	for _, name := range []string{
		"X-Accel-Expires", "X-Accel-Redirect", "Surrogate-Control", "CDN-Cache-Control", "Cloudflare-CDN-Cache-Control",
		"Alt-Svc", "Strict-Transport-Security", "Clear-Site-Data", "Access-Control-Allow-Credentials",
	} {
		assert.Empty(t, c.Get("/v1/weather/x?"+name+"=1").Header.Get(name), name)
	}
	assert.Equal(t, []string{"Accept", "Authorization, X-Api-Key, Origin"}, c.Get("/v1/weather/x?Vary=Accept").Header["Vary"])
	assert.Equal(t, "no-store", c.shop.customer(0).Get("/v1/weather/x").Header.Get("Cache-Control"), "a refusal has the pay link")
}

func TestLinksNeverNameTheUpstream(t *testing.T) {
	s := newShop(t, obey, 0)
	c, public := s.customer(100), s.URL+"/v1/weather"
	for _, location := range []string{
		"y?a=1#b", "/api/y?a=1#b", s.upstream + "/api/y?a=1#b", public + "/y?a=1#b",
		// An upstream may use the host that it is told, the prefix, or both.
		s.URL + "/api/y?a=1#b", "/v1/weather/api/y?a=1#b", public + "/api/y?a=1#b",
	} {
		response := c.Get("/v1/weather/x?status=307&Location=" + url.QueryEscape(location)).Want(http.StatusTemporaryRedirect)
		assert.Equal(t, public+"/y?a=1#b", response.Header.Get("Location"), location)
	}
	c.Get("/v1/weather/x?status=302&Location=/apiary").WantError(envelope.UpstreamError)
	assert.EqualValues(t, 100, c.remaining())
	assert.Equal(t, public+"/y", c.Get("/v1/shared/x?status=302&Location="+public+"/y").Header.Get("Location"), "another product")

	links := `<` + s.upstream + `/api/x?page=2,3>; rel="next"; title="a, <b>", </private>; rel=self, <https://docs.example/>; rel=help; anchor="/api/x"`
	created := c.Post("/v1/weather/x?"+url.Values{
		"status": {"201"}, "Location": {"/api/7"}, "Content-Location": {"/private"}, "Link": {links}, "Refresh": {"5; url=/api/7"},
	}.Encode(), "").Want(http.StatusCreated)
	assert.Equal(t, public+"/7", created.Header.Get("Location"))
	assert.Equal(t, "5; url="+public+"/7", created.Header.Get("Refresh"))
	assert.NotContains(t, created.Header, "Content-Location")
	assert.Equal(t, `<`+public+`/x?page=2,3>; rel="next"; title="a, <b>", <https://docs.example/>; rel=help; anchor="`+public+`/x"`, created.Header.Get("Link"))
}

func TestTheSellersTroubleIsAFree502(t *testing.T) {
	c := newShop(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery != "" {
			obey(w, r)
			return
		}
		switch r.URL.Path {
		case "/api/sized":
			w.Header().Set("Content-Length", "1000000")
		case "/api/small":
			w.Header().Set("Content-Length", "32768")
			_, _ = w.Write(make([]byte, 32767))
		}
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}, 0).customer(100)
	inAMinute := url.QueryEscape(time.Now().Add(time.Minute).UTC().Format(http.TimeFormat))
	for path, retryAfter := range map[string]int64{
		"weather/x?status=401": 0, "weather/x?status=402": 0, "weather/x?status=503&Retry-After=120": 120, "weather/x?status=500&Retry-After=" + inAMinute: 60,
		"weather/sized": 0, "weather/small": 0, "weather/chunked": 0, "tokens/chunked": 0,
	} {
		response := c.Get("/v1/" + path)
		assert.InDelta(t, retryAfter, response.WantError(envelope.UpstreamError).RetryAfter, float64(retryAfter/2), path)
		assert.NotContains(t, string(response.Body), "from upstream")
	}
	assert.EqualValues(t, 100, c.remaining())
}

func TestAnyPageMayCallAProduct(t *testing.T) {
	s := newShop(t, obey, 0)
	c := s.customer(3)
	page := func(client *apitest.Client) *apitest.Client { return client.With("Origin", "https://app.example") }
	preflight := page(s.Client).With("Access-Control-Request-Method", "PUT").With("Access-Control-Request-Headers", "authorization,x-extra")
	header := preflight.Do(http.MethodOptions, "/v1/weather/x", "").Want(http.StatusNoContent).Header
	assert.Equal(t, "authorization,x-extra", header.Get("Access-Control-Allow-Headers"))

	for _, response := range []*apitest.Response{
		page(c.Client).Get("/v1/weather/x?Access-Control-Allow-Origin=theirs").Want(http.StatusOK),
		page(c.Client).Get("/v1/weather/x").Want(http.StatusPaymentRequired),
		page(s.Client).Get("/v1/weather/x").Want(http.StatusUnauthorized),
	} {
		assert.Equal(t, []string{"*"}, response.Header["Access-Control-Allow-Origin"])
		assert.Equal(t, "*", response.Header.Get("Access-Control-Expose-Headers"))
	}
	assert.Empty(t, page(s.Client).Post("/service/v1/meter", "{}").Header.Get("Access-Control-Allow-Origin"))
}
