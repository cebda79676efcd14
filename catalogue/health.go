package catalogue

import (
	"context"
	"time"

	"forum.bot/forum/internal/postgres"
)

// freshFor is how long a report counts.
const freshFor = time.Minute

// Health is how a product is doing now. Silence never reads as health: without a
// fresh report, a product is degraded.
type Health string

// The statuses, from best to worst.
const (
	Operational Health = "operational"
	Degraded    Health = "degraded"
	Outage      Health = "outage"
)

// HealthReport is the word on one product.
type HealthReport struct {
	Slug   string `json:"slug"`
	Status Health `json:"status"`
	// Detail is stale_report when there is no fresh report.
	Detail string `json:"detail,omitempty"`
	Note   string `json:"note,omitempty"`
}

// RecordHealth keeps a report, unless there is a newer one.
func RecordHealth(ctx context.Context, db postgres.Querier, report HealthReport, now time.Time) error {
	_, err := db.Exec(ctx, `
		INSERT INTO shared.health_reports AS r (product, status, note, reported_at) VALUES ($1, $2, $3, $4)
		ON CONFLICT (product) DO UPDATE SET status = $2, note = $3, reported_at = $4 WHERE r.reported_at <= $4`,
		report.Slug, string(report.Status), report.Note, now)
	return err
}

// ReadHealth returns a report for each product, in the order given.
func ReadHealth(ctx context.Context, db postgres.Querier, slugs []string, now time.Time) ([]HealthReport, error) {
	return postgres.Select[HealthReport](ctx, db, `
		SELECT slug, coalesce(status, 'degraded'), CASE WHEN status IS NULL THEN 'stale_report' ELSE '' END, coalesce(note, '')
		FROM unnest($1::text[]) WITH ORDINALITY AS asked (slug, n)
		LEFT JOIN shared.health_reports ON product = slug AND reported_at >= $2
		ORDER BY n`, slugs, now.Add(-freshFor))
}
