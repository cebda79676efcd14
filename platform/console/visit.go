package console

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/labstack/echo/v4"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/internal/web"
	"forum.bot/forum/platform"
)

// visit is one request, with what the wrappers around its handler have learned.
type visit struct {
	c    echo.Context
	core *platform.Core

	// form is set by [withForm].
	form url.Values
	// principal is anonymous until [loggedIn] or [withPayLink] has run, and owner is set by [loggedIn].
	principal platform.Principal
	owner     *apitypes.Profile
	// refusal is what the page being drawn has to explain.
	refusal error
}

type handler func(*visit) error

func newVisit(c echo.Context, core *platform.Core, proxies web.Proxies) *visit {
	return &visit{c: c, core: core, principal: platform.Anonymous(proxies.Peer(c.Request()), web.RequestID(c))}
}

func (v *visit) ctx() context.Context { return v.c.Request().Context() }

func (v *visit) requestID() string { return web.RequestID(v.c) }

// pageRequest asks for the page of a list that the address names.
func (v *visit) pageRequest(size int) apitypes.PageRequest {
	return apitypes.PageRequest{Before: strings.TrimSpace(v.c.QueryParam("before")), Limit: size}
}

// refused has the next page that is drawn explain err, under its status.
func (v *visit) refused(err error) *visit {
	v.refusal = err
	return v
}

// seeOther sends the browser on, to a page that it can reload without posting again.
func (v *visit) seeOther(location string) error { return v.c.Redirect(http.StatusSeeOther, location) }
