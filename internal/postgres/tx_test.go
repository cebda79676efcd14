package postgres_test

import (
	"context"
	"errors"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/internal/postgres"
	"forum.bot/forum/internal/testkit/testdb"
)

const insert = `INSERT INTO numbers VALUES ($1)`

func TestTransactionIsAllOrNothing(t *testing.T) {
	t.Parallel()
	for name, inTx := range map[string]func(context.Context, *pgxpool.Pool, func(*postgres.Tx) error) error{
		"InTx": postgres.InTx,
		"InPgxTx": func(ctx context.Context, pool *pgxpool.Pool, work func(*postgres.Tx) error) error {
			return postgres.InPgxTx(ctx, pool, func(tx *postgres.Tx, _ pgx.Tx) error { return work(tx) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			pool, ctx := newNumbers(t), t.Context()
			for name, spoil := range map[string]func(*postgres.Tx) error{
				"work fails":           func(*postgres.Tx) error { return errors.New("no") },
				"a queued write fails": func(tx *postgres.Tx) error { tx.Queue(insert, -1); return nil },
				"a failure is ignored": func(tx *postgres.Tx) error { _, _ = tx.Exec(ctx, insert, -1); return nil },
				"a failure to prepare a row is ignored": func(tx *postgres.Tx) error {
					_ = tx.QueryRow(ctx, `nonsense`).Scan()
					_, _ = tx.Exec(ctx, insert, 2)
					return nil
				},
				"a failure to prepare a query is ignored": func(tx *postgres.Tx) error {
					_, _ = postgres.Column[int](ctx, tx, `nonsense`)
					_, _ = tx.Exec(ctx, insert, 2)
					return nil
				},
			} {
				assert.Error(t, inTx(ctx, pool, func(tx *postgres.Tx) error {
					tx.Queue(insert, 1)
					return spoil(tx)
				}), name)
			}

			require.NoError(t, inTx(ctx, pool, func(tx *postgres.Tx) error {
				assert.ErrorIs(t, tx.QueryRow(ctx, `SELECT n FROM numbers`).Scan(nil), pgx.ErrNoRows)
				var returned int
				tx.Queue(insert+` RETURNING n`, 7).QueryRow(func(row pgx.Row) error { return row.Scan(&returned) })
				seen, err := postgres.Column[int](ctx, tx, `SELECT n FROM numbers`)
				assert.Equal(t, []int{7}, seen)
				assert.Equal(t, 7, returned)
				tx.Queue(insert, 8)
				return err
			}))
			assert.Equal(t, []int{7, 8}, stored(t, pool))
			assert.EqualValues(t, 1, pool.Stat().NewConnsCount(), "a rollback keeps its connection")
		})
	}
}

func TestALibraryWritesInTheSameTransaction(t *testing.T) {
	t.Parallel()
	pool, ctx := newNumbers(t), t.Context()
	for _, ours := range []int{-1, 1} {
		err := postgres.InPgxTx(ctx, pool, func(tx *postgres.Tx, library pgx.Tx) error {
			tx.Queue(insert, ours)
			_, err := library.Exec(ctx, insert, 2)
			return err
		})
		assert.Equal(t, ours < 0, err != nil)
	}
	assert.Equal(t, []int{1, 2}, stored(t, pool))
}

func newNumbers(t *testing.T) *pgxpool.Pool {
	t.Helper()
	pool := testdb.New(t)
	_, err := pool.Exec(t.Context(), `CREATE TABLE numbers (n int CHECK (n > 0))`)
	require.NoError(t, err)
	return pool
}

func stored(t *testing.T, pool *pgxpool.Pool) []int {
	t.Helper()
	numbers, err := postgres.Column[int](t.Context(), pool, `SELECT n FROM numbers ORDER BY n`)
	require.NoError(t, err)
	return numbers
}
