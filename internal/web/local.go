package web

import (
	"bytes"
	"io"
	"net/http"

	"github.com/labstack/echo/v4"
)

// Local is a transport that calls a handler in this process. It holds the whole
// answer in memory, so the handler must bound what it writes.
type Local struct{ Handler http.Handler }

// RoundTrip implements [http.RoundTripper].
func (l Local) RoundTrip(r *http.Request) (*http.Response, error) {
	w := &recorder{header: http.Header{}, status: http.StatusOK}
	if id := r.Header.Get(echo.HeaderXRequestID); id != "" {
		w.header.Set(echo.HeaderXRequestID, id)
	}
	if r.Body != nil {
		defer r.Body.Close()
	}
	l.Handler.ServeHTTP(w, r)
	return &http.Response{
		StatusCode: w.status, Header: w.header, Request: r,
		Body: io.NopCloser(&w.body), ContentLength: int64(w.body.Len()),
	}, nil
}

type recorder struct {
	header http.Header
	status int
	body   bytes.Buffer
}

func (w *recorder) Header() http.Header         { return w.header }
func (w *recorder) WriteHeader(status int)      { w.status = status }
func (w *recorder) Write(p []byte) (int, error) { return w.body.Write(p) }
