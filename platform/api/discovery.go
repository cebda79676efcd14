package api

import (
	"strings"

	"github.com/labstack/echo/v4"

	"forum.bot/forum/catalogue"
)

type productList[T any] struct {
	Products []T `json:"products"`
}

func (s *server) index(c echo.Context) error { return ok(c, s.core.Index(), nil) }

func (s *server) terms(c echo.Context) error {
	terms, err := s.core.Terms(c.Request().Context(), strings.TrimSpace(c.QueryParam("version")))
	return ok(c, terms, err)
}

func (s *server) products(c echo.Context) error {
	return ok(c, productList[catalogue.Listing]{s.core.Products()}, nil)
}

func (s *server) status(c echo.Context) error {
	reports, err := s.core.Status(c.Request().Context())
	return ok(c, productList[catalogue.HealthReport]{reports}, err)
}
