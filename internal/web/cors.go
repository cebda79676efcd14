package web

import (
	"net/http"

	"github.com/labstack/echo/v4"
)

// IsPreflight reports whether a browser asks if a page may send a request.
func IsPreflight(r *http.Request) bool {
	return r.Method == http.MethodOptions && r.Header[echo.HeaderOrigin] != nil && r.Header[echo.HeaderAccessControlRequestMethod] != nil
}

// AnswerPreflight lets any page send any request. It is for routes that neither set
// nor read a cookie, since a browser never adds a bearer by itself.
func AnswerPreflight(c echo.Context) error {
	asked, header := c.Request().Header, c.Response().Header()
	AllowAnyOrigin(header, c.Request())
	header.Set(echo.HeaderAccessControlAllowMethods, "*")
	// A wildcard would leave out Authorization.
	header[echo.HeaderAccessControlAllowHeaders] = asked[echo.HeaderAccessControlRequestHeaders]
	header.Set(echo.HeaderAccessControlMaxAge, "7200")
	header.Set(echo.HeaderVary, echo.HeaderAccessControlRequestHeaders)
	return c.NoContent(http.StatusNoContent)
}

// AllowAnyOrigin lets any page read an answer.
func AllowAnyOrigin(header http.Header, r *http.Request) {
	if r.Header[echo.HeaderOrigin] != nil {
		header.Set(echo.HeaderAccessControlAllowOrigin, "*")
		header.Set(echo.HeaderAccessControlExposeHeaders, "*")
	}
}
