// Package postgres is how every part reaches the database.
//
// Nothing here or in its callers keeps state in a session, so PgBouncer in
// transaction mode works. A commit is never cancelled by its caller.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	connectTimeout = 4 * time.Second
	// defaultPoolSize is small because the hot paths share batches, and more
	// connections would only contend for the same rows.
	defaultPoolSize = 12
)

// Querier is a pool or a transaction.
type Querier interface {
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

// ParseURL checks a connection string and applies our defaults to it.
func ParseURL(url string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		// pgx quotes the string, and cannot always find the password in a broken one.
		return nil, errors.New("is not a PostgreSQL URL such as postgres://user:password@host/database")
	}
	if strings.Contains(config.ConnConfig.Host+config.ConnConfig.Database, "@") {
		// Part of the password has been taken for a name, which errors would quote.
		return nil, errors.New("must have each @ in the password written as %40, and each / as %2F")
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = defaultPoolSize
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	if config.ConnConfig.ValidateConnect == nil {
		// Of several hosts, or one name's several addresses, only the primary is of use.
		config.ConnConfig.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	config.ConnConfig.DialFunc = (&hosts{byAddr: map[string]*host{}}).dial
	config.AfterConnect = func(_ context.Context, conn *pgx.Conn) error {
		conn.TypeMap().RegisterType(&pgtype.Type{
			Name: "timestamptz", OID: pgtype.TimestamptzOID, Codec: &pgtype.TimestamptzCodec{ScanLocation: time.UTC},
		})
		return nil
	}
	return config, nil
}

// Open connects to the database. Times read through the pool are in UTC.
func Open(ctx context.Context, url string) (*pgxpool.Pool, error) {
	config, err := ParseURL(url)
	if err != nil {
		return nil, fmt.Errorf("the database URL %w", err)
	}
	pooled, err := behindPooler(ctx, config.ConnConfig)
	if err != nil {
		return nil, fmt.Errorf("reach the database: %w", err)
	}
	if pooled && !strings.Contains(url, "default_query_exec_mode") {
		// A named statement lives in a session, and the next transaction gets another.
		config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	return pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
}

// behindPooler tells a pooler such as PgBouncer by the process id that it makes
// up for each client.
func behindPooler(ctx context.Context, config *pgx.ConnConfig) (bool, error) {
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return false, err
	}
	ctx, cancel := context.WithTimeout(ctx, config.ConnectTimeout)
	defer cancel()
	defer conn.Close(ctx)
	var pid uint32
	err = conn.QueryRow(ctx, `SELECT pg_backend_pid()`, pgx.QueryExecModeSimpleProtocol).Scan(&pid)
	return pid != conn.PgConn().PID(), err
}

// Select runs a query and scans each row into a T, whose fields are in the
// order of the columns.
func Select[T any](ctx context.Context, db Querier, sql string, args ...any) ([]T, error) {
	rows, err := db.Query(ctx, sql, args...)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, pgx.RowToStructByPos[T])
}

// Column runs a query of one column and returns its values.
func Column[T any](ctx context.Context, db Querier, sql string, args ...any) ([]T, error) {
	rows, err := db.Query(ctx, sql, args...)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, pgx.RowTo[T])
}

// One is [Select] for a query of one row. Without one it returns pgx.ErrNoRows.
func One[T any](ctx context.Context, db Querier, sql string, args ...any) (T, error) {
	rows, err := db.Query(ctx, sql, args...)
	if err != nil {
		var none T
		return none, err
	}
	return pgx.CollectOneRow(rows, pgx.RowToStructByPos[T])
}
