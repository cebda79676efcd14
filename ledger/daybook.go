package ledger

import (
	"context"
	"fmt"
	"time"

	"forum.bot/forum/internal/postgres"
)

// PostEvery is how often a node that charges should call [Post]. Nothing is wrong
// if none does for a while: readers add the daybook to what has been posted.
const PostEvery = time.Second

// postPages bounds one transaction of posting.
const postPages = 5000

// Post turns the daybook into transfers and usage. Nodes take turns, and charges
// never wait for it.
func Post(ctx context.Context, db postgres.Querier) error {
	for {
		var posted int
		if err := db.QueryRow(ctx, `SELECT ledger.post($1)`, postPages).Scan(&posted); err != nil {
			return fmt.Errorf("post the daybook: %w", err)
		}
		if posted < postPages {
			return nil
		}
	}
}
