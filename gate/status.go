package gate

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/labstack/echo/v4"

	"forum.bot/forum/catalogue"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/web"
)

const (
	queryTimeout = 5 * time.Second
	maxNoteChars = 500
)

type reportRequest struct {
	Status catalogue.Health `json:"status"`
	Note   string           `json:"note"`
}

// report takes a product's own word on its health.
func (g *Gate) report(c echo.Context) error {
	p, request, err := serviceRequest[reportRequest](g, c)
	if err != nil {
		return err
	}
	status := catalogue.Health(strings.ToLower(strings.TrimSpace(string(request.Status))))
	if !slices.Contains([]catalogue.Health{catalogue.Operational, catalogue.Degraded, catalogue.Outage}, status) {
		return envelope.Invalid("status must be operational, degraded or outage.")
	}
	if utf8.RuneCountInString(request.Note) > maxNoteChars || !web.Storable(request.Note) {
		return envelope.Invalid("note must be at most %d characters, without NUL.", maxNoteChars)
	}
	ctx, cancel := context.WithTimeout(c.Request().Context(), queryTimeout)
	defer cancel()
	if err := catalogue.RecordHealth(ctx, g.pool, catalogue.HealthReport{Slug: p.Slug, Status: status, Note: request.Note}, g.Now()); err != nil {
		return failClosed(err)
	}
	return c.NoContent(http.StatusNoContent)
}
