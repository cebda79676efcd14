package localpg

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func execute(t *testing.T, s *Server, sql string) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), s.URL("postgres"))
	require.NoError(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), sql)
	require.NoError(t, err)
}

func TestTheNextOwnerStartsWhateverBecameOfTheLast(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "with a space")
	require.NoError(t, os.MkdirAll(filepath.Join(dir, "new", "half made"), 0o700))
	first, err := Start(t.Context(), dir)
	require.NoError(t, err)
	execute(t, first, `CREATE TABLE kept ()`)

	_, err = Start(t.Context(), dir)
	assert.ErrorContains(t, err, "in use by another process")
	execute(t, first, `TABLE kept`)

	// An owner that is killed gives up its locks, and may leave its server running.
	require.NoError(t, first.folder.close())
	second, err := Start(t.Context(), dir)
	require.NoError(t, err)
	<-first.exited
	require.NoError(t, second.Crash())

	third, err := Start(t.Context(), dir)
	require.NoError(t, err)
	execute(t, third, `TABLE kept`)
	require.NoError(t, third.Stop())

	_, err = Start(t.Context(), dir, "no_such_setting=1")
	assert.ErrorContains(t, err, "no_such_setting", "a failed start must show the server's reason")
}
