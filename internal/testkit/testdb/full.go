package testdb

import (
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"
)

// RefuseWrites has a table answer every insert as a full disk does, until the
// function that it returns is called.
func RefuseWrites(t testing.TB, pool *pgxpool.Pool, table string) (undo func()) {
	t.Helper()
	exec := func(sql string) {
		_, err := pool.Exec(t.Context(), sql)
		require.NoError(t, err)
	}
	exec(`
		CREATE FUNCTION disk_is_full() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$;
		CREATE TRIGGER disk_is_full BEFORE INSERT ON ` + table + ` EXECUTE FUNCTION disk_is_full()`)
	return func() { exec(`DROP FUNCTION disk_is_full CASCADE`) }
}
