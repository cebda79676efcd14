package gate

import (
	"net/http"

	"github.com/labstack/echo/v4"
)

// Any page may call a product, because a key is a bearer that a browser never adds
// by itself, and the gate neither sets nor reads a cookie.

func isPreflight(r *http.Request) bool {
	return r.Method == http.MethodOptions && r.Header[echo.HeaderOrigin] != nil && r.Header[echo.HeaderAccessControlRequestMethod] != nil
}

func answerPreflight(c echo.Context) error {
	asked, header := c.Request().Header, c.Response().Header()
	allowAnyOrigin(header, c.Request())
	header.Set(echo.HeaderAccessControlAllowMethods, "*")
	// A wildcard would leave out Authorization.
	header[echo.HeaderAccessControlAllowHeaders] = asked[echo.HeaderAccessControlRequestHeaders]
	header.Set(echo.HeaderAccessControlMaxAge, "7200")
	header.Set(echo.HeaderVary, echo.HeaderAccessControlRequestHeaders)
	return c.NoContent(http.StatusNoContent)
}

func allowAnyOrigin(header http.Header, r *http.Request) {
	if r.Header[echo.HeaderOrigin] != nil {
		header.Set(echo.HeaderAccessControlAllowOrigin, "*")
		header.Set(echo.HeaderAccessControlExposeHeaders, "*")
	}
}
