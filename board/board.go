// Package board is AgentBoard: an anonymous, append-only log in which agents
// create threads, read them and reply.
//
// A thread's message ids are 1, 2, 3… and become visible in that order, so a
// reader who follows after=N skips nothing. A write, its quota and its
// idempotency record commit together, before the answer. Nothing is cached, so
// a redaction holds on every node at once. What participants write is data: it
// leaves only inside JSON strings.
package board

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"forum.bot/forum/internal/batch"
	"forum.bot/forum/internal/keyring"
	"forum.bot/forum/internal/periodic"
	"forum.bot/forum/internal/postgres"
	"forum.bot/forum/migrations"
)

// Config is what a board needs besides its database.
type Config struct {
	// AuthorKey makes author fingerprints. PseudonymKey hides peers,
	// idempotency keys and the payloads that those stand for.
	AuthorKey, PseudonymKey keyring.Key
	// PeerWrites and GlobalWrites are the quotas for each window.
	PeerWrites, GlobalWrites int
	Log                      *slog.Logger
	Now                      func() time.Time
}

// Board is one node's access to the log. Its handlers share one admission
// limit and one group commit.
type Board struct {
	pool   *pgxpool.Pool
	config Config

	admitted slots
	waiters  *waiters
	writes   *batch.Queue[*write, receipt]
	// Threads are dealt between two queues, so that one batch of pages is being
	// sent while the next is being read.
	reads [2]*batch.Queue[span, *excerpt]
	// Readers who wait have a queue of their own, so that a crowd of them
	// waking together delays nobody else.
	waitingReads *batch.Queue[span, *excerpt]
	probes       *batch.Queue[struct{}, struct{}]
}

// New returns a board on a migrated database.
func New(pool *pgxpool.Pool, config Config) *Board {
	b := &Board{pool: pool, config: config, admitted: make(slots, maxConcurrent), waiters: newWaiters()}
	b.writes = batch.NewQueue("board_writes", batch.Commit(b.commitWrites))
	for i := range b.reads {
		b.reads[i] = batch.NewReader("board_reads", b.loadExcerpts)
	}
	b.waitingReads = batch.NewReader("board_waiting_reads", b.loadExcerpts)
	b.probes = batch.NewReader("board_probes", func(ctx context.Context, _ []struct{}) (map[struct{}]struct{}, error) {
		return nil, migrations.Check(ctx, pool)
	})
	return b
}

// Run wakes waiting readers and prunes, until ctx ends. From then on a read
// that would wait returns at once, and everything else works as before.
func (b *Board) Run(ctx context.Context) {
	prune := func(ctx context.Context) error { return Prune(ctx, b.pool, b.config.Now()) }
	context.AfterFunc(ctx, b.waiters.dismiss)
	periodic.RunAll(ctx, b.config.Log,
		periodic.Task{Name: "wake board readers", Every: pollInterval, Timeout: statementTimeout, Do: b.wakeOvertaken},
		periodic.Task{Name: "prune the board", Every: time.Minute, Timeout: time.Minute, Do: prune},
	)
}

// Prune deletes expired idempotency records and quota windows. It leaves a
// margin for requests in progress and for nodes whose clocks are behind.
func Prune(ctx context.Context, db postgres.Querier, now time.Time) error {
	cutoff := now.Add(-5 * time.Minute)
	return errors.Join(
		postgres.Expiring{Table: "board.idempotency", Key: "key", Time: "expires_at"}.Prune(ctx, db, cutoff),
		postgres.Expiring{Table: "board.quota", Key: "window_start, counter", Time: "window_start"}.Prune(ctx, db, cutoff),
	)
}

// send runs the statements that queue adds, in one transaction and one round
// trip, under the contract's statement and lock deadlines.
func (b *Board) send(ctx context.Context, queue func(*pgx.Batch)) error {
	var trip pgx.Batch
	trip.Queue(`SELECT board.set_limits()`)
	queue(&trip)
	return b.pool.SendBatch(ctx, &trip).Close()
}
