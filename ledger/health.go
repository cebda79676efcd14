package ledger

import (
	"errors"
	"slices"
	"sync/atomic"
	"time"
)

const (
	// probeEvery is how long a queue goes without writing before it tries to.
	probeEvery = time.Second
	// calmAfter is how long trouble counts once writes succeed again. A disk that is
	// full takes some writes and refuses others.
	calmAfter = 3 * time.Second
)

// ErrUnwritable means that the database has been refusing charges.
var ErrUnwritable = errors.New("the database takes no charges")

// health is how a queue's round trips have been going.
type health struct {
	// A trip that stumbled may have been retried. One that failed was given up.
	wrote, stumbled, failed moment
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
	return at == 0 || h.wrote.sinceStart.Load() > at && trouble.ago() > calmAfter
}

// isCalm reports whether the next write can be expected to succeed.
func (h *health) isCalm() bool { return h.isOver(&h.stumbled) }

// Ready returns [ErrUnwritable] while no shard takes this node's charges.
func (c *Charger) Ready() error {
	if slices.ContainsFunc(c.queues, func(q *queue) bool { return q.health.isOver(&q.health.failed) }) {
		return nil
	}
	return ErrUnwritable
}

// probe commits an empty batch on a queue that has been idle, so that a database
// which takes no writes is found out before a call is served on trust.
func (q *queue) probe() error {
	if q.health.wrote.ago() < probeEvery/2 {
		return nil
	}
	_, err := q.batches.Do(&operation{action: probe})
	return err
}
