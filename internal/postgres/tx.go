package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// commitTimeout ends the wait for a commit whose server has gone silent. The
// caller then gets an error, never a success that a failover could undo.
const commitTimeout = 15 * time.Second

// Tx is a transaction that makes a round trip only when it needs an answer. Its
// BEGIN and its queued writes travel with the next query, or with the COMMIT.
type Tx struct {
	conn   *pgxpool.Conn
	queued pgx.Batch
	// err is the failure of a queued statement. It may have kept BEGIN from
	// running, so nothing more is sent.
	err error
}

// InTx runs work in a transaction, and commits it unless work fails. Work must
// wait for nothing but the database.
func InTx(ctx context.Context, pool *pgxpool.Pool, work func(*Tx) error) error {
	// The server ends a transaction whose node has gone silent. Its locks would
	// otherwise stall every other node until TCP gave up, hours later.
	return inTx(ctx, pool, work, `BEGIN`, `SET LOCAL idle_in_transaction_session_timeout = '5s'`)
}

// InSnapshot runs reads that must agree with each other.
func InSnapshot(ctx context.Context, pool *pgxpool.Pool, work func(*Tx) error) error {
	return inTx(ctx, pool, work, `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY`)
}

func inTx(ctx context.Context, pool *pgxpool.Pool, work func(*Tx) error, begin ...string) error {
	conn, err := pool.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	defer func() {
		if idle := conn.Conn().PgConn().TxStatus() == 'I'; !idle {
			_, _ = conn.Exec(ctx, `ROLLBACK`) // If it fails, Release closes the connection.
		}
	}()

	tx := &Tx{conn: conn}
	for _, sql := range begin {
		tx.Queue(sql)
	}
	if err := work(tx); err != nil {
		return err
	}
	commitCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), commitTimeout)
	defer cancel()
	tag, err := tx.Exec(commitCtx, `COMMIT`)
	if err == nil && tag.String() != "COMMIT" {
		return pgx.ErrTxCommitRollback
	}
	return err
}

// Queue holds a write back until the next Exec, Query or QueryRow, or the
// commit, whichever comes first; that call reports its error.
func (tx *Tx) Queue(sql string, args ...any) { tx.queued.Queue(sql, args...) }

// send sends a statement behind the queued ones, and returns with its result next.
func (tx *Tx) send(ctx context.Context, sql string, args []any) (pgx.BatchResults, error) {
	if tx.err != nil {
		return nil, tx.err
	}
	trip := tx.queued
	tx.queued = pgx.Batch{}
	trip.Queue(sql, args...)
	results := tx.conn.SendBatch(ctx, &trip)
	for range trip.Len() - 1 {
		if _, tx.err = results.Exec(); tx.err != nil {
			_ = results.Close() // It would repeat the error.
			return nil, tx.err
		}
	}
	return results, nil
}

// Exec runs one statement.
func (tx *Tx) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	results, err := tx.send(ctx, sql, args)
	if err != nil {
		return pgconn.CommandTag{}, err
	}
	tag, _ := results.Exec() // Close reports its error.
	return tag, results.Close()
}

// Query runs a query. Its rows must be read or closed before the next.
func (tx *Tx) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	results, err := tx.send(ctx, sql, args)
	if err != nil {
		return nil, err
	}
	rows, err := results.Query()
	if err != nil {
		_ = results.Close() // It would repeat the error.
		return nil, err
	}
	return &lastRows{rows, results}, nil
}

// QueryRow runs a query of one row, which must be scanned before the next.
func (tx *Tx) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	results, err := tx.send(ctx, sql, args)
	return lastRow{results, err}
}

// Driver returns the transaction for a library that takes pgx's own type, and
// that neither commits nor rolls it back.
func (tx *Tx) Driver(ctx context.Context) (pgx.Tx, error) {
	const nothing = `SELECT`
	if _, err := tx.Exec(ctx, nothing); err != nil {
		return nil, err
	}
	return tx.conn.BeginTx(ctx, pgx.TxOptions{BeginQuery: nothing})
}

// lastRows and lastRow end the round trip that they are the last result of. If
// that fails the connection is closed, and the transaction cannot commit.
type lastRows struct {
	pgx.Rows
	trip pgx.BatchResults
}

func (r *lastRows) Next() bool {
	more := r.Rows.Next()
	if !more {
		r.Close()
	}
	return more
}

func (r *lastRows) Close() {
	r.Rows.Close()
	_ = r.trip.Close()
}

type lastRow struct {
	trip pgx.BatchResults
	err  error
}

func (r lastRow) Scan(into ...any) error {
	if r.err != nil {
		return r.err
	}
	defer r.trip.Close()
	return r.trip.QueryRow().Scan(into...)
}
