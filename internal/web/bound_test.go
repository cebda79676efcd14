package web_test

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/stretchr/testify/assert"

	"forum.bot/forum/internal/web"
)

// bounded has the routes /a and /b, with one place each, which a request holds for 100 ms.
func bounded(t *testing.T) (post func(peer, path string, body io.Reader) *httptest.ResponseRecorder) {
	router := web.NewRouter(web.Options{Name: "test", Log: slog.New(slog.DiscardHandler), Render: web.RenderEnvelope("")})
	bound := web.Bound{MaxBodyBytes: 10, Timeout: time.Minute}
	for _, path := range []string{"/a", "/b"} {
		router.POST(path, func(c echo.Context) error {
			time.Sleep(100 * time.Millisecond)
			body, err := web.ReadBody(c, bound.MaxBodyBytes)
			if err != nil {
				return err
			}
			return c.String(http.StatusOK, string(body))
		}, bound.Places(1))
	}
	return func(peer, path string, body io.Reader) *httptest.ResponseRecorder {
		request, answer := httptest.NewRequestWithContext(t.Context(), http.MethodPost, path, body), httptest.NewRecorder()
		request.RemoteAddr = peer
		router.ServeHTTP(answer, request)
		return answer
	}
}

func TestFloodDelaysOnlyItsOwnPeerAndRoute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const flood, flooder = 3000, "192.0.2.1"
		post, statuses := bounded(t), make(chan int, flood)
		for range flood {
			go func() { statuses <- post(flooder, "/a", nil).Code }()
		}
		synctest.Wait()
		took := func(peer, path string) time.Duration {
			start := time.Now()
			assert.Equal(t, http.StatusOK, post(peer, path, nil).Code)
			return time.Since(start)
		}
		assert.Equal(t, 300*time.Millisecond, took("192.0.2.2", "/a"))
		assert.Equal(t, 100*time.Millisecond, took(flooder, "/b"))

		counts := map[int]int{}
		for range flood {
			counts[<-statuses]++
		}
		assert.InDelta(t, 80, counts[http.StatusOK], 1, "eight seconds' worth")
		assert.Equal(t, flood-counts[http.StatusOK], counts[http.StatusServiceUnavailable])
	})
}

func TestSlowBodyHoldsNoPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		post, slow := bounded(t), make(chan string)
		body, sender := io.Pipe()
		go func() { slow <- post("192.0.2.1", "/a", body).Body.String() }()
		_, err := io.WriteString(sender, "late")
		assert.NoError(t, err)
		assert.Equal(t, http.StatusOK, post("192.0.2.1", "/a", nil).Code)
		sender.Close()
		assert.Equal(t, "late", <-slow)
	})
}

func TestBoundPassesOnNoPartOfABody(t *testing.T) {
	post, long := bounded(t), strings.Repeat("x", 50)
	for body, want := range map[io.Reader]string{
		strings.NewReader(long):                 "too large",
		io.MultiReader(strings.NewReader(long)): "too large",
		io.MultiReader(strings.NewReader("x"), iotest.ErrReader(io.ErrUnexpectedEOF)): "did not arrive whole",
	} {
		assert.Contains(t, post("192.0.2.1", "/a", body).Body.String(), want)
	}
}
