package batch_test

import (
	"context"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/internal/batch"
	"forum.bot/forum/internal/postgres"
	"forum.bot/forum/internal/testkit/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

// newInserter returns a serve function that stores positive numbers.
func newInserter(t *testing.T, pool *pgxpool.Pool) func([]batch.Call[int64, int64]) {
	t.Helper()
	_, err := pool.Exec(t.Context(), `
		CREATE TABLE numbers (n bigint CHECK (n > 0));
		CREATE FUNCTION store(committer text, serial bigint, ns bigint[]) RETURNS bigint[] LANGUAGE plpgsql AS $$
		DECLARE done bigint[] := shared.claim_batch(committer, serial);
		BEGIN
			IF done IS NOT NULL THEN RETURN done; END IF;
			INSERT INTO numbers SELECT unnest(ns);
			RETURN shared.record_batch(committer, ns);
		END $$`)
	require.NoError(t, err)
	return batch.Commit(func(ctx context.Context, id batch.ID, calls []batch.Call[int64, int64]) error {
		var in, out []int64
		for _, call := range calls {
			in = append(in, call.In)
		}
		if err := pool.QueryRow(ctx, `SELECT store($1, $2, $3)`, id.Committer, id.Serial, in).Scan(&out); err != nil {
			return err
		}
		for i := range calls {
			calls[i].Out = out[i]
		}
		return nil
	})
}

func stored(t *testing.T, pool *pgxpool.Pool) []int64 {
	t.Helper()
	numbers, err := postgres.Column[int64](t.Context(), pool, `SELECT n FROM numbers ORDER BY n`)
	require.NoError(t, err)
	return numbers
}

func TestBadCallFailsAlone(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	calls := []batch.Call[int64, int64]{{In: 1}, {In: 2}, {In: -3}, {In: 4}, {In: 5}}
	newInserter(t, pool)(calls)

	for _, call := range calls {
		assert.Equal(t, call.In < 0, call.Err != nil, call.In)
	}
	assert.Equal(t, []int64{1, 2, 4, 5}, stored(t, pool))
}

func TestLostCommitReplyWritesOnce(t *testing.T) {
	t.Parallel()
	link := testdb.NewLink(t, testdb.URL(t))
	pool := testdb.Open(t, link.URL)
	queue := batch.NewQueue("test", newInserter(t, pool))
	_, err := queue.Do(1) // This prepares the statement, so the next reply is the commit's.
	require.NoError(t, err)

	link.LoseReplies(1)
	got, err := queue.Do(2)
	require.NoError(t, err)
	assert.EqualValues(t, 2, got)
	assert.Equal(t, []int64{1, 2}, stored(t, pool))
}

func TestOvertakenAttemptIsRefused(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	_, err := pool.Exec(t.Context(), `SELECT shared.claim_batch('c', 2)`)
	require.NoError(t, err)
	_, err = pool.Exec(t.Context(), `SELECT shared.claim_batch('c', 1)`)
	assert.ErrorContains(t, err, "overtaken")
}

func TestFullQueueSheds(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	queue := batch.NewQueue("test", func(calls []batch.Call[int, int]) {
		<-release
		for i := range calls {
			calls[i].Out = calls[i].In
		}
	})
	var (
		callers sync.WaitGroup
		shed    sync.Once
	)
	// The queue holds fewer than this, so the first refusal is sure to come.
	for i := range 10_000 {
		callers.Go(func() {
			if got, err := queue.Do(i); err == nil {
				assert.Equal(t, i, got)
			} else if assert.ErrorIs(t, err, batch.ErrOverloaded) {
				shed.Do(func() { close(release) })
			}
		})
	}
	callers.Wait()
}
