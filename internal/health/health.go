// Package health keeps the latest report on each product. Silence never reads
// as health: without a fresh report, a product is degraded.
package health

import (
	"context"
	"time"

	"forum.bot/forum/internal/postgres"
)

// freshFor is how long a report counts.
const freshFor = time.Minute

// Status is a product's live health.
type Status string

// The statuses, from best to worst.
const (
	Operational Status = "operational"
	Degraded    Status = "degraded"
	Outage      Status = "outage"
)

// Report is the word on one product.
type Report struct {
	Slug   string `json:"slug"`
	Status Status `json:"status"`
	// Detail is stale_report when there is no fresh report.
	Detail string `json:"detail,omitempty"`
	Note   string `json:"note,omitempty"`
}

// Record keeps a report, unless there is a newer one.
func Record(ctx context.Context, db postgres.Querier, report Report, now time.Time) error {
	_, err := db.Exec(ctx, `
		INSERT INTO shared.health_reports AS r (product, status, note, reported_at) VALUES ($1, $2, $3, $4)
		ON CONFLICT (product) DO UPDATE SET status = $2, note = $3, reported_at = $4 WHERE r.reported_at <= $4`,
		report.Slug, string(report.Status), report.Note, now)
	return err
}

// Read returns a report for each product, in the order given.
func Read(ctx context.Context, db postgres.Querier, slugs []string, now time.Time) ([]Report, error) {
	return postgres.Select[Report](ctx, db, `
		SELECT slug, coalesce(status, 'degraded'), CASE WHEN status IS NULL THEN 'stale_report' ELSE '' END, coalesce(note, '')
		FROM unnest($1::text[]) WITH ORDINALITY AS asked (slug, n)
		LEFT JOIN shared.health_reports ON product = slug AND reported_at >= $2
		ORDER BY n`, slugs, now.Add(-freshFor))
}
