package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// commitTimeout ends the wait for a commit whose server has gone silent. The
// caller then gets an error, never a success that a failover could undo.
const commitTimeout = 15 * time.Second

// endIfAbandoned has the server end a transaction whose node has gone silent. Its
// locks would otherwise stall every other node until TCP gave up, hours later.
const endIfAbandoned = `SET LOCAL idle_in_transaction_session_timeout = '5s'`

// Tx is a transaction that makes a round trip only when it needs an answer. Its
// queued statements travel in one [pgx.Batch] with the next that does.
type Tx struct {
	conn interface {
		SendBatch(context.Context, *pgx.Batch) pgx.BatchResults
	}
	queued pgx.Batch
	// err is the first failure of a batch. That may have kept BEGIN from running, so
	// nothing more is sent.
	err error
}

// InTx runs work in a transaction, and commits it unless work fails. Work must
// wait for nothing but the database.
//
// BEGIN and COMMIT are queued like any statement, where a [pgx.Tx] would spend a
// round trip on each. In make bench with --delay 2ms, that is 1,050 signups a
// second rather than 640.
func InTx(ctx context.Context, pool *pgxpool.Pool, work func(*Tx) error) error {
	return inTx(ctx, pool, work, `BEGIN`, endIfAbandoned)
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
	commitCtx, cancel := commitContext(ctx)
	defer cancel()
	tag, err := tx.Exec(commitCtx, `COMMIT`)
	if err == nil && tag.String() != "COMMIT" {
		return pgx.ErrTxCommitRollback
	}
	return err
}

// InPgxTx is [InTx] for work that shares its transaction with a library, such as
// River, that takes a [pgx.Tx]. The library does not see what is still queued.
func InPgxTx(ctx context.Context, pool *pgxpool.Pool, work func(*Tx, pgx.Tx) error) error {
	pgxTx, err := pool.BeginTx(ctx, pgx.TxOptions{BeginQuery: `BEGIN; ` + endIfAbandoned})
	if err != nil {
		return err
	}
	defer pgxTx.Rollback(ctx) //nolint:errcheck // If it fails, the connection is closed.

	tx := &Tx{conn: pgxTx}
	if err := work(tx, pgxTx); err != nil {
		return err
	}
	commitCtx, cancel := commitContext(ctx)
	defer cancel()
	if err := tx.flush(commitCtx); err != nil {
		return err
	}
	return pgxTx.Commit(commitCtx)
}

func commitContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), commitTimeout)
}

// Queue holds a statement back until the next Exec, Query or QueryRow, or the
// commit, whichever comes first; that call reports its error. A callback that is
// set on the result gets the statement's answer then.
func (tx *Tx) Queue(sql string, args ...any) *pgx.QueuedQuery { return tx.queued.Queue(sql, args...) }

// flush sends what is queued.
func (tx *Tx) flush(ctx context.Context) error {
	if tx.err == nil && tx.queued.Len() > 0 {
		batch := tx.queued
		tx.queued = pgx.Batch{}
		tx.err = tx.conn.SendBatch(ctx, &batch).Close()
	}
	return tx.err
}

// Exec runs one statement.
func (tx *Tx) Exec(ctx context.Context, sql string, args ...any) (tag pgconn.CommandTag, err error) {
	tx.Queue(sql, args...).Exec(func(result pgconn.CommandTag) error {
		tag = result
		return nil
	})
	err = tx.flush(ctx)
	return tag, err
}

// Query runs a query. Its rows must be read or closed before the next.
func (tx *Tx) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	if tx.err != nil {
		return nil, tx.err
	}
	batch, earlier := tx.queued, tx.queued.QueuedQueries
	tx.queued = pgx.Batch{}
	batch.Queue(sql, args...)
	results := tx.conn.SendBatch(ctx, &batch)
	for _, statement := range earlier {
		if statement.Fn != nil {
			tx.err = statement.Fn(results)
		} else {
			_, tx.err = results.Exec()
		}
		if tx.err != nil {
			_ = results.Close() // It would repeat the error.
			return nil, tx.err
		}
	}
	rows, err := results.Query()
	if err != nil {
		_ = results.Close() // It would repeat the error.
		return nil, err
	}
	return &lastRows{rows, results}, nil
}

// QueryRow prepares a query of one row, which runs when that is scanned.
func (tx *Tx) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	return scanFunc(func(into ...any) (err error) {
		tx.Queue(sql, args...).QueryRow(func(row pgx.Row) error {
			// A missing row is an answer, after which the transaction goes on.
			if err = row.Scan(into...); errors.Is(err, pgx.ErrNoRows) {
				return nil
			}
			return err
		})
		if failure := tx.flush(ctx); failure != nil {
			return failure
		}
		return err
	})
}

type scanFunc func(into ...any) error

func (scan scanFunc) Scan(into ...any) error { return scan(into...) }

// lastRows ends the batch that it is the last result of. If that fails the
// connection is closed, and the transaction cannot commit.
type lastRows struct {
	pgx.Rows
	batch pgx.BatchResults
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
	_ = r.batch.Close()
}
