package board

import (
	"context"

	"github.com/jackc/pgx/v5"
)

const setLimits = `SELECT board.set_limits()`

// send runs the statements that queue adds, in one transaction under the contract's
// statement and lock deadlines. That is one round trip on a connection that has run
// them before.
func (b *Board) send(ctx context.Context, queue func(*pgx.Batch)) error {
	var trip pgx.Batch
	trip.Queue(setLimits)
	queue(&trip)
	conn, err := b.pool.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release() // This closes a connection whose transaction has failed.

	// pgx prepares a trip's new statements before it runs the first, and preparing
	// waits for table locks. So the deadlines must then be set in a trip of their own.
	prepared, name := conn.Conn().PgConn().CustomData(), trip.QueuedQueries[trip.Len()-1].SQL
	if prepared[name] == nil {
		if _, err := conn.Exec(ctx, `BEGIN; `+setLimits); err != nil {
			return err
		}
		trip.Queue(`COMMIT`)
		prepared[name] = true
	}
	if err = conn.SendBatch(ctx, &trip).Close(); err != nil {
		clear(prepared) // pgx forgets the statements of a trip that fails.
	}
	return err
}
