package postgres_test

import (
	"errors"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/internal/postgres"
	"forum.bot/forum/internal/testkit/testdb"
)

func TestTransactionIsAllOrNothing(t *testing.T) {
	t.Parallel()
	pool, ctx := testdb.New(t), t.Context()
	_, err := pool.Exec(ctx, `CREATE TABLE numbers (n int CHECK (n > 0))`)
	require.NoError(t, err)
	const insert = `INSERT INTO numbers VALUES ($1)`

	for name, spoil := range map[string]func(*postgres.Tx) error{
		"work fails":           func(*postgres.Tx) error { return errors.New("no") },
		"a queued write fails": func(tx *postgres.Tx) error { tx.Queue(insert, -1); return nil },
		"a failure is ignored": func(tx *postgres.Tx) error { _, _ = tx.Exec(ctx, insert, -1); return nil },
		"a failure to prepare, before BEGIN, is ignored": func(tx *postgres.Tx) error {
			_ = tx.QueryRow(ctx, `nonsense`).Scan()
			_, _ = tx.Exec(ctx, insert, 2)
			return nil
		},
		"work fails after a library's write": func(tx *postgres.Tx) error {
			driver, err := tx.Driver(ctx)
			require.NoError(t, err)
			_, err = driver.Exec(ctx, insert, 2)
			require.NoError(t, err)
			return errors.New("no")
		},
	} {
		assert.Error(t, postgres.InTx(ctx, pool, func(tx *postgres.Tx) error {
			tx.Queue(insert, 1)
			return spoil(tx)
		}), name)
	}

	require.NoError(t, postgres.InTx(ctx, pool, func(tx *postgres.Tx) error {
		assert.ErrorIs(t, tx.QueryRow(ctx, `SELECT n FROM numbers`).Scan(nil), pgx.ErrNoRows)
		tx.Queue(insert, 7)
		seen, err := postgres.Column[int](ctx, tx, `SELECT n FROM numbers`)
		assert.Equal(t, []int{7}, seen)
		tx.Queue(insert, 8)
		return err
	}))
	stored, err := postgres.Column[int](ctx, pool, `SELECT n FROM numbers ORDER BY n`)
	require.NoError(t, err)
	assert.Equal(t, []int{7, 8}, stored)
	assert.EqualValues(t, 1, pool.Stat().NewConnsCount(), "a rollback keeps its connection")
}
