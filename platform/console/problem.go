package console

import (
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/web"
	"forum.bot/forum/platform"
)

// problem is an error, worded for a person.
type problem struct {
	Title, Text string
	// RequestID is set where support could make use of it.
	RequestID string

	status int
}

var errorPage = newPage[struct{}]("error")

// showError answers with an error that no form has taken for its own.
func (v *visit) showError(err error) error {
	if v.wantsJSON() {
		return web.RenderEnvelope(v.core.Links.Site)(v.c, err)
	}
	// The router has err already, and would log it twice.
	if failure := errorPage.show(v.refused(err), struct{}{}); !errors.Is(failure, err) {
		return failure
	}
	return nil
}

// wantsJSON reports whether the caller is a program.
func (v *visit) wantsJSON() bool {
	r := v.c.Request()
	accept := strings.ToLower(r.Header.Get(echo.HeaderAccept))
	asksForJSON := strings.Contains(accept, "json") || strings.HasSuffix(r.URL.Path, ".json") || r.URL.Path == webhookPath
	return asksForJSON && !strings.Contains(accept, echo.MIMETextHTML)
}

// explain rewords the errors whose messages speak of fields and headers that a
// person never sees.
func (v *visit) explain(err error) *problem {
	e := envelope.From(err)
	p := &problem{Title: "That did not work", Text: strings.ToUpper(e.Message[:1]) + e.Message[1:], status: envelope.Status(e.Code)}
	switch e.Code {
	case envelope.NotFound:
		p.Title, p.Text = "Nothing here", "There is no such page. If you followed a link, check that you have the whole of it."
	case envelope.KeyBlocked:
		p.Title, p.Text = "Account blocked", "The seller has blocked this account, so it cannot take a payment. Support can tell you more."
	case envelope.RateLimited:
		p.Title, p.Text = "Too many tries", "That has been tried too often. Try again in "+roughly(e.RetryAfter.Round(time.Minute).Hours()/24)+"."
	case envelope.UpstreamError:
		p.Text = "The payment service did not answer, and nothing was charged. Try again in a moment."
	case envelope.InternalError, envelope.Unavailable:
		p.Title, p.Text = "Something went wrong", "The fault is ours. Try again in a moment."
	}
	if errors.Is(err, platform.ErrBadCursor) {
		p.Text = "This link to a later page is incomplete. Open the list again from its tab."
	}
	if errors.Is(err, errCrossOrigin) {
		p.status = http.StatusForbidden
	}
	if p.status >= http.StatusInternalServerError {
		p.RequestID = v.requestID()
	}
	if e.RetryAfter > 0 {
		v.c.Response().Header().Set(echo.HeaderRetryAfter, strconv.FormatInt(envelope.Seconds(e.RetryAfter), 10))
	}
	return p
}
