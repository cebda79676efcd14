// Package migrations holds the database schema, one PostgreSQL schema for each
// part. A released migration is never edited; a change is a new file.
package migrations

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

// JobSchema is where River keeps its tables.
const JobSchema = "jobs"

//go:embed *.sql
var files embed.FS

// Up applies whatever is missing. Nodes that call it together take turns,
// through a lock table rather than a session lock, which PgBouncer would break.
func Up(ctx context.Context, pool *pgxpool.Pool) error {
	if pool.Config().MaxConns < 2 {
		// The lock needs one beside the migration's own, and would wait for it for ever.
		return errors.New("migrate: pool_max_conns in the database URL must be 2 or more")
	}
	db := stdlib.OpenDBFromPool(pool)
	defer db.Close()

	locker, err := lock.NewPostgresTableLocker(
		lock.WithTableLeaseDuration(10*time.Second),
		lock.WithTableHeartbeatInterval(2*time.Second),
		lock.WithTableLockTimeout(250*time.Millisecond, 2400),
	)
	if err != nil {
		return fmt.Errorf("migrate: %w", err)
	}
	provider, err := goose.NewProvider(goose.DialectPostgres, db, files,
		goose.WithLocker(locker),
		goose.WithGoMigrations(river(2, 8, pool)),
	)
	if err != nil {
		return fmt.Errorf("migrate: %w", err)
	}
	if _, err := provider.Up(ctx); err != nil {
		return fmt.Errorf("migrate: %w", err)
	}
	return nil
}

// Check returns an error unless the database is writable and has every
// migration that this build knows.
func Check(ctx context.Context, pool *pgxpool.Pool) error {
	names, err := files.ReadDir(".")
	if err != nil {
		return err
	}
	latest, err := goose.NumericComponent(names[len(names)-1].Name())
	if err != nil {
		return err
	}
	var ready bool
	err = pool.QueryRow(ctx, `SELECT NOT current_setting('transaction_read_only')::boolean AND EXISTS (SELECT FROM goose_db_version WHERE version_id = $1)`, latest).Scan(&ready)
	if err == nil && !ready {
		return errors.New("the database is a standby or read-only, or has not been migrated")
	}
	return err
}

// river makes one of our migrations out of River's own, up to a fixed version,
// so that a newer River cannot change what a released migration does.
func river(version int64, riverVersion int, pool *pgxpool.Pool) *goose.Migration {
	up := func(ctx context.Context, _ *sql.DB) error {
		migrator, err := rivermigrate.New(riverpgxv5.New(pool), &rivermigrate.Config{Schema: JobSchema, Logger: slog.New(slog.DiscardHandler)})
		if err != nil {
			return err
		}
		_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, &rivermigrate.MigrateOpts{TargetVersion: riverVersion})
		return err
	}
	return goose.NewGoMigration(version, &goose.GoFunc{RunDB: up}, nil)
}
