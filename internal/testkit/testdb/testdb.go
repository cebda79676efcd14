// Package testdb gives each test a real, migrated database of its own. A test
// binary starts one cluster, and each database is a copy of a template.
package testdb

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/internal/localpg"
	"forum.bot/forum/internal/postgres"
	"forum.bot/forum/migrations"
)

var (
	server    *localpg.Server
	admin     *pgxpool.Pool
	databases atomic.Int64
)

// Main runs a package's tests beside a cluster. Call it from TestMain.
func Main(m *testing.M) {
	if err := run(context.Background(), m); err != nil {
		fmt.Fprintln(os.Stderr, "testdb:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, m *testing.M) (err error) {
	dir, err := os.MkdirTemp("", "forum-test-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	// No test of this cluster cuts its power, so it need not wait for the disk.
	if server, err = localpg.Start(ctx, dir, "fsync=off", "full_page_writes=off", "max_connections=400"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Crash()) }()

	if admin, err = postgres.Open(ctx, server.URL("postgres")); err != nil {
		return err
	}
	defer admin.Close()
	if err := makeTemplate(ctx); err != nil {
		return err
	}
	m.Run() // Its result becomes the exit status when TestMain returns.
	return nil
}

func makeTemplate(ctx context.Context) error {
	if _, err := admin.Exec(ctx, "CREATE DATABASE migrated"); err != nil {
		return err
	}
	pool, err := postgres.Open(ctx, server.URL("migrated"))
	if err != nil {
		return err
	}
	defer pool.Close()
	return migrations.Up(ctx, pool)
}

// New returns a pool on a new, migrated database.
func New(t testing.TB) *pgxpool.Pool {
	t.Helper()
	return Open(t, URL(t))
}

// Open returns a pool that is closed when the test ends.
func Open(t testing.TB, url string) *pgxpool.Pool {
	t.Helper()
	pool, err := postgres.Open(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	return pool
}

// URL returns the address of a new, migrated database.
func URL(t testing.TB) string {
	t.Helper()
	return create(t, "migrated")
}

// EmptyURL returns the address of a new database with nothing in it.
func EmptyURL(t testing.TB) string {
	t.Helper()
	return create(t, "template0")
}

func create(t testing.TB, template string) string {
	t.Helper()
	require.NotNil(t, server, "the package's TestMain must call testdb.Main")
	name := fmt.Sprintf("test_%d", databases.Add(1))
	_, err := admin.Exec(t.Context(), "CREATE DATABASE "+name+" TEMPLATE "+template)
	require.NoError(t, err)
	t.Cleanup(func() {
		_, err := admin.Exec(context.WithoutCancel(t.Context()), "DROP DATABASE "+name+" WITH (FORCE)")
		require.NoError(t, err)
	})
	return server.URL(name)
}

// BinDir returns the folder of the cluster's programs, such as pg_dump.
func BinDir() string { return server.BinDir() }
