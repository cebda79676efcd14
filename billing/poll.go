package billing

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"forum.bot/forum/internal/postgres"
)

const (
	pollEvery = 15 * time.Second
	// eagerFor is how long a new page is part of every poll.
	eagerFor = 5 * time.Minute
	// crowd is the number of due pages from which one read of Stripe's events
	// stands in for a read of each.
	crowd = 3
)

// pollAges are the ages after which a pending page is polled once. So the
// schedule needs no state for each page, and its length bounds the reads.
var pollAges = func() (ages []time.Duration) {
	for age := time.Duration(0); age < eagerFor; age += pollEvery {
		ages = append(ages, age)
	}
	for age := eagerFor; age < pageLifetime; age += age / 2 {
		ages = append(ages, age)
	}
	return append(ages, pageLifetime)
}()

// poll looks for payments whose webhook has not come.
func (b *Bridge) poll(ctx context.Context) error {
	now := b.now()
	var last time.Time
	err := b.pool.QueryRow(ctx, `
		UPDATE billing.poll SET polled_at = $1
		FROM (SELECT polled_at FROM billing.poll WHERE polled_at <= $2 FOR UPDATE SKIP LOCKED) AS last
		RETURNING last.polled_at`,
		now, now.Add(-pollEvery)).Scan(&last)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("begin a poll: %w", err)
	}

	due, err := postgres.Column[string](ctx, b.pool, `
		SELECT DISTINCT id FROM unnest($1::interval[]) AS age, LATERAL (
			SELECT id FROM billing.intents
			WHERE state = 'pending' AND published_at > $2::timestamptz - age AND published_at <= $3::timestamptz - age
			LIMIT $4) AS page`,
		pollAges, last, now, crowd)
	switch {
	case err != nil:
		return fmt.Errorf("find the pages to poll: %w", err)
	case len(due) == 0:
		return nil
	case len(due) >= crowd:
		return b.hurrySweep(ctx)
	}
	return b.check(ctx, due)
}

// check fetches intents on the chance that they were paid, if the budget allows.
// It leaves the stale ones to the fetch that their event has called for.
func (b *Bridge) check(ctx context.Context, intentIDs []string) error {
	if ok, err := b.spend(ctx, len(intentIDs), sweepReserve); !ok {
		return err
	}
	tickets, err := b.takeTickets(ctx, `id = ANY ($2) AND stale_since IS NULL`, intentIDs)
	if err != nil {
		return err
	}
	return b.fetchAll(ctx, tickets)
}
