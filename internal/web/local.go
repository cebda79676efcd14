package web

import (
	"bytes"
	"io"
	"net/http"

	"github.com/labstack/echo/v4"
)

// Local is a transport that calls a handler in this process, through [Record].
type Local struct{ Handler http.Handler }

// RoundTrip implements [http.RoundTripper].
func (l Local) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Body != nil {
		defer r.Body.Close()
	}
	answer := Record(l.Handler, r)
	return &http.Response{
		StatusCode: answer.Status, Header: answer.Header, Request: r,
		Body: io.NopCloser(bytes.NewReader(answer.Body)), ContentLength: int64(len(answer.Body)),
	}, nil
}

// Recording is a handler's whole answer.
type Recording struct {
	Status int
	Header http.Header
	Body   []byte
}

// Record calls a handler under the request's own id. It holds the answer in
// memory, so the handler must bound what it writes.
func Record(handler http.Handler, r *http.Request) Recording {
	w := &recorder{Recording{Status: http.StatusOK, Header: http.Header{}}}
	if id := r.Header.Get(echo.HeaderXRequestID); id != "" {
		w.Header().Set(echo.HeaderXRequestID, id)
	}
	handler.ServeHTTP(w, r)
	return w.answer
}

type recorder struct{ answer Recording }

func (w *recorder) Header() http.Header    { return w.answer.Header }
func (w *recorder) WriteHeader(status int) { w.answer.Status = status }

func (w *recorder) Write(p []byte) (int, error) {
	w.answer.Body = append(w.answer.Body, p...)
	return len(p), nil
}
