package batch

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/jackc/pgerrcode"

	"forum.bot/forum/internal/postgres"
)

// ID names one batch for the SQL functions shared.claim_batch and
// shared.record_batch.
type ID struct {
	Committer string
	Serial    int64
}

// Write commits calls in one transaction and then sets their results. It claims
// id first and, if that has been committed before, answers from the recorded
// outcome. Refusing one call is a result; the error is for the whole batch.
type Write[In, Out any] func(ctx context.Context, id ID, calls []Call[In, Out]) error

// Commit turns write into a serve function for [NewQueue] that writes each call
// once at most. When the fate of a commit is unknown, it sends the same batch
// again under the same id. Only after a definite rollback does it split the
// batch, so that one bad call fails alone.
//
// A call that ends in an error may still have been committed, if the database
// stayed out of reach for the whole budget.
func Commit[In, Out any](write Write[In, Out]) func([]Call[In, Out]) {
	c := &committer[In, Out]{write: write, last: ID{Committer: rand.Text()}}
	return func(calls []Call[In, Out]) {
		ctx, cancel := context.WithTimeout(context.Background(), Budget)
		defer cancel()
		c.commit(ctx, calls)
	}
}

type committer[In, Out any] struct {
	write Write[In, Out]
	last  ID
}

func (c *committer[In, Out]) commit(ctx context.Context, calls []Call[In, Out]) {
	c.last.Serial++
	inDoubt := false
	pause := NewPause()
	for {
		attemptCtx, cancel := context.WithTimeout(ctx, AttemptTimeout)
		err := c.write(attemptCtx, c.last, calls)
		cancel()
		if err == nil {
			return
		}
		// A rollback says nothing about an earlier attempt, which may be waiting
		// for the standby with its claim locked. But a fault in the data would
		// have stopped that attempt too.
		rolledBack, badData := classify(err)
		inDoubt = inDoubt || !rolledBack
		if badData || !inDoubt {
			if half := len(calls) / 2; half > 0 {
				c.commit(ctx, calls[:half])
				c.commit(ctx, calls[half:])
			} else {
				calls[0].Err = err
			}
			return
		}
		if !pause.Wait(ctx) {
			Fail(calls, err)
			return
		}
	}
}

// classify says whether err proves that an attempt was rolled back because of
// what it carried, and whether the same data would always fail. Trouble with the
// server or the connection is neither, and is worth a retry.
func classify(err error) (rolledBack, badData bool) {
	code := ErrorCode(err)
	badData = IsBadData(code)
	return badData || code == pgerrcode.LockNotAvailable || code == pgerrcode.QueryCanceled || pgerrcode.IsSyntaxErrororAccessRuleViolation(code), badData
}

// Prune forgets the committers that have been silent for a day.
func Prune(ctx context.Context, db postgres.Querier, now time.Time) error {
	return postgres.Expiring{Table: "shared.batches", Key: "committer", Time: "claimed_at"}.Prune(ctx, db, now.Add(-24*time.Hour))
}
