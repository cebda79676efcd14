package entitlement

import (
	"context"
	"time"

	"forum.bot/forum/internal/postgres"
)

const (
	// feedRetention is far more than a replica in touch with the master needs.
	feedRetention = time.Hour
	// maxChanges is how far behind a replica may be and still catch up.
	maxChanges = 5000
)

// announce runs a statement that returns key ids, and tells the replicas to
// forget those keys.
func announce(ctx context.Context, tx *postgres.Tx, sql string, args ...any) ([]string, error) {
	keyIDs, err := postgres.Column[string](ctx, tx, sql, args...)
	if len(keyIDs) > 0 {
		tx.Queue(`
			WITH next AS (UPDATE entitlement.feed_head SET position = position + 1 RETURNING position)
			INSERT INTO entitlement.feed (position, key_ids) SELECT position, $1 FROM next`, keyIDs)
	}
	return keyIDs, err
}

// readFeed returns the feed's head, and the keys that have changed since a
// position. If complete is false, those are not all of them.
func readFeed(ctx context.Context, db postgres.Querier, since int64) (head int64, keyIDs []string, complete bool, err error) {
	err = db.QueryRow(ctx, `
		WITH recent AS (SELECT key_ids FROM entitlement.feed WHERE position > $1 ORDER BY position LIMIT $2)
		SELECT position, ARRAY(SELECT unnest(key_ids) FROM recent), position - $1 = (SELECT count(*) FROM recent)
		FROM entitlement.feed_head`, since, maxChanges).Scan(&head, &keyIDs, &complete)
	return head, keyIDs, complete, err
}

// Prune forgets old changes.
func Prune(ctx context.Context, db postgres.Querier, now time.Time) error {
	return postgres.Expiring{Table: "entitlement.feed", Key: "position", Time: "changed_at"}.Prune(ctx, db, now.Add(-feedRetention))
}
