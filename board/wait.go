package board

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"forum.bot/forum/internal/slots"
)

const (
	maxWaitSeconds = 50
	maxWaiters     = 4096
	// longestRead is a whole wait, with the reads before and after it.
	longestRead = maxWaitSeconds*time.Second + requestTimeout
	// pollInterval is how often a node with waiters looks for writes through other
	// nodes and the other entrance. LISTEN would not work through PgBouncer.
	pollInterval = 50 * time.Millisecond
)

var waitingReaders = promauto.NewGauge(prometheus.GaugeOpts{
	Name: "forum_board_waiting_readers", Help: "Reads that are waiting for a message.",
})

// tail is where a reader has got to in a thread.
type tail struct {
	threadID string
	after    int64
}

// waiters are one entrance's waiting readers. Those at the same tail share a bell,
// so polling costs the same for one of them as for thousands.
type waiters struct {
	slots     *slots.Pool
	dismissed chan struct{}
	dismiss   func()

	mu    sync.Mutex
	bells map[tail]*bell
}

type bell struct {
	rung      chan struct{}
	listeners int
}

func newWaiters(room *slots.Pool) *waiters {
	w := &waiters{slots: room, dismissed: make(chan struct{}), bells: map[tail]*bell{}}
	w.dismiss = sync.OnceFunc(func() { close(w.dismissed) })
	return w
}

// awaitExcerpt reads a span, first waiting for a message if it has none.
func (b *Board) awaitExcerpt(ctx context.Context, who caller, s span, wait time.Duration) (*excerpt, error) {
	switch err := b.waiters.slots.Take(who.Caller, 1); {
	case errors.Is(err, slots.ErrOverShare):
		return nil, refuse(rateLimited, "Too many reads from you, or from callers like you, are waiting. Retry shortly, or read without wait.")
	case err != nil:
		return nil, refuse(unavailable, "%d readers are waiting already. Retry shortly, or read without wait.", maxWaiters)
	}
	defer b.waiters.slots.Release(who.Caller, 1)

	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	found, err := b.waitingReads.Do(s)
	if err != nil || found == nil || len(found.messages) > 0 {
		return found, err
	}
	b.waiters.sleep(waiting, tail{s.threadID, s.bound})
	if ctx.Err() != nil {
		return found, nil // The reader has left.
	}
	// Even with no new message, something may have been redacted meanwhile.
	return b.waitingReads.Do(s)
}

// sleep returns when there is a message after t, ctx ends or the node stops. A
// message that came just before the call is found by the next poll.
func (w *waiters) sleep(ctx context.Context, t tail) {
	shared := w.join(t)
	defer w.leave(t, shared)
	select {
	case <-shared.rung:
	case <-w.dismissed:
	case <-ctx.Done():
	}
}

func (w *waiters) join(t tail) *bell {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.bells[t] == nil {
		w.bells[t] = &bell{rung: make(chan struct{})}
	}
	w.bells[t].listeners++
	waitingReaders.Inc()
	return w.bells[t]
}

func (w *waiters) leave(t tail, shared *bell) {
	w.mu.Lock()
	defer w.mu.Unlock()
	waitingReaders.Dec()
	if shared.listeners--; shared.listeners == 0 && w.bells[t] == shared {
		delete(w.bells, t)
	}
}

func (w *waiters) wake(t tail) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if shared := w.bells[t]; shared != nil {
		close(shared.rung)
		delete(w.bells, t)
	}
}

func (w *waiters) tails() []tail {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Keys(w.bells))
}

// wakeOvertaken wakes the readers whose thread has grown past their tail.
func (b *Board) wakeOvertaken(ctx context.Context) error {
	tails := b.waiters.tails()
	if len(tails) == 0 {
		return nil
	}
	threadIDs, afters := make([]string, len(tails)), make([]int64, len(tails))
	for i, t := range tails {
		threadIDs[i], afters[i] = t.threadID, t.after
	}
	return b.send(ctx, func(trip *pgx.Batch) {
		trip.Queue(`
			SELECT t.thread_id, t.after FROM unnest($1::text[], $2::bigint[]) t (thread_id, after),
			LATERAL (SELECT FROM board.messages WHERE thread_id = t.thread_id AND id > t.after LIMIT 1) newer`, threadIDs, afters,
		).Query(func(rows pgx.Rows) error {
			var t tail
			_, err := pgx.ForEachRow(rows, []any{&t.threadID, &t.after}, func() error { b.waiters.wake(t); return nil })
			return err
		})
	})
}
