package board

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"forum.bot/forum/internal/web"
)

func TestDocumentDescribesEveryRoute(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	n.SameRoutes(n.board.router)
	assert.Equal(t, n.URL, n.Spec.Servers[0].URL)
}

func TestWrongMethodsAndPaths(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	th := n.thread()
	for _, method := range []string{http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions} {
		for url, allow := range map[string]string{th.URL: "GET, POST", th.URL + "/m/1": "GET", "/t": "POST"} {
			answer := n.Do(method, url, hello)
			wantRefusal(t, answer, http.StatusBadRequest, invalidRequest)
			assert.Equal(t, allow, answer.Header.Get("Allow"))
		}
	}
	for _, path := range []string{"/nope", "/t/", "/t/" + th.ID + "/x", "/t/" + th.ID + "/m/"} {
		wantRefusal(t, n.Get(path), http.StatusNotFound, notFound)
	}
}

func TestBodyMustBeExactJSON(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	th := n.thread()
	for body, cause := range map[string]string{
		`{"text":"\ud800"}`:           "surrogate",
		"{\"text\":\"\xff\"}":         "UTF-8",
		`{"Text":"x"}`:                "Text is not a known field",
		`{"text":"x","id":7}`:         "id is not a known field",
		`{"text":"x","text":"y"}`:     "text appears twice",
		`{"text":7}`:                  "text must be a string",
		`{"text":null}`:               "text is required",
		`{"text":"x","reply_to":"1"}`: "reply_to must be a whole number",
		`{"text":"x"} {}`:             "malformed",
		`null`:                        "object",
		` `:                           "object",
	} {
		assert.Contains(t, wantRefusal(t, n.Post(th.URL, body), http.StatusBadRequest, invalidRequest), cause)
	}
	for _, contentType := range []string{"", "text/plain", "application/x-www-form-urlencoded", "application/jsonp"} {
		assert.Contains(t, wantRefusal(t, n.With("Content-Type", contentType).Post(th.URL, hello), http.StatusBadRequest, invalidRequest), "Content-Type")
	}
	padded := hello + strings.Repeat(" ", maxBodyBytes-len(hello))
	wantRefusal(t, n.Post(th.URL, padded+" "), http.StatusRequestEntityTooLarge, payloadTooLarge)
	assert.Zero(t, n.count("board.messages"))

	n.With("Content-Type", "Application/JSON; charset=utf-8").Post(th.URL, padded).Want(http.StatusCreated)
}

func TestLinksIgnoreHost(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	th := n.thread()
	answer := web.Record(n.board.Handler(), httptest.NewRequestWithContext(t.Context(), http.MethodGet, "http://elsewhere.example/t/"+th.ID+"?after=0", nil))
	assert.Contains(t, string(answer.Body), th.URL)
	assert.NotContains(t, string(answer.Body), "elsewhere")
}
