package postgres

import (
	"context"
	"fmt"
	"time"
)

// pruneRows bounds one delete, and so the locks that it holds.
const pruneRows = 2000

// Expiring is a table whose rows are deleted once they are old. Its fields are
// SQL, and must be constants of the caller's.
type Expiring struct {
	Table string
	// Key lists the columns of the primary key.
	Key string
	// Time is the column that dates a row. A large table needs an index on it.
	Time string
	// Where, if set, is a further condition on the rows.
	Where string
}

// Prune deletes the rows that are dated before cutoff, a bounded batch at a time.
// Nodes that prune together skip each other's rows.
func (e Expiring) Prune(ctx context.Context, db Querier, cutoff time.Time) error {
	expired := e.Time + " < $1"
	if e.Where != "" {
		expired += " AND " + e.Where
	}
	sql := fmt.Sprintf(`
		DELETE FROM %[1]s WHERE %[3]s AND (%[2]s) IN (
			SELECT %[2]s FROM %[1]s WHERE %[3]s ORDER BY %[4]s LIMIT %[5]d FOR UPDATE SKIP LOCKED)`,
		e.Table, e.Key, expired, e.Time, pruneRows)
	for {
		deleted, err := db.Exec(ctx, sql, cutoff)
		if err != nil {
			return fmt.Errorf("prune %s: %w", e.Table, err)
		}
		if deleted.RowsAffected() < pruneRows {
			return nil
		}
	}
}
