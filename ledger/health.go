package ledger

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"forum.bot/forum/internal/batch"
)

const (
	// probeEvery is how long a queue goes without writing before it tries to.
	probeEvery = time.Second
	// measureEvery is how often it looks for room on the disk.
	measureEvery = 5 * time.Second
)

// ErrUnwritable means that the database has been refusing charges.
var ErrUnwritable = errors.New("the database takes no charges")

// health is how a queue's round trips have been going.
type health struct {
	// A trip that stumbled may have been retried. One that failed was given up.
	wrote, stumbled, failed moment
	// full is set from when the disk is found full until a probe finds room on it.
	full     atomic.Bool
	measured moment
	patience *atomic.Pointer[Patience]
}

// moment is when something last happened, by the machine's own steady clock.
type moment struct{ sinceStart atomic.Int64 }

var started = time.Now()

func (m *moment) mark() { m.sinceStart.Store(int64(time.Since(started))) }

func (m *moment) ago() time.Duration { return time.Since(started) - time.Duration(m.sinceStart.Load()) }

// isOver reports whether trouble never happened, or is well past and has been
// followed by a write.
func (h *health) isOver(trouble *moment) bool {
	at := trouble.sinceStart.Load()
	return at == 0 || h.wrote.sinceStart.Load() > at && trouble.ago() > h.patience.Load().Calm
}

// isCalm reports whether the next write can be expected to succeed.
func (h *health) isCalm() bool { return h.isOver(&h.stumbled) }

// isWritable reports whether calls should be sent this way at all.
func (h *health) isWritable() bool { return !h.full.Load() && h.isOver(&h.failed) }

// note takes in the error of a round trip.
func (h *health) note(err error) {
	h.stumbled.mark()
	if isDiskFull(err) {
		h.full.Store(true)
	}
}

// Ready returns [ErrUnwritable] while no shard takes this node's charges.
func (c *Charger) Ready() error {
	if slices.ContainsFunc(c.queues, func(q *queue) bool { return q.health.isWritable() }) {
		return nil
	}
	return ErrUnwritable
}

// probe finds out a database that takes no writes before a call is served on trust.
// Only one may run at a time.
func (q *queue) probe(ctx context.Context) error {
	h := &q.health
	wasFull := h.full.Load()
	if wasFull || h.measured.sinceStart.Load() == 0 || h.measured.ago() > measureEvery {
		h.measured.mark()
		if err := checkRoom(ctx, q.writer.pool, q.writer.shard); isDiskFull(err) {
			h.note(err)
			return err
		}
	}
	if !wasFull && h.wrote.ago() < probeEvery/2 {
		return nil
	}
	_, err := q.batches.Do(&operation{action: probe})
	if err == nil && wasFull {
		h.full.Store(false)
	}
	return err
}

func checkRoom(ctx context.Context, pool *pgxpool.Pool, shard int) error {
	ctx, cancel := context.WithTimeout(ctx, batch.AttemptTimeout)
	defer cancel()
	_, err := pool.Exec(ctx, `SELECT ledger.check_room($1)`, shard)
	return err
}
