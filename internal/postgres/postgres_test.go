package postgres_test

import (
	"context"
	"testing"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/internal/postgres"
	"forum.bot/forum/internal/testkit/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func TestErrorsDoNotQuoteThePassword(t *testing.T) {
	t.Parallel()
	for _, url := range []string{
		"postgres://forum:hunter2@127.0.0.1:port/forum",
		"postgres://forum:hunter2%@127.0.0.1:1/forum",
		"host=127.0.0.1 password='hunter2",
		"postgres://forum:hunter2@127.0.0.1:1/forum",
	} {
		_, err := postgres.Open(t.Context(), url)
		require.Error(t, err)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestAPasswordIsNotTakenForAName(t *testing.T) {
	t.Parallel()
	for _, password := range []string{"hun@ter2", "12/hunter2", "/hunter2"} {
		_, err := postgres.ParseURL("postgres://forum:" + password + "@127.0.0.1/forum")
		assert.ErrorContains(t, err, "%40", password)
	}
	config, err := postgres.ParseURL("postgres://forum:hun%40ter%2F2@127.0.0.1/forum")
	require.NoError(t, err)
	assert.Equal(t, "hun@ter/2", config.ConnConfig.Password)
}

func TestADirectConnectionPreparesItsStatements(t *testing.T) {
	t.Parallel()
	assert.Equal(t, pgx.QueryExecModeCacheStatement, testdb.New(t).Config().ConnConfig.DefaultQueryExecMode)
}

func TestASilentHostIsGivenUpAndTakenBack(t *testing.T) {
	t.Parallel()
	link := testdb.NewLink(t, testdb.URL(t))
	pool := testdb.Open(t, link.URL)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	require.NoError(t, pool.Ping(ctx))

	link.SetSilent(true)
	require.Error(t, pool.Ping(ctx))
	require.ErrorContains(t, pool.Ping(ctx), "has stopped answering")

	link.SetSilent(false)
	require.Eventually(t, func() bool { return pool.Ping(ctx) == nil }, time.Minute, 20*time.Millisecond)
}

func TestASlowQueryIsNotSilence(t *testing.T) {
	t.Parallel()
	_, err := testdb.New(t).Exec(t.Context(), `SELECT pg_sleep(5)`)
	assert.NoError(t, err)
}

func TestASilentNodeLosesItsLocks(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	const lock = `SELECT FROM entitlement.feed_head FOR UPDATE`
	err := postgres.InTx(ctx, pool, func(tx *postgres.Tx) error {
		_, err := tx.Exec(ctx, lock)
		require.NoError(t, err)
		_, err = pool.Exec(ctx, lock)
		require.NoError(t, err, "another node waited for good")
		return nil
	})
	var ended *pgconn.PgError
	require.ErrorAs(t, err, &ended)
	assert.Equal(t, pgerrcode.IdleInTransactionSessionTimeout, ended.Code)
}
