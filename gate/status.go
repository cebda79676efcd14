package gate

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/labstack/echo/v4"

	"forum.bot/forum/catalogue"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/periodic"
	"forum.bot/forum/internal/web"
)

const (
	probeEvery   = 15 * time.Second
	probeTimeout = 5 * time.Second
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
	ctx, cancel := context.WithTimeout(c.Request().Context(), probeTimeout)
	defer cancel()
	if err := catalogue.RecordHealth(ctx, g.pool, catalogue.HealthReport{Slug: p.Slug, Status: status, Note: request.Note}, g.Now()); err != nil {
		return failClosed(err)
	}
	return c.NoContent(http.StatusNoContent)
}

// prober returns the task that asks a product's health path.
func (g *Gate) prober(p *product) periodic.Task {
	return periodic.Task{Name: "probe " + p.Slug, Every: probeEvery, Timeout: 2 * probeTimeout, Do: func(ctx context.Context) error {
		// The note is public, so what could name the upstream goes to the log only.
		report := catalogue.HealthReport{Slug: p.Slug, Status: catalogue.Operational}
		if err := p.upstream.probe(ctx); err != nil && ctx.Err() == nil {
			g.Log.WarnContext(ctx, "health probe failed", "product", p.Slug, "error", err)
			report.Status, report.Note = catalogue.Outage, "The product fails its health check."
		}
		return catalogue.RecordHealth(ctx, g.pool, report, g.Now())
	}}
}

func (u *upstream) probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.base.String()+u.healthPath, nil)
	if err != nil {
		return err
	}
	u.addHeaders(request)
	response, err := u.transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("the health path answered %d", response.StatusCode)
	}
	return nil
}
