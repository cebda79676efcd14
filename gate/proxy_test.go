package gate_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"forum.bot/forum/internal/envelope"
)

// obey answers as the query says: status, and any other name as a header.
func obey(w http.ResponseWriter, r *http.Request) {
	status := http.StatusOK
	for name, values := range r.URL.Query() {
		if name == "status" {
			status, _ = strconv.Atoi(values[0])
		} else {
			w.Header().Set(name, values[0])
		}
	}
	w.WriteHeader(status)
	fmt.Fprint(w, "from upstream")
}

func TestUpstreamSeesTheCallAndNoCredential(t *testing.T) {
	seen := make(chan *http.Request, 1)
	s := newShop(t, func(w http.ResponseWriter, r *http.Request) {
		seen <- r
		w.WriteHeader(http.StatusEarlyHints)
		for _, name := range []string{"Forum-Credits-Charged", "X-Request-Id", "Set-Cookie"} {
			w.Header().Set(name, "theirs")
		}
		_, _ = io.Copy(w, r.Body)
	}, 0)
	c := s.customer(10)
	caller := c.With("Cookie", "a=b").With("Forum-Account-Id", "x").With("Forum_Account_Id", "x").With("X-Token", "x").With("X-Kept", "kept")
	response := caller.With("Connection", "X-Request-Id, Upgrade").With("Upgrade", "websocket").Post("/v1/weather/a%2Fb?q=1;2&r=%ff", "body").Want(http.StatusOK)

	r := <-seen
	assert.Equal(t, "/api/a%2Fb?q=1;2&r=%ff", r.RequestURI)
	for _, name := range []string{"User-Agent", "Accept-Encoding", "Content-Length", "Content-Type", "Te"} {
		r.Header.Del(name)
	}
	assert.Equal(t, http.Header{
		"Forum-Account-Id": {c.id}, "X-Request-Id": response.Header["X-Request-Id"], "X-Token": {"Bearer " + os.Getenv("PATH")}, "X-Kept": {"kept"},
	}, r.Header)
	assert.Equal(t, "body", string(response.Body))
	assert.Equal(t, []string{"3"}, response.Header["Forum-Credits-Charged"])
	assert.Equal(t, "7", response.Header.Get("Forum-Credits-Remaining"))
	assert.Empty(t, response.Header.Get("Set-Cookie"))
}

func TestOnlyServedCallsAreCharged(t *testing.T) {
	s := newShop(t, obey, 0)
	c := s.customer(100)
	for query, charged := range map[string]string{
		"status=200": "3", "status=304": "3", "status=302&Location=https://other.example/": "3", "Forum-Units=50": "3",
		"Forum-Units=0": "0", "status=404": "0", "status=401": "0",
	} {
		assert.Equal(t, charged, c.Get("/v1/weather/x?"+query).Header.Get("Forum-Credits-Charged"), query)
	}
	assert.Equal(t, "from upstream", string(c.Get("/v1/weather?status=422").Want(http.StatusUnprocessableEntity).Body))
	for _, path := range []string{"/v1/weather/x?status=500", "/v1/dead/x"} {
		response := c.Get(path)
		assert.NotRegexp(t, `from upstream|127\.0\.0\.1`, response.WantError(envelope.UpstreamError).Message)
		assert.Equal(t, "0", response.Header.Get("Forum-Credits-Charged"))
	}
	assert.ElementsMatch(t, []string{"weather ok 5 12", "weather client_error 3 0", "weather upstream_error 1 0", "dead upstream_error 1 0"}, c.usage())
}

func TestLocationsNeverNameTheUpstream(t *testing.T) {
	s := newShop(t, obey, 0)
	c := s.customer(100)
	for _, location := range []string{"y", "/api/y", s.upstream + "/api/y", s.URL + "/v1/weather/y"} {
		response := c.Get("/v1/weather/x?status=307&Location=" + location).Want(http.StatusTemporaryRedirect)
		assert.Equal(t, s.URL+"/v1/weather/y", response.Header.Get("Location"))
	}
	c.Get("/v1/weather/x?status=302&Location=/apiary").WantError(envelope.UpstreamError)
	assert.EqualValues(t, 100, c.remaining())

	created := c.Post("/v1/weather/x?status=201&Location=/api/7&Content-Location=/private", "").Want(http.StatusCreated)
	assert.Equal(t, s.URL+"/v1/weather/7", created.Header.Get("Location"))
	assert.NotContains(t, created.Header, "Content-Location")
	assert.EqualValues(t, 97, c.remaining())
}

func TestUnitsArePricedFromTheHeader(t *testing.T) {
	c := newShop(t, obey, 0).customer(10_000)
	for units, charged := range map[string]string{
		"0": "0", "1": "1", "10": "3", "11": "4", "+11+": "4", "1000": "300", "1001": "300", strings.Repeat("9", 30): "300",
		"": "1", "-5": "1", "2.5": "1", "many": "1",
	} {
		assert.Equal(t, charged, c.Get("/v1/tokens/x?Forum-Units="+units).Header.Get("Forum-Credits-Charged"), units)
	}
	assert.Equal(t, "1", c.Get("/v1/tokens/x").Header.Get("Forum-Credits-Charged"))
}

func TestRushSpendsExactlyTheBalance(t *testing.T) {
	release := make(chan struct{})
	s := newShop(t, func(http.ResponseWriter, *http.Request) { <-release }, 0)
	c := s.customer(30)
	statuses := make(chan int)
	for range 200 {
		go func() { statuses <- c.Get("/v1/weather/x").Status }()
	}
	for i := range 200 {
		if i == 190 {
			close(release)
		}
		assert.Equal(t, i >= 190, <-statuses == http.StatusOK)
	}
	assert.Zero(t, c.remaining())

	c.Get("/v1/weather/x").WantError(envelope.InsufficientCredits)
	c.grant(3)
	c.Get("/v1/weather/x").Want(http.StatusOK)
}

func TestSlowProductSlowsOnlyItself(t *testing.T) {
	arrived := make(chan struct{})
	s := newShop(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hang" {
			arrived <- struct{}{}
			<-r.Context().Done()
		}
	}, 0)
	c := s.customer(100)
	var hung sync.WaitGroup
	for range 2 {
		hung.Go(func() { c.Get("/v1/narrow/hang").WantError(envelope.UpstreamError) })
	}
	<-arrived
	<-arrived
	c.Get("/v1/narrow/x").WantError(envelope.Unavailable)
	c.Get("/v1/weather/x").Want(http.StatusOK)
	hung.Wait()
	c.Get("/v1/narrow/x").Want(http.StatusOK)
	assert.EqualValues(t, 96, c.remaining())
}
