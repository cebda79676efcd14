// Package console is the site: the pages that people see, and the payment
// provider's webhook. It runs the same operations as the api.
package console

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"forum.bot/forum/billing"
	"forum.bot/forum/internal/web"
	"forum.bot/forum/platform"
)

// New returns the site's router.
func New(core *platform.Core) *echo.Echo {
	e := web.NewRouter(web.Options{Name: "site", SpecURL: core.Links.API + "/openapi.json", Log: core.Log, Render: web.RenderEnvelope(core.Links.Site)})
	e.POST("/webhooks/stripe", func(c echo.Context) error {
		body, err := web.ReadBody(c, billing.MaxWebhookBytes)
		if err != nil {
			return err
		}
		if err := core.ReceiveWebhook(c.Request().Context(), body, c.Request().Header.Get(billing.SignatureHeader), web.RequestID(c)); err != nil {
			return err
		}
		return c.NoContent(http.StatusOK)
	})
	return e
}
