package postgres

import (
	"context"
	"fmt"
	"time"
)

// pruneRows bounds one delete, and so the locks that it holds.
const pruneRows = 2000

// Prune deletes the rows of table whose time column is before cutoff, a bounded
// batch at a time. Nodes that prune together skip each other's rows. The names
// are constants of the caller's, and a large table needs an index on the column.
func Prune(ctx context.Context, db Querier, table, column string, cutoff time.Time) error {
	sql := fmt.Sprintf(`
		DELETE FROM %[1]s WHERE ctid = ANY (ARRAY(
			SELECT ctid FROM %[1]s WHERE %[2]s < $1 ORDER BY %[2]s LIMIT %[3]d FOR UPDATE SKIP LOCKED))`,
		table, column, pruneRows)
	for {
		deleted, err := db.Exec(ctx, sql, cutoff)
		if err != nil {
			return fmt.Errorf("prune %s: %w", table, err)
		}
		if deleted.RowsAffected() < pruneRows {
			return nil
		}
	}
}
