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
	Status Health `json:"status" enum:"operational,degraded,outage"`
	// Detail is stale_report when there is no fresh report.
	Detail string `json:"detail,omitempty"`
	Note   string `json:"note,omitempty"`
}

// RecordHealth keeps what a product says of itself, by a report or on its health
// path, unless there is a newer report.
func RecordHealth(ctx context.Context, db postgres.Querier, report HealthReport, now time.Time) error {
	return recordHealth(ctx, db, report, now, false)
}

// InferHealth keeps what a gate has seen of a product, unless the product has
// lately spoken for itself.
func InferHealth(ctx context.Context, db postgres.Querier, report HealthReport, now time.Time) error {
	return recordHealth(ctx, db, report, now, true)
}

func recordHealth(ctx context.Context, db postgres.Querier, report HealthReport, now time.Time, inferred bool) error {
	_, err := db.Exec(ctx, `
		INSERT INTO catalogue.health_reports AS r (product, status, note, reported_at, inferred) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (product) DO UPDATE SET status = $2, note = $3, reported_at = $4, inferred = $5
		WHERE CASE WHEN r.inferred = $5 THEN r.reported_at <= $4 ELSE r.inferred OR r.reported_at < $6 END`,
		report.Slug, string(report.Status), report.Note, now, inferred, now.Add(-freshFor))
	return err
}

// ReadHealth returns a report for each product, in the order given.
func ReadHealth(ctx context.Context, db postgres.Querier, slugs []string, now time.Time) ([]HealthReport, error) {
	return postgres.Select[HealthReport](ctx, db, `
		SELECT slug, coalesce(status, 'degraded'), CASE WHEN status IS NULL THEN 'stale_report' ELSE '' END, coalesce(note, '')
		FROM unnest($1::text[]) WITH ORDINALITY AS asked (slug, n)
		LEFT JOIN catalogue.health_reports ON product = slug AND reported_at >= $2
		ORDER BY n`, slugs, now.Add(-freshFor))
}
