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

// beginWrite has the server end a transaction whose node has gone silent. Its
// locks would otherwise stall every other node until TCP gave up, hours later.
const beginWrite = `BEGIN; SET LOCAL idle_in_transaction_session_timeout = '5s'`

// Tx is a transaction in which writes that need no answer can share a round trip.
type Tx struct {
	pgx.Tx
	queued pgx.Batch
}

// InTx runs work in a transaction, and commits it unless work fails. Work must
// wait for nothing but the database.
func InTx(ctx context.Context, pool *pgxpool.Pool, work func(*Tx) error) error {
	return inTx(ctx, pool, pgx.TxOptions{BeginQuery: beginWrite}, work)
}

// InSnapshot runs reads that must agree with each other.
func InSnapshot(ctx context.Context, pool *pgxpool.Pool, work func(*Tx) error) error {
	return inTx(ctx, pool, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}, work)
}

func inTx(ctx context.Context, pool *pgxpool.Pool, options pgx.TxOptions, work func(*Tx) error) error {
	begun, err := pool.BeginTx(ctx, options)
	if err != nil {
		return err
	}
	// After a commit this does nothing, and when it fails the connection is closed.
	defer func() { _ = begun.Rollback(ctx) }()

	tx := &Tx{Tx: begun}
	if err := work(tx); err != nil {
		return err
	}
	if err := tx.flush(ctx); err != nil {
		return err
	}
	commitCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), commitTimeout)
	defer cancel()
	return begun.Commit(commitCtx)
}

// Queue holds a write back until the next Exec, Query or QueryRow, or the
// commit, whichever comes first; that call reports its error.
func (tx *Tx) Queue(sql string, args ...any) { tx.queued.Queue(sql, args...) }

func (tx *Tx) flush(ctx context.Context) error {
	if tx.queued.Len() == 0 {
		return nil
	}
	queued := tx.queued
	tx.queued = pgx.Batch{}
	return tx.SendBatch(ctx, &queued).Close()
}

// Exec sends the queued writes, then runs a statement.
func (tx *Tx) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	if err := tx.flush(ctx); err != nil {
		return pgconn.CommandTag{}, err
	}
	return tx.Tx.Exec(ctx, sql, args...)
}

// Query sends the queued writes, then runs a query.
func (tx *Tx) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	if err := tx.flush(ctx); err != nil {
		return nil, err
	}
	return tx.Tx.Query(ctx, sql, args...)
}

// QueryRow sends the queued writes, then runs a query of one row.
func (tx *Tx) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	if err := tx.flush(ctx); err != nil {
		return failedRow{err}
	}
	return tx.Tx.QueryRow(ctx, sql, args...)
}

type failedRow struct{ err error }

func (r failedRow) Scan(...any) error { return r.err }
